//! The search for the pass that changes a program's results.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::graphs::{FLOAT, node, placeholder, unary};

/// Floats near 1e8 lie 8 apart, so for an `x` below 4 this is 0 as it is written.
const CANCELLING: &str = "HloModule m
ENTRY main {
  x = f32[] parameter(0)
  big = f32[] constant(1e8)
  three = f32[] constant(3)
  sum = f32[] add(x, big)
  back = f32[] subtract(sum, big)
  ROOT y = f32[] multiply(back, three)
}";

/// XLA has no kernel for `cholesky`, so it fails without the pass that expands it.
const SOUND: &str = "module @m { func.func @main(%x: tensor<1x1xf32>) -> tensor<1x1xf32> {
  %y = stablehlo.cholesky %x, lower = true : tensor<1x1xf32>
  return %y : tensor<1x1xf32> } }";

fn blamed(home: &Home, file: &str) -> Value {
    let ran = home.run(&["bisect", file, "--value", "x=0.5", "--json"]);
    assert_eq!(ran.status, 1, "{}{}", ran.out, ran.err);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!([&report["pass"], &report["flag"]], ["algsimp", "--xla_disable_hlo_passes=algsimp"]);
    assert_eq!(report["element"], json!({"index": 0, "value": 1.5, "reference": 0.0}));
    let diff = report["changes"][0]["diff"].as_str().unwrap();
    assert!(diff.lines().any(|line| line.starts_with('-') && line.contains("subtract(")), "{diff}");
    report
}

#[test]
fn algsimp_is_blamed_in_hlo_and_its_flag_works() {
    let home = Home::with_plugins();
    home.write("m.hlo", CANCELLING);
    let flag = format!("--xla-flags={}", blamed(&home, "m.hlo")["flag"].as_str().unwrap());
    assert_eq!(home.json(&["run", "m.hlo", "--value", "x=0.5", &flag])["outputs"][0]["values"], json!([0.0]));
    assert!(home.json(&["bisect", "m.hlo", "--value", "x=0.5", "--tolerance", "2"])["pass"].is_null());
    home.run(&["bisect", "m.hlo", "--tolerance", "-1"]).fails(2, &["is no tolerance"]);
}

#[test]
fn algsimp_is_blamed_in_a_function_and_nothing_in_a_sound_one() {
    let home = Home::new();
    let constant = |name, value: f32| {
        let tensor = format!("tensor {{ dtype: DT_FLOAT tensor_shape {{}} float_val: {value} }}");
        let attrs = format!(
            r#"attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{ key: "value" value {{ {tensor} }} }}"#
        );
        node(name, "Const", &[], &attrs)
    };
    let nodes = [
        placeholder("x", &[1]),
        constant("big", 1e8),
        constant("three", 3.0),
        node("sum", "AddV2", &["x", "big"], FLOAT),
        node("back", "Sub", &["sum", "big"], FLOAT),
        node("y", "Mul", &["back", "three"], FLOAT),
    ];
    home.write("m.pbtxt", nodes.concat());
    assert_eq!(blamed(&home, "m.pbtxt")["differs_from_tensorflow"], true);

    home.write("sound.pbtxt", unary("Tanh"));
    let report = home.json(&["bisect", "sound.pbtxt"]);
    assert_eq!(
        [&report["pass"], &report["reference"], &report["runs"]],
        [&Value::Null, &json!("tensorflow"), &json!(1)]
    );
}

#[test]
fn a_pass_that_xla_needs_stays_on_and_is_not_blamed() {
    let home = Home::with_plugins();
    home.write("m.mlir", SOUND);
    let report = home.json(&["bisect", "m.mlir"]);
    assert!(report["pass"].is_null(), "{report}");
    assert!(report["untested"].as_array().unwrap().contains(&json!("cholesky_expander")), "{report}");
}
