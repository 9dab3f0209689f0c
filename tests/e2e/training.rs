//! Functions that update variables, and the reference that `run` holds XLA against.

use std::process::Stdio;

use prost::Message;
use serde_json::json;
use tfx_proto::worker::{self, Compile, Job, NOWHERE, Reply, Request};

use crate::support::graphs::{FLOAT, node, placeholder};
use crate::support::{BINARY, Home};

const DTYPE: &str = r#"attr { key: "dtype" value { type: DT_FLOAT } }"#;

fn variable(dims: &str) -> String {
    node("total", "VarHandleOp", &[], &format!(r#"{DTYPE} attr {{ key: "shape" value {{ shape {{ {dims} }} }} }}"#))
}

fn constant(name: &str, value: &str) -> String {
    let tensor = format!("tensor {{ dtype: DT_FLOAT tensor_shape {{}} float_val: {value} }}");
    node(name, "Const", &[], &format!(r#"{DTYPE} attr {{ key: "value" value {{ {tensor} }} }}"#))
}

/// `total += x`, and then `y = total`.
fn accumulating() -> String {
    [
        placeholder("x", &[256]),
        variable("dim { size: 256 }"),
        node("update", "AssignAddVariableOp", &["total", "x"], DTYPE),
        node("y", "ReadVariableOp", &["total", "^update"], DTYPE),
    ]
    .concat()
}

/// Adds `x` to `total` for as long as `x` equals itself, so that a run never ends.
fn endless() -> String {
    let arguments = r#"input_arg { name: "v" type: DT_RESOURCE } input_arg { name: "a" type: DT_FLOAT }"#;
    let attrs = r#"attr { key: "T" value { list { type: [DT_RESOURCE, DT_FLOAT] } } }
        attr { key: "cond" value { func { name: "always" } } } attr { key: "body" value { func { name: "add" } } }"#;
    let library = format!(
        r#"library {{
            function {{
                signature {{ name: "always" {arguments} output_arg {{ name: "r" type: DT_BOOL }} }}
                node_def {{ name: "same" op: "Equal" input: ["a", "a"] {FLOAT} }}
                ret {{ key: "r" value: "same:z:0" }}
            }}
            function {{
                signature {{
                    name: "add" {arguments} is_stateful: true control_output: "update"
                    output_arg {{ name: "w" type: DT_RESOURCE }} output_arg {{ name: "b" type: DT_FLOAT }}
                }}
                node_def {{ name: "update" op: "AssignAddVariableOp" input: ["v", "a"] {DTYPE} }}
                ret {{ key: "w" value: "v" }} ret {{ key: "b" value: "a" }} control_ret {{ key: "update" value: "update" }}
            }}
        }}"#
    );
    let read = node("y", "ReadVariableOp", &["total", "^loop"], DTYPE);
    [constant("x", "1"), variable(""), node("loop", "While", &["total", "x"], attrs), read, library].concat()
}

#[test]
fn an_updated_variable_is_aliased_on_each_device() {
    let home = Home::with_plugins();
    home.write("m.pbtxt", accumulating());
    for device in ["cpu", "cuda:h100"] {
        let hlo = home.run(&["ir", "m.pbtxt", "--output", "y", "--stage", "optimized_hlo", "--device", device]).ok();
        assert!(hlo.contains("input_output_alias={ {1}: (1, {}, may-alias) }"), "{hlo}");
    }
    let report = home.json(&["compile", "m.pbtxt", "--output", "y", "--no-cache"]);
    assert_eq!(report["notes"], json!([]));
    assert!(report["phases"].as_array().unwrap().iter().all(|phase| phase["micros"].as_u64() > Some(0)), "{report}");
}

#[test]
fn a_compile_runs_nothing_whatever_tf_xla_flags_holds() {
    let mut home = Home::new();
    home.write("m.pbtxt", endless());
    home.write("flags", "--tf_xla_persistent_cache_read_only\n--tf_xla_persistent_cache_directory=theirs\n");
    for flags in [
        "--tf_xla_persistent_cache_read_only=true --tf_xla_persistent_cache_directory=theirs",
        "--tf_xla_persistent_cache_device_types=GPU --tf_xla_auto_jit=2 --tf_xla_cpu_global_jit",
        "--tf_xla_always_defer_compilation --tf_xla_use_device_api_for_xla_launch stray",
        "--tf_xla_persistent_cache_prefix=x --tf_xla_ops_to_cluster=\"open",
        "flags",
    ] {
        home.env.push(("TF_XLA_FLAGS", flags.into()));
        let arguments =
            ["ir", "m.pbtxt", "--output", "y", "--stage", "optimized_hlo", "--no-cache", "--timeout", "120"];
        let hlo = home.run(&arguments).ok();
        assert!(hlo.contains("may-alias") && hlo.contains(" while("), "{flags}: {hlo}");
    }
    assert!(!home.path("theirs").exists());
}

#[test]
fn a_worker_compiles_as_a_call_only_after_it_has_left_a_variable_unchanged() {
    let home = Home::new();
    let engines = home.json(&["engine", "list"]);
    let library = engines["engines"][0]["library"].as_str().unwrap();
    let errors = |flags: &str, jobs: [Job; 2]| {
        let mut command = home.process(BINARY, &[tfx_compile::WORKER_COMMAND, library]);
        command.env("TF_XLA_FLAGS", flags).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        let (mut requests, mut replies) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        assert_eq!(worker::receive::<Reply>(&mut replies).unwrap().error, None);
        let errors = jobs.map(|job| {
            worker::send(&mut requests, &Request { job: Some(job) }).unwrap();
            worker::receive::<Reply>(&mut replies).unwrap().error.unwrap_or_default()
        });
        drop(requests);
        child.wait().unwrap();
        errors
    };
    let signature = tfx_proto::tensorflow::OpDef { name: "f".into(), ..Default::default() };
    let empty = tfx_proto::tensorflow::FunctionDef { signature: Some(signature), ..Default::default() };
    let call = Compile {
        functions: vec![empty.encode_to_vec().into()],
        entry: "f".into(),
        as_call: true,
        ..Compile::default()
    };
    let jobs = || [Job::ProveStop(true), Job::Compile(call.clone())];

    let stop = format!("--tf_xla_persistent_cache_directory={NOWHERE}");
    assert_eq!(errors(&stop, jobs()), ["", ""]);
    let [proof, compile] = errors(&format!("{stop} --tf_xla_persistent_cache_read_only"), jobs());
    assert!(proof.contains("was not stopped") && compile.contains("has not shown"), "{proof}\n{compile}");
}

#[test]
fn a_missing_constant_is_not_taken_for_zero() {
    let home = Home::new();
    let types = format!(r#"{FLOAT} attr {{ key: "Tidx" value {{ type: DT_INT32 }} }}"#);
    let axis = placeholder("axis", &[1]).replace("DT_FLOAT", "DT_INT32");
    home.write("m.pbtxt", accumulating() + &axis + &node("sum", "Sum", &["y", "axis"], &types));
    home.run(&["compile", "m.pbtxt", "--output", "sum"]).fails(1, &["`axis`"]);
    assert!(home.run(&["ir", "m.pbtxt", "--output", "sum", "--value", "axis=0"]).ok().contains("may-alias"));
}

#[test]
fn each_way_of_a_run_starts_from_the_same_variables() {
    let home = Home::new();
    home.write("m.pbtxt", accumulating().replace("256", "2"));
    let report = home.json(&["run", "m.pbtxt", "--output", "y", "--value", "x=1,2", "--value", "total=10,20"]);
    let output = &report["outputs"][0];
    assert_eq!([&output["values"], &output["difference"]], [&json!([11.0, 22.0]), &json!(0.0)]);
}

#[test]
fn the_reference_of_a_run_is_not_rewritten() {
    let mut home = Home::new();
    let nodes = [
        placeholder("x", &[1]),
        constant("large", "1e8"),
        constant("three", "3"),
        node("up", "AddV2", &["x", "large"], FLOAT),
        node("down", "Sub", &["up", "large"], FLOAT),
        node("y", "Mul", &["down", "three"], FLOAT),
    ];
    home.write("m.pbtxt", nodes.concat());
    home.env.push(("TF_XLA_FLAGS", "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_min_cluster_size=1".into()));
    // 1e8 + 1 rounds to 1e8, so op by op the result is 0. XLA cancels the constants.
    let report = home.json(&["run", "m.pbtxt", "--value", "x=1"]);
    let output = &report["outputs"][0];
    assert_eq!([&output["values"], &output["difference"]], [&json!([3.0]), &json!(3.0)]);
    assert_eq!(output["difference_is_infinite"], false);
}

#[test]
fn an_infinite_difference_is_told() {
    let home = Home::new();
    let nodes = [placeholder("x", &[1]), node("y", "Sub", &["x", "x"], FLOAT)];
    home.write("m.pbtxt", nodes.concat());
    // Infinity less itself is NaN, and fast math makes it 0.
    let arguments = ["run", "m.pbtxt", "--value", "x=inf", "--xla-flags=--xla_cpu_enable_fast_math=true"];
    let report = home.json(&arguments);
    let output = &report["outputs"][0];
    assert_eq!([&output["difference"], &output["difference_is_infinite"]], [&json!(null), &json!(true)], "{report}");
}
