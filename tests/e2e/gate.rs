//! `tfx diff --max`, as a gate in CI.

use serde_json::{Value, json};

use crate::support::graphs::unary;
use crate::support::{Home, sample};

/// Line 2 makes 100 floats, and line 3 makes `size` of them.
fn program(size: u64) -> String {
    format!(
        r#"module @jit_f {{
  func.func public @main(%x: tensor<100xf32>, %y: tensor<f32>) -> (tensor<100xf32>, tensor<{size}xf32>) {{
    %0 = stablehlo.sine %x : tensor<100xf32> loc("jit(f)/sin"("f"("model.py":2:0)))
    %1 = stablehlo.broadcast_in_dim %y, dims = [] : (tensor<f32>) -> tensor<{size}xf32> loc("jit(f)/full"("f"("model.py":3:0)))
    return %0, %1 : tensor<100xf32>, tensor<{size}xf32>
  }}
}}"#
    )
}

/// Optimized HLO without its buffers, with this many copies on line 7.
fn copies(number: usize) -> String {
    let copy =
        |index| format!(" a{} = f32[4] copy(a{index}), metadata={{source_file=\"m.py\" source_line=7}}\n", index + 1);
    let body: String = (0..number).map(copy).collect();
    format!(
        "HloModule m, is_scheduled=true\nENTRY e {{\n a0 = f32[4] parameter(0)\n{body} ROOT n = f32[4] negate(a{number})\n}}\n"
    )
}

