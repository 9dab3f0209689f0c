//! `:fit`: the largest size of a dimension at which a program fits in memory.

mod page;
mod script;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use tfx_compile::Goal;
use tfx_ir::text::size;
use tfx_ir::{Diagnostic, Kind, Versioned, Wording};
use tfx_search::fit::{LARGEST, Search, Sizes, Step};
use tfx_session::{Choices, Compile, Headroom, Origin, Poll, Program, Record, module_plan, not_for_xla};

use self::page::Answer;
use self::script::{LatestRun, Script};
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::report::Report;
use crate::commands::settings;

/// Begins the label of a search, which stays in sight while the engine works.
pub const TRYING: &str = "trying ";

/// How far above a size the next one that meets an export's constraints is looked for.
const MAX_MODULUS: i64 = 4096;

/// What `tfx fit` takes besides the program.
#[derive(Clone, Default, clap::Args)]
pub struct FitOptions {
    /// The dimension to vary; in a command, its name in braces stands for the size
    #[arg(long, value_name = "DIM", default_value = "batch")]
    vary: String,
    /// The memory to fit in, such as 16GB or 24GiB [default: that of the card]
    #[arg(long, value_name = "SIZE", value_parser = memory)]
    memory: Option<u64>,
    /// Try only multiples of this size
    #[arg(long, value_name = "SIZE", value_parser = clap::value_parser!(i64).range(1..=LARGEST))]
    step: Option<i64>,
    /// A program to run on this machine at each size, such as `python train.py --batch {batch}`
    #[arg(index = 2, last = true, value_name = "COMMAND", conflicts_with = "path")]
    program: Vec<OsString>,
    #[arg(skip)]
    pub latest_run: LatestRun,
}

impl FitOptions {
    fn script(&self) -> Result<Option<Script>> {
        (!self.program.is_empty()).then(|| Script::new(&self.program, &self.vary)).transpose()
    }

    /// The command at its least size, if there is one.
    pub fn first_program(&self) -> Result<Option<tfx_record::Program>> {
        self.script()?.map(|script| script.at(self.step.unwrap_or(1))).transpose()
    }

    pub fn job(self) -> Job {
        Job::new("running fit", Order::Blocking, move |context| find(context, &self))
    }
}

/// Has a command's first run stopped once it has compiled this function, or else all that it is going to.
pub fn cut_first_run_short(origin: &Origin, function: Option<String>) {
    if let Some(live) = origin.live().cloned() {
        thread::spawn(move || script::stop_at_module(&live, function.as_deref(), || false));
    }
}

fn memory(text: &str) -> Result<u64, String> {
    let bytes = text.parse().ok().filter(|_| text.contains(char::is_alphabetic)).map(|ByteSize(bytes)| bytes);
    bytes.filter(|&bytes| bytes > 0).ok_or_else(|| format!("`{text}` is no amount of memory. Name one such as `16GB`"))
}

pub fn fit(context: &mut Context, call: &Call) -> Result<Report> {
    let memory = call.get(1).map(memory).transpose().map_err(|error| anyhow!(error))?;
    find(context, &FitOptions { vary: call.required().into(), memory, ..FitOptions::default() })
}

fn find(context: &Context, options: &FitOptions) -> Result<Report> {
    ensure!(context.target().subgraph().is_none(), not_for_xla());
    let (dim, script, device) = (options.vary.as_str(), options.script()?, context.choices.backend.device());
    let sizes = match script {
        Some(_) => script::check_first_run(&context.choices).map(|()| multiples(options.step))?,
        None => sizes_of(context, dim, options.step)?,
    };
    let memory_bytes = options.memory.or(device.memory_bytes()).ok_or_else(|| no_memory(context, dim))?;
    context.if_outdated("the search stopped, since you changed what is compiled");
    let (mut search, mut records) = (Search { sizes, memory_bytes, trials: Vec::new() }, BTreeMap::new());
    let (found, bound) = loop {
        let size = match search.step() {
            Step::Try(size) => size,
            Step::Done(found, bound) => break (found, bound),
        };
        context.task.set_label(format!("{TRYING}{dim}={size}{}", so_far(&search)));
        let choices = match &script {
            Some(_) if search.trials.is_empty() => Ok(context.choices.clone()),
            Some(script) => script.record(context, &options.latest_run, size)?.map_err(Diagnostic::from),
            None => Ok(with_size(&context.choices, dim, Some(size))),
        };
        match choices.and_then(|choices| compile(context, &choices)) {
            Ok((peak_bytes, record)) => {
                search.add(size, Ok(peak_bytes));
                records.insert(size, record);
            }
            Err(error) if records.is_empty() || matches!(error.kind, Kind::Cancelled | Kind::FileChanged) => {
                return Err(error.into());
            }
            Err(error) if error.kind == Kind::Failure => {
                bail!("at {dim}={size}{}: {}", so_far(&search), error.worded(context.wording()))
            }
            Err(error) => search.add(size, Err(error.worded(context.wording()))),
        }
    };
    let record = found.and_then(|size| records.get(&size));
    let headroom =
        record.and_then(|record| Headroom::of(record.footprint(context.task)?, device, record.is_tensorflow));
    let notes = record.or(records.values().next()).map(|record| notes(context, record)).unwrap_or_default();
    Answer { dim, size: found, bound, search: &search, headroom, notes }.report(context)
}

