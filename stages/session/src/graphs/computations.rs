//! A module's computations, as graphs of instructions.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use tfx_hlo::{Instruction, Module, arrays, compact_line};
use tfx_ir::text::{elide, printable};
use tfx_ir::{Diagnostic, Direction, GraphIr, Match, NodeNames, NodeRef, Provenance, Query, Section, Twin, Version};
use tfx_layout::{Class, Graph, Node, Operand, Role};
use tfx_model::without_calls;

use crate::graphs::{instruction, no_such};

/// With more parameters than this, all but the first are taken for weights, which would crowd out the data.
const FEW_PARAMETERS: usize = 8;

pub(crate) struct Computations {
    pub module: Arc<Module>,
    pub version: Version,
}

impl Computations {
    pub fn new(module: Module) -> Self {
        Self { module: Arc::new(module), version: Version::fresh() }
    }

    pub fn node_of(&self, instruction: Instruction) -> NodeRef {
        NodeRef { version: self.version, graph: instruction.computation().index, node: instruction.position() }
    }

    pub fn get(&self, node: NodeRef) -> Option<Instruction<'_>> {
        self.module.computation(node.graph).filter(|_| node.version == self.version)?.get(node.node)
    }

    fn twin(&self, instruction: Instruction) -> Twin {
        let (opcode, source, dims) = (instruction.opcode(), instruction.metadata("op_name"), last_dims(instruction));
        let frame = instruction.metadata("stack_frame_id").map(Into::into);
        let Some(source) = source else { return Twin { dims, place: 0, frame } };
        let made = order_made(instruction);
        let earlier = self.module.instructions().filter(|each| each.opcode() == opcode && order_made(*each) < made);
        let place = earlier.filter(|each| each.metadata("op_name") == Some(source) && last_dims(*each) == dims).count();
        Twin { dims, place, frame }
    }
}

