//! The bytes that one op reads and writes.

use super::op::Op;
use crate::shape::tuple_elements;
use crate::{arrays, size_of};

/// A tuple holds one for each of its elements.
const POINTER: u64 = 8;

/// It stops at `u64::MAX`.
pub fn sum(sizes: impl IntoIterator<Item = u64>) -> u64 {
    sizes.into_iter().fold(0, u64::saturating_add)
}

/// Of a tuple, only its pointers.
pub fn shallow_size(shape: &str) -> u64 {
    tuple_elements(shape).map_or_else(|| size_of(shape), |elements| POINTER * elements.count() as u64)
}

pub fn bytes(op: &Op) -> u64 {
    let result = || size_of(op.shape);
    let operand = |index| shallow_size(op.operand(index));
    let whole_operands = || sum(op.operands.iter().map(|shape| size_of(shape)));
    match op.opcode {
        _ if op.is_free() => 0,
        "transpose" if moves_nothing(op) => 0,
        // Their bodies have it all.
        "call" | "while" | "conditional" | "async" => 0,
        "tuple" => POINTER * op.operands.len() as u64,
        "infeed" => result(),
        "outfeed" => whole_operands(),
        "custom-call" => sum([result(), whole_operands()]),
        "slice" => result().saturating_mul(2),
        "dynamic-slice" | "gather" => sum([result(), result(), operand(1)]),
        "dynamic-update-slice" => sum([operand(1), operand(1), operand(2)]),
        "scatter" => {
            // Each update is read, and so is what it lands on, which is then written.
            let indices = op.operands.len() / 2;
            sum([sum((indices + 1..op.operands.len()).map(operand)).saturating_mul(3), operand(indices)])
        }
        // These touch one triangle of a matrix.
        "cholesky" => operand(0),
        "triangular-solve" => {
            sum([result(), operand(1), if operand(0) == u64::MAX { u64::MAX } else { operand(0) / 2 }])
        }
        _ => sum((0..op.operands.len()).map(operand).chain([result()])),
    }
}

fn moves_nothing(transpose: &Op) -> bool {
    let axes = transpose.instruction.numbers("dimensions");
    arrays(transpose.operand(0)).zip(arrays(transpose.shape)).any(|(input, result)| {
        let order = result.order().into_iter().map(|axis| axes.get(axis).copied());
        input.element == result.element && order.eq(input.order().into_iter().map(Some))
    })
}
