//! One instruction, with its attributes.

use std::mem::take;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_proto::xla::{ConvolutionDimensionNumbers, HloInstructionProto, OpMetadata, Window, WindowDimension};

use super::literal::literal;
use super::{list, local, name, shape};

fn window(window: &Window) -> String {
    let field = |key: &str, default: &str, value: fn(&WindowDimension) -> String| {
        let values = window.dimensions.iter().map(value).collect_vec();
        values.iter().any(|value| value != default).then(|| format!("{key}={}", values.join("x")))
    };
    let fields = [
        field("size", "", |axis| axis.size.to_string()),
        field("stride", "1", |axis| axis.stride.to_string()),
        field("pad", "0_0", |axis| format!("{}_{}", axis.padding_low, axis.padding_high)),
        field("lhs_dilate", "1", |axis| axis.base_dilation.to_string()),
        field("rhs_dilate", "1", |axis| axis.window_dilation.to_string()),
        field("rhs_reversal", "0", |axis| u8::from(axis.window_reversal).to_string()),
    ];
    format!("{{{}}}", fields.into_iter().flatten().join(" "))
}

fn dim_labels(numbers: &ConvolutionDimensionNumbers) -> String {
    let labels = |named: [(i64, &str); 2], spatial: &[i64]| {
        let all = named
            .map(|(axis, label)| (axis, label.to_owned()))
            .into_iter()
            .chain(spatial.iter().zip(0..).map(|(&axis, index)| (axis, index.to_string())));
        all.sorted().map(|(_, label)| label).join("")
    };
    format!(
        "{}_{}->{}",
        labels(
            [(numbers.input_batch_dimension, "b"), (numbers.input_feature_dimension, "f")],
            &numbers.input_spatial_dimensions
        ),
        labels(
            [(numbers.kernel_input_feature_dimension, "i"), (numbers.kernel_output_feature_dimension, "o")],
            &numbers.kernel_spatial_dimensions
        ),
        labels(
            [(numbers.output_batch_dimension, "b"), (numbers.output_feature_dimension, "f")],
            &numbers.output_spatial_dimensions
        ),
    )
}

fn metadata(metadata: &OpMetadata) -> Option<String> {
    let texts =
        [("op_type", &metadata.op_type), ("op_name", &metadata.op_name), ("source_file", &metadata.source_file)];
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(key, text)| format!("{key}={text:?}"));
    let numbers = [("source_line", metadata.source_line), ("stack_frame_id", metadata.stack_frame_id)];
    let fields = texts
        .chain(numbers.into_iter().filter(|(_, number)| *number != 0).map(|(key, number)| format!("{key}={number}")))
        .join(" ");
    (!fields.is_empty()).then(|| format!("{{{fields}}}"))
}

