//! The producers of the stages in MLIR.

use std::sync::Arc;

use tfx_compile::{Device, Goal, Source};
use tfx_hlo::Artifact;
use tfx_ir::{NodeRef, Versioned};
use tfx_model::Node;
use tfx_proto::tensorflow::attr_value::Value;

use crate::analysis::{Analysis, AnalysisOf};
use crate::compile::{dump_of, given_plan_of, source_of};
use crate::content::Content;
use crate::dumped::{DumpedText, Given};
use crate::engine::RunMode;
use crate::stages::request::{Produced, Request, Variant};
use crate::store::{Result, Task};
use crate::target::{Backend, Program, Target};

fn shown(text: impl Into<Arc<String>>) -> Produced {
    Ok(Some(Versioned::new(Content::mlir(text))))
}

pub(super) fn tf_dialect(task: &Task, &Request { target, .. }: &Request) -> Produced {
    let Some(function) = target.function() else { return Ok(None) };
    let plan = given_plan_of(task, function)?;
    shown(target.engine().ask(task, |compiler, context| compiler.tf_dialect(&plan, context))?)
}

pub(super) fn stablehlo(task: &Task, &Request { target, grammar, .. }: &Request) -> Produced {
    let source = match &target.program {
        Program::Function(_) => {
            Arc::new(Source::new(&*dump_of(task, &for_lowering(target), Goal::LoweredProto)?, None)?)
        }
        Program::Module(module) if module.has(Artifact::StableHlo) && module.bytecode.is_none() => {
            return task.need(&DumpedText {
                dump: module.with(Given::default()),
                artifact: Artifact::StableHlo,
                grammar,
            });
        }
        Program::Module(module) => source_of(task, target.engine(), module)?,
        Program::Subgraph(_) => return Ok(None),
    };
    match source.stablehlo() {
        Some(own) => shown(own.clone()),
        None => shown(target.engine().ask(task, |compiler, context| compiler.stablehlo(&source, context))?),
    }
}

/// TensorFlow lowers a function for the CPU, whichever device then compiles it.
fn for_lowering(target: &Target) -> Target {
    let mut backend = Backend::clone(&target.backend);
    if *backend.device() != Device::Cpu {
        backend.chosen_device = Some(Device::Cpu);
        backend.xla_flags.clear();
    }
    // Whoever steps through the tabs would else see the real compile listed as a second one.
    backend.joins_history &= target.engine().mode != RunMode::Interactive;
    Target { backend: Versioned::new(backend), ..target.clone() }
}

/// That of the selected node, or else of the function's first node that has one.
pub(super) fn call_module(task: &Task, &Request { target, variant, .. }: &Request) -> Produced {
    let Some(function) = target.function() else { return Ok(None) };
    let analysis = task.need(&AnalysisOf(function.clone()))?;
    let selected = if let Variant::Node(node) = variant { *node } else { None };
    let mut all = modules(&analysis);
    let Some((_, module)) = modules(&analysis).find(|(node, _)| Some(*node) == selected).or_else(|| all.next()) else {
        return Ok(None);
    };
    shown(target.engine().ask(task, |compiler, context| compiler.print_stablehlo(module, context))?)
}

/// Whether a node of the graph is an `XlaCallModule`.
pub fn holds_module(task: &Task, target: &Target, node: NodeRef) -> Result<bool> {
    let analysis = target.function().map(|function| task.need(&AnalysisOf(function.clone()))).transpose()?;
    Ok(analysis.is_some_and(|analysis| modules(&analysis).any(|(holder, _)| holder == node)))
}

fn modules(analysis: &Analysis) -> impl Iterator<Item = (NodeRef, &[u8])> {
    analysis.scope.iter().flat_map(move |&function| {
        let nodes = analysis.model.functions[function].iter();
        nodes.filter_map(move |(id, node)| Some((analysis.node_ref(function, id), module_of(node)?)))
    })
}

fn module_of(node: &Node) -> Option<&[u8]> {
    match node.attrs().get("module")? {
        Value::S(bytes) if node.op() == "XlaCallModule" => Some(bytes),
        _ => None,
    }
}
