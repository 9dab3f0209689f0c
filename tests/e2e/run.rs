//! Real runs.

use serde_json::{Value, json};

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

#[test]
fn hlo_runs_on_values_that_go_by_name_or_number() {
    let home = Home::with_plugins();
    let text = "HloModule m, input_output_alias={ {0}: (0, {}, must-alias) }
ENTRY e {
  x.1 = f32[2] parameter(0)
  y = f32[2] parameter(1)
  elided = f32[2] constant({...})
  sum = f32[2] add(x.1, y)
  same = f32[2] add(y, elided)
  small = s4[2] convert(y)
  ROOT t = (f32[2], f32[2], s4[2]) tuple(sum, same, small)
}";
    home.write("m.hlo", text);
    let script = ":value 0=9,9 1=3,-4\n:value x=1,2\n:run";
    let printed = home.pipe(&["explore", "m.hlo", "--json"], script).ok();
    let report: serde_json::Value = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
    let results =
        Vec::from_iter(report["outputs"].as_array().unwrap().iter().map(|each| [&each["name"], &each["values"]]));
    assert_eq!(json!(results), json!([["sum", [4.0, -2.0]], ["same", [3.0, -4.0]], ["small", [3, -4]]]));
    assert!(report["xla"]["calls"].as_u64() >= Some(5) && report["tensorflow"].is_null());
    assert!(report["notes"][0].as_str().unwrap().contains("zeros stand for 1 constant"), "{report}");
    home.run(&["run", "m.hlo", "--value", "2=1,2"]).fails(2, &["no parameter `2`"]);
    home.run(&["run", "m.hlo", "--value", "y=1,2,3"]).fails(2, &["3 values do not fill its shape [2]"]);
}

#[test]
fn values_are_in_row_major_order_whatever_the_layout_or_the_tuple() {
    let home = Home::with_plugins();
    let array = "tensor<2x3xf32>";
    let columns = format!(r#"{array} {{mhlo.layout_mode = "{{0,1}}"}}"#);
    let body = format!("%sum = stablehlo.add %a, %b : {array}\nreturn %sum : {array}");
    home.write("m.mlir", format!("func.func @main(%a: {columns}, %b: {array}) -> ({columns}) {{\n{body}\n}}"));
    let entry = "p = (f32[2,3]{0,1}, f32[2,3]) parameter(0)\nROOT sum = f32[2,3]{0,1} add(p#0, p#1)";
    home.write("m.hlo", format!("HloModule m\nENTRY e {{\n{entry}\n}}"));
    for path in ["m.mlir", "m.hlo"] {
        let report = home.json(&["run", path, "--value", "0=1,2,3,4,5,6", "--value", "1=10,20,30,40,50,60"]);
        assert_eq!(report["outputs"][0]["values"], json!([11.0, 22.0, 33.0, 44.0, 55.0, 66.0]), "{path}");
    }
}

/// The rows of a profile, each of which is an instruction of the stage, with the opcode that it has there.
#[track_caller]
fn profiled(home: &Home, target: &[&str]) -> Value {
    let profile = home.json(&[&["profile"], target].concat());
    let hlo = home.run(&[&["ir", "--stage", "optimized_hlo"], target].concat()).ok();
    let rows = profile["rows"].as_array().unwrap();
    for [name, opcode] in rows.iter().map(|row| ["name", "opcode"].map(|key| row[key].as_str().unwrap())) {
        let line = hlo.lines().find(|line| line.contains(&format!("%{name} = ")));
        assert!(line.is_some_and(|line| line.contains(&format!(" {opcode}("))), "{name}: {line:?}");
    }
    assert!(rows[0]["nanos"].as_u64() > Some(0), "{profile}");
    profile
}

#[test]
fn a_profile_of_a_model_has_each_layer_both_ways() {
    let profile = profiled(&Home::new(), &[&sample("transformer")]);
    for name in ["embedding", "attention", "mlp"] {
        let layer = profile["layers"].as_array().unwrap().iter().find(|layer| layer["name"] == name).unwrap();
        assert!(layer["xla_nanos"].as_u64() > Some(0) && layer["tensorflow_nanos"].as_u64() > Some(0), "{layer}");
    }
}

#[test]
fn a_profile_of_hlo_counts_the_turns_that_its_values_give() {
    let home = Home::with_plugins();
    // It donates an argument, and would never end if zeros stood for the constant that the optimized text elides.
    let text = "HloModule m, input_output_alias={ {1}: (1, {}, must-alias) }
body { s = (s32[], f32[128,128]) parameter(0)
  n = s32[] get-tuple-element(s), index=0
  x = f32[128,128] get-tuple-element(s), index=1
  steps = s32[12] constant({1,1,1,1,1,1,1,1,1,1,1,2})
  step = s32[1] dynamic-slice(steps, n), dynamic_slice_sizes={1}
  one = s32[] reshape(step)
  less = s32[] subtract(n, one)
  product = f32[128,128] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT next = (s32[], f32[128,128]) tuple(less, product) }
test { t = (s32[], f32[128,128]) parameter(0)
  left = s32[] get-tuple-element(t), index=0
  zero = s32[] constant(0)
  ROOT more = pred[] compare(left, zero), direction=GT }
ENTRY e { turns = s32[] parameter(0)
  start = f32[128,128] parameter(1)
  state = (s32[], f32[128,128]) tuple(turns, start)
  ROOT end = (s32[], f32[128,128]) while(state), condition=test, body=body }";
    home.write("m.hlo", text);
    let profile = profiled(&home, &["m.hlo", "--device", "cpu", "--value", "turns=7"]);
    let product = profile["rows"].as_array().unwrap().iter().find(|row| row["name"] == "product").unwrap();
    assert_eq!(product["calls"], 7);
    // A dump from a CPU is profiled as it was optimized.
    profiled(&home, &[&sample("jax_dump")]);
}
