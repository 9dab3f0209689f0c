//! A proto as HLO text, so that one parser serves both.
//!
//! The common attributes are written as XLA writes them. Any other keeps its field's name, and protobuf's text form.

mod instruction;
mod literal;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_proto::xla::{
    HloInstructionProto, HloModuleProto, HloProto, Kind, PrimitiveType, ShapeProto, StackFrameIndexProto,
};

use self::instruction::instruction;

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
