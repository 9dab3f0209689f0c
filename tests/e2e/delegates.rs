//! What a delegate takes of a TensorFlow Lite model.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::pty::Pty;
use crate::support::{Home, sample};

fn check(home: &Home, model: &str, device: &str) -> (i32, Value) {
    let ran = home.run(&["check", &sample(model), "--device", device, "--json"]);
    (ran.status, serde_json::from_str(&ran.out).expect(&ran.err))
}

#[test]
fn the_gpu_takes_the_larger_side_of_an_op_that_it_lacks() {
    let (status, report) = check(&Home::without_engine(), "cnn_int8.tflite", "gpu");
    assert_eq!((status, &report["answered_by"], &report["delegated"]), (1, &json!("rules"), &json!(5)));
    assert_eq!(report["blockers"].as_array().unwrap().iter().map(|each| &each["node"]).collect_vec(), ["round.4"]);
    let partitions = report["partitions"].as_array().unwrap().iter();
    let figures = partitions.map(|each| json!([each["device"], each["nodes"][0], each["bytes_in"], each["bytes_out"]]));
    // 8×8×8 floats go to the GPU, and 10 come back.
    assert_eq!(figures.collect_vec(), [json!(["cpu", "quantize.0", 0, 2048]), json!(["gpu", "quantize.5", 2048, 40])]);
}

#[test]
fn a_device_of_xla_is_refused_with_those_that_there_are() {
    let home = Home::without_engine();
    home.run(&["check", &sample("cnn.tflite"), "--device", "cuda:h100"]).fails(2, &["`gpu` and `xnnpack`"]);
}

#[test]
fn choosing_the_gpu_paints_its_partitions() {
    let home = Home::without_engine();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("cnn_int8.tflite")]);
    pty.sees("[tflite]").send(":device gpu\r").sees("cpu 1");
    pty.send(":node softmax.8\r").sees("gpu 2: 5 ops, ").sees("2.0 kB copied in and 40 B out");
}

#[test]
fn the_runtime_counts_what_xnnpack_takes() {
    let (_, report) = check(&Home::with_plugins(), "cnn.tflite", "xnnpack");
    // XNNPACK has a kernel for each of these float ops.
    assert_eq!(
        (&report["answered_by"], &report["delegated"], &report["ops"]),
        (&json!("runtime"), &json!(6), &json!(6))
    );
}

#[test]
fn int8_warns_of_each_input_that_has_no_samples() {
    let home = Home::without_engine();
    let input = |name: &str| {
        format!(
            r#"node {{ name: "{name}" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
                 attr {{ key: "shape" value {{ shape {{ dim {{ size: 2 }} }} }} }} }}"#
        )
    };
    let sum = r#"node { name: "y" op: "AddV2" input: "a" input: "b" attr { key: "T" value { type: DT_FLOAT } } }"#;
    home.write("m.pbtxt", input("a") + &input("b") + sum);
    let warning = |options: &[&str]| home.run(&[&["info", "m.pbtxt", "--value", "a=1,2"], options].concat()).err;
    let partly = warning(&["--quantize", "int8"]);
    assert!(partly.contains("unfit to ship") && partly.contains("--value b=@FILE.npy"), "{partly}");
    assert_eq!(warning(&["--quantize", "int8", "--value", "b=3,4"]), "");
    assert_eq!(warning(&["--quantize", "float16"]), "");
}
