//! Compiles a function as a call with `jit_compile=True` does, and stops that call before it runs.
//!
//! The stop is a failure that the worker's flags arrange, so the worker sees it happen before it relies on it.

use std::cell::Cell;

use prost::Message;
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::{AttrValue, DataType, FunctionDef, NodeDef, OpDef};
use tfx_proto::worker::{Argument, Compile};

use crate::api::Api;
use crate::call::Call;
use crate::eager::Context;

/// What TensorFlow says when it cannot make [`tfx_proto::worker::NOWHERE`].
const STOPPED: &str = "/dev/null is not a directory";

#[derive(Default)]
pub struct Stop {
    is_proven: Cell<bool>,
}

impl Stop {
    pub fn prove(&self, api: &'static Api) -> Result<(), String> {
        let request = assignment();
        let context = Context::new(api)?;
        let call = Call::new(&context, &request)?;
        let before = call.variables()?;
        stopped(&call).map_err(|cause| {
            format!(
                "this engine cannot compile a function that updates variables without running it: {cause}. Unset TF_XLA_FLAGS, or use the engine of `tfx engine install`"
            )
        })?;
        if call.variables()? != before {
            return Err(
                "this engine changes a variable when it compiles. Use the engine of `tfx engine install`".into()
            );
        }
        self.is_proven.set(true);
        Ok(())
    }

    pub fn compile(&self, api: &'static Api, request: &mut Compile) -> Result<(), String> {
        if !self.is_proven.get() {
            return Err("the worker has not shown that a call stops before it runs".into());
        }
        // A context remembers executables by function name, so each compile gets a new one.
        stopped(&Call::taking_functions(&Context::new(api)?, request)?)
    }
}

fn stopped(call: &Call) -> Result<(), String> {
    match call.with_xla() {
        Err(error) if error.contains(STOPPED) => Ok(()),
        Err(error) => Err(error),
        Ok(_) => Err("the call was not stopped".into()),
    }
}

/// Sets a variable that holds 0 to 1.
fn assignment() -> Compile {
    let float = DataType::DtFloat.into();
    let input = |name: &str, r#type| ArgDef { name: name.into(), r#type, ..ArgDef::default() };
    let function = FunctionDef {
        signature: Some(OpDef {
            name: "f".into(),
            input_arg: vec![input("variable", DataType::DtResource.into()), input("value", float)],
            control_output: vec!["assign".into()],
            ..OpDef::default()
        }),
        node_def: vec![NodeDef {
            name: "assign".into(),
            op: "AssignVariableOp".into(),
            input: vec!["variable".into(), "value".into()],
            attr: [("dtype".into(), AttrValue { value: Some(Value::Type(float)) })].into(),
            ..NodeDef::default()
        }],
        control_ret: [("assign".into(), "assign".into())].into(),
        ..FunctionDef::default()
    };
    let scalar = |value: f32, is_variable| Argument {
        dtype: float,
        dims: Vec::new(),
        bytes: 4,
        content: value.to_le_bytes().into(),
        is_variable,
    };
    Compile {
        functions: vec![function.encode_to_vec().into()],
        entry: "f".into(),
        arguments: vec![scalar(0.0, true), scalar(1.0, false)],
        as_call: true,
        ..Compile::default()
    }
}
