//! What stops XLA from compiling a function.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tfx_check::{Findings, Kernels};
use tfx_compile::Compiler;

use crate::analysis::{AnalysisOf, SubgraphOf};
use crate::engine::Engine;
use crate::store::{Key, Result, Task};
use crate::target::FunctionRef;

#[derive(Clone)]
pub struct BlockersOf {
    pub function: FunctionRef,
    pub engine: Arc<Engine>,
}

/// A session has one engine.
impl Hash for BlockersOf {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.function.hash(hasher);
    }
}

impl Key for BlockersOf {
    type Value = Arc<Findings>;

    fn label(&self) -> String {
        "looking for blockers".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let analysis = AnalysisOf(self.function.clone());
        // Shapes are inferred while the engine starts.
        let _inferring = task.store().request(&analysis);
        let subgraph = task.need(&SubgraphOf(self.function.clone()))?;
        let kernels = Kernels::new(self.engine.ask(task, Compiler::kernels)?);
        let analysis = task.need(&analysis)?;
        Ok(Arc::new(tfx_check::check(&analysis.model, analysis.index, &subgraph, &analysis.inference, &kernels)))
    }
}
