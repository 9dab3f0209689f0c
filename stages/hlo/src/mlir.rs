//! Reads where the ops of MLIR text came from. It takes the text as MLIR prints it, with an op on each line.

use std::ops::Range;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_ir::{Provenance, Twin};

use crate::scan::past_piece;

/// Locations refer to each other, and a damaged file can do so in a circle.
const MOST_STEPS: usize = 64;

/// The ops whose HLO is not their own name with dashes.
const OPCODES: [(&str, &str); 7] = [
    ("dot_general", "dot"),
    ("broadcast_in_dim", "broadcast"),
    ("dynamic_broadcast_in_dim", "broadcast"),
    ("dynamic_reshape", "reshape"),
    ("case", "conditional"),
    ("if", "conditional"),
    ("composite", "call"),
];

/// The ops of a text that have a name in their location.
#[derive(Debug, Default)]
pub struct MlirOps {
    /// In the order of their lines.
    ops: Vec<Op>,
    /// Indexes `ops`, by the last part of the name.
    by_leaf: FxHashMap<String, Vec<usize>>,
    /// The line of `@main`, if other functions come before it.
    pub late_main: Option<usize>,
}

#[derive(Debug)]
struct Op {
    /// More than one if it has regions.
    lines: Range<usize>,
    /// That of the TensorFlow node or of the JAX op, or else of the HLO instruction.
    name: String,
    /// As HLO would call it. An op of TensorFlow's dialect has none.
    opcode: Option<String>,
    dims: Vec<u64>,
}

/// Where the function called `symbol`, such as `@main`, is defined: at the `(` of its arguments.
pub fn function_start(text: &str, symbol: &str) -> Option<usize> {
    text.match_indices(symbol).find_map(|(at, _)| {
        let before = text[..at].trim_end().trim_end_matches("public").trim_end_matches("private").trim_end();
        let after = text[at + symbol.len()..].trim_start();
        let is_comment = || before.rsplit('\n').next().is_some_and(|line| line.contains("//"));
        (before.ends_with("func.func") && after.starts_with('(') && !is_comment()).then(|| text.len() - after.len())
    })
}

impl MlirOps {
    /// `plain_name` takes out of a name what other stages leave out.
    pub fn read(text: &str, plain_name: impl Fn(&str) -> String) -> Self {
        let aliases = text.lines().filter(|line| line.starts_with("#loc")).filter_map(|line| line.split_once(" = "));
        let mut locations = Locations { aliases: aliases.collect(), names: FxHashMap::default() };
        let (mut all, mut has_function) = (Self::default(), false);
        // The location of an op with regions comes after them, at the op's own indent.
        let mut open: Vec<(usize, usize, &str)> = Vec::new();
        for (number, line) in text.lines().enumerate() {
            let code = line.trim_start();
            let indent = line.len() - code.len();
            if code.starts_with("func.func") {
                let is_main = function_start(code, "@main").is_some();
                all.late_main = all.late_main.or((is_main && has_function).then_some(number));
                has_function = true;
            }
            let location = last_location(code).filter(|_| !code.starts_with(['#', '^']));
            let (first, head) = match location {
                Some(_) if code.starts_with('}') => {
                    while open.pop_if(|(deeper, ..)| *deeper > indent).is_some() {}
                    let Some((_, first, head)) = open.pop_if(|(own, ..)| *own == indent) else { continue };
                    (first, head)
                }
                Some(_) => (number, code),
                None => {
                    open.extend(op_name(code).map(|_| (indent, number, code)));
                    continue;
                }
            };
            let Some((op, name)) = op_name(head).zip(location.and_then(|each| locations.name(each))) else { continue };
            let dims = result_dims(head).or_else(|| result_dims(code)).unwrap_or_default();
            let name = if op.starts_with("tf.") { name.split('@').next().unwrap_or(name) } else { name };
            all.ops.push(Op { lines: first..number + 1, name: plain_name(name), opcode: opcode(op), dims });
        }
        all.ops.sort_by_key(|op| op.lines.start);
        for (index, op) in all.ops.iter().enumerate() {
            all.by_leaf.entry(leaf(&op.name).into()).or_default().push(index);
        }
        all
    }

    fn with_leaf_of(&self, name: &str) -> impl Iterator<Item = &Op> {
        self.by_leaf.get(leaf(name)).into_iter().flatten().map(|&index| &self.ops[index])
    }

    /// Of the innermost op that has this line.
    pub fn provenance(&self, line: usize) -> Option<Provenance> {
        let started = &self.ops[..self.ops.partition_point(|op| op.lines.start <= line)];
        let op = started.iter().rfind(|op| op.lines.contains(&line))?;
        let earlier = self.with_leaf_of(&op.name).take_while(|other| other.lines != op.lines);
        let place =
            earlier.filter(|other| (&other.name, &other.opcode, &other.dims) == (&op.name, &op.opcode, &op.dims));
        Some(Provenance {
            source_op: op.name.clone(),
            instruction: op.opcode.clone().map(|opcode| (op.name.clone(), opcode)),
            twin: op.opcode.is_some().then(|| Twin { dims: op.dims.clone(), place: place.count(), frame: None }),
        })
    }

