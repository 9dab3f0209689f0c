//! The producers of the stages of Grappler, which optimizes a graph when XLA is off.

mod steps;

use std::sync::Arc;

use tfx_compile::{Device, Optimized};
use tfx_ir::{GraphIr, Hint, Suggestion, Versioned};

pub(super) use self::steps::passes;
use crate::analysis::{Analysis, AnalysisOf};
use crate::compile::given_plan_of;
use crate::content::Graphs;
use crate::engine::Engine;
use crate::stages::request::{Produced, Request};
use crate::stages::stage::Stage;
use crate::stages::{graph, passes as stepper};
use crate::store::{Key, Result, Task};
use crate::target::{FunctionRef, Target};

pub(super) fn steps(task: &Task, request: &Request) -> Produced {
    stepper::text(passes(task, request.target)?, request)
}

pub(super) fn graphs(task: &Task, target: &Target) -> Result<Option<Graphs>> {
    Ok(grappler_analysis(task, target)?.map(|analysis| Versioned::from(analysis as Arc<dyn GraphIr>)))
}

pub(super) fn listing(task: &Task, request: &Request) -> Produced {
    grappler_analysis(task, request.target)?.map(|analysis| graph::listing_of(task, &analysis)).transpose()
}

pub(super) fn is_for(target: &Target) -> bool {
    Subject::of(target).is_some()
}

pub(super) fn advice(target: &Target) -> Hint {
    match target.function() {
        Some(_) => Hint::new(
            "Grappler optimizes for a card only where there is one. {} shows what it does for the CPU",
            [Suggestion::option("device", "cpu")],
        ),
        None => "Grappler works only on a TensorFlow model. `:info` lists the stages that this has".into(),
    }
}

/// The function as Grappler leaves it, with its shapes, or `None` if the target has no such stage.
pub fn grappler_analysis(task: &Task, target: &Target) -> Result<Option<Arc<Analysis>>> {
    Subject::of(target).map(|subject| task.need(&OptimizedOf(subject))).transpose()
}

/// The GraphDef that Grappler leaves, with its constants.
pub fn grappler_graph(task: &Task, target: &Target) -> Result<Vec<u8>> {
    let Subject { function, engine } = Subject::of(target).ok_or_else(|| Stage::GRAPPLER.missing_from(target))?;
    let plan = given_plan_of(task, &function)?;
    engine.ask(task, |compiler, context| {
        let Optimized { file, .. } = compiler.grappler(&plan, context)?;
        Ok(file.read_at(0, file.length)?)
    })
}

/// What Grappler works on. XLA's flags play no part.
#[derive(Clone, Hash)]
struct Subject {
    function: FunctionRef,
    engine: Arc<Engine>,
}

impl Subject {
    fn of(target: &Target) -> Option<Self> {
        let function = target.function().filter(|_| *target.backend.device() == Device::Cpu)?;
        Some(Self { function: function.clone(), engine: target.engine().clone() })
    }
}

#[derive(Clone, Hash)]
struct OptimizedOf(Subject);

impl Key for OptimizedOf {
    type Value = Arc<Analysis>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "optimizing with Grappler".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let Subject { function, engine } = &self.0;
        let plan = given_plan_of(task, function)?;
        let Optimized { model, inputs, .. } =
            engine.ask(task, |compiler, context| compiler.grappler(&plan, context))?;
        let source = task.need(&AnalysisOf(function.clone()))?;
        Ok(Arc::new(Analysis::rewritten(source, model, inputs)))
    }
}
