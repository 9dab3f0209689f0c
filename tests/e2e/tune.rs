//! `tfx tune`, apart from its times, which benches/tuning.py checks.

use serde_json::{Value, json};

use crate::support::Home;

/// `algsimp` folds the constants, and gives x. As it is written, an f32 loses all of an x below 4, and gives 0.
const CANCELLING: &str = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %big = stablehlo.constant dense<1.0e8> : tensor<2xf32>
  %sum = stablehlo.add %x, %big : tensor<2xf32>
  %y = stablehlo.subtract %sum, %big : tensor<2xf32>
  return %y : tensor<2xf32>
}";

#[test]
fn a_flag_that_changes_the_results_is_rejected_and_an_unknown_one_is_skipped() {
    let home = Home::with_plugins();
    home.write("m.mlir", CANCELLING);
    let (changing, unknown) = ("--xla_disable_hlo_passes=algsimp", "--xla_no_such_flag");
    let tune = ["tune", "m.mlir", "--value", "x=0.5,2", "--only", "--rounds", "2"];
    let report = home.json(&[&tune[..], &["--try", changing, "--try", unknown]].concat());
    let trial = |flags: &str| report["trials"].as_array().unwrap().iter().find(|each| each["flags"] == flags).unwrap();
    assert_eq!([&trial("")["status"], &trial("")["difference"]], [&json!("baseline"), &json!(0.0)]);
    assert_eq!(trial("")["rounds"].as_array().unwrap().len(), 2);
    assert_eq!([&trial(changing)["status"], &trial(changing)["difference"]], [&json!("rejected"), &json!(2.0)]);
    assert_eq!(trial(unknown)["status"], "refused");
    assert!(trial(unknown)["error"].as_str().unwrap().contains(unknown));
    assert_eq!(report["best"], Value::Null);
}

#[test]
fn a_mistake_is_told_before_any_run() {
    let home = Home::without_engine();
    home.write("m.mlir", CANCELLING);
    home.run(&["tune", "m.mlir", "--only"]).fails(2, &["nothing to try"]);
    home.run(&["tune", "m.mlir", "--try", "fast"]).fails(2, &["`fast` is no flag"]);
    home.run(&["tune", "m.mlir", "--tolerance", "nan"]).fails(2, &["0 or more"]);
    home.run(&["tune", "m.mlir", "--device", "cuda:h100"]).fails(2, &["only on the CPU"]);
}