    /// The line of the op that stands here for what was selected in any stage.
    pub fn line_of(&self, provenance: &Provenance) -> Option<usize> {
        let (instruction, opcode) = provenance.instruction.as_ref().map(|(name, opcode)| (name, opcode)).unzip();
        // An instruction with no metadata gives its own name to its op.
        let wanted = Some(&provenance.source_op).filter(|name| !name.is_empty()).or(instruction)?;
        let is_in = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|scopes| scopes.ends_with('/'));
        // Calls put their own scopes in front, in some stages and not in others.
        let related = self.with_leaf_of(wanted);
        let related = related.filter(|op| op.name == *wanted || is_in(&op.name, wanted) || is_in(wanted, &op.name));
        let twin = provenance.twin.as_ref();
        let best = related.max_set_by_key(|op| {
            let is_alike = opcode.is_some() && op.opcode.as_ref() == opcode;
            let shared = op.name.len().min(wanted.len());
            (shared, op.name == *wanted, is_alike, twin.is_some_and(|twin| twin.dims == op.dims), op.weight())
        });
        best.get(twin.map_or(0, |twin| twin.place)).or(best.last()).map(|op| op.lines.start)
    }
}

impl Op {
    /// Of the ops that one node becomes, those that do its work weigh most.
    fn weight(&self) -> u8 {
        match self.opcode.as_deref().unwrap_or_default() {
            "constant" => 0,
            "broadcast" | "reshape" | "transpose" | "convert" => 1,
            "dot" | "convolution" | "while" | "conditional" => 3,
            _ => 2,
        }
    }
}

struct Locations<'t> {
    aliases: FxHashMap<&'t str, &'t str>,
    /// By the text of a location.
    names: FxHashMap<&'t str, Option<&'t str>>,
}

impl<'t> Locations<'t> {
    fn name(&mut self, location: &'t str) -> Option<&'t str> {
        let aliases = &self.aliases;
        *self.names.entry(location).or_insert_with(|| first_name(location, aliases))
    }
}

/// The first string that is neither a file, which a `:` follows, nor an op's type, which ends with one.
fn first_name<'t>(location: &'t str, aliases: &FxHashMap<&str, &'t str>) -> Option<&'t str> {
    let mut unread = vec![location];
    for _ in 0..MOST_STEPS {
        let text = unread.pop()?;
        let Some(text) = text.find(['"', '#']).map(|start| &text[start..]) else { continue };
        if let Some(alias) = text.strip_prefix('#') {
            let end = alias.find(|c: char| !c.is_alphanumeric()).map_or(text.len(), |length| length + 1);
            unread.extend([&text[end..]].into_iter().chain(aliases.get(&text[..end]).copied()));
            continue;
        }
        let end = past_piece(text.as_bytes(), 0)?;
        let (name, rest) = (&text[1..end - 1], &text[end..]);
        if !name.is_empty() && !name.ends_with(':') && !rest.starts_with(':') {
            return Some(name);
        }
        unread.push(rest);
    }
    None
}

/// The `loc(…)` with which a line ends.
fn last_location(code: &str) -> Option<&str> {
    let location = &code[code.rfind(" loc(")? + " loc".len()..];
    (past_piece(location.as_bytes(), 0)? == location.trim_end().len()).then_some(location)
}

/// Such as `stablehlo.add`, if the line starts an op other than a function or a return.
fn op_name(code: &str) -> Option<&str> {
    let code = if code.starts_with('%') { code.split_once(" = ")?.1 } else { code }.trim_start_matches('"');
    let name = code.split(|c: char| !c.is_alphanumeric() && c != '.' && c != '_').next()?;
    (name == "call" || name.contains('.') && name != "func.func" && !name.ends_with(".return")).then_some(name)
}

fn opcode(op: &str) -> Option<String> {
    let (dialect, name) = op.split_once('.').unwrap_or(("func", op));
    let renamed = OPCODES.iter().find(|(own, _)| *own == name).map(|(_, opcode)| (*opcode).into());
    (!dialect.starts_with("tf")).then(|| renamed.unwrap_or_else(|| name.replace('_', "-")))
}

/// Those of the last tensor on the line.
fn result_dims(code: &str) -> Option<Vec<u64>> {
    let tensor = &code[code.rfind("tensor<")? + "tensor<".len()..];
    Some(tensor.split('x').map_while(|size| size.parse().ok()).collect())
}

fn leaf(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = r#"#loc1 = loc("f.py":3:0)
module {
  func.func @main(%a: tensor<2xf32> loc("a")) -> tensor<2xf32> {
    %0 = stablehlo.negate %a : tensor<2xf32> loc(#loc2)
    %1 = stablehlo.while(%i = %0) : tensor<2xf32>
    cond {
      stablehlo.return %c : tensor<i1> loc(#loc5)
    } do {
      %2 = stablehlo.negate %i : tensor<2xf32> loc(#loc2)
    } loc("jit(f)/while")
    %3 = "tf.Tanh"(%1) : (tensor<2xf32>) -> tensor<2xf32> loc(callsite(#loc3 at #loc2))
    %4 = stablehlo.abs %3 : tensor<2xf32> loc(#loc5)
  } loc(unknown)
}
#loc2 = loc("jit(f)/neg"(#loc1))
#loc3 = loc(fused["Tanh:", #loc1, #loc4])
#loc4 = loc("layer/Tanh@__inference_f_1")
#loc5 = loc(#loc5)
"#;

    #[test]
    fn each_op_leads_to_its_name_and_back() {
        let ops = MlirOps::read(TEXT, str::to_owned);
        let name = |line| ops.provenance(line).map(|each| each.source_op).unwrap_or_default();
        let [neg, looped] = ["jit(f)/neg", "jit(f)/while"];
        let expected = ["", neg, looped, looped, looped, looped, neg, looped, "layer/Tanh", "", ""];
        assert_eq!((2..13).map(name).collect_vec(), expected);
        for line in [3, 4, 8, 10] {
            assert_eq!(ops.line_of(&ops.provenance(line).unwrap()), Some(line));
        }
    }
}
