//! Follows calls. Once they have multiplied, those with arguments of the same kind share one frame.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_model::{Function, Model, Node, NodeId, Tensor};
use tfx_proto::MAX_DEPTH;
use tfx_shapes::Place;

use crate::demand::Level;
use crate::flow::{Flow, Frame, Link, Value};
use crate::{Fault, Source};

/// The instances after which frames are shared, and those after which no new call is followed: for each node, and to
/// spare. A frame of its own gives a call the fullest chains.
const SHARED_AFTER: (usize, usize) = (2, 20_000);
const STOPPED_AFTER: (usize, usize) = (20, 1_000_000);

/// What a call can keep alive is in groups, each a bit of a mask: its stateful nodes, its effects, and its results.
/// Results share groups only if there are more of them than bits.
const GROUPS: usize = u64::BITS as usize;
const STATE: usize = 0;
const EFFECTS: usize = 1;

fn group_of(result: usize) -> usize {
    2 + result % (GROUPS - 2)
}

/// All that a function's findings depend on, of one argument.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    level: Level,
    has_dynamic_shape: bool,
    variable: Option<Tensor>,
    source: Option<(Place, Source)>,
}

#[derive(Clone)]
struct Summary {
    /// The instances that keep its stateful nodes and its effects alive.
    roots: [usize; 2],
    /// Each with the argument that its chain leads to, if it does.
    results: Vec<(Value, Option<usize>)>,
    /// By argument, the groups that need it.
    needed_by: Vec<u64>,
}

pub struct Shared {
    nodes: usize,
    summaries: FxHashMap<(usize, Vec<Kind>), Summary>,
    /// An instance of a caller, and one of a shared frame that it keeps alive.
    pub keeps: Vec<(usize, usize)>,
}

impl Shared {
    pub fn new(model: &Model) -> Self {
        let nodes = model.functions.iter().map(|function| function.nodes.len()).sum();
        Self { nodes, summaries: FxHashMap::default(), keeps: Vec::new() }
    }
}

