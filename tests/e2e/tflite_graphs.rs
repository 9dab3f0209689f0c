//! Opening, drawing, watching and comparing TensorFlow Lite files.

use std::fs;

use serde_json::{Value, json};

use crate::support::pty::Pty;
use crate::support::{Home, sample};

#[test]
fn a_file_opens_by_its_content_and_its_graph_is_its_stage_tflite() {
    let home = Home::without_engine();
    home.write("model.pb", fs::read(sample("cnn.tflite")).unwrap());
    assert_eq!(home.json(&["info", "model.pb"])["format"], "tflite");
    let text = |stage: &[&str]| home.run(&[&["ir", "model.pb"], stage].concat()).ok();
    assert!(text(&[]).contains("conv_2d.0 = f32[1,16,16,8] CONV_2D(image, f32[8,3,3,3], f32[8]) padding=SAME"));
    assert_eq!(text(&["--stage", "graph"]), text(&[]));
    assert!(text(&["--stage", "tflite_dot"]).contains("MAX_POOL_2D"));
    assert_eq!(text(&["--stage", "graph_dot"]), text(&["--stage", "tflite_dot"]));
    home.run(&["ir", "model.pb", "--stage", "hlo"]).fails(2, &["has the stage `tflite`"]);
}

#[test]
fn a_diff_finds_other_ops_and_other_weights() {
    let (home, float, int8) = (Home::without_engine(), sample("cnn.tflite"), sample("cnn_int8.tflite"));
    let differences = |other: &str| {
        let ran = home.run(&["diff", &float, other, "--json"]);
        assert_eq!(ran.status, 1, "{}", ran.err);
        serde_json::from_str::<Value>(&ran.out).unwrap()
    };
    assert!(home.run(&["diff", &float, &float]).ok().contains("the same"));
    // Those at the two ends, and those around the op that stays in floats.
    assert_eq!(differences(&int8)["opcodes"], json!({"DEQUANTIZE": [0, 2], "QUANTIZE": [0, 2]}));
    // The dense layer's weights are nine tenths of the file.
    let mut bytes = fs::read(&float).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    home.write("trained.tflite", bytes);
    let change = json!({"function": "main", "old": "fully_connected.4", "new": "fully_connected.4", "kind": "weights"});
    assert_eq!(differences("trained.tflite")["changes"], json!([change]));
    home.run(&["diff", &float, &sample("mlp.pb")]).fails(2, &["is a TensorFlow model", "Name a .tflite file"]);
    home.run(&["diff", &sample("mlp.pb"), &float]).fails(2, &["is a TensorFlow Lite model", "Compare two .tflite"]);
}

#[test]
fn the_terminal_ui_offers_what_works_and_follows_a_save() {
    let home = Home::without_engine();
    home.write("model.tflite", fs::read(sample("cnn.tflite")).unwrap());
    let mut pty = Pty::start(&home, (80, 24), &["explore", "model.tflite", "--watch"]);
    let screen = pty.sees("CONV_2D  #0 RELU").sees("q quit").screen();
    assert!(screen.contains("[tflite]│ cost │ time │ memory │ quantization"), "{screen}");
    assert!(!screen.contains("overview") && !screen.contains("compile"), "{screen}");
    pty.send("c").sees("not for a TensorFlow Lite model");
    pty.send(":node pooled\r").send("i").sees("filter_width 2").send("q");
    home.write("model.tflite", fs::read(sample("cnn_int8.tflite")).unwrap());
    pty.sees("4 ops added").sees("(quantize.0, dequantize.3, …)").send("v").sees("QUANTIZE(image)");
    pty.send(":q\r").exits(0);
}
