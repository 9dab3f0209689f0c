//! The "Estimated count of arithmetic ops" in the converter's log, by the rules in its `tfl_ops.cc`.

use tfx_hlo::sum;

use crate::arithmetic::{product, rows, window};
use crate::{Op, Subgraph, Tensor};

/// `None` where a size is open. The converter then logs no count at all.
pub fn converter_count(subgraph: &Subgraph, op: &Op) -> Option<u64> {
    let is_fixed = |tensor: &&Tensor| !tensor.is_dynamic.contains(&true);
    let input = |index| subgraph.input_of(op, index).filter(is_fixed);
    let output = || subgraph.output_of(op, 0).filter(is_fixed);
    let each = |count: u64| Some(count.saturating_mul(output()?.elements()));
    match &*op.code {
        _ if op.is_custom => Some(0),
        "CONV_2D" | "DEPTHWISE_CONV_2D" | "FULLY_CONNECTED" => {
            Some(sum([product([2, input(1)?.elements(), rows(output()?)]), each(input(2).is_some().into())?]))
        }
        "TRANSPOSE_CONV" => Some(product([2, input(2)?.elements(), rows(input(1)?)])),
        "ADD" | "SUB" | "MUL" | "DIV" => each(1),
        "ADD_N" => each(op.inputs.len().saturating_sub(1) as u64),
        "L2_NORMALIZATION" => each(3),
        "LOGISTIC" | "TANH" | "SOFTMAX" | "LOG_SOFTMAX" => each(64),
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" => each(window(op)?),
        _ => Some(0),
    }
}

/// Why the converter's count for such an op is not its FLOPs.
pub fn converter_rule(code: &str, count: u64) -> &'static str {
    match code {
        _ if count == 0 => "is left out",
        "LOGISTIC" | "TANH" | "SOFTMAX" | "LOG_SOFTMAX" => "counts 64 for each element",
        "TRANSPOSE_CONV" => "counts no bias or fused activation",
        _ => "counts no fused activation",
    }
}
