//! The stage table. Tabs, completion, help, exports and the reference all come from it.

use tfx_compile::{Device, Goal};
use tfx_hlo::{Artifact, DumpedModule};
use tfx_ir::{Grammar, Hint, Suggestion};

use crate::content::Graphs;
use crate::engine::RunMode;
use crate::source_costs::counted_stage;
use crate::stages::hlo::Message;
use crate::stages::request::{Produced, Request};
use crate::stages::stage::GraphsOf;
use crate::stages::{graph, grappler, hlo, kernels, mlir, passes, source, tflite};
use crate::store::{Result, Task};
use crate::target::Target;

type ProduceGraphs = fn(&Task, &Target) -> Result<Option<Graphs>>;

pub struct StageDef {
    pub name: &'static str,
    /// The first is what its tab says.
    pub aliases: &'static [&'static str],
    pub summary: &'static str,
    /// The stage whose nodes this one is about. A stage that has nodes of its own names itself.
    pub(super) base: &'static str,
    pub grammar: Grammar,
    /// Whether it is the HLO of its base in some form, so that a diff of that stands for it.
    pub is_hlo: bool,
    /// Whether the terminal UI starts with its drawing, and not its text.
    pub starts_drawn: bool,
    pub takes: Takes,
    pub(super) produce: fn(&Task, &Request) -> Produced,
    /// For a stage whose nodes can be had without its text.
    pub(super) produce_graphs: Option<ProduceGraphs>,
    /// Whether `next` and `prev` stop at it.
    pub(super) is_tab: fn(&Target) -> bool,
    /// Whether `:info` lists it for a module of a dump.
    pub is_in_dump: fn(&DumpedModule) -> bool,
    /// What to tell the user when a target does not have it.
    pub(super) advice: fn(&Target) -> Hint,
}

/// Which part of the view a stage's text depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    Pass,
    Drawing,
    Figures,
    Node,
}

/// A row with the fields that each stage must have, and defaults for the rest.
const fn row(
    name: &'static str,
    base: &'static str,
    grammar: Grammar,
    summary: &'static str,
    produce: fn(&Task, &Request) -> Produced,
) -> StageDef {
    StageDef {
        name,
        aliases: &[],
        summary,
        base,
        grammar,
        is_hlo: false,
        starts_drawn: false,
        takes: Takes::Nothing,
        produce,
        produce_graphs: None,
        is_tab: |_| false,
        is_in_dump: |_| false,
        advice: |target| if_dumped(target, "`:info` lists the stages that it has"),
    }
}

