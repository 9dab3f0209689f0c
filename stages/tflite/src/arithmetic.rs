//! The cost of one op, in XLA's units: a multiply-add is two FLOPs, and `exp` and its like are counted apart.

use std::collections::HashMap;
use std::sync::LazyLock;

use tfx_hlo::{Cost, sum};

use crate::{Op, Subgraph, Tensor, Value};

/// The FLOPs and the transcendentals for each element of the result.
const BY_ELEMENT: [([u64; 2], &str); 12] = [
    (
        [0, 0],
        "ASSIGN_VARIABLE BATCH_TO_SPACE_ND BITCAST BROADCAST_ARGS BROADCAST_TO CONCATENATION DENSIFY DEPTH_TO_SPACE \
        DILATE DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP FILL GATHER GATHER_ND HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT \
        HASHTABLE_LOOKUP HASHTABLE_SIZE IMAG MATRIX_DIAG MATRIX_SET_DIAG MIRROR_PAD ONE_HOT PACK PAD PADV2 RANGE \
        READ_VARIABLE REAL RESIZE_NEAREST_NEIGHBOR REVERSE_SEQUENCE REVERSE_V2 SLICE SPACE_TO_BATCH_ND SPACE_TO_DEPTH \
        SPARSE_TO_DENSE SPLIT SPLIT_V STRIDED_SLICE TILE TRANSPOSE UNPACK WHERE ZEROS_LIKE BROADCAST_IN_DIM \
        CONCATENATE DYNAMIC_SLICE IOTA",
    ),
    (
        [1, 0],
        "ABS ADD BITWISE_XOR CAST CEIL DIV EQUAL FLOOR FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL \
        LOGICAL_AND LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM MUL NEG NOT_EQUAL RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 \
        RIGHT_SHIFT ROUND SELECT SELECT_V2 SIGN SQUARE SUB AND CLAMP COMPARE CONVERT DIVIDE MULTIPLY NEGATE OR \
        REMAINDER SHIFT_LEFT SUBTRACT CUMSUM",
    ),
    ([2, 0], "DEQUANTIZE QUANTIZE LEAKY_RELU PRELU SQUARED_DIFFERENCE"),
    ([3, 0], "L2_NORMALIZATION"),
    ([4, 0], "HARD_SWISH FAKE_QUANT"),
    // Three interpolations, of three steps each.
    ([9, 0], "RESIZE_BILINEAR"),
    ([0, 1], "ATAN2 COS EXP LOG LOGISTIC POW RSQRT SIN SQRT TANH CBRT COSINE EXPONENTIAL POWER"),
    ([0, 1], "RANDOM_STANDARD_NORMAL RANDOM_UNIFORM"),
    ([2, 1], "ELU"),
    ([3, 1], "COMPLEX_ABS"),
    ([4, 1], "GELU"),
    // The maximum, the difference from it, the sum, and the division by that.
    ([4, 1], "SOFTMAX LOG_SOFTMAX"),
];

/// They touch no element, or leave all the work to other subgraphs.
const FREE: &str = "RESHAPE SQUEEZE EXPAND_DIMS SHAPE RANK VAR_HANDLE CALL CALL_ONCE IF WHILE CASE COMPOSITE";

/// Of their largest input, they read only what they give out.
const PICKING: &str = "GATHER GATHER_ND EMBEDDING_LOOKUP SLICE STRIDED_SLICE DYNAMIC_SLICE";

/// Why some of an op's arithmetic is in no figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Gap {
    Custom,
    NoRule,
    /// It is counted at the size that the file starts with, which is mostly 1.
    OpenSize,
}

/// The FLOPs of one op, without those of the subgraphs that it calls. `None` if they are not known.
/// They are for the sizes that the file starts with, and `gap_in` says whether one of those is open.
pub fn arithmetic(subgraph: &Subgraph, op: &Op) -> Option<u64> {
    matches!(gap_in(subgraph, op), None | Some(Gap::OpenSize)).then(|| cost_of(subgraph, op).flops)
}