impl GraphIr for Computations {
    fn noun(&self) -> &'static str {
        "instruction"
    }

    fn has_scopes(&self) -> bool {
        false
    }

    fn has(&self, node: NodeRef) -> bool {
        self.get(node).is_some()
    }

    fn start(&self, graph: Option<usize>) -> NodeRef {
        let computation = graph.map_or(self.module.entry(), |graph| self.module.computation(graph));
        let first = computation.and_then(|computation| {
            computation.parameters().min_by_key(|(number, _)| *number).map(|(_, first)| first).or(computation.root())
        });
        first.map_or(NodeRef { version: self.version, graph: 0, node: 0 }, |first| self.node_of(first))
    }

    fn drawable(&self, graph: usize) -> Graph {
        let Some(computation) = self.module.computation(graph) else { return Graph::default() };
        let has_weights = computation.parameters().nth(FEW_PARAMETERS).is_some();
        let graph = |is_brief| {
            let mut nodes = Vec::new();
            for instruction in computation.instructions() {
                nodes.push(box_of(instruction, &nodes, has_weights, is_brief));
            }
            Graph { name: computation.name().into(), nodes, brief: None }
        };
        Graph { brief: Some(Box::new(graph(true))), ..graph(false) }
    }

    /// A parameter leads on to what its callers pass, and a root to those callers.
    fn neighbours(&self, node: NodeRef, direction: Direction) -> Vec<NodeRef> {
        let Some(instruction) = self.get(node) else { return Vec::new() };
        let callers = instruction.computation().callers();
        let found: Vec<Instruction> = match (direction, instruction.parameter_number()) {
            (Direction::Users, _) => instruction.users().chain(callers.filter(|_| instruction.is_root())).collect(),
            (Direction::Operands, Some(number)) => callers.filter_map(|caller| caller.operands().nth(number)).collect(),
            (Direction::Operands, None) => instruction.operands().collect(),
        };
        found.into_iter().map(|each| self.node_of(each)).collect()
    }

    fn callees(&self, node: NodeRef) -> Vec<(usize, String)> {
        let callees = self.get(node).into_iter().flat_map(Instruction::callees);
        callees.map(|(key, callee)| (callee.index, format!("{key}: {}", callee.name()))).collect()
    }

    fn names(&self, node: NodeRef) -> NodeNames {
        let names = |each: Instruction| NodeNames { node: each.name().into(), graph: each.computation().name().into() };
        self.get(node).map(names).unwrap_or_default()
    }

    fn all_names(&self) -> Box<dyn Iterator<Item = &str> + '_> {
        Box::new(self.module.instructions().rev().map(Instruction::name))
    }

    /// A computation's name stands for its start.
    fn find(&self, name: &str, within: Option<&str>) -> Result<NodeRef, Diagnostic> {
        let name = name.trim_start_matches('%');
        let computation = within.and_then(|within| self.module.find_computation(within));
        let inside = computation.and_then(|computation| computation.instructions().find(|each| each.name() == name));
        let instruction = inside.or_else(|| self.module.find(name)).map(|each| self.node_of(each));
        let start = || Some(self.start(Some(self.module.find_computation(name)?.index)));
        instruction.or_else(start).ok_or_else(|| no_such(self, name))
    }

    fn search(&self, queries: &[Query]) -> Vec<Match> {
        let matchers: Vec<_> = queries.iter().map(Query::matcher).collect();
        let is_match = |each: &Instruction| {
            let text = each.text() + " " + each.attribute("metadata").unwrap_or_default();
            matchers.iter().all(|matches| matches(&text))
        };
        let found = self.module.instructions().filter(is_match).map(|each| Match {
            node: self.node_of(each),
            graph: each.computation().name().into(),
            op: each.opcode().into(),
            attributes: None,
        });
        found.collect()
    }

    fn summary(&self, found: &Match) -> (String, String) {
        let text = self.get(found.node).map(Instruction::text).unwrap_or_default();
        (elide(&text, 100).into(), String::new())
    }

    fn details(&self, node: Option<NodeRef>) -> Vec<Section> {
        match node.and_then(|node| self.get(node)) {
            Some(each) => instruction::details(each),
            None => {
                let header = self.module.header().map(|(key, value)| (key.into(), value.into()));
                vec![Section::new(self.module.name(), header)]
            }
        }
    }

    fn details_as_json(&self, node: NodeRef) -> serde_json::Result<String> {
        serde_json::to_string(&self.get(node).map(instruction::as_json))
    }

    fn provenance(&self, node: NodeRef) -> Provenance {
        let Some(instruction) = self.get(node) else { return Provenance::default() };
        let source = instruction.metadata("op_name").or_else(|| instruction.outside_fusions().metadata("op_name"));
        Provenance {
            source_op: without_calls(source.unwrap_or_default()),
            instruction: Some((instruction.name().into(), instruction.opcode().into())),
            twin: Some(self.twin(instruction)),
        }
    }

    fn counterpart(&self, provenance: &Provenance) -> Option<NodeRef> {
        let (name, opcode) = provenance.instruction.clone().unwrap_or_default();
        let wanted = &provenance.source_op;
        let is_from_there = |each: &Instruction| match each.metadata("op_name") {
            Some(source) => {
                let scopes = source.strip_suffix(wanted).filter(|_| !wanted.is_empty());
                scopes.is_some_and(|scopes| scopes.is_empty() || scopes.ends_with('/'))
            }
            None => each.name() == name && each.opcode() == opcode,
        };
        let twin = provenance.twin.as_ref().and_then(|twin| {
            let alike = self.module.instructions().filter(|each| each.opcode() == opcode);
            let alike = alike.filter(|each| is_from_there(each) && last_dims(*each) == twin.dims);
            // A name in a called function is also the end of the names in other scopes.
            let nearest =
                alike.min_set_by_key(|each| each.metadata("op_name").map(without_calls).as_ref() != Some(wanted));
            Some(nearest.into_iter().sorted_by_key(|each| order_made(*each)).nth(twin.place)?.name())
        });
        // A pass can give a product the name of the transpose that it folds in, but keeps its scope and its frame.
        let scope = |name: &str| name.rsplit_once('/').map(|(scope, _)| scope.to_owned());
        let is_same_call = |each: &Instruction| {
            let frame = each.metadata("stack_frame_id").filter(|_| each.opcode() == opcode);
            let is_alike =
                |twin: &Twin| frame.is_some() && frame == twin.frame.as_deref() && same_sizes(*each, &twin.dims);
            provenance.twin.as_ref().is_some_and(is_alike) && each.metadata("op_name").and_then(scope) == scope(wanted)
        };
        let likeness = |each: &Instruction| {
            let size = arrays(each.shape()).map(|array| array.elements()).max();
            let is_twin = Some(each.name()) == twin;
            (
                each.name() == name,
                is_same_call(each),
                is_from_there(each),
                is_twin,
                each.opcode() == opcode,
                Reverse(class(each.opcode()).max(Class::Product)),
                size,
            )
        };
        let best =
            self.module.instructions().filter(|each| is_from_there(each) || is_same_call(each)).max_by_key(likeness)?;
        Some(self.node_of(best.outside_fusions()))
    }
}