/// Takes each field that it writes, so that what is left can be written as it is.
pub fn instruction(
    mut proto: HloInstructionProto,
    names: &FxHashMap<i64, String>,
    computations: &FxHashMap<i64, String>,
) -> String {
    let named = |ids: Vec<i64>| {
        ids.into_iter().map(|id| format!("%{}", names.get(&local(id)).map_or("missing", String::as_str))).join(", ")
    };
    let opcode = name(&take(&mut proto.opcode));
    let arguments = match opcode.as_str() {
        "constant" => proto.literal.take().map_or("{...}".into(), |value| literal(&value)),
        "parameter" => take(&mut proto.parameter_number).to_string(),
        _ => named(take(&mut proto.operand_ids)),
    };
    let head = format!(
        "%{} = {} {opcode}({arguments})",
        name(&take(&mut proto.name)),
        shape(&proto.shape.take().unwrap_or_default())
    );

    let filled = |numbers: Vec<i64>| (!numbers.is_empty()).then(|| list(numbers));
    let word = |text: String| (!text.is_empty()).then(|| name(&text));
    let quoted = |bytes: &[u8]| (!bytes.is_empty()).then(|| format!("\"{}\"", bytes.escape_ascii()));
    let count = |count: i64| (count > 1).then(|| count.to_string());
    let ragged = proto.ragged_dot_dimension_numbers.take().unwrap_or_default();
    let dot = proto.dot_dimension_numbers.take().or(ragged.dot_dimension_numbers).unwrap_or_default();
    let slice = take(&mut proto.slice_dimensions)
        .into_iter()
        .map(|axis| {
            format!(
                "[{}:{}{}]",
                axis.start,
                axis.limit,
                if axis.stride == 1 { String::new() } else { format!(":{}", axis.stride) }
            )
        })
        .join(", ");
    let dimensions = take(&mut proto.dimensions);
    let (gather, scatter) = (proto.gather_dimension_numbers.take(), proto.scatter_dimension_numbers.take());
    let gather = gather.into_iter().flat_map(|numbers| {
        [
            ("offset_dims", Some(list(numbers.offset_dims))),
            ("collapsed_slice_dims", Some(list(numbers.collapsed_slice_dims))),
            ("start_index_map", Some(list(numbers.start_index_map))),
            ("operand_batching_dims", filled(numbers.operand_batching_dims)),
            ("start_indices_batching_dims", filled(numbers.start_indices_batching_dims)),
            ("index_vector_dim", Some(numbers.index_vector_dim.to_string())),
        ]
    });
    let scatter = scatter.into_iter().flat_map(|numbers| {
        [
            ("update_window_dims", Some(list(numbers.update_window_dims))),
            ("inserted_window_dims", Some(list(numbers.inserted_window_dims))),
            ("scatter_dims_to_operand_dims", Some(list(numbers.scatter_dims_to_operand_dims))),
            ("input_batching_dims", filled(numbers.input_batching_dims)),
            ("scatter_indices_batching_dims", filled(numbers.scatter_indices_batching_dims)),
            ("index_vector_dim", Some(numbers.index_vector_dim.to_string())),
        ]
    });
    let precision = proto.precision_config.take().unwrap_or_default();
    let precisions = precision.operand_precision().map(|each| each.as_str_name().to_lowercase()).collect_vec();
    let algorithm = match opcode.as_str() {
        "rng-bit-generator" => Some(proto.rng_algorithm().as_str_name()),
        _ => precision.algorithm().as_str_name().strip_prefix("ALG_").filter(|&name| name != "UNSET"),
    };
    let attributes = [
        ("index", (opcode == "get-tuple-element").then(|| take(&mut proto.tuple_index).to_string())),
        (
            if opcode == "iota" { "iota_dimension" } else { "dimensions" },
            match opcode.as_str() {
                "iota" => dimensions.first().map(i64::to_string),
                "broadcast" | "reduce" | "reverse" | "transpose" => Some(list(dimensions)),
                _ => filled(dimensions),
            },
        ),
        ("slice", (!slice.is_empty()).then(|| format!("{{{slice}}}"))),
        ("dynamic_slice_sizes", filled(take(&mut proto.dynamic_slice_sizes))),
        ("window", proto.window.take().map(|each| window(&each))),
        ("dim_labels", proto.convolution_dimension_numbers.take().map(|numbers| dim_labels(&numbers))),
        ("feature_group_count", count(take(&mut proto.feature_group_count))),
        ("batch_group_count", count(take(&mut proto.batch_group_count))),
        ("lhs_batch_dims", filled(dot.lhs_batch_dimensions)),
        ("lhs_contracting_dims", filled(dot.lhs_contracting_dimensions)),
        ("rhs_batch_dims", filled(dot.rhs_batch_dimensions)),
        ("rhs_contracting_dims", filled(dot.rhs_contracting_dimensions)),
        ("lhs_ragged_dims", filled(ragged.lhs_ragged_dimensions)),
        ("rhs_group_dims", filled(ragged.rhs_group_dimensions)),
        (
            "padding",
            proto
                .padding_config
                .take()
                .map(|padding| {
                    padding
                        .dimensions
                        .iter()
                        .map(|axis| {
                            format!("{}_{}_{}", axis.edge_padding_low, axis.edge_padding_high, axis.interior_padding)
                        })
                        .join("x")
                })
                .filter(|text| !text.is_empty()),
        ),
        ("operand_precision", precisions.iter().any(|each| each != "default").then(|| list(&precisions))),
        ("algorithm", algorithm.map(str::to_lowercase)),
        ("fft_type", (opcode == "fft").then(|| proto.fft_type().as_str_name().into())),
        ("fft_length", filled(take(&mut proto.fft_length))),
        ("direction", word(take(&mut proto.comparison_direction))),
        // The other types follow from the operands.
        ("type", word(take(&mut proto.comparison_type)).filter(|kind| kind == "TOTALORDER")),
        ("slice_sizes", (opcode == "gather").then(|| list(take(&mut proto.gather_slice_sizes)))),
        ("kind", word(take(&mut proto.fusion_kind))),
        ("custom_call_target", quoted(take(&mut proto.custom_call_target).as_bytes())),
        ("backend_config", quoted(&take(&mut proto.backend_config))),
        (
            "control-predecessors",
            Some(named(take(&mut proto.control_predecessor_ids)))
                .filter(|text| !text.is_empty())
                .map(|text| format!("{{{text}}}")),
        ),
    ];
    let callees = take(&mut proto.called_computation_ids)
        .into_iter()
        .filter_map(|id| Some(format!("%{}", computations.get(&id)?)))
        .collect_vec();
    let (keys, callees): (&[&str], _) = match opcode.as_str() {
        "while" => (&["body", "condition"], callees),
        "select-and-scatter" => (&["select", "scatter"], callees),
        "fusion" | "async-start" => (&["calls"], callees),
        "conditional" => (&["branch_computations"], vec![list(callees)]),
        "custom-call" if !callees.is_empty() => (&["called_computations"], vec![list(callees)]),
        _ => (&["to_apply"], callees),
    };
    let metadata = proto.metadata.take().and_then(|each| metadata(&each));
    (proto.id, proto.fft_type, proto.rng_algorithm) = (0, 0, 0);
    let known = gather.chain(scatter).chain(attributes).filter_map(|(key, value)| Some((key.to_owned(), value?)));
    let rest =
        tfx_proto::text::fields("xla.HloInstructionProto", &proto).into_iter().filter(|(_, value)| value != "{}");
    let all = known
        .chain(rest)
        .chain(keys.iter().map(|&key| key.into()).zip(callees))
        .chain(metadata.map(|value| ("metadata".into(), value)));
    head + &all.map(|(key, value)| format!(", {key}={value}")).join("")
}