/// Without the subgraphs that it calls.
pub fn cost_of(subgraph: &Subgraph, op: &Op) -> Cost {
    if is_one_of(FREE, op) || unpacks_once(subgraph, op) {
        return Cost::default();
    }
    let bytes = |tensor: &usize| subgraph.tensors[*tensor].bytes().unwrap_or(0);
    let written = sum(op.outputs.iter().map(bytes));
    let most_read = if is_one_of(PICKING, op) { written } else { u64::MAX };
    let read = sum(op.inputs.iter().flatten().map(|tensor| bytes(tensor).min(most_read)));
    let counts = counts(subgraph, op);
    let [flops, transcendentals] = counts.unwrap_or_default();
    let is_uncounted = counts.is_none_or(|counts| counts != [0; 2] && has_open_size(subgraph, op));
    Cost {
        flops,
        transcendentals,
        bytes: read.saturating_add(written),
        opaque_calls: op.is_custom.into(),
        uncounted: (is_uncounted && !op.is_custom).into(),
    }
}

pub fn gap_in(subgraph: &Subgraph, op: &Op) -> Option<Gap> {
    match counts(subgraph, op) {
        _ if is_one_of(FREE, op) => None,
        None if op.is_custom => Some(Gap::Custom),
        None => Some(Gap::NoRule),
        Some(counts) => (counts != [0; 2] && has_open_size(subgraph, op)).then_some(Gap::OpenSize),
    }
}

/// The runtime keeps such a result from its first run.
pub(crate) fn unpacks_once(subgraph: &Subgraph, op: &Op) -> bool {
    is_one_of("DEQUANTIZE DENSIFY", op) && subgraph.input_of(op, 0).is_some_and(Tensor::is_constant)
}

/// Empty for a custom op, whatever it calls itself. StableHLO's ops go by the names of their likes.
pub(crate) fn builtin(op: &Op) -> &str {
    if op.is_custom { "" } else { op.code.trim_start_matches("STABLEHLO_") }
}

pub(crate) fn is_one_of(names: &str, op: &Op) -> bool {
    names.split_whitespace().any(|name| name == builtin(op))
}

pub(crate) fn product(factors: impl IntoIterator<Item = u64>) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}

/// The elements in the window of a pooling op.
pub(crate) fn window(op: &Op) -> Option<u64> {
    let side = |name| u64::try_from(op.options.integer(name)?).ok();
    Some(side("filter_width")?.saturating_mul(side("filter_height")?))
}

fn has_open_size(subgraph: &Subgraph, op: &Op) -> bool {
    op.inputs.iter().flatten().chain(&op.outputs).any(|&tensor| subgraph.tensors[tensor].is_dynamic.contains(&true))
}

fn numbers(op: &Op, name: &str) -> Option<Vec<u64>> {
    let Value::List(values) = op.options.get(name)? else { return None };
    values.iter().map(|each| if let Value::Integer(number) = each { (*number).try_into().ok() } else { None }).collect()
}

/// The rows of a tensor, which is its elements over its last size.
pub(crate) fn rows(tensor: &Tensor) -> u64 {
    product(tensor.shape.iter().rev().skip(1).copied())
}