fn last_dims(instruction: Instruction) -> Vec<u64> {
    arrays(instruction.shape()).last().map(|array| array.dims.to_vec()).unwrap_or_default()
}

/// In any order, since a pass may transpose it.
fn same_sizes(instruction: Instruction, dims: &[u64]) -> bool {
    last_dims(instruction).iter().sorted().eq(dims.iter().sorted())
}

/// XLA numbers names as it makes instructions, and may print those in another order.
fn order_made(instruction: Instruction) -> (usize, Option<u64>) {
    let number = instruction.name().rsplit_once('.').and_then(|(_, number)| number.parse().ok());
    (instruction.computation().index, number)
}

fn box_of(instruction: Instruction, earlier: &[Node], has_weights: bool, is_brief: bool) -> Node {
    let data = instruction.operands().map(|operand| Operand { node: operand.position(), port: Some(0) });
    let controls = instruction.control_predecessors().map(|other| Operand { node: other.position(), port: None });
    let shape = if is_brief { compact_line(instruction.shape()) } else { instruction.shape().into() };
    let shape = printable(&shape).into_owned();
    let literal = instruction.arguments();
    let role = match instruction.opcode() {
        "constant" if literal.len() < 20 && !instruction.is_elided_constant() => {
            Role::Inlined(printable(literal).into())
        }
        "constant" => Role::Inlined(shape.clone()),
        "parameter" if has_weights && instruction.parameter_number() != Some(0) => {
            Role::Inlined(format!("{} {shape}", instruction.name()))
        }
        "get-tuple-element" if is_brief && instruction.operands().all(is_large_state) => {
            Role::Inlined(format!("#{} {shape}", printable(instruction.attribute("index").unwrap_or_default())))
        }
        "broadcast" | "bitcast" | "reshape" => {
            let operand = instruction.operands().next().and_then(|operand| earlier.get(operand.position()));
            operand.map(|operand| operand.role.clone()).unwrap_or_default()
        }
        _ => Role::Plain,
    };
    let root = if instruction.is_root() { "ROOT " } else { "" };
    let kind = instruction.attribute("kind").filter(|kind| !is_brief || *kind != "kLoop");
    let detail = kind.or(instruction.attribute("custom_call_target"));
    let detail = detail.map(|detail| format!(" {}", detail.trim_matches('"'))).unwrap_or_default();
    let stem = instruction.name().split('.').next().unwrap_or_default();
    let is_named_so = stem == instruction.opcode() || instruction.opcode() == "fusion" && stem.ends_with("_fusion");
    Node {
        name: instruction.name().into(),
        name_tells_op: is_brief && is_named_so && root.is_empty() && detail.is_empty(),
        op: printable(&format!("{root}{}{detail}", instruction.opcode())).into(),
        class: class(instruction.opcode()),
        role,
        operands: data.chain(controls).collect(),
        results: vec![shape],
    }
}

/// The tuple that a loop's body takes. With many parts, it would fill the first rows with nothing but reads of them.
fn is_large_state(tuple: Instruction) -> bool {
    tuple.opcode() == "parameter" && arrays(tuple.shape()).nth(FEW_PARAMETERS).is_some()
}

fn class(opcode: &str) -> Class {
    const STATE: [&str; 8] = ["all-", "collective-", "reduce-scatter", "send", "recv", "rng", "infeed", "outfeed"];
    const MOVEMENT: &str = "bitcast broadcast concatenate constant copy dynamic-slice dynamic-update-slice gather \
                            get-tuple-element pad reshape reverse slice transpose tuple";
    match opcode {
        "parameter" => Class::Boundary,
        "fusion" | "call" | "while" | "conditional" | "custom-call" => Class::Call,
        "dot" | "convolution" | "ragged-dot" | "fft" => Class::Product,
        "reduce" | "reduce-window" | "select-and-scatter" | "sort" | "topk" | "scatter" => Class::Reduction,
        _ if STATE.iter().any(|start| opcode.starts_with(start)) => Class::State,
        _ if MOVEMENT.split(' ').any(|each| each == opcode) => Class::Movement,
        _ => Class::Arithmetic,
    }
}
