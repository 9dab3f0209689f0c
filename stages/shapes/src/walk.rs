//! Takes a function's nodes in order, and applies each one's rule.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_model::{DType, Function, Model, Node, NodeId, Tensor};
use tfx_proto::tensorflow::attr_value::Value;

use crate::reuse::Reuse;
use crate::rules::{self, Op, Stop};
use crate::tensor_info::Content;
use crate::trace::{Cause, Part, Place, Trace};
use crate::{Dim, MAX_RANK, Mismatch, TensorInfo};

/// Each turn forgets something, so real loops settle in two or three.
pub const MAX_TURNS: usize = 16;

pub struct Walker<'m> {
    pub model: &'m Model,
    pub trace: Trace,
    /// The functions that are being walked.
    pub stack: Vec<usize>,
    /// The work so far: one for each call, and one for each visit of a node.
    pub visits: usize,
    pub reuse: Reuse,
    pub gave_up: bool,
}

/// One call of a function, which others with equal arguments may share.
#[derive(Clone)]
pub struct Frame {
    pub function: usize,
    /// Tells this call from all others, and is the same on each turn of a loop.
    pub identity: u64,
    /// Tells it from the other turns too.
    pub serial: usize,
    /// By node and port.
    pub infos: Vec<Vec<TensorInfo>>,
    pub calls: BTreeMap<NodeId, Vec<Call>>,
    pub mismatches: BTreeMap<NodeId, Mismatch>,
    fed: FxHashMap<Tensor, TensorInfo>,
    /// The tensors of the TF1 branches that are known not to be taken.
    dead: FxHashSet<Tensor>,
}

#[derive(Clone)]
pub struct Call {
    pub frame: Rc<Frame>,
    /// A branch that is not taken cannot fail.
    pub is_taken: bool,
}

