//! Serialized modules.

use std::collections::BTreeMap;
use std::io;

use prost::{DecodeError, Message};
use tfx_proto::text;
use tfx_proto::xla::{HloModuleProto, HloProto, HloSnapshot};

use crate::print;

/// An `HloProto` whose module stays as it was written, fields that tfx does not know included.
#[derive(Message)]
struct Envelope {
    #[prost(bytes = "vec", tag = "1")]
    hlo_module: Vec<u8>,
}

/// The `HloModuleProto` inside a serialized `HloProto`.
pub fn module_bytes(hlo_proto: &[u8]) -> Result<Vec<u8>, DecodeError> {
    Ok(Envelope::decode(hlo_proto)?.hlo_module)
}

#[derive(Debug, serde::Serialize)]
pub struct Summary {
    pub module: String,
    pub entry: String,
    pub computations: usize,
    pub instructions: usize,
    pub opcodes: BTreeMap<String, usize>,
    pub buffer_allocations: usize,
}

impl Summary {
    pub fn of(hlo_proto: &[u8]) -> Result<Self, DecodeError> {
        let proto = HloProto::decode(hlo_proto)?;
        let HloModuleProto { name, entry_computation_name, computations, .. } = proto.hlo_module.unwrap_or_default();
        let mut opcodes = BTreeMap::new();
        for instruction in computations.iter().flat_map(|computation| &computation.instructions) {
            *opcodes.entry(instruction.opcode.clone()).or_default() += 1;
        }
        Ok(Self {
            module: name,
            entry: entry_computation_name,
            computations: computations.len(),
            instructions: opcodes.values().sum(),
            opcodes,
            buffer_allocations: proto.buffer_assignment.map_or(0, |assignment| assignment.buffer_allocations.len()),
        })
    }
}

/// Any field by its number, as it was written.
#[derive(Message)]
struct Fields {
    #[prost(bytes = "vec", tag = "1")]
    first: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    second: Vec<u8>,
}

fn holds_instructions(module: &HloModuleProto) -> bool {
    let is_opcode =
        |opcode: &str| opcode.starts_with(|c: char| c.is_ascii_lowercase()) && !opcode.contains(char::is_control);
    module
        .computations
        .iter()
        .flat_map(|computation| &computation.instructions)
        .any(|each| is_opcode(&each.opcode) && each.shape.is_some())
}

/// An `HloProto`, from one, an `HloModuleProto`, a snapshot, or an entry of TensorFlow's persistent cache.
pub(crate) fn unwrap_binary(bytes: &[u8]) -> Option<Vec<u8>> {
    let is_module = |bytes: &[u8]| HloModuleProto::decode(bytes).is_ok_and(|module| holds_instructions(&module));
    let wrapped = |module: &[u8]| is_module(module).then(|| Envelope { hlo_module: module.into() }.encode_to_vec());
    let as_proto = |bytes: &[u8]| is_module(&module_bytes(bytes).ok()?).then(|| bytes.into());
    wrapped(bytes)
        .or_else(|| as_proto(bytes))
        .or_else(|| as_proto(&module_bytes(bytes).ok()?))
        .or_else(|| wrapped(&Fields::decode(bytes).ok()?.second))
        // An unoptimized snapshot has its length in front, and the arguments' values behind.
        .or_else(|| wrapped(&Envelope::decode_length_delimited(bytes).ok()?.hlo_module))
}

/// Whether a text begins like one of them.
pub(crate) fn is_text(head: &str) -> bool {
    matches!(text::first_field(head), Some("hlo_module" | "hlo" | "name" | "computations" | "entry_computation_name"))
}

/// The same from text. `None` if it begins like none of them.
pub(crate) fn unwrap_text(source: &str) -> Result<Option<Vec<u8>>, String> {
    let proto = match text::first_field(source) {
        Some("hlo_module") => text::parse::<HloProto>("xla.HloProto", source).map(|parsed| parsed.message),
        Some("hlo") => {
            text::parse::<HloSnapshot>("xla.HloSnapshot", source).map(|parsed| parsed.message.hlo.unwrap_or_default())
        }
        Some("name" | "computations" | "entry_computation_name") if source.contains("opcode") => {
            text::parse("xla.HloModuleProto", source)
                .map(|parsed| HloProto { hlo_module: Some(parsed.message), ..HloProto::default() })
        }
        _ => return Ok(None),
    };
    let proto = proto.map_err(|error| error.to_string())?;
    Ok(proto.hlo_module.as_ref().is_some_and(holds_instructions).then(|| proto.encode_to_vec()))
}

/// Its module's name, and whether that is scheduled.
pub(crate) fn describe(hlo_proto: &[u8]) -> (String, bool) {
    let proto = HloProto::decode(hlo_proto).unwrap_or_default();
    let module = proto.hlo_module.unwrap_or_default();
    let has_buffers = proto.buffer_assignment.is_some_and(|buffers| !buffers.buffer_allocations.is_empty());
    (
        Some(module.name).filter(|name| !name.is_empty()).unwrap_or("module".into()),
        module.schedule.is_some() || has_buffers,
    )
}

pub(crate) fn as_text(hlo_proto: &[u8]) -> io::Result<String> {
    Ok(print::module(HloModuleProto::decode(module_bytes(hlo_proto)?.as_slice())?))
}

pub(crate) fn buffers_as_text(hlo_proto: &[u8]) -> io::Result<Option<String>> {
    Ok(print::buffers(&HloProto::decode(hlo_proto)?))
}
