//! Many passes drop an instruction's metadata. Such an instruction borrows that of a neighbour.

use rustc_hash::FxHashMap;

use super::Costs;
use crate::{Computation, Instruction};

/// The instruction whose metadata stands for that of another, or for its own.
#[derive(Clone, Copy)]
pub struct Lender<'m> {
    pub instruction: Instruction<'m>,
    /// It is a neighbour.
    pub is_inferred: bool,
}

fn inferred(lender: Lender) -> Lender {
    Lender { is_inferred: true, ..lender }
}

/// TensorFlow's names for the edges of a function, which do no work.
fn is_edge(instruction: Instruction) -> bool {
    matches!(instruction.metadata("op_name"), Some(crate::TENSORFLOW_ARGUMENT | "XLA_Retvals"))
}

/// By instruction.
struct Lenders<'m>(Vec<Option<Lender<'m>>>);

impl<'m> Lenders<'m> {
    fn fill(&mut self, instruction: Instruction, op: Option<Lender<'m>>) {
        self.0[instruction.index] = self.0[instruction.index].or(op);
    }

    fn lent_by(&self, neighbour: Instruction) -> Option<Lender<'m>> {
        self.0[neighbour.index].filter(|op| !is_edge(op.instruction)).map(inferred)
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
    /// By instruction. `has_own` tells which instructions have the metadata that is wanted.
    pub fn lenders(&self, has_own: impl Fn(Instruction<'m>) -> bool) -> Vec<Option<Lender<'m>>> {
        let written = |each: Instruction<'m>| {
            // A fusion's parameter stands for its users.
            let is_fused_parameter = each.opcode() == "parameter" && each.computation().fusion().is_some();
            (has_own(each) && !is_fused_parameter).then_some(Lender { instruction: each, is_inferred: false })
        };
        let mut ops = Lenders(self.module.instructions().map(written).collect());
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
