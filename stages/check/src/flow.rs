//! Follows what XLA will know of each value, through calls as TensorFlow inlines them, and which nodes stay alive.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_model::{DType, Model, Node, NodeId, Tensor, ops};
use tfx_shapes::{Content, Inference, Place, SHAPE_READERS, Subgraph, constant_inputs, constant_operands};

use crate::calls::Shared;
use crate::demand::{COMPARISONS, DYNAMIC, Level, demand, is_always_constant, loses_bound};
use crate::doubt::is_plain;
use crate::{Blocker, Doubt, Fault, Findings, Kernels, Source, Verdict};

/// Each search for a cycle can take the whole graph.
const MAX_CYCLE_SEARCHES: usize = 64;

/// One tensor in one call.
#[derive(Clone, Copy)]
pub struct Value {
    /// The node that makes it, in that call.
    pub instance: usize,
    pub level: Level,
    /// Indexes `links`, unless it is a constant.
    pub link: Option<usize>,
    pub has_dynamic_shape: bool,
    /// For a handle, the input that it is.
    pub variable: Option<Tensor>,
}

/// A step on the way back to why a value is no constant.
#[derive(Clone, Copy)]
pub struct Link {
    pub place: Place,
    pub from: Option<usize>,
    /// Where its chain ends, and why.
    pub source: (Place, Source),
    /// The link at which its chain ends, or leaves a shared frame.
    pub start: usize,
}

pub struct Frame {
    pub function: usize,
    /// The instance of the function's node 0.
    pub base: usize,
    /// The instance that keeps its stateful nodes alive.
    pub root: usize,
    pub values: FxHashMap<Tensor, Value>,
    /// By node.
    pub is_visited: Vec<bool>,
    /// Where the user has cut the graph.
    pub cuts: Vec<Tensor>,
}

pub struct Flow<'a> {
    pub model: &'a Model,
    inference: &'a Inference,
    kernels: Option<&'a Kernels>,
    /// By instance, those that it keeps alive. Instance 0 is alive from the start.
    pub keeps: Vec<Vec<usize>>,
    pub links: Vec<Link>,
    /// Each counts if its instance is alive.
    suspects: Vec<(usize, Blocker)>,
    /// So does each of these.
    doubts: Vec<(usize, Doubt)>,
    cycle_searches: usize,
    /// The variables that have been given a run-time value.
    assigned: FxHashMap<Tensor, Value>,
    pub stack: Vec<usize>,
    pub shared: Shared,
    pub is_complete: bool,
}

/// The inputs in `given` count as having values. Without `kernels`, each op counts as having one.
pub fn follow(
    model: &Model,
    index: usize,
    subgraph: &Subgraph,
    inference: &Inference,
    kernels: Option<&Kernels>,
    given: &[Tensor],
) -> Findings {
    let mut flow = Flow {
        model,
        inference,
        kernels,
        keeps: vec![Vec::new()],
        links: Vec::new(),
        suspects: Vec::new(),
        doubts: Vec::new(),
        cycle_searches: 0,
        assigned: FxHashMap::default(),
        stack: vec![index],
        shared: Shared::new(model),
        is_complete: true,
    };
    let takes = |op, dtype| kernels.is_none_or(|kernels| kernels.takes(op, dtype));
    let mut frame = flow.frame(index);
    frame.cuts = subgraph.inputs.iter().map(|input| input.tensor).collect();
    for (input, (_, value)) in subgraph.inputs.iter().zip(constant_inputs(model, &model.functions[index], subgraph)) {
        let source = if input.is_variable { Source::Variable } else { Source::Input };
        let fed = match value.is_some() || given.contains(&input.tensor) {
            true => Value::at(0, Level::Constant),
            false => flow.unknown(0, frame.place(input.tensor), Err(source)),
        };
        frame.values.insert(input.tensor, Value { variable: input.is_variable.then_some(input.tensor), ..fed });
        // A resource is no trouble until it is read. A reference variable is read at once.
        if model.functions[index].graph.dtype(input.tensor) != DType::RESOURCE && !takes("_Arg", input.dtype) {
            flow.suspect(0, &frame, input.tensor.node, Fault::Argument(input.dtype));
        }
    }
    for &id in &subgraph.nodes {
        flow.visit(&mut frame, id);
    }
    for output in &subgraph.outputs {
        flow.keeps[0].push(frame.value(output.tensor).instance);
        if !takes("_Retval", output.dtype) {
            flow.suspect(0, &frame, output.tensor.node, Fault::Result(output.dtype));
        }
    }
    flow.keeps[0].extend(subgraph.effects.iter().map(|effect| frame.base + effect.index()));
    flow.findings()
}