fn no_memory(context: &Context, dim: &str) -> anyhow::Error {
    let amount = match context.wording() {
        Wording::Flags => "--memory 16GB".into(),
        Wording::Commands => format!(":fit {dim} 16GB"),
    };
    let card = context.option("device", "cuda:h100");
    anyhow!("tfx knows no size of the CPU's memory. Name a card with {card}, or an amount with `{amount}`")
}

fn multiples(step: Option<i64>) -> Sizes {
    let step = step.unwrap_or(1);
    Sizes::up_to_first_refused(step, step, |_| true)
}

/// The sizes that an open dimension can have. An export's constraints can set the least, the step and the most.
fn sizes_of(context: &Context, dim: &str, step: Option<i64>) -> Result<Sizes> {
    let open = settings::open_dims(context)?;
    if !open.iter().any(|name| name == dim) {
        let advice = match context.choices.input().recording() {
            Some(_) => "Name the command itself, as in `tfx fit -- python train.py --batch {batch}`".into(),
            None => settings::advice_on_dims(context, dim, open.iter().map(String::as_str)),
        };
        bail!("`{}` has no open dimension `{dim}`. {advice}", context.choices.unit().name);
    }
    let target = with_size(&context.choices, dim, None).target();
    let Program::Module(module) = &target.program else { return Ok(multiples(step)) };
    let plan = module_plan(context.task, context.engine(), module, target.backend.device())?;
    let interface = plan.source.interface().map_err(Diagnostic::from)?;
    let allows = |size| {
        let dims = BTreeMap::clone(&context.choices.dims).into_iter().chain([(dim.into(), size)]);
        interface.allows(&dims.collect())
    };
    let unit = step.unwrap_or(1);
    let allowed_above = |size: i64| (1..=MAX_MODULUS).map(|n| (size / unit + n) * unit).find(|&size| allows(size));
    let assumed = plan.bindings.get(dim).map_or(1, |binding| binding.size.max(1));
    // If no size is allowed, the first compile names the constraint.
    let least = allowed_above(assumed - 1).unwrap_or(assumed.max(unit));
    let step = allowed_above(least).map_or(unit, |next| next - least);
    Ok(Sizes::up_to_first_refused(least, step, allows))
}

fn with_size(choices: &Choices, dim: &str, size: Option<i64>) -> Choices {
    let (mut choices, mut dims) = (choices.clone(), BTreeMap::clone(&choices.dims));
    dims.remove(dim);
    dims.extend(size.map(|size| (dim.into(), size)));
    choices.dims = Versioned::new(dims);
    choices
}

/// The peak, and the compile that has it.
fn compile(context: &Context, choices: &Choices) -> Result<(u64, Arc<Record>), Diagnostic> {
    let (task, key) =
        (context.task, Compile::new(&choices.target_on(choices.backend.device().clone()), Goal::Compiled));
    // `need` alone would show the compile's label in place of the search's.
    let handle = task.store().request(&key);
    let record = task.externally(|| {
        task.wait_for(|| match handle.poll() {
            Poll::Pending => None,
            Poll::Ready(record) => Some(Ok(record)),
            Poll::Failed(error) => Some(Err(error)),
        })
    })??;
    let peak_bytes = record.outcome.as_ref().map_err(Diagnostic::clone)?.dump.peak_bytes();
    let missing = || Diagnostic::new(Kind::Failure, "XLA left no buffer assignment, so the memory is not known");
    Ok((peak_bytes.ok_or_else(missing)?, record))
}

/// Such as ` (8 takes 9.1 GB, 96 takes 88.0 GB)`, for the nearest sizes on each side of the limit.
fn so_far(search: &Search) -> String {
    let nearest = [search.largest_fit(), search.first_misfit()].into_iter().flatten();
    let known: Vec<_> =
        nearest.filter_map(|trial| Some(format!("{} takes {}", trial.size, size(trial.peak_bytes?)))).collect();
    if known.is_empty() { String::new() } else { format!(" ({})", known.join(", ")) }
}

fn notes(context: &Context, record: &Record) -> Vec<String> {
    let assumed = record.assumed.iter().map(|assumed| format!("{assumed} was assumed"));
    assumed.chain(record.notes(context.wording())).collect()
}
