//! What the worker does with the engine.

use std::ffi::CStr;
use std::path::PathBuf;

use prost::Message;
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::{AttrValue, FunctionDef, NodeDef, OpDef, attr_value};
use tfx_proto::worker::{Argument, Compile, Job, Reply};

use crate::api::Api;
use crate::eager::{Attr, Context, Handle};
use crate::session::Session;

const DT_FLOAT: i32 = 1;
const DT_RESOURCE: i32 = 20;

/// Also pays for the process's first context, so that it counts as engine start.
pub fn start(api: &'static Api, op_libraries: &[PathBuf]) -> Result<(), String> {
    for path in op_libraries {
        api.load_ops(path).map_err(|error| format!("the op library {} does not load: {error}", path.display()))?;
    }
    Context::new(api).map(drop)
}

pub fn run(api: &'static Api, job: &Job) -> Result<Reply, String> {
    match job {
        Job::Compile(request) => compile(api, request).map(|()| Reply::default()),
        Job::Place(graph) => Session::new(api)?.extend(graph).map(|()| Reply::default()),
        Job::DryRun(request) => Session::new(api)?.dry_run(request).map(|()| Reply::default()),
        Job::WarmUp(_) => compile_op(api, "Tanh").map(|()| Reply::default()),
        Job::ListKernels(_) => {
            // XLA registers its kernels when it first looks for one. An op that has none spares the rest of a compile.
            let _ = compile_op(api, "Spence");
            Ok(Reply { data: api.kernels()?, ..Reply::default() })
        }
        Job::Execute(request) => {
            Ok(Reply { data: crate::timed::run(api, request)?.encode_to_vec(), ..Reply::default() })
        }
        Job::Pjrt(_) => Err("TensorFlow is no PJRT plugin".into()),
        Job::ListOps(_) => Ok(Reply { data: api.ops(), ..Reply::default() }),
    }
}

/// Compiles `y = op(x)`.
fn compile_op(api: &'static Api, op: &str) -> Result<(), String> {
    let float = |name: &str| vec![ArgDef { name: name.into(), r#type: DT_FLOAT, ..ArgDef::default() }];
    let attr = [("T".into(), AttrValue { value: Some(attr_value::Value::Type(DT_FLOAT)) })].into();
    let function = FunctionDef {
        signature: Some(OpDef { name: "f".into(), input_arg: float("x"), output_arg: float("y"), ..OpDef::default() }),
        node_def: vec![NodeDef {
            name: "n".into(),
            op: op.into(),
            input: vec!["x".into()],
            attr,
            ..NodeDef::default()
        }],
        ret: [("y".into(), "n:y:0".into())].into(),
        ..FunctionDef::default()
    };
    let parameters = vec![Argument { dtype: DT_FLOAT, dims: vec![8], bytes: 32, content: Vec::new() }];
    compile(
        api,
        &Compile { functions: vec![function.encode_to_vec()], entry: "f".into(), parameters, ..Compile::default() },
    )
}

/// Compiles without running. XLA leaves the results in its dump folder.
fn compile(api: &'static Api, request: &Compile) -> Result<(), String> {
    // A context remembers executables by function name, so each compile gets a new one.
    let context = Context::new(api)?;
    let (inputs, dtypes) = prepare(&context, request)?;
    let more = [(c"must_compile", Attr::Bool(true)), (c"_XlaHasReferenceVars", Attr::Bool(false))];
    let attrs: Vec<_> = launch_attrs(request, &dtypes).into_iter().chain(more).collect();
    context.execute::<2>(c"_XlaCompile", &attrs, &inputs.iter().collect::<Vec<_>>()).map(drop)
}

/// Adds the functions, and gives the arguments with their dtypes.
pub fn prepare<'c>(context: &'c Context, request: &Compile) -> Result<(Vec<Handle<'c>>, Vec<i32>), String> {
    for function in &request.functions {
        context.add_function(function)?;
    }
    let tensors = request.constants.iter().chain(&request.parameters);
    let variables = request.resources.iter().enumerate().map(|(index, argument)| variable(context, index, argument));
    let dtypes = tensors.clone().map(|argument| argument.dtype);
    let dtypes = dtypes.chain(request.resources.iter().map(|_| DT_RESOURCE)).collect();
    Ok((tensors.map(|argument| context.tensor(argument)).chain(variables).collect::<Result<_, _>>()?, dtypes))
}

pub fn launch_attrs<'a>(request: &'a Compile, dtypes: &'a [i32]) -> [(&'static CStr, Attr<'a>); 4] {
    let (constants, rest) = dtypes.split_at(request.constants.len());
    [
        (c"Tconstants", Attr::Types(constants)),
        (c"Targs", Attr::Types(&rest[..request.parameters.len()])),
        (c"Nresources", Attr::Int(request.resources.len() as i64)),
        (c"function", Attr::Function(&request.entry)),
    ]
}

fn variable<'c>(context: &'c Context, index: usize, argument: &Argument) -> Result<Handle<'c>, String> {
    let name = format!("variable_{index}");
    let attrs = [
        (c"dtype", Attr::Type(argument.dtype)),
        (c"shape", Attr::Shape(&argument.dims)),
        (c"shared_name", Attr::Text(&name)),
    ];
    let [handle] = context.execute(c"VarHandleOp", &attrs, &[])?;
    let value = context.tensor(argument)?;
    context.execute::<0>(c"AssignVariableOp", &[(c"dtype", Attr::Type(argument.dtype))], &[&handle, &value])?;
    Ok(handle)
}
