//! A proto as HLO text, so that one parser serves both.
//!
//! The common attributes are written as XLA writes them. Any other keeps its field's name, and protobuf's text form.

use std::mem::take;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_proto::xla::{
    ConvolutionDimensionNumbers, HloInstructionProto, HloModuleProto, HloProto, Kind, LiteralProto, OpMetadata,
    PrimitiveType, ShapeProto, StackFrameIndexProto, Window, WindowDimension,
};

/// XLA's text leaves out the elements of a longer constant.
const ELEMENTS: usize = 10;

/// An id can have its computation's id in its upper half, where an operand's reference to it has not.
fn local(id: i64) -> i64 {
    id & 0xffff_ffff
}

fn name(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c), "_")
}

fn list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("{{{}}}", items.into_iter().join(","))
}

pub fn module(module: HloModuleProto) -> String {
    let mut text = header(&module);
    text.extend(module.stack_frame_index.iter().map(tables));
    let computations: FxHashMap<i64, String> =
        module.computations.iter().map(|each| (each.id, name(&each.name))).collect();
    for mut computation in module.computations {
        let names: FxHashMap<i64, String> =
            computation.instructions.iter().map(|each| (local(each.id), name(&each.name))).collect();
        if let Some(sequence) = module.schedule.as_ref().and_then(|schedule| schedule.sequences.get(&computation.id)) {
            let positions: FxHashMap<i64, usize> =
                sequence.instruction_ids.iter().map(|&id| local(id)).zip(0..).collect();
            computation.instructions.sort_by_key(|each| positions.get(&local(each.id)).copied());
        }
        let is_entry = if module.entry_computation_name.is_empty() {
            computation.id == module.entry_computation_id
        } else {
            computation.name == module.entry_computation_name
        };
        text += &format!("{}%{} {{\n", if is_entry { "ENTRY " } else { "" }, name(&computation.name));
        for each in computation.instructions {
            let root = if local(each.id) == local(computation.root_id) { "ROOT " } else { "" };
            text += &format!("  {root}{}\n", instruction(each, &names, &computations));
        }
        text += "}\n\n";
    }
    text
}

fn header(module: &HloModuleProto) -> String {
    let aliases = module.input_output_alias.iter().flat_map(|all| &all.entries).map(|alias| {
        let kind = if alias.kind() == Kind::MustAlias { "must-alias" } else { "may-alias" };
        let (result, part) = (list(&alias.output_shape_index), list(&alias.parameter_shape_index));
        format!("{result}: ({}, {part}, {kind})", alias.parameter_number)
    });
    let donors = module.buffer_donor.iter().flat_map(|all| &all.entries);
    let donors = donors.map(|donor| format!("({}, {})", donor.parameter_number, list(&donor.parameter_shape_index)));
    let field = |key: &str, all: Vec<String>| (!all.is_empty()).then(|| format!("{key}={{ {} }}", all.join(", ")));
    let fields = [
        Some(Some(name(&module.name)).filter(|name| !name.is_empty()).unwrap_or("module".into())),
        module.schedule.is_some().then(|| "is_scheduled=true".into()),
        field("input_output_alias", aliases.collect()),
        field("buffer_donor", donors.collect()),
    ];
    format!("HloModule {}\n\n", fields.into_iter().flatten().join(", "))
}

fn tables(index: &StackFrameIndexProto) -> String {
    let table = |title: &str, rows: Vec<String>| match rows.is_empty() {
        true => String::new(),
        false => format!("{title}\n{}\n", rows.iter().zip(1..).map(|(row, id)| format!("{id} {row}\n")).join("")),
    };
    let quoted = |names: &[String]| names.iter().map(|name| format!("{name:?}")).collect();
    let locations = index.file_locations.iter().map(|at| {
        format!(
            "{{file_name_id={} function_name_id={} line={} end_line={} column={} end_column={}}}",
            at.file_name_id, at.function_name_id, at.line, at.end_line, at.column, at.end_column
        )
    });
    let frames = index.stack_frames.iter().map(|frame| {
        // XLA prints, and parses, a parent's number one too high.
        let parent = i64::from(frame.parent_frame_id) + 1;
        format!("{{file_location_id={} parent_frame_id={parent}}}", frame.file_location_id)
    });
    table("FileNames", quoted(&index.file_names))
        + &table("FunctionNames", quoted(&index.function_names))
        + &table("FileLocations", locations.collect())
        + &table("StackFrames", frames.collect())
}

fn shape(shape: &ShapeProto) -> String {
    if shape.element_type() == PrimitiveType::Tuple {
        return format!("({})", shape.tuple_shapes.iter().map(self::shape).join(", "));
    }
    let bound = |axis: usize| if shape.is_dynamic_dimension.get(axis) == Some(&true) { "<=" } else { "" };
    let dims = shape
        .dimensions
        .iter()
        .enumerate()
        .map(|(axis, &size)| if size < 0 { "?".into() } else { format!("{}{size}", bound(axis)) })
        .join(",");
    let layout = shape.layout.as_ref().map(|layout| {
        let tiles = layout.tiles.iter().map(|tile| format!("({})", tile.dimensions.iter().join(","))).join("");
        let marks = [('E', layout.element_size_in_bits), ('S', layout.memory_space)]
            .into_iter()
            .filter(|(_, value)| *value != 0);
        let marks = (!tiles.is_empty())
            .then(|| format!("T{tiles}"))
            .into_iter()
            .chain(marks.map(|(mark, value)| format!("{mark}({value})")))
            .join("");
        format!("{{{}{}{marks}}}", layout.minor_to_major.iter().join(","), if marks.is_empty() { "" } else { ":" })
    });
    let element = shape.element_type().as_str_name().to_lowercase().replace("opaque_type", "opaque");
    format!("{element}[{dims}]{}", layout.filter(|layout| layout != "{}").unwrap_or_default())
}

