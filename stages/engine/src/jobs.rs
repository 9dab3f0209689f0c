//! What the worker does with the engine.

use std::path::PathBuf;

use prost::Message;
use tfx_proto::tensorflow::op_def::ArgDef;
use tfx_proto::tensorflow::{AttrValue, FunctionDef, NodeDef, OpDef, attr_value};
use tfx_proto::worker::{Argument, Compile, Job, Reply};

use crate::api::Api;
use crate::call::Call;
use crate::cxx::{hlo, mlir, tf_dialect};
use crate::eager::Context;
use crate::session::Session;
use crate::stop::Stop;
use crate::{grappler, profiled};

const DT_FLOAT: i32 = 1;

/// Also pays for the process's first context, so that it counts as engine start.
pub fn start(api: &'static Api, op_libraries: &[PathBuf]) -> Result<(), String> {
    for path in op_libraries {
        api.load_ops(path).map_err(|error| format!("the op library {} does not load: {error}", path.display()))?;
    }
    Context::new(api).map(drop)
}

pub fn run(api: &'static Api, stop: &Stop, job: &mut Job) -> Result<Reply, String> {
    let with_data = |data| Reply { data, ..Reply::default() };
    match job {
        Job::Compile(request) if request.as_call => stop.compile(api, request).map(|()| Reply::default()),
        Job::ProveStop(_) => stop.prove(api).map(|()| Reply::default()),
        Job::Compile(request) => compile(api, request).map(|()| Reply::default()),
        Job::Place(graph) => Session::new(api)?.extend(graph).map(|()| Reply::default()),
        Job::DryRun(request) => Session::new(api)?.dry_run(request).map(|()| Reply::default()),
        Job::WarmUp(_) => compile_op(api, "Tanh").map(|()| Reply::default()),
        Job::ListKernels(_) => {
            // XLA registers its kernels when it first looks for one. An op that has none spares the rest of a compile.
            let _ = compile_op(api, "Spence");
            api.kernels().map(with_data)
        }
        Job::Execute(request) => Ok(with_data(crate::timed::run(api, request)?.encode_to_vec())),
        Job::ProfileFunction(request) => Ok(with_data(profiled::function(api, request)?.encode_to_vec())),
        Job::ProfileModule(request) => Ok(with_data(profiled::module(api, request)?.encode_to_vec())),
        Job::Pjrt(_) | Job::PjrtExecute(_) => Err("TensorFlow is no PJRT plugin".into()),
        Job::LiteRt(_) => Err("TensorFlow is not LiteRT".into()),
        Job::ListOps(_) => Ok(with_data(api.ops())),
        Job::Grappler(request) => grappler::optimize(api, request).map(|()| Reply::default()),
        Job::ImportFunction(request) => tf_dialect::import(api, request).map(with_data),
        Job::HloToStableHlo(module) => mlir::Module::from_hlo(api, module)?.text().map(with_data),
        Job::ParseHlo(text) => hlo::parse(api, text).map(with_data),
        Job::PrintStableHlo(bytecode) => mlir::Module::parse(api, bytecode)?.text().map(with_data),
        Job::RefineStableHlo(text) => mlir::Module::parse(api, text)?.refine()?.text().map(with_data),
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
    let arguments = vec![Argument { dtype: DT_FLOAT, dims: vec![8], bytes: 32, ..Argument::default() }];
    compile(
        api,
        &mut Compile {
            functions: vec![function.encode_to_vec().into()],
            entry: "f".into(),
            arguments,
            ..Compile::default()
        },
    )
}

/// Compiles without running. XLA leaves the results in its dump folder.
fn compile(api: &'static Api, request: &mut Compile) -> Result<(), String> {
    // A context remembers executables by function name, so each compile gets a new one.
    let context = Context::new(api)?;
    Call::taking_functions(&context, request)?.compile()
}