/// The FLOPs and the transcendentals. `None` with no rule, or with operands that do not fit the rule.
fn counts(subgraph: &Subgraph, op: &Op) -> Option<[u64; 2]> {
    static RATES: LazyLock<HashMap<&str, [u64; 2]>> = LazyLock::new(|| {
        BY_ELEMENT.iter().flat_map(|(rates, names)| names.split_whitespace().map(|name| (name, *rates))).collect()
    });
    let input = |index| subgraph.input_of(op, index);
    let size = |tensor: &Tensor, axis: u64| tensor.shape.get(axis as usize).copied();
    let outputs = subgraph.output_of(op, 0).map_or(0, Tensor::elements);
    // Each element of `met` meets the weights that belong to one place on `axis`.
    let products =
        |met: u64, axis: u64| Some(product([2, met, input(1)?.elements().checked_div(size(input(1)?, axis)?)?]));
    let bias = |index| input(index).map_or(0, |_| outputs);
    let flops = match builtin(op) {
        "CONV_2D" | "FULLY_CONNECTED" => sum([products(outputs, 0)?, bias(2)]),
        "DEPTHWISE_CONV_2D" => sum([products(outputs, 3)?, bias(2)]),
        "CONV_3D" => sum([products(outputs, 4)?, bias(2)]),
        "TRANSPOSE_CONV" => sum([products(input(2)?.elements(), 3)?, bias(3)]),
        "CONV_3D_TRANSPOSE" => sum([products(input(2)?.elements(), 4)?, bias(3)]),
        "CONVOLUTION" => products(outputs, op.options.integer("kernel_output_feature_dimension")? as u64)?,
        "BATCH_MATMUL" => product([2, outputs, *input(0)?.shape.iter().nth_back(op.options.is_set("adj_x").into())?]),
        "DOT_GENERAL" => {
            let depth = numbers(op, "lhs_contracting_dimensions")?.into_iter().map(|axis| size(input(0)?, axis));
            product([2, outputs, product(depth.collect::<Option<Vec<_>>>()?)])
        }
        "AVERAGE_POOL_2D" | "MAX_POOL_2D" => product([outputs, window(op)?]),
        "L2_POOL_2D" => return Some([product([2, outputs, window(op)?]), outputs]),
        "REDUCE_WINDOW" => product([outputs, product(numbers(op, "window_dimensions")?).saturating_sub(1)]),
        "ADD_N" => product([outputs, op.inputs.len().saturating_sub(1) as u64]),
        "MEAN" | "SEGMENT_SUM" => input(0)?.elements(),
        name if name.starts_with("UNSORTED_SEGMENT_") => input(0)?.elements(),
        name if name.starts_with("REDUCE") || matches!(name, "SUM" | "ARG_MAX" | "ARG_MIN") => {
            input(0)?.elements().saturating_sub(outputs)
        }
        "SCATTER_ND" => input(1)?.elements(),
        "SCATTER" => input(2)?.elements(),
        "LSTM" if op.options.text("kernel_type") == Some("BASIC") => {
            return Some(lstm(rows(input(0)?), input(2)?.elements(), size(input(2)?, 0)? / 4));
        }
        "LSTM" | "UNIDIRECTIONAL_SEQUENCE_LSTM" => {
            let weights = (1..=11).chain([16]).filter_map(input).map(Tensor::elements);
            return Some(lstm(rows(input(0)?), sum(weights), size(input(4)?, 0)?));
        }
        "BIDIRECTIONAL_SEQUENCE_LSTM" => {
            let weights = (1..=11).chain([16]).chain(18..=28).chain([33]).chain(40..=47).filter_map(input);
            let cells = sum([size(input(4)?, 0)?, size(input(21)?, 0)?]);
            return Some(lstm(rows(input(0)?), sum(weights.map(Tensor::elements)), cells));
        }
        "RNN" | "UNIDIRECTIONAL_SEQUENCE_RNN" | "BIDIRECTIONAL_SEQUENCE_RNN" => {
            let weights = [1, 2, 5, 6, 10, 11].into_iter().filter_map(input).map(Tensor::elements);
            sum([product([2, rows(input(0)?), sum(weights)]), outputs])
        }
        "SVDF" => sum([product([2, rows(input(0)?), sum([input(1)?.elements(), input(2)?.elements()])]), bias(3)]),
        name => match *RATES.get(name)? {
            [flops, 0] => product([flops, outputs]),
            rates => return Some(rates.map(|rate| product([rate, outputs]))),
        },
    };
    Some(match op.options.text("fused_activation_function") {
        None | Some("NONE") => [flops, 0],
        Some("TANH") => [flops, outputs],
        Some(_) => [sum([flops, outputs]), 0],
    })
}

/// In each step a cell adds four biases, takes three logistics and two tanhs, and joins them with four more FLOPs.
fn lstm(steps: u64, weights: u64, cells: u64) -> [u64; 2] {
    [sum([product([2, steps, weights]), product([8, steps, cells])]), product([5, steps, cells])]
}
