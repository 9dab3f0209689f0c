//! Which ops LiteRT's GPU delegate refuses, with its default options.
//!
//! The facts are from `gpu_compatibility.cc` and `model_builder.cc` of LiteRT, as of August 2026. Rules that only a
//! malformed op would break are left out.

use itertools::Itertools;

use crate::{Op, Subgraph, Tensor, Value};

/// The ops that it has, by the newest version of them that it takes.
const OPS: [(i64, &str); 7] = [
    (1, "CUMSUM DENSIFY GATHER ONE_HOT PRELU RESHAPE SELECT SELECT_V2"),
    (
        2,
        "ABS ADD ADD_N AVERAGE_POOL_2D CONCATENATION COS DIV ELU EQUAL EXP FLOOR FLOOR_DIV FLOOR_MOD GELU GREATER
        GREATER_EQUAL LEAKY_RELU LESS LESS_EQUAL LOG LOGICAL_AND LOGISTIC MAXIMUM MAX_POOL_2D MINIMUM MIRROR_PAD NEG
        NOT_EQUAL PAD PADV2 POW QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 RSQRT SIGN SIN SLICE SOFTMAX SPACE_TO_DEPTH SQRT
        SQUARE SQUARED_DIFFERENCE SUB TANH",
    ),
    (3, "DEQUANTIZE MUL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV"),
    (4, "LSTM STRIDED_SLICE TRANSPOSE"),
    (6, "CONV_2D DEPTHWISE_CONV_2D"),
    (9, "FULLY_CONNECTED"),
    (
        i64::MAX,
        "BATCH_MATMUL CAST DEPTH_TO_SPACE HARD_SWISH MEAN PACK REDUCE_MAX REDUCE_MIN REDUCE_PROD SPLIT SPLIT_V SUM TILE
        UNPACK Convolution2DTransposeBias MaxPoolingWithArgmax2D MaxUnpooling2D Resampler",
    ),
];

/// All inputs of these but one are to be constants.
const ONE_COMPUTED_INPUT: &str = "MEAN MIRROR_PAD PAD PADV2 REDUCE_MAX REDUCE_MIN REDUCE_PROD RESHAPE RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR SUM TILE TRANSPOSE";
const COMPARISONS: &str = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL";
const REDUCTIONS: &str = "MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM";

fn is_among(op: &Op, codes: &str) -> bool {
    codes.split_ascii_whitespace().any(|code| code == &*op.code)
}

pub struct GpuRules<'s> {
    subgraph: &'s Subgraph,
    writers: Vec<Option<usize>>,
    readers: Vec<Vec<usize>>,
}

type Verdict = Result<(), String>;

fn ensure(holds: bool, reason: &str) -> Verdict {
    if holds { Ok(()) } else { Err(reason.into()) }
}

impl<'s> GpuRules<'s> {
    pub fn new(subgraph: &'s Subgraph) -> Self {
        Self { subgraph, writers: subgraph.writers(), readers: subgraph.readers() }
    }

    /// Whether it only widens weights of half precision, which the delegate reads as they are.
    pub fn is_for_weights(&self, op: &Op) -> bool {
        let is_half = |tensor: &Tensor| tensor.is_constant() && tensor.dtype.0 == "FLOAT16";
        &*op.code == "DEQUANTIZE" && self.subgraph.input_of(op, 0).is_some_and(is_half)
    }

    /// The rest of a sentence that begins with "The GPU delegate".
    pub fn refusal(&self, op: &Op) -> Option<String> {
        self.version(op).and_then(|()| self.own_rule(op)).and_then(|()| self.tensors(op)).err()
    }

    fn is_constant(&self, tensor: usize) -> bool {
        let is_widened = self.writers[tensor].is_some_and(|op| self.is_for_weights(&self.subgraph.ops[op]));
        is_widened || self.subgraph.tensors[tensor].is_constant()
    }

    fn version(&self, op: &Op) -> Verdict {
        match OPS.iter().find(|(_, codes)| is_among(op, codes)) {
            None if op.flex_op().is_some() => Err("has no TensorFlow ops, which need Flex".into()),
            None => Err(format!("has no {}", op.code)),
            Some((newest, _)) if op.version > *newest && !op.is_custom => {
                Err(format!("takes {} up to version {newest}, and these are of version {}", op.code, op.version))
            }
            Some(_) => Ok(()),
        }
    }

    fn tensors(&self, op: &Op) -> Verdict {
        let (reads, writes) = match &*op.code {
            "CAST" => ("BOOL INT32", "BOOL INT32"),
            "GATHER" | "ONE_HOT" => ("INT32", ""),
            "SELECT" | "SELECT_V2" => ("BOOL", ""),
            "LOGICAL_AND" => ("BOOL", "BOOL"),
            _ => ("", if is_among(op, COMPARISONS) { "BOOL" } else { "" }),
        };
        let inputs = op.inputs.iter().flatten().map(|&tensor| (tensor, reads));
        for (index, further_types) in inputs.chain(op.outputs.iter().map(|&tensor| (tensor, writes))) {
            let tensor = &self.subgraph.tensors[index];
            ensure(tensor.shape.len() < 5, "takes no tensor of five or more dimensions")?;
            let mut types = "FLOAT32 FLOAT16 INT8 UINT8".split(' ').chain(further_types.split(' '));
            if !self.is_constant(index) && !tensor.is_variable && !types.contains(&tensor.dtype.0) {
                return Err(format!("does not compute {} on {}", op.code, tensor.dtype));
            }
        }
        Ok(())
    }

