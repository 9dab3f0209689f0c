//! Each command on each kind of input, for each device: it works, or it refuses with the next step to take.

use std::collections::BTreeSet;

use itertools::Itertools;
use tfx_proto::bytecode::Bytecode;

use crate::support::graphs::{FLOAT, node, placeholder};
use crate::support::{Home, sample};

const DEVICES: [&str; 2] = ["cpu", "cuda:h100"];

/// In capitals are the names that differ from one input to the next. Those that change what is compiled come last.
const SCRIPT: &str = "info; fn; help; shapes; node NODE; find a; draw; fold; unfold; around NODE; path NODE NODE; colour op
    colour blocker; colour cluster; why NODE; run; compare DEVICE; compile; cancel; timing; signature; recompiles; check; clusters; pass
    pass 1; history INSTRUCTION; split; diff hlo optimized_hlo; diff DEVICE; cost; memory; export out.txt; export OUT/; stage
    STAGES; watch off; sweep batch=1,2; diff; input; value; dim; output; config config.pbtxt; device; source; rerun; outline; colour flops; advise; collectives; fusion; kernel; grad off; quantization; quantize none; convert OUT.tflite
    fit nothing; bisect; tune --only; extract INSTRUCTION OUT-part; profile; time; open; quit";

/// These always work, so that refusing everything is no way to pass.
const FOR_ALL: &str = "info fn help cancel timing split watch value dim device open quit";

/// So do these, once there is a device.
const FOR_COMPILED: &str = "node find draw fold unfold around path compare compile pass history cost memory export source outline advise collectives";
const FOR_TENSORFLOW: &str = "shapes colour why signature check clusters sweep input output config";
const FOR_TFLITE: &str = "shapes node find draw around path check cost memory quantization";

/// Each line of a script is followed by this command, so that its note tells how far the script got.
const MARK: (&str, &str) = ("flags", "no flags are added to XLA_FLAGS");

struct Subject<'a> {
    path: &'a str,
    /// One in the stage that is shown first.
    node: &'a str,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    TensorFlow,
    /// It is shown as it was written until there is a device.
    Hlo,
    StableHlo,
    Tflite,
}

/// Runs all lines, and gives the error of each that is refused. A script ends at a refusal, so the rest starts anew.
fn refusals(home: &Home, arguments: &[&str], mut lines: &[String]) -> Vec<(String, String)> {
    let mut refused = Vec::new();
    while !lines.is_empty() {
        let script = lines.iter().map(|line| format!(":{line}\n:{}\n", MARK.0)).join("");
        let ran = home.pipe(arguments, script);
        assert!(ran.status <= 2 && !ran.err.contains("panicked"), "{arguments:?}: {}", ran.err);
        let Some(error) = ran.err.lines().find_map(|line| line.strip_prefix("error: ")) else { break };
        let done = ran.err.matches(MARK.1).count();
        refused.push((lines[done].clone(), error.into()));
        lines = &lines[done + 1..];
    }
    refused
}

/// Whether a sentence after the first names something to type, or tells what to do.
fn has_next_step(error: &str) -> bool {
    let Some((_, advice)) = error.split_once(". ") else { return false };
    ["`:", "`--", "`tfx ", "Name ", "Open ", "choose that", "Did you mean", "Choose from"]
        .iter()
        .any(|mark| advice.contains(mark))
}