impl Value {
    pub fn at(instance: usize, level: Level) -> Self {
        Self { instance, level, link: None, has_dynamic_shape: false, variable: None }
    }
}

impl Frame {
    pub fn place(&self, tensor: Tensor) -> Place {
        Place { function: self.function, tensor }
    }

    /// One that is not there yet comes round a TF1 loop.
    pub fn value(&self, tensor: Tensor) -> Value {
        self.values.get(&tensor).copied().unwrap_or(Value::at(self.base + tensor.node.index(), Level::RunTime))
    }
}

impl<'a> Flow<'a> {
    pub fn frame(&mut self, function: usize) -> Frame {
        let base = self.keeps.len();
        let nodes = self.model.functions[function].graph.len();
        self.keeps.resize(base + nodes, Vec::new());
        let is_visited = vec![false; nodes];
        Frame { function, base, root: 0, values: FxHashMap::default(), is_visited, cuts: Vec::new() }
    }

    fn findings(mut self) -> Findings {
        for (caller, kept) in self.shared.keeps {
            self.keeps[caller].push(kept);
        }
        let mut is_alive = vec![false; self.keeps.len()];
        let mut pending = vec![0];
        while let Some(instance) = pending.pop() {
            is_alive[instance] = true;
            pending.append(&mut self.keeps[instance]);
        }
        let alive = self.suspects.into_iter().filter(|(instance, _)| is_alive[*instance]).map(|(_, blocker)| blocker);
        let blockers =
            alive.unique_by(|blocker| (blocker.function, blocker.node, std::mem::discriminant(&blocker.fault)));
        let doubts = self.doubts.iter().filter(|(instance, _)| is_alive[*instance]).map(|(_, doubt)| *doubt);
        Findings {
            blockers: blockers.collect(),
            is_complete: self.is_complete,
            doubt: doubts.max().unwrap_or(Doubt::None),
            verdict: Verdict::NotAsked,
        }
    }

    pub fn suspect(&mut self, instance: usize, frame: &Frame, node: NodeId, fault: Fault) {
        self.suspects.push((instance, Blocker { function: frame.function, node, fault }));
    }

    pub fn unknown(&mut self, instance: usize, place: Place, from: Result<usize, Source>) -> Value {
        self.links.push(match from {
            Ok(link) => Link { place, from: Some(link), ..self.links[link] },
            Err(source) => Link { place, from: None, source: (place, source), start: self.links.len() },
        });
        Value { link: Some(self.links.len() - 1), ..Value::at(instance, Level::RunTime) }
    }

    pub fn visit(&mut self, frame: &mut Frame, id: NodeId) {
        let node = &self.model.functions[frame.function].graph[id];
        let instance = frame.base + id.index();
        self.check_edges(frame, id, node);
        frame.is_visited[id.index()] = true;
        let missing = Value::at(0, Level::Constant);
        let operands =
            node.inputs.iter().map(|input| input.map_or(missing, |tensor| frame.value(tensor))).collect_vec();
        let operands = self.after_assignments(frame, id, node, operands);
        self.keeps[instance].extend(node.controls.iter().map(|control| frame.base + control.index()));
        if node.registered.is_some_and(|op| op.is_stateful) {
            self.keeps[frame.root].push(instance);
        }
        let results = self.inline(frame, id, node, &operands).unwrap_or_else(|| {
            self.keeps[instance].extend(operands.iter().map(|operand| operand.instance));
            let results = (0..node.outputs.len()).map(|port| self.result(frame, Tensor { node: id, port }, &operands));
            let mut results = results.collect_vec();
            let is_folded = results.first().is_some_and(|result| result.level == Level::Folded);
            if !is_folded || self.inference.mismatch(frame.function, id).is_some() {
                self.check_node(frame, id, node, &operands);
                self.enter_bodies(frame, id, node, &operands, &mut results);
            }
            if results.iter().any(|result| result.has_dynamic_shape) {
                self.doubts.push((instance, Doubt::Passes));
            } else if !self.leaves_no_doubt(frame, id, node) {
                self.doubts.push((instance, Doubt::Lowering));
            }
            results
        });
        for (port, result) in results.into_iter().enumerate() {
            frame.values.entry(Tensor { node: id, port }).or_insert(result);
        }
    }

