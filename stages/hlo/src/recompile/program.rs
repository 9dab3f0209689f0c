//! As much of a module as it takes to tell how another differs from it, since thousands of modules do not fit in memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_ir::SourceLoc;
use tfx_ir::text::elide;

use super::some;
use crate::diff::hash;
use crate::mlir::function_start;
use crate::shape::without_layouts;
use crate::{Instruction, Module, fingerprint};

pub struct Program {
    pub fingerprint: u64,
    /// Equal for two programs that have the same ops, whatever their constants are.
    pub outline: u64,
    /// The numbers of the arguments whose weak type shows in the StableHLO, if the dump has that.
    pub weak_arguments: Option<Vec<usize>>,
    /// One for each use, because JAX merges two constants that happen to be equal.
    constants: Vec<Constant>,
    opcodes: BTreeMap<String, usize>,
    result: String,
    /// Of what the header says about donated arguments.
    donations: u64,
}

struct Constant {
    hash: u64,
    text: String,
    used_at: Option<SourceLoc>,
}

pub enum Difference<'p> {
    None {
        hides_values: bool,
    },
    /// Each change in words, with the line that uses the constant.
    Constants(Vec<(String, Option<&'p SourceLoc>)>),
    Other(String),
}

impl Program {
    pub fn new(module: &Module, stablehlo: Option<&String>) -> Self {
        let ops = || module.instructions().filter(|each| each.is_root() || literal(*each).is_none());
        let operands = |op| inputs(op).map(literal);
        let constants = ops().flat_map(|op| {
            operands(op).flatten().map(move |value| Constant {
                hash: hash(value),
                text: elide(value, 40).into(),
                used_at: op.users_source(),
            })
        });
        let outline = ops().map(|op| hash((op.opcode(), operands(op).map(|value| value.is_some()).collect_vec())));
        let donations = module.header().filter(|(key, _)| ["input_output_alias", "buffer_donor"].contains(key));
        Self {
            fingerprint: fingerprint(module),
            outline: hash(outline.collect_vec()),
            weak_arguments: stablehlo.map(|text| weak_arguments(text)),
            constants: constants.collect(),
            opcodes: ops().counts_by(Instruction::opcode).into_iter().map(|(op, n)| (op.into(), n)).collect(),
            result: module
                .entry()
                .and_then(|entry| entry.root())
                .map(|root| without_layouts(root.shape()))
                .unwrap_or_default(),
            donations: hash(donations.collect_vec()),
        }
    }

    pub fn difference(&self, old: &Self) -> Difference<'_> {
        if self.fingerprint == old.fingerprint {
            return Difference::None { hides_values: self.constants.iter().any(|each| each.text.contains("...")) };
        }
        if self.outline != old.outline {
            return Difference::Other(self.other_ops(old));
        }
        let changed = old.constants.iter().zip(&self.constants).filter(|(old, new)| old.hash != new.hash);
        let changed = changed.unique_by(|(old, new)| (old.hash, new.hash));
        let changed = changed
            .map(|(old, new)| (format!("a constant went from {} to {}", old.text, new.text), new.used_at.as_ref()));
        match changed.collect_vec() {
            changed if !changed.is_empty() => Difference::Constants(changed),
            _ if self.result != old.result => Difference::Other(format!(
                "its result went from {} to {}",
                elide(&old.result, 40),
                elide(&self.result, 40)
            )),
            _ if self.donations != old.donations => Difference::Other("other arguments are donated".into()),
            _ => Difference::Other("the same ops, with other sizes, operands or attributes".into()),
        }
    }

    fn other_ops(&self, old: &Self) -> String {
        let gained = |new: &Self, old: &Self, sign: char| {
            let gain = |(opcode, count): (&String, &usize)| {
                let gain = count.checked_sub(old.opcodes.get(opcode).copied().unwrap_or(0)).filter(|gain| *gain > 0)?;
                Some((Reverse(gain), format!("{sign}{gain} {opcode}")))
            };
            new.opcodes.iter().filter_map(gain).collect_vec()
        };
        let changes = [gained(self, old, '+'), gained(old, self, '-')].concat();
        match changes.into_iter().sorted().map(|(_, change)| change).collect_vec() {
            changes if changes.is_empty() => "the same ops, in another order".into(),
            changes => some(&changes, 4),
        }
    }
}

pub fn same(hides_values: bool) -> &'static str {
    if hides_values {
        "the same program, unless a constant that the dump leaves out differs"
    } else {
        "the same program again"
    }
}

/// A result that is a constant counts as its own operand.
fn inputs(op: Instruction) -> impl Iterator<Item = Instruction> {
    op.operands().chain((op.opcode() == "constant").then_some(op))
}

/// The value of a constant, or of a broadcast of one.
fn literal(instruction: Instruction<'_>) -> Option<&str> {
    let source = if instruction.opcode() == "broadcast" { instruction.operands().next()? } else { instruction };
    (source.opcode() == "constant").then(|| source.arguments())
}

/// Where a weak type meets a strong one, JAX converts it to the type that it already has. The HLO leaves that out.
fn weak_arguments(stablehlo: &str) -> Vec<usize> {
    let main = function_start(stablehlo, "@main").and_then(|at| stablehlo[at..].split("func.func ").next());
    let converted = main.unwrap_or_default().split("stablehlo.convert %arg").skip(1).filter_map(|rest| {
        let (number, types) = rest.split_once(' ')?;
        types.starts_with(": tensor<").then(|| number.parse().ok())?
    });
    converted.sorted().dedup().collect()
}