pub fn identity(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

impl Frame {
    pub fn info(&self, tensor: Tensor) -> &TensorInfo {
        static UNKNOWN: TensorInfo = TensorInfo::UNKNOWN;
        self.infos[tensor.node.index()].get(tensor.port).unwrap_or(&UNKNOWN)
    }

    /// Tells whether the node never runs. That can change from one turn of a loop to the next.
    fn mark_dead(&mut self, id: NodeId, node: &Node) -> bool {
        let data = || node.inputs.iter().flatten();
        let is_dead = match node.op() {
            "Merge" | "RefMerge" => data().all(|input| self.dead.contains(input)),
            _ => data()
                .copied()
                .chain(node.controls.iter().map(|&node| Tensor { node, port: usize::MAX }))
                .any(|input| self.dead.contains(&input)),
        };
        let predicate =
            data().nth(1).filter(|_| node.op().ends_with("Switch")).and_then(|&input| self.info(input).integers());
        let untaken = predicate.and_then(|values| values.first()?.number()).map(|truth| usize::from(truth == 0));
        if is_dead || untaken.is_some() || !self.dead.is_empty() {
            // The last port stands for the node's control edges.
            for port in (0..node.outputs.len()).chain([usize::MAX]) {
                let tensor = Tensor { node: id, port };
                if is_dead || untaken == Some(port) {
                    self.dead.insert(tensor);
                } else {
                    self.dead.remove(&tensor);
                }
            }
        }
        is_dead
    }

    fn place(&self, node: NodeId, port: usize) -> Place {
        Place { function: self.function, tensor: Tensor { node, port } }
    }
}

impl<'m> Walker<'m> {
    pub fn new(model: &'m Model) -> Self {
        Self { model, trace: Trace::default(), stack: Vec::new(), visits: 0, reuse: Reuse::new(model), gave_up: false }
    }

    pub fn root(&mut self, function: usize, fed: Vec<(Tensor, TensorInfo)>) -> Frame {
        self.walk(function, identity(function), fed)
    }

    pub fn walk(&mut self, index: usize, identity: u64, fed: Vec<(Tensor, TensorInfo)>) -> Frame {
        let function = &self.model.functions[index];
        let infos = vec![Vec::new(); function.graph.len()];
        let calls = BTreeMap::new();
        let mismatches = BTreeMap::new();
        self.visits += 1;
        let mut frame = Frame {
            function: index,
            identity,
            serial: self.visits,
            infos,
            calls,
            mismatches,
            fed: fed.into_iter().collect(),
            dead: FxHashSet::default(),
        };
        self.stack.push(index);
        // A signature can be fed at a node that is not one of its own.
        for node in frame.fed.keys().map(|tensor| tensor.node).sorted().dedup() {
            self.visit(&mut frame, node);
        }
        if function.iter().any(|(_, node)| is_back_edge(node)) {
            for nodes in components(function).iter() {
                self.iterate(&mut frame, nodes);
            }
        } else {
            for &node in &function.nodes {
                self.visit(&mut frame, node);
            }
        }
        self.stack.pop();
        frame
    }

    /// Visits the nodes of a TF1 loop until nothing changes. Each `Merge` joins what it held with what comes round.
    fn iterate(&mut self, frame: &mut Frame, nodes: &[NodeId]) {
        let graph = &self.model.functions[frame.function].graph;
        let heads = nodes.iter().copied().filter(|&id| graph[id].op().ends_with("Merge")).collect_vec();
        let held = |frame: &Frame| heads.iter().map(|head| frame.infos[head.index()].clone()).collect_vec();
        for turn in 1.. {
            let before = held(frame);
            if turn == MAX_TURNS {
                for head in heads.iter() {
                    frame.infos[head.index()].fill(TensorInfo::UNKNOWN);
                }
            }
            for &node in nodes.iter() {
                self.visit(frame, node);
            }
            if nodes.len() == 1 || turn == MAX_TURNS || before == held(frame) {
                break;
            }
        }
    }

    fn visit(&mut self, frame: &mut Frame, id: NodeId) {
        let function = &self.model.functions[frame.function];
        let node = &function.graph[id];
        if node.is_input() && !frame.infos[id.index()].is_empty() {
            return;
        }
        self.visits += 1;
        static MISSING: TensorInfo = TensorInfo::UNKNOWN;
        let inputs = node.inputs.iter().map(|input| input.map_or(&MISSING, |tensor| frame.info(tensor))).collect_vec();
        let op = Op { node, inputs: &inputs, call: frame.identity, id };
        let mut calls = Vec::new();
        let (outcome, mut cause) = match rules::find(node.op()) {
            _ if matches!(node.op(), "Merge" | "RefMerge") => (Ok(merge(function, frame, id)), Cause::Varies),
            _ if has_open_attrs(function, node) => (Err(Stop::Unknown), Cause::NoRule),
            Some(rule) => (rule.apply(&op), if node.is_input() { Cause::Input } else { Cause::Rule }),
            None => self.enter(frame, &op, &mut calls).unwrap_or((Err(Stop::Unknown), Cause::NoRule)),
        };
        let mut mismatch = None;
        let mut outputs = outcome.unwrap_or_else(|stop| {
            if let Stop::Clash(message, dims) = stop {
                let operands =
                    node.inputs.iter().flatten().map(|&tensor| (tensor, frame.info(tensor).clone())).collect();
                mismatch = Some(Mismatch { function: frame.function, node: id, message, operands, dims });
                cause = Cause::Mismatch;
            }
            Vec::new()
        });
        outputs.resize(node.outputs.len(), outputs.last().cloned().unwrap_or_default());

        let unranked_operand = inputs.iter().find(|input| input.shape.is_none()).and_then(|input| input.unranked);
        for (port, info) in outputs.iter_mut().enumerate() {
            let place = frame.place(id, port);
            let mut cause = cause;
            if let Some(fed) = frame.fed.get(&place.tensor) {
                // A TF1 variable stands for its value, and is no handle.
                let fed = fed.parts().first().filter(|_| matches!(node.op(), "Variable" | "VariableV2")).unwrap_or(fed);
                *info = fed.clone();
                cause = Cause::Input;
            } else if cause == Cause::Rule {
                trace_to_operand(info, unranked_operand);
            }
            info.stored = !info.is_known()
                && cause != Cause::Mismatch
                && info.refine(&TensorInfo::stated(info.dtype, &node.stored_shape(port)));
            if node.outputs[port] != DType::UNKNOWN {
                info.dtype = node.outputs[port];
            }
            self.settle(info, place, frame.identity, cause);
        }
        frame.infos[id.index()] = outputs;
        let is_dead = frame.mark_dead(id, node);
        match mismatch.filter(|_| !is_dead) {
            Some(mismatch) => {
                frame.mismatches.insert(id, mismatch);
            }
            None => {
                frame.mismatches.remove(&id);
            }
        }
        if !calls.is_empty() {
            frame.calls.insert(id, calls);
        }
    }

    /// Makes `info` that of `place`: each unknown size gets an identity, and each size a step in the trace.
    pub fn settle(&mut self, info: &mut TensorInfo, place: Place, call: u64, cause: Cause) {
        info.shape.take_if(|dims| dims.len() > MAX_RANK);
        for (axis, dim) in info.shape.iter_mut().flatten().enumerate() {
            if *dim == Dim::UNKNOWN || dim.number() < Some(0) && dim.number().is_some() {
                let from = std::mem::replace(dim, Dim::opaque(identity((call, place.tensor, axis)))).from;
                dim.from = from;
            }
            let is_stored = info.stored && dim.number().is_some() && dim.from[0].is_none();
            self.trace.stamp(dim, place, Part::Axis(axis), if is_stored { Cause::Stored } else { cause });
        }
        let unranked = info.unranked.take();
        if info.shape.is_none() {
            let mut rank = Dim::UNKNOWN;
            rank.from[0] = unranked;
            self.trace.stamp(&mut rank, place, Part::Rank, cause);
            info.unranked = rank.from[0];
        }
        let few = info.few();
        let dtype = info.dtype;
        match &mut info.content {
            Content::Integers(values)
                if few == Some(values.len()) && [DType::I32, DType::I64, DType::BOOL].contains(&dtype) =>
            {
                for (index, value) in values.iter_mut().enumerate() {
                    if dtype == DType::I32 && value.number().is_some_and(|number| i32::try_from(number).is_err()) {
                        *value = value.forgotten();
                    }
                    self.trace.stamp(value, place, Part::Element(index), cause);
                }
            }
            Content::Floats(values) if few == Some(values.len()) && [DType::F32, DType::F64].contains(&dtype) => {}
            Content::Handle(parts) => {
                let new = parts
                    .iter_mut()
                    .flat_map(|part| part.shape.iter_mut().flatten())
                    .filter(|dim| dim.from[0].is_none());
                for dim in new {
                    self.trace.stamp(dim, place, Part::Inside, cause);
                }
            }
            Content::List(_) => {}
            content => *content = Content::Unknown,
        }
    }
}

/// Traces what a rule left unknown to an operand of unknown rank, if there is one.
fn trace_to_operand(info: &mut TensorInfo, operand: Option<crate::trace::Origin>) {
    info.unranked = info.unranked.or(operand);
    let untraced = info.shape.iter_mut().flatten().filter(|dim| !dim.is_known() && dim.from[0].is_none());
    for dim in untraced {
        dim.from[0] = operand;
    }
}

fn is_back_edge(node: &Node) -> bool {
    node.op().ends_with("NextIteration")
}

fn merge(function: &Function, frame: &Frame, id: NodeId) -> Vec<TensorInfo> {
    let is_due =
        |input: &Tensor| is_back_edge(&function.graph[input.node]) && frame.infos[input.node.index()].is_empty();
    let arrived = function.graph[id].inputs.iter().flatten().filter(|input| !is_due(input));
    let arrived =
        arrived.min_set_by_key(|input| frame.dead.contains(input)).into_iter().map(|&input| frame.info(input));
    let joined = arrived.chain(frame.infos[id.index()].first()).cloned().reduce(|a, b| a.join(&b));
    vec![joined.unwrap_or_default(), TensorInfo::scalar()]
}

/// The function's nodes in order, with those on a common cycle grouped.
fn components(function: &Function) -> Vec<Vec<NodeId>> {
    let positions: FxHashMap<NodeId, usize> = function.nodes.iter().copied().zip(0..).collect();
    let mut components = petgraph::algo::kosaraju_scc(function.graph.edges());
    for nodes in &mut components {
        nodes.retain(|node| positions.contains_key(node));
        nodes.sort_by_key(|node| positions[node]);
    }
    components.reverse();
    components
}

/// Whether an attribute other than a type is left to the function's caller.
fn has_open_attrs(function: &Function, node: &Node) -> bool {
    let Some(signature) = function.header.as_ref().and_then(|header| header.signature.as_ref()) else { return false };
    signature.attr.iter().filter(|attr| attr.r#type != "type").any(|attr| {
        node.def.attr.values().any(|given| matches!(&given.value, Some(Value::Placeholder(name)) if *name == attr.name))
    })
}