    fn leaves_no_doubt(&self, frame: &Frame, id: NodeId, node: &Node) -> bool {
        let mut infos = (0..node.outputs.len()).map(|port| self.inference.info(frame.place(Tensor { node: id, port })));
        let operand = |index: usize| Some(self.inference.info(frame.place((*node.inputs.get(index)?)?)));
        infos.all(|info| info.is_known() && !info.stored) && is_plain(node, operand)
    }

    /// TensorFlow builds no function with such an edge, even at a dead node.
    fn check_edges(&mut self, frame: &Frame, id: NodeId, node: &Node) {
        let graph = &self.model.functions[frame.function].graph;
        if let Some(index) = node.inputs.iter().position(Option::is_none) {
            let name = node.def.input.iter().filter(|name| !name.starts_with('^')).nth(index);
            self.suspect(0, frame, id, Fault::MissingInput(name.cloned().unwrap_or_default()));
        }
        let is_cut = |tensor: Tensor| {
            let producer = &graph[tensor.node];
            producer.inputs.is_empty() && producer.controls.is_empty()
                || producer.op().ends_with("NextIteration")
                || frame.cuts.contains(&tensor)
        };
        let controls = node.controls.iter().map(|&node| Tensor { node, port: 0 });
        let mut read = node.inputs.iter().flatten().copied().chain(controls);
        // Only on a cycle does a node come before one that it reads. The user's cuts can have opened that cycle.
        if let Some(later) = read.find(|&tensor| !frame.is_visited[tensor.node.index()] && !is_cut(tensor)) {
            self.cycle_searches += 1;
            self.doubts.push((0, Doubt::Lowering));
            if self.cycle_searches <= MAX_CYCLE_SEARCHES && graph.needed([later.node], is_cut).contains(&id) {
                self.suspect(0, frame, id, Fault::Cycle(later.node));
            }
        }
    }

    pub fn kernel_fault(&self, op: &str, node: &Node) -> Option<Fault> {
        self.kernels?.fault(op, node.attrs())
    }

    /// Notes an update, and gives each handle what its variable holds by now.
    fn after_assignments(&mut self, frame: &Frame, id: NodeId, node: &Node, mut operands: Vec<Value>) -> Vec<Value> {
        if let [Value { variable: Some(variable), .. }, given @ ..] = &operands[..]
            && node.updates_variable()
            && given.iter().any(|value| value.level > Level::Constant)
        {
            let assigned = self.unknown(0, frame.place(Tensor { node: id, port: 0 }), Err(Source::State));
            self.assigned.insert(*variable, assigned);
        }
        for operand in &mut operands {
            if let Some(held) = operand.variable.and_then(|variable| self.assigned.get(&variable)) {
                operand.level = held.level;
                operand.link = held.link;
            }
        }
        operands
    }

    pub fn integers(&self, frame: &Frame, node: &Node, operand: usize) -> Option<Vec<i64>> {
        let info = self.inference.info(frame.place((*node.inputs.get(operand)?)?));
        info.integers()?.iter().map(|value| value.number()).collect()
    }

