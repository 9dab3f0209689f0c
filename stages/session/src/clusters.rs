//! The auto-clusters that TensorFlow makes of a function.

use std::sync::Arc;

use tfx_compile::{ClusterPlan, Clustering};

use crate::analysis::GivenSubgraphOf;
use crate::engine::Engine;
use crate::store::{Key, Result, Task};
use crate::target::FunctionRef;

#[derive(Clone, Hash)]
pub struct ClustersOf {
    pub function: FunctionRef,
    pub min_size: Option<u32>,
    pub engine: Arc<Engine>,
}

impl Key for ClustersOf {
    type Value = Arc<Clustering>;
    const KEPT: usize = 1;

    fn label(&self) -> String {
        "clustering".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let subgraph = task.need(&GivenSubgraphOf(self.function.clone()))?;
        let plan = ClusterPlan::new(self.function.model.shared(), self.function.function(), &subgraph, self.min_size)?;
        self.engine.ask(task, |compiler, context| compiler.clusters(&plan, context)).map(Arc::new)
    }
}