/// In the order of the pipeline.
pub(super) const STAGES: &[StageDef] = &[
    StageDef {
        takes: Takes::Figures,
        produce_graphs: Some(|task, target| task.need(&GraphsOf::new(target, counted_stage(target))).map(Some)),
        is_tab: is_interactive,
        ..row("source", "source", Grammar::Source, "your own code, with the work of each line", source::produce)
    },
    StageDef {
        starts_drawn: true,
        produce_graphs: Some(graph::graphs),
        is_tab: |target| target.function().is_some(),
        advice: |_| "Only a TensorFlow model has a graph. `:info` lists the stages that this has".into(),
        ..row("graph", "graph", Grammar::Graph, "TensorFlow's nodes, drawn or listed", graph::listing)
    },
    StageDef {
        takes: Takes::Drawing,
        ..row("graph_dot", "graph", Grammar::Dot, "the drawing, for Graphviz", graph::dot)
    },
    StageDef {
        takes: Takes::Pass,
        advice: grappler::advice,
        ..row(
            "grappler_passes",
            "grappler",
            Grammar::Diff,
            "Grappler's optimizers, each with its diff",
            grappler::steps,
        )
    },
    StageDef {
        starts_drawn: true,
        produce_graphs: Some(grappler::graphs),
        is_tab: |target| is_interactive(target) && grappler::is_for(target),
        advice: grappler::advice,
        ..row("grappler", "grappler", Grammar::Graph, "the graph as TensorFlow runs it without XLA", grappler::listing)
    },
    StageDef {
        takes: Takes::Drawing,
        advice: grappler::advice,
        ..row("grappler_dot", "grappler", Grammar::Dot, "its drawing, for Graphviz", graph::dot)
    },
    StageDef {
        takes: Takes::Node,
        advice: |_| {
            "Only a function with an XlaCallModule node has it. `:stage stablehlo` shows the whole program".into()
        },
        ..row("call_module", "graph", Grammar::Mlir, "the StableHLO in an XlaCallModule node", mlir::call_module)
    },
    StageDef {
        is_tab: |target| target.function().is_some() && is_interactive(target),
        advice: |_| "Only a TensorFlow model has it. `:info` lists the stages that this has".into(),
        ..row("tf_mlir", "graph", Grammar::Mlir, "the function in TensorFlow's dialect of MLIR", mlir::tf_dialect)
    },
    StageDef {
        is_tab: |target| match target.own_files() {
            Some(dump) if dump.has(Artifact::StableHlo) => true,
            dump => is_interactive(target) && dump.is_none_or(|dump| dump.source().is_some()),
        },
        is_in_dump: |dump| dump.has(Artifact::StableHlo),
        ..row("stablehlo", "hlo", Grammar::Mlir, "the input's own StableHLO, or else its HLO as that", mlir::stablehlo)
    },
    StageDef {
        is_hlo: true,
        is_tab: |target| has(target, Artifact::Text),
        is_in_dump: |dump| dump.has(Artifact::Text),
        ..row("hlo", "hlo", Grammar::Hlo, "HLO as it is lowered", hlo::lowered)
    },
    StageDef {
        is_hlo: true,
        ..row("hlo_no_metadata", "hlo_no_metadata", Grammar::Hlo, "the same, without metadata", hlo::without_metadata)
    },
    StageDef {
        is_hlo: true,
        advice: needs_protos,
        ..row("hlo_serialized", "hlo", Grammar::Plain, "the same, as an HloModuleProto", |task, request| {
            hlo::serialized(task, request, Artifact::Proto, Message::Module)
        })
    },
    StageDef {
        is_hlo: true,
        starts_drawn: true,
        is_tab: |target| !has(target, Artifact::OptimizedText),
        ..row("hlo_dot", "hlo", Grammar::Dot, "the same, for Graphviz", |task, request| {
            hlo::dot(task, request, Artifact::Dot, hlo::lowered)
        })
    },
    StageDef {
        is_hlo: true,
        takes: Takes::Pass,
        is_tab: |target| target.as_dumped().is_none_or(|dump| dump.has_passes()),
        is_in_dump: DumpedModule::has_passes,
        advice: |target| if_dumped(target, "Dump with `--xla_dump_hlo_pass_re=.*` to get them"),
        ..row(
            "passes",
            "optimized_hlo",
            Grammar::Diff,
            "the passes that changed it, each with its diff",
            passes::produce,
        )
    },
    StageDef {
        is_hlo: true,
        is_tab: |target| has(target, Artifact::OptimizedText),
        is_in_dump: |dump| dump.has(Artifact::OptimizedText),
        ..row("optimized_hlo", "optimized_hlo", Grammar::Hlo, "HLO after XLA's passes", hlo::optimized)
    },
    StageDef {
        is_hlo: true,
        advice: needs_protos,
        ..row(
            "optimized_hlo_serialized",
            "optimized_hlo",
            Grammar::Plain,
            "the same, as an HloModuleProto",
            |task, request| hlo::serialized(task, request, Artifact::OptimizedProto, Message::Module),
        )
    },
    StageDef {
        is_hlo: true,
        advice: needs_protos,
        ..row(
            "optimized_hlo_proto_serialized",
            "optimized_hlo",
            Grammar::Plain,
            "the same with its buffers, as an HloProto",
            |task, request| hlo::serialized(task, request, Artifact::OptimizedProto, Message::ModuleWithBuffers),
        )
    },
    StageDef {
        aliases: &["dot"],
        is_hlo: true,
        starts_drawn: true,
        is_tab: |target| has(target, Artifact::OptimizedText),
        ..row(
            "optimized_hlo_dot",
            "optimized_hlo",
            Grammar::Dot,
            "the same, for Graphviz; dot for short",
            |task, request| hlo::dot(task, request, Artifact::OptimizedDot, hlo::optimized),
        )
    },
    StageDef {
        is_in_dump: |dump| dump.file(Artifact::BufferAssignment).is_some(),
        ..row("buffer_assignment", "optimized_hlo", Grammar::Hlo, "where each value lies in memory", |task, request| {
            hlo::dumped(task, request, Artifact::BufferAssignment, Goal::Compiled)
        })
    },
    StageDef {
        is_in_dump: |dump| dump.has(Artifact::LlvmIr),
        advice: |target| if_dumped(target, "Dump with `--xla_dump_emitter_re=llvm` to get it"),
        ..row("llvm_ir", "optimized_hlo", Grammar::Assembly, "the optimized LLVM IR of each kernel", |task, request| {
            kernels::dumped(task, request, Artifact::LlvmIr, Goal::Passes)
        })
    },
    StageDef {
        is_tab: |target| {
            target.as_dumped().map_or(*target.backend.device() != Device::Cpu, |dump| dump.has(Artifact::Ptx))
        },
        is_in_dump: |dump| dump.has(Artifact::Ptx),
        advice: |target| {
            match target.own_files().and_then(|dump| dump.why_not_compilable()) {
                None => Hint::new("Only a compile for CUDA has it, such as with {}", [Suggestion::option("device", "cuda:h100")]),
                Some(_) => "Only a compile for CUDA has it. Dump on a card, or with `--xla_dump_hlo_as_text` so that tfx can compile it".into(),
            }
        },
        ..row("ptx", "optimized_hlo", Grammar::Assembly, "the PTX of a compile for CUDA", |task, request| {
            kernels::dumped(task, request, Artifact::Ptx, Goal::Compiled)
        })
    },
    StageDef {
        is_tab: |target| {
            let has = target.as_dumped().map_or(*target.backend.device() == Device::Cpu, |dump| has_assembly(dump));
            has && is_interactive(target)
        },
        is_in_dump: has_assembly,
        advice: |target| match target.as_dumped() {
            None => "A compile for a card has the stage `ptx` in its place, so choose that".into(),
            Some(dump) if dump.has(Artifact::Ptx) => {
                "A dump from a card has the stage `ptx` in its place, so choose that".into()
            }
            Some(_) => if_dumped(target, "A dump from a CPU has it, with `--xla_dump_hlo_as_text`"),
        },
        ..row("asm", "optimized_hlo", Grammar::Assembly, "the machine code of each CPU kernel", kernels::assembly)
    },
    StageDef {
        starts_drawn: true,
        produce_graphs: Some(tflite::graphs),
        is_tab: |target| target.subgraph().is_some(),
        advice: |_| "Open a TensorFlow or Keras model to convert it, or a .tflite file".into(),
        ..row("tflite", "tflite", Grammar::Graph, "the ops of TensorFlow Lite, drawn or listed", tflite::listing)
    },
    StageDef {
        takes: Takes::Drawing,
        ..row("tflite_dot", "tflite", Grammar::Dot, "that drawing, for Graphviz", graph::dot)
    },
];

/// For a tab that only a person gets, since scripts rely on the stages that `next` and `prev` stop at.
fn is_interactive(target: &Target) -> bool {
    target.engine().mode == RunMode::Interactive
}

fn has_assembly(dump: &DumpedModule) -> bool {
    dump.has(Artifact::ObjectCode) && dump.has(Artifact::OptimizedText)
}

/// For a file that each compile has.
fn has(target: &Target, artifact: Artifact) -> bool {
    target.as_dumped().is_none_or(|dump| dump.has(artifact))
}

fn if_dumped(target: &Target, advice: &str) -> Hint {
    match target.as_dumped() {
        None => "This device's compiler does not dump it".into(),
        Some(dump) if dump.source().is_none() => advice.into(),
        Some(_) => Hint::new(format!("{advice}. Or compile it here, with {{}}"), [Suggestion::option("device", "cpu")]),
    }
}

fn needs_protos(target: &Target) -> Hint {
    if_dumped(target, "Dump with `--xla_dump_hlo_as_proto` to get it")
}
