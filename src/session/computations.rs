//! A module's computations, as something to draw and to move through.

use std::sync::Arc;

use tfx_hlo::{Instruction, Module, arrays};
use tfx_layout::{Class, Graph, Node, Operand, Role};
use tfx_views::text::printable;

use super::subject::{Origin, Spot, Subject};

pub struct Computations(pub Arc<Module>);

pub fn spot_of(instruction: Instruction) -> Spot {
    Spot { part: instruction.computation().index, node: instruction.position() }
}

impl Computations {
    pub fn get(&self, spot: Spot) -> Option<Instruction<'_>> {
        self.0.computation(spot.part)?.get(spot.node)
    }
}

impl Subject for Computations {
    fn graph(&self, part: usize) -> Graph {
        let Some(computation) = self.0.computation(part) else { return Graph::default() };
        let mut nodes: Vec<Node> = Vec::new();
        let is_weighty = computation.parameters().nth(8).is_some();
        for instruction in computation.instructions() {
            let data = instruction.operands().map(|operand| Operand { node: operand.position(), port: Some(0) });
            let controls =
                instruction.control_predecessors().map(|other| Operand { node: other.position(), port: None });
            let shape = printable(instruction.shape()).into_owned();
            let tucked = |operand: Instruction| nodes.get(operand.position()).map(|node| node.role.clone());
            let role = match instruction.opcode() {
                "constant" if instruction.arguments().len() < 20 && !instruction.arguments().contains("...") => {
                    Role::Inlined(printable(instruction.arguments()).into())
                }
                "constant" => Role::Inlined(shape.clone()),
                // A model's weights would crowd out its data.
                "parameter" if is_weighty && instruction.parameter_number() != Some(0) => {
                    Role::Inlined(format!("{} {shape}", instruction.name()))
                }
                "broadcast" | "bitcast" | "reshape" => {
                    instruction.operands().next().and_then(tucked).unwrap_or_default()
                }
                _ => Role::Plain,
            };
            let detail = instruction
                .attribute("kind")
                .or(instruction.attribute("custom_call_target"))
                .map(|detail| format!(" {}", detail.trim_matches('"')));
            nodes.push(Node {
                name: instruction.name().into(),
                op: printable(&format!(
                    "{}{}{}",
                    if instruction.is_root() { "ROOT " } else { "" },
                    instruction.opcode(),
                    detail.unwrap_or_default()
                ))
                .into(),
                class: class(instruction.opcode()),
                role,
                operands: data.chain(controls).collect(),
                results: vec![shape],
            });
        }
        Graph { name: computation.name().into(), nodes }
    }

    fn callees(&self, spot: Spot) -> Vec<(usize, String)> {
        let callees = self.get(spot).into_iter().flat_map(Instruction::callees);
        callees.map(|(key, callee)| (callee.index, format!("{key}: {}", callee.name()))).collect()
    }

    /// A parameter leads on to what its callers pass, and a root to those callers.
    fn neighbours(&self, spot: Spot, users: bool) -> Vec<Spot> {
        let Some(instruction) = self.get(spot) else { return Vec::new() };
        let callers = instruction.computation().callers();
        match instruction.parameter_number() {
            _ if users => instruction.users().chain(callers.filter(|_| instruction.is_root())).map(spot_of).collect(),
            Some(number) => callers.filter_map(|caller| caller.operands().nth(number)).map(spot_of).collect(),
            None => instruction.operands().map(spot_of).collect(),
        }
    }

    fn start(&self, part: Option<usize>) -> Spot {
        let computation = part.map_or(self.0.entry(), |part| self.0.computation(part));
        let first = computation.and_then(|computation| {
            computation.parameters().min_by_key(|(number, _)| *number).map(|(_, first)| first).or(computation.root())
        });
        first.map(spot_of).unwrap_or_default()
    }

    fn has(&self, spot: Spot) -> bool {
        self.get(spot).is_some()
    }

    fn names(&self, spot: Spot) -> [String; 2] {
        self.get(spot).map(|each| [each.name(), each.computation().name()].map(Into::into)).unwrap_or_default()
    }

    fn find(&self, name: &str, within: Option<&String>) -> anyhow::Result<Spot> {
        let name = name.trim_start_matches('%');
        let inside =
            within.and_then(|within| self.0.find_computation(within)?.instructions().find(|each| each.name() == name));
        let found = inside
            .or_else(|| self.0.find(name))
            .map(spot_of)
            .or_else(|| Some(self.start(Some(self.0.find_computation(name)?.index))));
        found.ok_or_else(|| {
            anyhow::anyhow!(
                "there is no instruction `{name}`. {}",
                tfx_model::did_you_mean(name, self.0.instructions().rev().take(20_000).map(Instruction::name))
            )
        })
    }

    fn origin(&self, spot: Spot) -> Origin {
        let Some(instruction) = self.get(spot) else { return Origin::default() };
        let source = instruction.metadata("op_name").or_else(|| instruction.outside_fusions().metadata("op_name"));
        Origin {
            source: tfx_model::without_calls(source.unwrap_or_default()),
            instruction: Some([instruction.name(), instruction.opcode()].map(Into::into)),
        }
    }

    fn counterpart(&self, origin: &Origin) -> Option<Spot> {
        let [name, opcode] = origin.instruction.clone().unwrap_or_default();
        let is_from_there = |each: &Instruction| match each.metadata("op_name") {
            Some(source) => {
                !origin.source.is_empty()
                    && source.strip_suffix(&origin.source).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
            }
            None => each.name() == name && each.opcode() == opcode,
        };
        let size = |each: &Instruction| arrays(each.shape()).map(|array| array.elements()).max();
        let best = self.0.instructions().filter(is_from_there).max_by_key(|each| {
            (
                each.name() == name,
                each.opcode() == opcode,
                std::cmp::Reverse(class(each.opcode()).max(Class::Product)),
                size(each),
            )
        });
        best.map(|each| spot_of(each.outside_fusions()))
    }
}

fn class(opcode: &str) -> Class {
    match opcode {
        "parameter" => Class::Boundary,
        "fusion" | "call" | "while" | "conditional" | "custom-call" => Class::Call,
        "dot" | "convolution" | "ragged-dot" | "fft" => Class::Product,
        "reduce" | "reduce-window" | "select-and-scatter" | "sort" | "topk" | "scatter" => Class::Reduction,
        _ if ["all-", "collective-", "reduce-scatter", "send", "recv", "rng", "infeed", "outfeed"]
            .iter()
            .any(|start| opcode.starts_with(start)) =>
        {
            Class::State
        }
        "bitcast"
        | "broadcast"
        | "concatenate"
        | "constant"
        | "copy"
        | "dynamic-slice"
        | "dynamic-update-slice"
        | "gather"
        | "get-tuple-element"
        | "pad"
        | "reshape"
        | "reverse"
        | "slice"
        | "transpose"
        | "tuple" => Class::Movement,
        _ => Class::Arithmetic,
    }
}
