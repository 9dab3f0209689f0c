//! `:bisect`: the first of XLA's passes that changes a program's results.

mod page;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use tfx_compile::flags::Flags;
use tfx_compile::{Device, Gap, Measured};
use tfx_model::DType;
use tfx_search::bisect::{Comparison, Run, culprits, flag, turn_off};
use tfx_session::{Stage, StageText, Target, Variant, pipeline};

use self::page::{Change, Reference, Verdict};
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::report::Report;
use crate::commands::run;

/// Well above what another order of rounding does to a result of 32 bits, and to one of 16.
const TOLERANCE: f64 = 1e-4;
const HALF_TOLERANCE: f64 = 5e-2;

/// Code generation counts on these. Without one, a program can give wrong results where it should fail.
const STAY_ON: [&str; 8] = [
    "convolution-canonicalization",
    "convolution-group-converter",
    "copy-insertion",
    "dot_decomposer",
    "dynamic_padder",
    "flatten-call-graph",
    "layout-assignment",
    "reshape-decomposer",
];

/// These keep the arithmetic as it is written, but they clear the way for passes that do not. They are turned on first,
/// so that one is blamed only for what it does alone.
const ENABLERS: [&str; 5] = ["call-inliner", "constant_folding", "cse", "dce", "tuple-simplifier"];

/// What `tfx bisect` takes besides the program.
#[derive(Clone, clap::Args)]
pub struct BisectOptions {
    /// The difference to allow, relative for a float above 1 [default: 1e-4, or 5e-2 with a result in 16-bit floats]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    tolerance: Option<String>,
}

impl BisectOptions {
    pub fn job(self) -> Job {
        Job::new("running bisect", Order::Blocking, move |context| report(context, self.tolerance.as_deref()))
    }
}

pub fn bisect(context: &mut Context, call: &Call) -> Result<Report> {
    report(context, call.get(0))
}

fn report(context: &Context, tolerance: Option<&str>) -> Result<Report> {
    let tolerance = tolerance.map(parse_tolerance).transpose()?;
    run::begin(context)?;
    let flags = [Flags::from_environment(), Flags::parse(&context.choices.backend.xla_flags)];
    ensure!(
        flags.iter().all(|flags| flags.values("--xla_enable_hlo_passes_only").next().is_none()),
        "XLA turns no pass off beside --xla_enable_hlo_passes_only. Name passes with `--xla_disable_hlo_passes` instead"
    );
    let ran = context.task.need(&Run::new(&context.target(), &[]))?;
    let measured = ran.measured.as_ref().map_err(Clone::clone)?;
    let tolerance = tolerance.unwrap_or_else(|| default_tolerance(measured));
    let from_plain = Gap::from_plain(measured);
    let differs_from_tensorflow = from_plain.as_ref().map(|gap| gap.difference > tolerance);
    let mut verdict = Verdict { tolerance, differs_from_tensorflow, runs: 1, ..Verdict::default() };
    match from_plain.filter(|gap| gap.difference <= tolerance) {
        Some(gap) => (verdict.reference, verdict.gap) = (Reference::Tensorflow, gap),
        None => find(context, &mut verdict)?,
    }
    verdict.difference_is_infinite = verdict.gap.difference.is_infinite();
    Ok(context.report(|| page::page(context, &verdict, &ran), || &verdict)?.finding_if(verdict.pass.is_some()))
}

fn parse_tolerance(text: &str) -> Result<f64> {
    let number = text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| anyhow!("`{text}` is no tolerance. Name a number that is 0 or more, such as `1e-3`"))
}

fn default_tolerance(measured: &Measured) -> f64 {
    let has_half = measured.results.iter().any(|(_, value, _)| [DType::F16, DType::BF16].contains(&value.dtype));
    if has_half { HALF_TOLERANCE } else { TOLERANCE }
}

/// The reference is XLA itself without its passes, so a difference that lowering makes is blamed on none of them.
fn find(context: &Context, verdict: &mut Verdict) -> Result<()> {
    let (task, target, tolerance) = (context.task, context.target(), verdict.tolerance);
    let on_cpu = compiled_for_cpu(context);
    verdict.is_shown = on_cpu == target;
    task.set_label("bisecting");
    let steps = pipeline(task, &on_cpu)?;
    let steps = steps.iter().flat_map(|steps| steps.passes().map(|step| &steps.steps[step])).collect_vec();
    // A step such as `back end` is no pass.
    let names = steps.iter().filter(|step| step.known).filter_map(|step| step.pass.clone());
    let names = names.filter(|name| !name.contains(' ')).unique().collect_vec();
    let optional = names.iter().filter(|name| !STAY_ON.contains(&name.as_str())).cloned();
    let optional = optional.sorted_by_key(|name| !ENABLERS.contains(&name.as_str())).collect_vec();

    let whole = Run::new(&target, &[]);
    let mut tried = BTreeSet::from([BTreeSet::new()]);
    let mut compare = |off: &[String], reference: &Run, aim: &str| {
        let mut run = Run::new(&target, off);
        tried.insert(run.off.clone());
        run.label = format!("run {}: {aim}", tried.len());
        task.need(&Comparison { run, reference: reference.clone() })
    };
    let mut off = Vec::new();
    turn_off(&mut off, &optional, &mut |off| Ok(compare(off, &whole, "turning the passes off")?.is_some()))?;
    let reference = Run::new(&target, &off);
    let unsteady = || {
        anyhow!(
            "two runs with the same passes give different results, so no pass can be blamed. \
             Name an output that has no random op before it, with {}",
            context.option("output", "NODE")
        )
    };
    verdict.gap = compare(&[], &reference, "comparing")?.ok_or_else(unsteady)?;
    if verdict.gap.difference > tolerance {
        let label = "running again, to see that the results repeat".into();
        let again =
            task.need(&Comparison { run: Run { is_repeat: true, label, ..whole.clone() }, reference: whole })?;
        again.filter(|gap| gap.difference <= tolerance).ok_or_else(unsteady)?;
        verdict.runs += 1;

        let mut culprits = culprits(&off, &mut |off, suspects| {
            let aim = format!("the suspects are {}", tfx_model::some_of(suspects));
            Ok(compare(off, &reference, &aim)?.map(|gap| gap.difference <= tolerance))
        })?;
        culprits.sort_by_key(|culprit| names.iter().position(|name| name == culprit));
        verdict.difference_with_flag = compare(&culprits, &reference, "trying the flag")?.map(|gap| gap.difference);
        verdict.flag = Some(flag(&culprits));
        verdict.pass = culprits.first().cloned();
        verdict.also = culprits.into_iter().skip(1).collect();
        for pass in steps.iter().positions(|step| step.pass == verdict.pass) {
            let variant = Variant::Pass { pass, split: None };
            let diff = task.need(&StageText { target: on_cpu.clone(), stage: Stage::PASSES, variant })?;
            verdict.changes.push(Change { number: pass + 1, diff });
        }
    }
    verdict.runs += tried.len() - 1;
    verdict.untested = names.into_iter().filter(|name| !off.contains(name)).collect();
    verdict.tested = off;
    Ok(())
}

/// A dump's own passes can be those of another compiler than the one that runs it.
fn compiled_for_cpu(context: &Context) -> Target {
    let target = context.target();
    if target.as_dumped().is_none() && *target.backend.device() == Device::Cpu {
        return target;
    }
    Target { backend: context.choices.backend_with(|backend| backend.chosen_device = Some(Device::Cpu)), ..target }
}
