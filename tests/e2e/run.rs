//! Real runs.

use serde_json::json;

use crate::support::graphs::{node, placeholder, unary};
use crate::support::pty::Pty;
use crate::support::{Home, sample};

#[test]
fn a_run_takes_the_given_values_or_else_the_same_random_ones() {
    let home = Home::new();
    home.write("m.pbtxt", unary("Neg"));
    let report = home.json(&["run", "m.pbtxt", "--value", "x=1,2,3,4"]);
    assert_eq!(report["outputs"][0]["values"], json!([-1.0, -2.0, -3.0, -4.0]));
    assert_eq!([&report["outputs"][0]["difference"], &report["random"]], [&json!(0.0), &json!([])]);
    assert!(report["xla"]["calls"].as_u64() >= Some(5) && report["tensorflow"]["calls"].as_u64() >= Some(5));
    let [one, other] = [(); 2].map(|()| home.json(&["run", "m.pbtxt"]));
    assert_eq!([&one["outputs"], &one["random"]], [&other["outputs"], &json!(["x"])]);
    home.run(&["run", "m.pbtxt", "--device", "cuda:h100"]).fails(2, &["only on the CPU"]);
}

#[test]
fn what_xla_refuses_is_not_run() {
    let home = Home::new();
    let name = r#"attr { key: "dtype" value { type: DT_STRING } }
        attr { key: "value" value { tensor { dtype: DT_STRING tensor_shape {} string_val: "written" } } }"#;
    let nodes = [
        placeholder("x", &[4]),
        node("name", "Const", &[], name),
        node("write", "WriteFile", &["name", "name"], ""),
        node("y", "Neg", &["x", "^write"], r#"attr { key: "T" value { type: DT_FLOAT } }"#),
    ];
    home.write("m.pbtxt", nodes.concat());
    home.run(&["run", "m.pbtxt", "--output", "y"]).fails(1, &["XLA refuses"]);
    assert!(!home.path("written").exists());
}

#[test]
fn the_histogram_fills_as_the_calls_come() {
    let home = Home::new();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("cnn"), "--dim", "batch=64"]);
    // The bins go from the fastest call to the 99th percentile, so the first has a call. The fullest has the full height.
    let is_histogram = |word: &str| {
        let bins: Vec<char> = word.chars().take_while(|bin| "·▁▂▃▄▅▆▇█".contains(*bin)).collect();
        bins.len() == 20 && bins[0] != '·' && bins.contains(&'█')
    };
    let has_row =
        |screen: &str, word: &str| screen.lines().any(|line| line.contains(word) && line.split(' ').any(is_histogram));
    pty.sees("? help").send(":run\r").until(|screen| has_row(screen, "· p99") || screen.contains("first call"));
    assert!(has_row(&pty.screen(), "· p99"), "there was no histogram before the end:\n{}", pty.screen());
    pty.sees("first call").until(|screen| {
        let page = screen.split_once("first call").unwrap().1;
        ["XLA ", "TensorFlow "].iter().all(|name| page.lines().take(3).any(|row| has_row(row, name)))
    });
    pty.send("qq").exits(0);
}

#[test]
fn large_integers_stay_exact_and_xla_stands_where_tensorflow_fails() {
    let home = Home::new();
    let input = |name: &str| placeholder(name, &[1]).replace("DT_FLOAT", "DT_INT64");
    let types = r#"attr { key: "Tparams" value { type: DT_INT64 } } attr { key: "Tindices" value { type: DT_INT64 } }"#;
    home.write("m.pbtxt", input("x") + &input("at") + &node("y", "Gather", &["x", "at"], types));
    let gather = |at| home.json(&["run", "m.pbtxt", "--value", "x=1152921504606846977", "--value", at]);
    assert_eq!(gather("at=0")["outputs"][0]["values"], json!([(1i64 << 60) + 1]));
    // XLA clamps an index that TensorFlow rejects.
    let report = gather("at=5");
    assert!(report["xla"].is_object() && report["without_tensorflow"].as_str().unwrap().contains("is not in"));
}
