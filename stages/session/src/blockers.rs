//! What stops XLA from compiling a function. Where reading the graph leaves any doubt, the compiler has the last word.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tfx_check::{Blocker, Doubt, Fault, Findings, Kernels, Verdict};
use tfx_compile::{Compiler, Device, Error, Goal, Input, Job, Plan};
use tfx_ir::{Diagnostic, Kind};
use tfx_model::{NodeId, without_calls};
use tfx_shapes::Subgraph;

use crate::analysis::{Analysis, AnalysisOf, GivenSubgraphOf, SubgraphOf};
use crate::engine::Engine;
use crate::store::{Key, Result, Task};
use crate::target::FunctionRef;

/// To stop after the lowering ends the worker. Up to this many nodes, a whole compile costs less than a new worker.
const FEW_NODES: usize = 500;

/// What `check` looks at: the function with the shapes that a compile assumes. What a compile leaves out stays in, since it
/// would stop `jit_compile=True`.
#[derive(Clone, Hash)]
pub struct CheckedAnalysisOf(pub FunctionRef);

impl Key for CheckedAnalysisOf {
    type Value = Arc<Analysis>;
    const KEPT: usize = 1;

    fn label(&self) -> String {
        "inferring shapes".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let subgraph = task.need(&SubgraphOf(self.0.clone()))?;
        if !subgraph.left_out.is_empty() || Arc::ptr_eq(&subgraph, &task.need(&GivenSubgraphOf(self.0.clone()))?) {
            return task.need(&AnalysisOf(self.0.clone()));
        }
        let inputs = subgraph.input_infos();
        Ok(Arc::new(Analysis::new(self.0.model.clone(), self.0.index, Ok(subgraph), inputs)))
    }
}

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
        let analysis = CheckedAnalysisOf(self.function.clone());
        // Shapes are inferred while the engine starts.
        let _inferring = task.store().request(&analysis);
        // A mistake in the inputs is told before any engine is fetched.
        task.need(&GivenSubgraphOf(self.function.clone()))?;
        let kernels = Kernels::new(self.engine.ask(task, Compiler::kernels)?);
        let analysis = task.need(&analysis)?;
        let subgraph = analysis.subgraph.clone()?;
        let mut findings = tfx_check::check(&analysis.model, analysis.index, &subgraph, &analysis.inference, &kernels);
        let nodes: usize = analysis.scope.iter().map(|&index| analysis.model.functions[index].nodes.len()).sum();
        let goal = match findings.doubt {
            Doubt::None => None,
            Doubt::Lowering if nodes > FEW_NODES => Some(Goal::Lowered),
            Doubt::Lowering | Doubt::Passes => Some(Goal::Compiled),
        };
        findings.verdict = match self.ask_compiler(task, &subgraph, goal)? {
            Ok(()) if goal.is_none() => Verdict::NotAsked,
            Ok(()) => {
                findings.blockers.clear();
                Verdict::Accepted
            }
            Err(Error::Refused { diagnostic, node }) => {
                let place = node.and_then(|name| find_node(&analysis, &name)).filter(|_| findings.blockers.is_empty());
                let fault = || Fault::Refused(diagnostic.message.clone());
                findings.blockers.extend(place.map(|(function, node)| Blocker { function, node, fault: fault() }));
                Verdict::Refused(diagnostic)
            }
            Err(error) => match Diagnostic::from(error) {
                error if matches!(error.kind, Kind::Cancelled | Kind::FileChanged) => return Err(error),
                error => Verdict::Unknown(error),
            },
        };
        Ok(Arc::new(findings))
    }
}

impl BlockersOf {
    /// With no goal, it only plans the compile. This is no compile of the user's, so it stays out of the history.
    fn ask_compiler(
        &self,
        task: &Task,
        subgraph: &Subgraph,
        goal: Option<Goal>,
    ) -> Result<std::result::Result<(), Error>> {
        let plan = match Plan::new(self.function.model.shared(), self.function.function(), subgraph) {
            Ok(plan) => plan,
            Err(error) => return Ok(Err(error)),
        };
        let Some(goal) = goal else { return Ok(Ok(())) };
        let input = Input::Plan(Arc::new(plan));
        let job = Job { input, device: Device::Cpu, goal, xla_flags: String::new(), bypass_cache: false };
        self.engine.ask(task, |compiler, context| Ok(compiler.run(&job, context).map(drop)))
    }
}

/// TensorFlow names a node that it has inlined after the calls that led to it.
fn find_node(analysis: &Analysis, name: &str) -> Option<(usize, NodeId)> {
    let name = without_calls(name);
    let mut endings = [name.as_str()].into_iter().chain(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
    let (function, tensor) = endings.find_map(|ending| analysis.find_tensor(ending, None).ok())?;
    Some((function, tensor.node))
}
