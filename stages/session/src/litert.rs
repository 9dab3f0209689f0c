//! What LiteRT itself says of a model.

use std::sync::Arc;

use tfx_compile::{LitePlan, XnnpackCounts};
use tfx_hlo::Time;
use tfx_ir::Versioned;
use tfx_tflite::Model;

use crate::engine::Engine;
use crate::input::tflite::TfliteInput;
use crate::store::{Key, Result, Task};
use crate::target::SubgraphRef;

/// What XNNPACK takes of a model.
pub struct Xnnpack {
    pub counts: XnnpackCounts,
    /// By op of the subgraph, whether XNNPACK takes it. Without a run the runtime gives only its counts, so this is
    /// known where those are all or nothing.
    pub takes: Option<Vec<bool>>,
}

/// What a profile has measured of a subgraph, and of those that it calls.
pub struct OpTimes {
    pub of: SubgraphRef,
    /// Each op by its subgraph and its place there, with its time in all runs.
    pub ops: Vec<(usize, usize, Time)>,
    pub runs: u64,
    /// The mean of one run without the profiler.
    pub unprofiled_nanos: u64,
    /// The same with XNNPACK, if that ran.
    pub xnnpack_nanos: Option<u64>,
    /// Whether the tensors had other sizes than the file states.
    pub is_resized: bool,
    pub notes: Vec<String>,
}

impl OpTimes {
    /// Each subgraph of the model.
    pub fn subgraphs(&self) -> Vec<SubgraphRef> {
        let units = TfliteInput::new(self.of.model.clone()).units.into_iter().enumerate();
        units.map(|(index, unit)| SubgraphRef { index, name: unit.name, ..self.of.clone() }).collect()
    }
}

/// A call of the subgraph, with the shapes and values that the user has given.
pub fn lite_plan(subgraph: &SubgraphRef) -> Result<LitePlan> {
    let none = Default::default();
    LitePlan::new(&subgraph.model, subgraph.index, subgraph.settings.as_deref().unwrap_or(&none), &subgraph.dims)
}

/// This runs no op of the model.
pub fn xnnpack_of(task: &Task, engine: &Arc<Engine>, subgraph: &SubgraphRef) -> Result<Arc<Xnnpack>> {
    let counts = task.need(&CountsOf(subgraph.model.clone(), engine.clone()))?;
    let XnnpackCounts { nodes, delegated, .. } = counts;
    let ops: usize = subgraph.model.subgraphs.iter().map(|each| each.ops.len()).sum();
    let is_all_or_nothing = delegated == 0 || delegated == nodes && nodes == ops;
    let takes = is_all_or_nothing.then(|| vec![delegated > 0; subgraph.subgraph().ops.len()]);
    Ok(Arc::new(Xnnpack { counts, takes }))
}

#[derive(Clone, Hash)]
struct CountsOf(Versioned<Model>, Arc<Engine>);

impl Key for CountsOf {
    type Value = XnnpackCounts;

    fn label(&self) -> String {
        "asking LiteRT what XNNPACK takes".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        self.1.ask(task, |compiler, progress| compiler.xnnpack_counts(&self.0, progress))
    }
}
