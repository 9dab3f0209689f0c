//! The producers of the stages of Grappler, which optimizes a graph when XLA is off.

mod steps;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tfx_compile::{Device, Optimized};
use tfx_ir::{Grammar, GraphIr, Hint, Suggestion, Versioned};

pub(super) use self::steps::passes;
use crate::analysis::{Analysis, AnalysisOf};
use crate::compile::plan_of;
use crate::engine::{Engine, RunMode};
use crate::stages::table::{StageDef, Takes, row};
use crate::stages::{graph, passes as stepper};
use crate::store::{Key, Result, Task};
use crate::target::{FunctionRef, Target};

pub(super) const STEPS: StageDef = StageDef {
    takes: Takes::Pass,
    advice,
    ..row("grappler_passes", "grappler", Grammar::Diff, "Grappler's optimizers, each with its diff", |task, request| {
        stepper::text(passes(task, request.target)?, request)
    })
};

pub(super) const GRAPH: StageDef = StageDef {
    starts_drawn: true,
    produce_graphs: Some(|task, target| {
        Ok(grappler_analysis(task, target)?.map(|analysis| Versioned::from(analysis as Arc<dyn GraphIr>)))
    }),
    is_tab: |target| target.engine().mode == RunMode::Interactive && Subject::of(target).is_some(),
    advice,
    ..row("grappler", "grappler", Grammar::Graph, "the graph as TensorFlow runs it without XLA", |task, request| {
        grappler_analysis(task, request.target)?.map(|analysis| graph::listing_of(task, &analysis)).transpose()
    })
};

pub(super) const DOT: StageDef = StageDef {
    takes: Takes::Drawing,
    advice,
    ..row("grappler_dot", "grappler", Grammar::Dot, "its drawing, for Graphviz", graph::dot)
};

fn advice(target: &Target) -> Hint {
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

/// What Grappler works on. XLA's flags play no part.
#[derive(Clone)]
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

/// A session has one engine.
impl Hash for Subject {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.function.hash(hasher);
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
        let plan = plan_of(task, function)?;
        let Optimized { model, inputs } = engine.ask(task, |compiler, context| compiler.grappler(&plan, context))?;
        let source = task.need(&AnalysisOf(function.clone()))?;
        Ok(Arc::new(Analysis::rewritten(source, model, inputs)))
    }
}