fn literal(literal: &LiteralProto) -> String {
    fn words<T: std::fmt::Debug>(values: impl IntoIterator<Item = T>) -> Vec<String> {
        // Such as `1`, `1e38` and `nan`.
        let word = |value: T| format!("{value:?}").trim_end_matches(".0").to_lowercase();
        values.into_iter().take(ELEMENTS + 1).map(word).collect()
    }
    let halves = |bytes: &[u8]| {
        bytes.as_chunks().0.iter().take(ELEMENTS + 1).map(|&pair| u16::from_le_bytes(pair)).collect_vec()
    };
    let pairs = |parts: Vec<String>| parts.chunks(2).map(|pair| format!("({})", pair.join(", "))).collect();
    let elements = [
        words(&literal.preds),
        words(&literal.s32s),
        words(&literal.s64s),
        words(&literal.u8s),
        words(literal.s8s.iter().map(|&byte| byte as i8)),
        words(halves(&literal.s16s).into_iter().map(u16::cast_signed)),
        words(halves(&literal.u16s)),
        words(&literal.u32s),
        words(&literal.u64s),
        words(&literal.f32s),
        words(&literal.f64s),
        pairs(literal.c64s.iter().take(2 * ELEMENTS + 1).flat_map(|part| words([part])).collect()),
        pairs(literal.c128s.iter().take(2 * ELEMENTS + 1).flat_map(|part| words([part])).collect()),
        words(halves(&literal.bf16s).into_iter().map(half::bf16::from_bits)),
        words(halves(&literal.f16s).into_iter().map(half::f16::from_bits)),
    ];
    let elements = elements.concat();
    let shape = literal.shape.as_ref().filter(|_| (1..=ELEMENTS).contains(&elements.len()));
    shape.and_then(|shape| nested(&elements, shape)).unwrap_or("{...}".into())
}

/// A proto holds the elements in the order of the shape's layout, and the text has braces for each axis.
fn nested(elements: &[String], shape: &ShapeProto) -> Option<String> {
    let dims: Vec<usize> = shape.dimensions.iter().map(|&size| size.try_into().ok()).collect::<Option<_>>()?;
    let count = dims.iter().try_fold(1, |count: usize, &size| count.checked_mul(size))?;
    (count == elements.len()).then_some(())?;
    let order = shape.layout.iter().flat_map(|layout| &layout.minor_to_major).map(|&axis| axis as usize).collect_vec();
    let is_order = order.iter().copied().sorted().eq(0..dims.len());
    let (mut strides, mut stride) = (vec![0; dims.len()], 1);
    for axis in if is_order { order } else { (0..dims.len()).rev().collect() } {
        strides[axis] = stride;
        stride *= dims[axis];
    }
    let places = dims.iter().zip(strides).fold(vec![0], |places, (&size, stride)| {
        places.into_iter().flat_map(|place| (0..size).map(move |index| place + index * stride)).collect()
    });
    let parts = places.into_iter().map(|place| elements[place].clone()).collect_vec();
    let gap = if dims.len() > 1 { " " } else { "" };
    let enclose =
        |parts: Vec<String>, &size| parts.chunks(size).map(|row| format!("{{{gap}{}{gap}}}", row.join(", "))).collect();
    dims.iter().rev().fold(parts, enclose).pop()
}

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
fn instruction(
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

/// As XLA dumps it, but for the live ranges, which a proto does not have.
pub fn buffers(proto: &HloProto) -> Option<String> {
    let assignment = proto.buffer_assignment.as_ref().filter(|assignment| !assignment.buffer_allocations.is_empty())?;
    let instructions = proto
        .hlo_module
        .iter()
        .flat_map(|module| &module.computations)
        .flat_map(|computation| &computation.instructions);
    let instructions: FxHashMap<i64, &HloInstructionProto> = instructions.map(|each| (each.id, each)).collect();
    let places: FxHashMap<i64, _> =
        assignment.logical_buffers.iter().filter_map(|buffer| Some((buffer.id, buffer.defined_at.as_ref()?))).collect();
    let mut text = String::from("BufferAssignment:\n");
    for allocation in &assignment.buffer_allocations {
        let kind = match allocation {
            _ if allocation.is_entry_computation_parameter => format!("parameter {}", allocation.parameter_number),
            _ if allocation.is_constant => "constant".into(),
            _ if allocation.is_thread_local => "thread-local".into(),
            _ if allocation.maybe_live_out => "maybe-live-out".into(),
            _ => "preallocated-temp".into(),
        };
        text += &format!("allocation {}: size {}, {kind}:\n", allocation.index, allocation.size);
        text.extend(allocation.assigned.iter().filter_map(|value| {
            let place = places.get(&value.logical_buffer_id)?;
            let instruction = instructions.get(&place.instruction_id)?;
            let part = place
                .shape_index
                .iter()
                .try_fold(instruction.shape.as_ref()?, |shape, &index| shape.tuple_shapes.get(index as usize))?;
            let id = value.logical_buffer_id;
            let size = value.size;
            let offset = value.offset;
            Some(format!(
                " value: <{id} {}{} @0> (size={size},offset={offset}): {}\n",
                name(&instruction.name),
                list(&place.shape_index),
                shape(part)
            ))
        }));
    }
    Some(text)
}
