//! The op of the source program that each instruction's cost belongs to. Many passes drop an instruction's metadata.

use super::Costs;
use crate::Instruction;

#[derive(Clone, Copy)]
pub struct SourceOp<'m> {
    pub name: &'m str,
    /// It is taken from a neighbour.
    pub is_inferred: bool,
}

fn inferred(op: SourceOp) -> SourceOp {
    SourceOp { is_inferred: true, ..op }
}

/// TensorFlow's names for the edges of a function, which do no work.
fn is_edge(name: &str) -> bool {
    matches!(name, "XLA_Args" | "XLA_Retvals")
}

impl<'m> Costs<'m> {
    /// By instruction.
    pub fn source_ops(&self) -> Vec<Option<SourceOp<'m>>> {
        let written = |each: Instruction<'m>| Some(SourceOp { name: each.metadata("op_name")?, is_inferred: false });
        let mut ops: Vec<_> = self.module.instructions().map(written).collect();
        let lent = |ops: &[Option<SourceOp<'m>>], from: Instruction| {
            ops[from.index].filter(|op| !is_edge(op.name) && from.opcode() != "parameter").map(inferred)
        };
        let bottom_up = self.module.bottom_up();
        let fusions = || bottom_up.iter().filter_map(|&body| Some((body.fusion()?, body)));
        for (fusion, body) in fusions() {
            let inner = body.instructions().rev().find_map(|each| lent(&ops, each));
            ops[fusion.index] = ops[fusion.index].or(inner);
        }
        for &computation in bottom_up.iter().rev() {
            let caller = computation.callers().find_map(|caller| ops[caller.index]).map(inferred);
            if let Some(root) = computation.root().filter(|_| computation.fusion().is_some()) {
                ops[root.index] = ops[root.index].or(caller);
            }
            // A pass that rewrites an op as several leaves the metadata on the last, so users come first.
            for user in computation.instructions().rev() {
                for operand in user.operands().filter(|operand| operand.opcode() != "parameter") {
                    ops[operand.index] = ops[operand.index].or(lent(&ops, user));
                }
            }
            for user in computation.instructions() {
                ops[user.index] = ops[user.index].or_else(|| user.operands().find_map(|operand| lent(&ops, operand)));
            }
            for each in computation.instructions() {
                ops[each.index] = ops[each.index].or(caller);
            }
        }
        // A fusion around a product moves its bytes for that product, whatever follows it.
        for (fusion, body) in fusions() {
            let products = body.instructions().filter(|each| matches!(each.opcode(), "dot" | "convolution"));
            let product = products.max_by_key(|&each| self.instruction(each).flops);
            ops[fusion.index] = product.and_then(|each| ops[each.index]).or(ops[fusion.index]);
        }
        ops
    }
}
