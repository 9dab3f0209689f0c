//! What the user should know about a compile that succeeded, and that XLA does not say.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use tfx_hlo::{Artifact, Dump, DumpedModule, Instruction, Module, arrays};
use tfx_model::{Model, OpenOptions, did_you_mean, some_of};
use tfx_shapes::{Settings, Subgraph};

use super::Compiler;
use crate::flags::Flags;
use crate::{Device, Input, Job, ModulePlan, Plan, TaskContext};

/// XLA ignores a name in one of these that no pass has.
const NAME_PASSES: [&str; 2] = ["--xla_disable_hlo_passes", "--xla_enable_hlo_passes_only"];

const SMALL_GRAPH: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: 4 } } } } }
node { name: "y" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }"#;

const SMALL_STABLEHLO: &str = "module @small { func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.negate %x : tensor<4xf32>
  return %y : tensor<4xf32> } }";

impl Compiler {
    /// A pass that is turned off leaves no trace in the log, so the names come from a small compile with all passes.
    pub(super) fn unknown_passes(&mut self, job: &Job, context: TaskContext) -> Vec<String> {
        let (flags, environment) = (Flags::parse(&job.xla_flags), Flags::from_environment());
        let named = pass_names(&flags);
        // The small compile cannot do without the environment's flags.
        if named.is_empty() || !pass_names(&environment).is_empty() {
            return Vec::new();
        }
        let xla_flags = flags.clone().without(&NAME_PASSES).text();
        let small = small_input(job).map(|input| Job { input, xla_flags, bypass_cache: false, ..job.clone() });
        let quiet = TaskContext { cancelled: context.cancelled, report: &mut |_| {} };
        let Some(compilation) = small.and_then(|small| self.compile(&small, quiet).ok()) else { return Vec::new() };
        let timeline = &compilation.timeline;
        let known = timeline.passes.iter().map(|pass| &pass.name).chain(&timeline.pipelines).map(String::as_str);
        let unknown = named.into_iter().filter(|name| !timeline.passes.is_empty() && !known.clone().contains(name));
        let note = |name| {
            let advice = Some(did_you_mean(name, known.clone())).filter(|advice| advice.ends_with('?'));
            let advice = advice.map(|advice| format!(". {advice}")).unwrap_or_default();
            format!(
                "no pass `{name}` runs on a plain program for {}, and XLA ignores a name that it does not know{advice}",
                job.device
            )
        };
        unknown.map(note).collect()
    }
}

fn pass_names(flags: &Flags) -> Vec<&str> {
    NAME_PASSES.iter().flat_map(|flag| flags.values(flag)).flat_map(|names| names.split_terminator(',')).collect()
}

/// One that takes the same compiler as the job.
fn small_input(job: &Job) -> Option<Input> {
    if !matches!((&job.input, &job.device), (Input::Plan(_), Device::Cpu)) {
        let dump = Dump::file(Path::new("small.mlir"), SMALL_STABLEHLO.into()).ok()?;
        return Some(Input::Module(ModulePlan::plain(dump.modules.first()?).ok()?.into()));
    }
    let file = tempfile::NamedTempFile::new().ok()?;
    fs::write(file.path(), SMALL_GRAPH).ok()?;
    let model = Arc::new(Model::open(file.path(), &OpenOptions::default()).ok()?);
    let subgraph = Subgraph::new(&model, model.main(), &Settings::default(), &BTreeMap::new(), &[]).ok()?;
    Some(Input::Plan(Arc::new(Plan::new(&model, model.main(), &subgraph).ok()?)))
}

/// With a card attached, XLA hands a large sort to the library CUB. Without one it cannot size CUB's scratch memory.
pub(super) fn sorts_without_cub(job: &Job, dump: &DumpedModule) -> Option<String> {
    (job.device != Device::Cpu).then_some(())?;
    let module = Module::parse(dump.text(Artifact::OptimizedText).ok()?.filter(|text| text.contains(" sort("))?);
    let sorts = module.instructions().filter(|each| each.opcode() == "sort" && may_go_to_cub(*each));
    let names = sorts.map(Instruction::name).collect_vec();
    (!names.is_empty()).then(|| {
        format!("a real card may do {} with the library CUB, in other kernels and with other memory", some_of(&names))
    })
}

/// XLA's thresholds differ by card. Below these sizes it uses CUB on none, by `sort_rewriter.cc`.
fn may_go_to_cub(sort: Instruction) -> bool {
    let Some(keys) = arrays(sort.shape()).next() else { return false };
    let fewest_elements = match keys.bytes() / keys.elements().max(1) {
        ..=1 => 0,
        2 => 1 << 9,
        _ => 1 << 14,
    };
    sort.operands().count() <= 2 && keys.elements() > fewest_elements
}