    fn own_rule(&self, op: &Op) -> Verdict {
        let (subgraph, options, code) = (self.subgraph, &op.options, &*op.code);
        let shape = |index| subgraph.input_of(op, index).map_or(&[][..], |tensor| &tensor.shape);
        let dtype = |index| subgraph.input_of(op, index).map_or("", |tensor| tensor.dtype.0);
        let is_constant =
            |index: usize| op.inputs.get(index).copied().flatten().is_some_and(|each| self.is_constant(each));
        let (result, result_type) = subgraph.output_of(op, 0).map_or((&[][..], ""), |each| (&each.shape, each.dtype.0));
        let computed = op.inputs.iter().flatten().filter(|&&tensor| !self.is_constant(tensor)).count();
        let is_float = |dtype| matches!(dtype, "FLOAT32" | "FLOAT16");
        let says = |holds: bool, condition: &str| ensure(holds, &format!("takes {code} only {condition}"));

        says(computed == 1 || !is_among(op, ONE_COMPUTED_INPUT), "where all inputs but the first are constants")?;
        says(!is_among(op, REDUCTIONS) || dtype(1) == "INT32", "with axes of i32")?;
        match code {
            "ADD" | "MUL" => {
                says(broadcasts(shape(0), shape(1)), "on equal ranks, but for a few cases. Reshape the smaller operand")
            }
            "ADD_N" => says(op.inputs.len() == 2, "with two inputs"),
            "CAST" => {
                let is_plain = |dtype| matches!(dtype, "FLOAT32" | "INT32");
                let (from, to) = (dtype(0), result_type);
                let is_known =
                    is_plain(from) && is_plain(to) || from == "BOOL" && is_float(to) || is_float(from) && to == "BOOL";
                says(is_known, "between f32 and i32, or between a float and bool")?;
                let source = op.inputs.first().copied().flatten();
                let is_chain = source.is_some_and(|each| self.writers[each].is_some() && self.readers[each].len() == 1);
                says(
                    from != "BOOL" || is_chain && self.only_reader(op).is_some(),
                    "from a bool that it alone reads, to one reader",
                )
            }
            "CONV_2D" | "DEPTHWISE_CONV_2D" | "FULLY_CONNECTED" | "TRANSPOSE_CONV" => {
                says(computed <= 2, "with at most two computed inputs")?;
                says(
                    options.text("weights_format").is_none_or(|format| format == "DEFAULT"),
                    "with weights in their plain order",
                )
            }
            "CUMSUM" => {
                says(is_float(dtype(0)) && is_constant(1) && dtype(1) == "INT32", "on floats, along a constant axis")
            }
            "DEPTH_TO_SPACE" | "SPACE_TO_DEPTH" => {
                says(options.integer("block_size") > Some(1), "with blocks of over 1")
            }
            "GATHER" => says(shape(1).len() == 1 && dtype(1) == "INT32", "with one dimension of i32 indices"),
            "LSTM" => says(options.text("fused_activation_function") == Some("TANH"), "with tanh"),
            "MIRROR_PAD" if options.text("mode") != Some("REFLECT") => says(false, "in the mode REFLECT"),
            "MIRROR_PAD" | "PAD" | "PADV2" | "SLICE" => {
                says(matches!(shape(0).len(), 3 | 4), "on three or four dimensions")
            }
            "ONE_HOT" => {
                let outer = shape(0).split_last().map_or(&[][..], |(_, outer)| outer);
                let is_flat = outer.iter().skip(usize::from(outer.len() > 2)).all(|&size| size == 1);
                let has_floats = [2, 3].into_iter().all(|index| is_constant(index) && dtype(index) == "FLOAT32");
                says(dtype(0) == "INT32" && is_flat && has_floats, "from one row of i32 indices, to constant floats")
            }
            "SELECT" | "SELECT_V2" => {
                let is_whole = |index| shape(index) == result && !(is_constant(index) && result.len() == 2);
                let fits = |index| matches!(shape(index), [] | [1]) || is_whole(index);
                says(
                    fits(1) && fits(2),
                    "where each choice is a scalar or has the result's shape, and is no constant matrix",
                )
            }
            "SOFTMAX" => says(options.get("beta") == Some(&Value::Float(1.0)), "with a beta of 1"),
            "STRIDED_SLICE" => {
                let masks = ["ellipsis_mask", "new_axis_mask", "shrink_axis_mask"];
                says(
                    masks.iter().all(|mask| options.integer(mask) == Some(0)),
                    "where it keeps its rank, with no ellipsis",
                )?;
                says(matches!(shape(0).len(), 3 | 4), "on three or four dimensions")
            }
            _ if is_among(op, COMPARISONS) => {
                let makes_floats = |next: &Op| subgraph.output_of(next, 0).is_some_and(|each| each.dtype.is_float());
                let is_used_so = self
                    .only_reader(op)
                    .is_some_and(|next| is_among(next, "CAST SELECT SELECT_V2") && makes_floats(next));
                says(is_used_so, "where one cast or select alone makes floats of its result")
            }
            _ => Ok(()),
        }
    }

    fn only_reader(&self, op: &Op) -> Option<&Op> {
        Some(&self.subgraph.ops[*self.readers[*op.outputs.first()?].iter().exactly_one().ok()?])
    }
}

fn broadcasts(one: &[u64], other: &[u64]) -> bool {
    let (long, short) = if one.len() > other.len() { (one, other) } else { (other, one) };
    match (long, short) {
        ([1, _, _, _], [_, _, _] | [1, 1]) => true,
        ([batch, _, _, channels], [rows, columns]) => batch == rows && channels == columns,
        _ => short.len() <= 1 || long.len() == short.len(),
    }
}
