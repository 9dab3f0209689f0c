//! The arithmetic of the calls that stand for a product on a card. XLA's general analysis counts none for them.

use super::Cost;
use super::arithmetic::convolution;
use super::op::Op;
use crate::arrays;
use crate::shape::product;

/// `None` for any other op, and where its attributes do not say enough.
pub fn arithmetic(op: &Op) -> Option<Cost> {
    let target = op.instruction.attribute("custom_call_target").filter(|_| op.opcode == "custom-call")?;
    // cuDNN's window and labels always describe the forward convolution, whose gradients each take as much work.
    let flops = match target.trim_matches('"') {
        "__cublas$gemm" | "__cublas$lt$matmul" | "__cublas$lt$matmul$f8" => matrix_product(op)?,
        "__cudnn$convForward" | "__cudnn$convBiasActivationForward" | "__cudnn$convForwardGraph" => {
            convolution(op.instruction, op.operand(0), op.shape)?
        }
        "__cudnn$convBackwardInput" => convolution(op.instruction, op.shape, op.operand(0))?,
        "__cudnn$convBackwardFilter" => convolution(op.instruction, op.operand(0), op.operand(1))?,
        _ => return None,
    };
    Some(Cost { flops, ..Cost::default() })
}

/// Its config has, for example, `"lhs_contracting_dimensions":["1"]`.
fn matrix_product(op: &Op) -> Option<u64> {
    let (_, rest) = op.instruction.attribute("backend_config")?.split_once("lhs_contracting_dimensions")?;
    let axes = rest.split(']').next()?.split(|c: char| !c.is_ascii_digit()).filter_map(|axis| axis.parse().ok());
    let left = arrays(op.operand(0)).next()?;
    let depth: Option<Vec<u64>> = axes.map(|axis: usize| left.dims.get(axis).copied()).collect();
    Some(product([2, arrays(op.shape).next()?.elements(), product(depth?)]))
}
