//! How much XLA knows of a value at compile time, and how much an op needs it to know.
//!
//! TensorFlow marks more operands as constants than its kernels insist on. tests/parity/test_check.py tries these lists.

use tfx_model::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Level {
    /// TensorFlow replaces its node with a constant before XLA sees it.
    Folded,
    Constant,
    /// It follows from a size that depends on data, and so has an upper bound.
    Bounded,
    RunTime,
}

/// The sizes of their results depend on data.
pub const DYNAMIC: [&str; 7] = [
    "Where",
    "Unique",
    "UniqueV2",
    "DynamicPartition",
    "NonMaxSuppressionV3",
    "XlaSetDynamicDimensionSize",
    "XlaCallModule",
];

/// Inference can tell that a size is never negative, say, where XLA does not.
pub const COMPARISONS: [&str; 6] = ["Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"];

/// They become a select on their operands, a clamp, a window, a dot or a scatter, through which XLA carries no bound.
const UNBOUNDED: [&str; 9] =
    ["FloorDiv", "FloorMod", "DivNoNan", "ClipByValue", "Relu6", "Cumsum", "Cumprod", "MatMul", "TensorScatterUpdate"];

/// Whether the result has no upper bound, though each operand has one.
///
/// tests/parity/test_advice.py tries these ops.
pub fn loses_bound(op: &str, mut operands: impl Iterator<Item = Level>) -> bool {
    let chooser = match op {
        "Select" | "SelectV2" => operands.next(),
        "Gather" | "GatherV2" => operands.nth(1),
        _ => return UNBOUNDED.contains(&op),
    };
    chooser.is_some_and(|level| level > Level::Constant)
}

/// Whether this result is a constant whatever the operands are.
pub fn is_always_constant(op: &str, port: usize) -> bool {
    matches!(
        (op, port),
        ("ZerosLike" | "OnesLike" | "TensorArraySizeV3" | "StatelessRandomGetAlg" | "VarIsInitializedOp", _)
            | ("StatelessRandomGetKeyCounterAlg", 2)
    )
}

/// The most that XLA accepts for an operand which TensorFlow marks as a constant.
pub fn demand(node: &Node, operand: &str, has_unit_strides: bool) -> Level {
    match (node.op(), operand) {
        ("Slice" | "TopKV2", _) | (_, "padding_value") => Level::RunTime,
        ("StridedSlice" | "StridedSliceGrad", "begin" | "end") if has_unit_strides => Level::RunTime,
        (_, "num_segments" | "num_samples" | "input_sizes")
        | ("Range", "start" | "limit")
        | ("Reshape" | "Fill" | "Tile" | "Pad" | "PadV2" | "BroadcastTo" | "SparseToDense" | "TensorListReserve", _)
        | ("BroadcastArgs" | "BroadcastGradientArgs", _)
        | ("ConcatOffset" | "StridedSliceGrad" | "RandomUniform" | "RandomStandardNormal", "shape")
        | ("StatelessRandomUniformV2" | "StatelessRandomNormalV2", "shape") => Level::Bounded,
        _ => Level::Constant,
    }
}