    fn result(&mut self, frame: &Frame, tensor: Tensor, operands: &[Value]) -> Value {
        let place = frame.place(tensor);
        let instance = frame.base + tensor.node.index();
        let node = &self.model.functions[frame.function].graph[tensor.node];
        let info = self.inference.info(place);
        let is_stateful = node.registered.is_none_or(|op| op.is_stateful);
        let is_inferred =
            matches!(&info.content, Content::Integers(values) if values.iter().all(|value| value.is_known()));
        let reads_dynamic_shape = operands.iter().any(|operand| operand.has_dynamic_shape);
        // The first of the least known operands is the one to blame.
        let worst =
            operands.iter().rev().max_by_key(|operand| operand.level).copied().unwrap_or(Value::at(0, Level::Folded));

        let mut value = if SHAPE_READERS.contains(&node.op()) {
            match reads_dynamic_shape && !is_inferred {
                true => Value { level: Level::Bounded, ..self.unknown(instance, place, Err(Source::DynamicSize)) },
                // TensorFlow folds a size that its own inference knows, and no other, even a constant's.
                false => Value::at(instance, if is_inferred { Level::Folded } else { Level::Constant }),
            }
        } else if worst.level == Level::Folded && !is_stateful && self.folds(node) {
            Value::at(instance, Level::Folded)
        } else if is_inferred && !COMPARISONS.contains(&node.op()) || is_always_constant(node.op(), tensor.port) {
            Value::at(instance, Level::Constant)
        } else if worst.level == Level::Bounded && loses_bound(node.op(), operands.iter().map(|each| each.level)) {
            self.unknown(instance, place, Err(Source::LostBound))
        } else if worst.level > Level::Constant {
            Value { level: worst.level, ..self.unknown(instance, place, worst.link.ok_or(Source::Loop)) }
        } else if is_stateful && !matches!(node.op(), "ReadVariableOp" | "ResourceGather") {
            self.unknown(instance, place, Err(Source::State))
        } else {
            Value::at(instance, Level::Constant)
        };
        let is_sized_late = constant_operands(node)
            .any(|(index, _)| operands.get(index).is_some_and(|operand| operand.level > Level::Constant));
        value.has_dynamic_shape =
            !info.is_known() && (reads_dynamic_shape || is_sized_late || DYNAMIC.contains(&node.op()));
        value
    }

    fn folds(&self, node: &Node) -> bool {
        self.kernels.is_some_and(|kernels| kernels.can_fold(node.op()))
            && !node.is_tf1_control_flow()
            && !node.outputs.contains(&DType::VARIANT)
            && node.callees().next().is_none()
    }

    fn check_node(&mut self, frame: &Frame, id: NodeId, node: &Node, operands: &[Value]) {
        let instance = frame.base + id.index();
        if node.registered.is_none() && self.kernels.is_some_and(|kernels| !kernels.knows(node.op())) {
            // TensorFlow cannot even load a function that has such a node.
            return self.suspect(0, frame, id, Fault::UnknownOp);
        }
        // TensorFlow turns these into `If` and `While` before XLA sees them.
        if node.is_tf1_control_flow() || node.op() == "RefIdentity" {
            return;
        }
        let op = node.registered.and_then(ops::for_resources).map_or(node.op(), |op| &op.name);
        if let Some(fault) = self.kernel_fault(op, node) {
            return self.suspect(instance, frame, id, fault);
        }
        if self.inference.mismatch(frame.function, id).is_some() {
            return self.suspect(instance, frame, id, Fault::Clash);
        }
        if node.op() == "EmptyTensorList" && self.integers(frame, node, 1).is_some_and(|size| size == [-1]) {
            return self.suspect(instance, frame, id, Fault::UnboundedList);
        }
        let has_unit_strides =
            self.integers(frame, node, 3).is_none_or(|strides| strides.iter().all(|&stride| stride == 1));
        for (index, operand) in constant_operands(node) {
            let level = demand(node, operand, has_unit_strides || node.op() != "StridedSlice");
            let Some(link) = operands.get(index).filter(|value| value.level > level).and_then(|value| value.link)
            else {
                continue;
            };
            let links = std::iter::successors(Some(&self.links[link]), |link| Some(&self.links[link.from?]));
            let source = self.links[link].source.1;
            let chain = links.map(|link| link.place).collect_vec();
            let values = chain.last().copied().filter(|_| source.takes_value()).into_iter().collect();
            let fault = Fault::NotConstant { operand: operand.into(), chain, source, values };
            return self.suspect(instance, frame, id, fault);
        }
    }
}