fn try_everything(home: &Home, subject: &Subject) {
    let help = home.json(&["explore", subject.path, "-c", ":help"]);
    let commands = help["commands"].as_array().unwrap().iter().map(|command| command["name"].as_str().unwrap());
    let stages = tfx_session::Stage::all().map(|stage| format!("stage {stage}")).join(";");
    let script = SCRIPT.replace("STAGES", &stages).replace("NODE", subject.node);
    let name = |line: &str| line.split_whitespace().next().unwrap().to_owned();
    let tried: BTreeSet<String> = script.split([';', '\n']).chain([MARK.0]).map(name).collect();
    assert_eq!(tried, commands.map(String::from).collect(), "each command of the table has a line in SCRIPT");

    let is_tensorflow = subject.kind == Kind::TensorFlow;
    let mut faults = Vec::new();
    let is_tflite = subject.kind == Kind::Tflite;
    let devices = if is_tflite { ["xnnpack", "gpu"] } else { DEVICES };
    for (index, device) in [None].into_iter().chain(devices.map(Some)).enumerate() {
        // With no device, these are compiled for the CPU.
        if device.is_none() && subject.kind != Kind::Hlo {
            continue;
        }
        let option = device.map(|device| format!("--device={device}"));
        let arguments = ["explore", subject.path].into_iter().chain(option.as_deref()).collect_vec();
        let found = home.pipe(&[&arguments[..], &["--json"]].concat(), ":stage optimized_hlo\n:find parameter").out;
        let found = found.lines().nth(1).map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        let instruction = found.as_ref().and_then(|found| found["nodes"].as_array()?.last()?["node"].as_str());
        let script = script.replace("INSTRUCTION", instruction.unwrap_or(subject.node));
        let script = if is_tflite { script.replace("diff DEVICE", &format!("diff {}", subject.path)) } else { script };
        let script = script.replace("DEVICE", device.unwrap_or("cpu")).replace("OUT", &format!("out{index}"));
        let lines = script.split([';', '\n']).map(|line| line.trim().to_owned()).collect_vec();

        let musts = [
            (true, FOR_ALL),
            (device.is_some() && !is_tflite, FOR_COMPILED),
            (is_tflite, FOR_TFLITE),
            (device != Some(devices[1]), "run profile"),
            (is_tensorflow, FOR_TENSORFLOW),
        ];
        let musts = musts.iter().filter(|(holds, _)| *holds).flat_map(|(_, names)| names.split(' ')).collect_vec();
        for (line, error) in refusals(home, &arguments, &lines) {
            let must_work = musts.contains(&name(&line).as_str()) && (is_tensorflow || !line.starts_with("colour"));
            if must_work || !has_next_step(&error) {
                faults.push(format!("{arguments:?} :{line}: {error}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// One that holds a small model, as `m.pbtxt`.
fn home() -> Home {
    let home = Home::with_plugins();
    home.write("m.pbtxt", placeholder("x", &[-1, 4]) + &node("y", "Tanh", &["x"], FLOAT));
    home.write("config.pbtxt", r#"fetch { id { node_name: "y" } }"#);
    home
}

#[test]
fn a_graph_def() {
    try_everything(&home(), &Subject { path: "m.pbtxt", node: "y", kind: Kind::TensorFlow });
}

#[test]
fn a_saved_model() {
    let home = home();
    home.write("config.pbtxt", r#"fetch { id { node_name: "StatefulPartitionedCall" } }"#);
    try_everything(&home, &Subject { path: &sample("cnn"), node: "image", kind: Kind::TensorFlow });
}

#[test]
fn tensorflow_lite() {
    try_everything(&home(), &Subject { path: &sample("cnn_int8.tflite"), node: "round.4", kind: Kind::Tflite });
}

#[test]
fn hlo_text() {
    let home = home();
    home.write("m.hlo", "HloModule m\nENTRY e {\n  a = f32[6] parameter(0)\n  ROOT b = f32[6] add(a, a)\n}\n");
    try_everything(&home, &Subject { path: "m.hlo", node: "a", kind: Kind::Hlo });
}

#[test]
fn an_hlo_proto() {
    let home = home();
    home.run(&["ir", "m.pbtxt", "--stage", "hlo_serialized", "-o", "m.hlo.pb"]).ok();
    try_everything(&home, &Subject { path: "m.hlo.pb", node: "arg0.1", kind: Kind::Hlo });
}

#[test]
fn stablehlo() {
    let path = format!("{}/tests/released/inputs/negate.mlir", env!("CARGO_MANIFEST_DIR"));
    try_everything(&home(), &Subject { path: &path, node: "Arg_0.1", kind: Kind::StableHlo });
}

#[test]
fn stablehlo_bytecode() {
    let (home, export) = (home(), std::fs::read(sample("layer.jax")).unwrap());
    home.write("m.mlirbc", Bytecode::read(&export).unwrap().unwrap().bytes);
    try_everything(&home, &Subject { path: "m.mlirbc", node: "x.1", kind: Kind::StableHlo });
}

#[test]
fn an_export_of_jax() {
    try_everything(&home(), &Subject { path: &sample("layer.jax"), node: "x.1", kind: Kind::StableHlo });
}

#[test]
fn a_dump_folder() {
    try_everything(&home(), &Subject { path: &sample("jax_dump"), node: "x.1", kind: Kind::Hlo });
}

#[test]
fn an_exported_folder() {
    let home = home();
    home.run(&["explore", "m.pbtxt", "-c", ":export exported/"]).ok();
    try_everything(&home, &Subject { path: "exported", node: "arg0.1", kind: Kind::Hlo });
}

#[test]
fn a_recording() {
    try_everything(&home(), &Subject { path: &sample("recording"), node: "x.1", kind: Kind::Hlo });
}
