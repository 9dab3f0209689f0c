//! The op of the source program that each instruction's cost belongs to. Many passes drop an instruction's metadata.

use rustc_hash::FxHashMap;

use super::Costs;
use crate::{Computation, Instruction};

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

/// By instruction.
struct Ops<'m>(Vec<Option<SourceOp<'m>>>);

impl<'m> Ops<'m> {
    fn fill(&mut self, instruction: Instruction, op: Option<SourceOp<'m>>) {
        self.0[instruction.index] = self.0[instruction.index].or(op);
    }

    fn lent_by(&self, neighbour: Instruction) -> Option<SourceOp<'m>> {
        self.0[neighbour.index].filter(|op| !is_edge(op.name)).map(inferred)
    }

    /// A pass that rewrites an op as several leaves the metadata on the last of them, which may since have been fused.
    fn fill_from_users(&mut self, computation: Computation) {
        for user in computation.instructions().rev() {
            let body = user.callee("calls").into_iter().flat_map(Computation::parameters);
            let parameters: FxHashMap<_, _> = body.collect();
            for (place, operand) in user.operands().enumerate() {
                let inside = parameters.get(&place).and_then(|&parameter| self.lent_by(parameter));
                self.fill(operand, inside.or(self.lent_by(user)));
            }
        }
    }

    fn fill_from_operands(&mut self, computation: Computation) {
        for user in computation.instructions() {
            let mut operands = user.operands().filter(|operand| operand.opcode() != "parameter");
            self.fill(user, operands.find_map(|operand| self.lent_by(operand)));
        }
    }
}

impl<'m> Costs<'m> {
    /// By instruction.
    pub fn source_ops(&self) -> Vec<Option<SourceOp<'m>>> {
        let written = |each: Instruction<'m>| {
            // A fusion's parameter stands for its users.
            let is_fused_parameter = each.opcode() == "parameter" && each.computation().fusion().is_some();
            Some(SourceOp { name: each.metadata("op_name").filter(|_| !is_fused_parameter)?, is_inferred: false })
        };
        let mut ops = Ops(self.module.instructions().map(written).collect());
        let bottom_up = self.module.bottom_up();
        let fusions = || bottom_up.iter().filter_map(|&body| Some((body.fusion()?, body, body.root()?)));
        for (fusion, body, root) in fusions() {
            ops.fill(root, ops.lent_by(fusion));
            ops.fill_from_users(body);
            ops.fill(fusion, ops.lent_by(root));
        }
        for &computation in bottom_up.iter().rev() {
            let caller = computation.callers().find_map(|caller| ops.lent_by(caller));
            if let Some(root) = computation.root().filter(|_| computation.fusion().is_some()) {
                ops.fill(root, caller);
            }
            ops.fill_from_users(computation);
            ops.fill_from_operands(computation);
            computation.instructions().for_each(|each| ops.fill(each, caller));
        }
        // A fusion around a product moves its bytes for that product, whatever follows it.
        let mut ops = ops.0;
        for (fusion, body, root) in fusions() {
            let products = body.instructions().filter(|each| matches!(each.opcode(), "dot" | "convolution"));
            let product = products.max_by_key(|&each| self.instruction(each).flops);
            ops[fusion.index] =
                product.and_then(|each| ops[each.index]).or(ops[fusion.index]).or(ops[root.index].map(inferred));
        }
        ops
    }
}
