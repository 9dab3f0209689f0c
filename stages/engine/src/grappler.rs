//! Has Grappler optimize a function, and runs nothing.

use prost::Message;
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::{AttrValue, DataType, FunctionDef, NodeDef, OpDef, TensorProto};
use tfx_proto::worker::{ADDED_RESULT, Compile};

use crate::api::Api;
use crate::call::Call;
use crate::eager::Context;
use crate::plain;

/// TensorFlow optimizes a function, then checks that the caller has room for its results, and only then runs it. So a
/// call with no room always ends in an error, and leaves only Grappler's dumps.
pub fn optimize(api: &'static Api, request: &Compile) -> Result<(), String> {
    // TensorFlow drops the stored shapes when it loads a graph. They would keep Grappler from merging some nodes.
    let mut request = plain::unmarked(request, |node| drop(node.attr.remove("_output_shapes")))?;
    if request.results.is_empty() {
        request.merge_into_entry(&one_result().encode_to_vec());
    }
    let context = Context::new(api)?;
    Call::new(&context, &request)?.by_name_with(&plain::always_rewriting(), 0).map(drop)
}

/// A constant that equals none of the function's own, so that Grappler merges it with none.
fn one_result() -> FunctionDef {
    let dtype = DataType::DtString.into();
    let tensor = TensorProto { dtype, string_val: vec![ADDED_RESULT.into()], ..TensorProto::default() };
    let attrs = [("dtype", Value::Type(dtype)), ("value", Value::Tensor(tensor.into()))];
    let attr = attrs.map(|(name, value)| (name.into(), AttrValue { value: Some(value) })).into();
    let node = NodeDef { name: format!("{ADDED_RESULT}_value"), op: "Const".into(), attr, ..NodeDef::default() };
    let result = ArgDef { name: ADDED_RESULT.into(), r#type: dtype, ..ArgDef::default() };
    FunctionDef {
        signature: Some(OpDef { output_arg: vec![result], ..OpDef::default() }),
        ret: [(ADDED_RESULT.into(), format!("{}:output:0", node.name))].into(),
        node_def: vec![node],
        ..FunctionDef::default()
    }
}