impl Flow<'_> {
    /// The results of a plain call. What feeds only a result that the caller ignores is dead.
    pub fn inline(&mut self, frame: &Frame, id: NodeId, node: &Node, operands: &[Value]) -> Option<Vec<Value>> {
        let name = match node.op().ends_with("PartitionedCall") {
            true => &node.attrs().function("f")?.name,
            false => self.model.library_index(node.op()).filter(|_| node.registered.is_none()).map(|_| node.op())?,
        };
        let unknown = vec![Value::at(0, Level::Constant); node.outputs.len()];
        Some(self.call(frame, id, name, operands).unwrap_or(unknown))
    }

    pub fn call(&mut self, caller: &Frame, id: NodeId, name: &str, arguments: &[Value]) -> Option<Vec<Value>> {
        let index = self.model.library_index(name);
        let Some(index) = index.filter(|index| !self.stack.contains(index) && self.stack.len() <= MAX_DEPTH) else {
            let fault = if index.is_some() { Fault::Recursion } else { Fault::MissingFunction };
            self.suspect(0, caller, id, fault(name.into()));
            return None;
        };
        let call = caller.base + id.index();
        if !self.is_past(SHARED_AFTER) {
            let frame = Frame { root: caller.root, ..self.frame(index) };
            return Some(self.run(frame, call, arguments));
        }
        let arguments = &arguments[..arguments.len().min(self.model.functions[index].inputs.len())];
        let key = (index, arguments.iter().map(|argument| self.kind(argument)).collect_vec());
        let summary = match self.shared.summaries.get(&key) {
            Some(summary) => summary.clone(),
            None if self.is_past(STOPPED_AFTER) => {
                self.is_complete = false;
                return None;
            }
            None => {
                let summary = self.summarize(index, arguments);
                self.shared.summaries.insert(key, summary.clone());
                summary
            }
        };
        Some(self.apply(&summary, index, [caller.root, call], arguments))
    }

    fn is_past(&self, (per_node, spare): (usize, usize)) -> bool {
        self.keeps.len() > self.shared.nodes * per_node + spare
    }

    fn kind(&self, argument: &Value) -> Kind {
        let Value { level, has_dynamic_shape, variable, link, .. } = *argument;
        Kind { level, has_dynamic_shape, variable, source: link.map(|link| self.links[link].source) }
    }

    /// Visits a callee's nodes, and gives its results. The instance `call` keeps its effects alive.
    fn run(&mut self, mut frame: Frame, call: usize, arguments: &[Value]) -> Vec<Value> {
        let callee = &self.model.functions[frame.function];
        frame.values.extend(callee.inputs.iter().map(|input| input.tensor).zip(arguments.iter().copied()));
        self.stack.push(frame.function);
        for (id, _) in callee.iter().filter(|(_, node)| !node.is_input()) {
            self.visit(&mut frame, id);
        }
        self.stack.pop();
        self.keeps[call].extend(callee.effects.iter().map(|effect| frame.base + effect.index()));
        callee.outputs.iter().map(|output| frame.value(output.tensor)).collect()
    }

    /// Runs a function on stand-ins for its arguments, which keep nothing of the caller alive.
    fn summarize(&mut self, function: usize, arguments: &[Value]) -> Summary {
        let callee = &self.model.functions[function];
        let mut argument_at = FxHashMap::default();
        let mut stand_ins = Vec::new();
        for (position, (argument, input)) in arguments.iter().zip(&callee.inputs).enumerate() {
            let link = argument.link.map(|link| {
                let (start, place) = (self.links.len(), Place { function, tensor: input.tensor });
                self.links.push(Link { place, from: Some(link), start, ..self.links[link] });
                argument_at.insert(start, position);
                start
            });
            stand_ins.push(Value { instance: self.instance(), link, ..*argument });
        }
        let roots = [self.instance(), self.instance()];
        let frame = Frame { root: roots[STATE], ..self.frame(function) };
        let results = self.run(frame, roots[EFFECTS], &stand_ins);

        let groups = results.iter().enumerate().map(|(port, result)| (group_of(port), result.instance));
        let masks = self.masks(roots.into_iter().enumerate().chain(groups));
        let argument_of = |result: &Value| argument_at.get(&self.links[result.link?].start).copied();
        Summary {
            roots,
            results: results.iter().map(|result| (*result, argument_of(result))).collect(),
            needed_by: stand_ins.iter().map(|each| masks.get(&each.instance).copied().unwrap_or(0)).collect(),
        }
    }

    /// By instance, the groups that keep it alive. This stays in one frame, since `Shared::keeps` leads to the others.
    fn masks(&self, groups: impl Iterator<Item = (usize, usize)>) -> FxHashMap<usize, u64> {
        let mut masks: FxHashMap<usize, u64> = FxHashMap::default();
        let mut pending = groups.map(|(group, instance)| (instance, 1 << group)).collect_vec();
        while let Some((instance, mask)) = pending.pop() {
            let known = masks.entry(instance).or_default();
            if instance != 0 && *known & mask == 0 {
                *known |= mask;
                pending.extend(self.keeps[instance].iter().map(|&kept| (kept, mask)));
            }
        }
        masks
    }

    /// The results of one call of a shared frame. `holders` are to keep its stateful nodes and its effects alive.
    fn apply(&mut self, summary: &Summary, function: usize, holders: [usize; 2], arguments: &[Value]) -> Vec<Value> {
        let groups = (0..GROUPS.min(2 + summary.results.len())).map(|group| {
            let needed = arguments.iter().zip(&summary.needed_by).filter(|(_, mask)| *mask >> group & 1 == 1);
            let instance = self.instance();
            self.keeps[instance].extend(needed.map(|(argument, _)| argument.instance));
            instance
        });
        let groups = groups.collect_vec();
        for group in [STATE, EFFECTS] {
            self.keeps[holders[group]].push(groups[group]);
            self.shared.keeps.push((groups[group], summary.roots[group]));
        }
        let outputs = &self.model.functions[function].outputs;
        let each = summary.results.iter().zip(outputs).enumerate().map(|(port, (&(result, argument), output))| {
            let instance = self.instance();
            self.keeps[instance].push(groups[group_of(port)]);
            self.shared.keeps.push((instance, result.instance));
            let place = Place { function, tensor: output.tensor };
            let from = argument.and_then(|argument| arguments[argument].link);
            let link = from.map_or(result.link, |from| self.unknown(instance, place, Ok(from)).link);
            Value { instance, link, ..result }
        });
        each.collect()
    }

    fn instance(&mut self) -> usize {
        self.keeps.push(Vec::new());
        self.keeps.len() - 1
    }

    /// Branches, loop bodies and the like, which XLA compiles whole.
    pub fn enter_bodies(&mut self, frame: &Frame, id: NodeId, node: &Node, operands: &[Value], results: &mut [Value]) {
        let instance = frame.base + id.index();
        let mut bodies = node.attrs().functions().map(|(_, function)| function.name.as_str()).collect_vec();
        let mut arguments = operands.to_vec();
        match node.op().trim_start_matches("Stateless").trim_start_matches("Xla") {
            _ if bodies.is_empty() || matches!(self.kernel_fault(node.op(), node), Some(Fault::NoKernel)) => {
                return;
            }
            "If" => {
                arguments.drain(..operands.len().min(1));
            }
            "Case" => {
                // XLA drops the other branches of a `Case`, though not those of an `If`.
                let index = self.integers(frame, node, 0).and_then(|index| Some(*index.first()? as usize));
                bodies = index.map_or(bodies.clone(), |index| vec![bodies[index.min(bodies.len() - 1)]]);
                arguments.drain(..operands.len().min(1));
            }
            "While" => {
                let body = node.attrs().function("body").and_then(|body| self.model.library_function(&body.name));
                for (port, (argument, result)) in arguments.iter_mut().zip(results.iter_mut()).enumerate() {
                    if !body.is_some_and(|body| passes_through(body, port)) {
                        let looped = self.unknown(instance, frame.place(Tensor { node: id, port }), Err(Source::Loop));
                        *argument = Value { has_dynamic_shape: argument.has_dynamic_shape, ..looped };
                    }
                    *result = Value { instance, level: argument.level.max(Level::Constant), ..*argument };
                }
            }
            _ => arguments.clear(),
        }
        for name in bodies {
            for (port, made) in self.call(frame, id, name, &arguments).into_iter().flatten().enumerate() {
                self.keeps[instance].push(made.instance);
                if let Some(result) = results.get_mut(port) {
                    result.has_dynamic_shape |= made.has_dynamic_shape;
                }
            }
        }
    }
}

/// Whether a loop's body gives this argument back as it is.
fn passes_through(body: &Function, port: usize) -> bool {
    let copied = |tensor: &Tensor| {
        body.graph[tensor.node].inputs.first().copied().flatten().filter(|_| body.graph[tensor.node].op() == "Identity")
    };
    let source =
        std::iter::successors(body.outputs.get(port).map(|output| output.tensor), copied).take(body.graph.len()).last();
    source.is_some() && source == body.inputs.get(port).map(|input| input.tensor)
}
