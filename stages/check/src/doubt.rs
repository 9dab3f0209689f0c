//! When reading the graph is not enough to tell whether XLA takes it.

use std::sync::LazyLock;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use tfx_model::Node;
use tfx_shapes::TensorInfo;

/// How far the compiler has to go for a sure answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    None,
    /// A kernel can refuse its operands' shapes, or an attribute.
    Lowering,
    /// There are sizes that depend on data, which only XLA's passes deal with.
    Passes,
}

/// The ops of common networks. Their kernels take all that shape inference and the registry's types allow.
const PLAIN: &str = "Add AddN AddV2 AvgPool BatchMatMulV2 BiasAdd ConcatV2 Const Conv2D DepthwiseConv2dNative Erf \
    Erfc Exp ExpandDims FusedBatchNormV3 Identity IdentityN MatMul MaxPool Maximum Minimum Mul Neg NoOp Pack Pad \
    Pow ReadVariableOp RealDiv Relu Relu6 Reshape Rsqrt Shape Sigmoid Softmax Sqrt Square SquaredDifference Squeeze \
    StopGradient Sub Tanh";

/// `operand` gives what inference knows of each operand.
pub fn is_plain<'i>(node: &Node, operand: impl Fn(usize) -> Option<&'i TensorInfo>) -> bool {
    static OPS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| PLAIN.split(' ').collect());
    match node.op() {
        "Cast" => node.attrs().flag("Truncate") != Some(true),
        "Sum" | "Mean" | "Transpose" => has_distinct_axes(operand(0), operand(1)) == Some(true),
        op => OPS.contains(op) && has_plain_window(node),
    }
}

fn has_distinct_axes(input: Option<&TensorInfo>, axes: Option<&TensorInfo>) -> Option<bool> {
    let rank = input?.shape.as_ref()?.len() as i64;
    let axes: Option<Vec<i64>> = axes?.integers()?.iter().map(|axis| axis.number()?.checked_rem_euclid(rank)).collect();
    Some(axes?.iter().all_unique())
}

/// XLA slides no window over the batch or the channels, and does not take every explicit padding.
fn has_plain_window(node: &Node) -> bool {
    let attrs = node.attrs();
    let channels = if attrs.text("data_format") == Some("NCHW") { 1 } else { 3 };
    let is_spatial =
        |name| attrs.list(name).is_none_or(|list| [0, channels].map(|axis| list.i.get(axis)) == [Some(&1); 2]);
    attrs.text("padding") != Some("EXPLICIT") && ["strides", "dilations", "ksize"].into_iter().all(is_spatial)
}