fn diff(home: &Home, arguments: &[&str]) -> (i32, Value) {
    let ran = home.run(&[&["diff", "--json"], arguments].concat());
    (ran.status, serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{}", ran.err)))
}

#[test]
fn a_small_growth_passes_and_a_doubling_fails_and_names_its_line() {
    let home = Home::with_plugins();
    for (name, size) in [("old.mlir", 100_000), ("more.mlir", 102_000), ("double.mlir", 200_000)] {
        home.write(name, program(size));
    }
    home.run(&["explore", "old.mlir", "-c", ":export base/ baseline"]).ok();
    assert!(std::fs::read_dir(home.path("base")).unwrap().count() <= 3);
    let growth = |of: &Value| of["new"].as_u64().unwrap() - of["old"].as_u64().unwrap();

    let (status, more) = diff(&home, &["base", "more.mlir", "--max", "peak=+5%", "--max", "fusions=+5%"]);
    assert_eq!((status, &more["verdict"], &more["status"]), (0, &json!("passed"), &json!("different")));
    assert_eq!(growth(&more["budgets"][0]), 2_000 * 4);

    // The device is that of the new side. The baseline is not compiled again.
    let (status, double) = diff(&home, &["base", "double.mlir", "--max", "peak=+5%", "--device", "cpu"]);
    let line = &double["budgets"][0]["lines"][0];
    assert_eq!((status, &line["file"], &line["line"]), (1, &json!("model.py"), &json!(3)), "{double}");
    assert_eq!(growth(line), 100_000 * 4);

    let ran = home.run(&["explore", "old.mlir", "-c", ":diff double.mlir --max peak=+5%"]);
    assert!(
        ran.status == 1 && ran.out.contains("+400 kB  model.py:3") && !ran.out.contains("model.py:2"),
        "{}",
        ran.out
    );
}

#[test]
fn each_kind_of_limit_passes_at_its_edge_and_fails_past_it() {
    let home = Home::without_engine();
    home.write("20.hlo", copies(20));
    home.write("21.hlo", copies(21));
    for (limit, status) in [("+5%", 0), ("+4.9%", 1), ("+1", 0), ("+0", 1), ("21", 0), ("20", 1)] {
        let (found, json) = diff(&home, &["20.hlo", "21.hlo", "--max", &format!("copies={limit}")]);
        assert_eq!((found, &json["budgets"][0]["lines"][0]["line"]), (status, &json!(7)), "{limit}");
    }
    // A ceiling holds for sides that are equal too, and their totals are given.
    let (status, same) = diff(&home, &["20.hlo", "20.hlo", "--max", "flops=3"]);
    let totals = &same["totals"];
    assert_eq!((status, &totals["flops"], &totals["copies"]), (1, &json!([4, 4]), &json!([20, 20])));
    for budget in ["peak", "peak=5%", "peak=+-5%", "peak=+nan%", "copies=1.5", "speed=+5%"] {
        home.run(&["diff", "20.hlo", "21.hlo", "--max", budget]).fails(2, &["budget", "=+5%"]);
    }
}

#[test]
fn a_figure_that_is_not_known_does_not_pass() {
    let home = Home::without_engine();
    home.write("m.hlo", copies(1));
    let (status, json) = diff(&home, &["m.hlo", "m.hlo", "--max", "peak=+5%", "--max", "copies=+0"]);
    assert_eq!((status, &json["verdict"], &json["totals"]["peak"]), (2, &json!("unknown"), &json!([null, null])));
    home.run(&["diff", &sample("cnn.tflite"), &sample("cnn.tflite"), "--max", "peak=+5%"]).fails(2, &["budgets"]);
}

#[test]
fn a_refusal_is_neither_a_difference_nor_an_exceeded_budget() {
    let (home, refused) = (Home::new(), sample("refused.pbtxt"));
    home.write("sine.pbtxt", unary("Sin"));
    for (budget, expected) in [(&[][..], 1), (&["--max", "peak=+5%"][..], 2)] {
        let (status, json) = diff(&home, &[&["sine.pbtxt", &refused], budget].concat());
        assert_eq!((status, &json["status"]), (expected, &json!("refused")));
        assert!(json["refused"][0].is_null() && json["refused"][1].is_string(), "{json}");
    }
}

#[test]
fn the_baseline_of_a_recording_keeps_its_modules_and_its_source() {
    let (home, recording) = (Home::without_engine(), sample("recording"));
    home.run(&["explore", &recording, "-c", ":export base/ baseline"]).ok();
    assert!(home.path("base/sources/recur.py").is_file());
    assert_eq!(std::fs::read_dir(home.path("base/process_3131")).unwrap().count(), 2 * 3);
    let (status, json) = diff(&home, &["base", &recording, "--max", "peak=+0"]);
    assert_eq!((status, &json["status"], json["budgets"].as_array().unwrap().len()), (0, &json!("equal"), 2));
}

#[test]
fn growth_from_a_baseline_of_another_device_is_refused() {
    let home = Home::without_engine();
    for (folder, device) in [("cpu", "cpu"), ("h100", "sm_9.0a_gpu"), ("a100", "sm_8.0_gpu")] {
        home.write(&format!("{folder}/module_0000.m.{device}_after_optimizations.txt"), copies(2));
    }
    home.run(&["diff", "h100", "cpu", "--max", "copies=+0"]).fails(2, &["sm_9.0a", "for cpu", "--device"]);
    home.run(&["diff", "h100", "a100", "--max", "copies=+0"]).fails(2, &["sm_9.0a", "sm_8.0"]);
    home.run(&["diff", "h100", "h100", "--max", "copies=+0"]).ok();
    // Neither a ceiling nor a plain diff rests on the baseline's figures.
    home.run(&["diff", "h100", "cpu", "--max", "copies=2"]).ok();
    home.run(&["diff", "h100", "cpu"]).ok();
}

#[test]
fn a_figure_from_before_optimization_has_a_note() {
    let home = Home::without_engine();
    home.write("optimized.hlo", copies(1));
    home.write("lowered.hlo", copies(1).replace(", is_scheduled=true", ""));
    for (file, has_note) in [("lowered.hlo", true), ("optimized.hlo", false)] {
        let arguments = [file, file, "--max", "flops=4"];
        assert_eq!(diff(&home, &arguments).1["budgets"][0]["unoptimized"], has_note);
        assert_eq!(home.run(&[&["diff"], &arguments[..]].concat()).ok().contains("before optimization"), has_note);
    }
}

#[test]
fn a_device_compiles_and_checks_each_module_of_a_dump() {
    let home = Home::with_plugins();
    for (folder, sizes) in [("old", [100, 100]), ("new", [100, 200])] {
        for (number, (name, size)) in ["first", "second"].into_iter().zip(sizes).enumerate() {
            let text = format!(
                "HloModule {name}\nENTRY e {{\n a = f32[{size}] parameter(0)\n ROOT n = f32[{size}] negate(a)\n}}\n"
            );
            home.write(&format!("{folder}/module_000{number}.{name}.before_optimizations.txt"), text);
        }
    }
    let (status, json) = diff(&home, &["old", "new", "--device", "cpu", "--max", "peak=+0"]);
    // Each holds its argument and its result.
    let peaks = [0, 1].map(|module| json["budgets"][module]["new"].as_u64());
    assert_eq!((status, peaks), (1, [Some(2 * 4 * 100), Some(2 * 4 * 200)]), "{json}");
    assert_eq!([&json["budgets"][0]["verdict"], &json["budgets"][1]["verdict"]], ["passed", "exceeded"]);
}
