//! The ops that TensorFlow registers.

use std::sync::{LazyLock, OnceLock};

use prost::Message;
use prost::bytes::Bytes;
use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::OpDef;
use tfx_proto::tensorflow::op_def::ArgDef;

use crate::{Attrs, DType};

/// More tensors than this in one argument is a damaged file, and would exhaust memory.
const MAX_LIST_LENGTH: i64 = 1 << 16;

/// Decoding all ops would take longer than opening a small model, so each waits until it is asked for.
static REGISTRY: LazyLock<FxHashMap<String, Entry>> = LazyLock::new(|| {
    let list = Encoded::decode(Bytes::from_static(include_bytes!("../../../assets/ops.binpb")));
    let entry = |bytes: Bytes| Some((Named::decode(bytes.clone()).ok()?.name, Entry { bytes, op: OnceLock::new() }));
    list.into_iter().flat_map(|list| list.ops).filter_map(entry).collect()
});

struct Entry {
    bytes: Bytes,
    op: OnceLock<Box<OpDef>>,
}

/// An `OpList`.
#[derive(Message)]
struct Encoded {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    ops: Vec<Bytes>,
}

/// An `OpDef`.
#[derive(Message)]
struct Named {
    #[prost(string, tag = "1")]
    name: String,
}

pub fn find(name: &str) -> Option<&'static OpDef> {
    let entry = REGISTRY.get(name)?;
    Some(entry.op.get_or_init(|| OpDef::decode(entry.bytes.clone()).unwrap_or_default().into()))
}

pub fn all() -> impl Iterator<Item = &'static OpDef> {
    REGISTRY.keys().filter_map(|name| find(name))
}

/// For an op on a TF1 reference variable, the op that does the same to a resource variable.
pub fn for_resources(op: &OpDef) -> Option<&'static OpDef> {
    op.input_arg.first().filter(|input| input.is_ref)?;
    find(&match op.name.as_str() {
        name @ ("Assign" | "AssignAdd" | "AssignSub") => format!("{name}VariableOp"),
        "IsVariableInitialized" => "VarIsInitializedOp".into(),
        name => format!("Resource{name}"),
    })
}

/// For an op that passes its operands on to functions, how many it keeps. A conditional's first chooses the branch.
pub fn operands_before_arguments(op: &str) -> Option<usize> {
    match op {
        "If" | "StatelessIf" | "Case" | "StatelessCase" => Some(1),
        "While" | "StatelessWhile" | "PartitionedCall" | "StatefulPartitionedCall" => Some(0),
        _ => None,
    }
}

/// The types of the tensors that one of an op's arguments stands for.
pub fn argument_types(argument: &ArgDef, attrs: Attrs) -> Vec<DType> {
    if !argument.type_list_attr.is_empty() {
        return attrs.dtypes(&argument.type_list_attr).unwrap_or_default();
    }
    let dtype = match argument.type_attr.as_str() {
        "" => DType::from_proto(argument.r#type),
        attr => attrs.dtype(attr).unwrap_or_default(),
    };
    let count = match argument.number_attr.as_str() {
        "" => 1,
        attr => attrs.int(attr).filter(|count| (0..=MAX_LIST_LENGTH).contains(count)).unwrap_or(0),
    };
    vec![dtype; count as usize]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_registry_knows_an_ops_arguments() {
        let names: Vec<_> = super::find("TopKV2").unwrap().output_arg.iter().map(|arg| arg.name.as_str()).collect();
        assert_eq!(names, ["values", "indices"]);
    }
}
