//! What a run of a function is given.

use tfx_compile::{Plan, Trial};

use crate::analysis::SubgraphOf;
use crate::compile::plan_of;
use crate::store::{Result, Task};
use crate::target::FunctionRef;

pub fn trial_of(task: &Task, function: &FunctionRef) -> Result<Trial<Plan>> {
    let subgraph = task.need(&SubgraphOf(function.clone()))?;
    Ok(Trial::new(plan_of(task, function)?, function.function(), &subgraph)?)
}
