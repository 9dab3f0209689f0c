//! Shapes as a user meets them. tests/parity holds the rules against TensorFlow.

use serde_json::json;

use crate::support::graphs::{self, FLOAT, node, placeholder};
use crate::support::{Home, sample};

#[test]
fn named_sizes_flow_through_a_reshape_and_follow_each_change() {
    let (home, model) = (Home::without_engine(), sample("transformer"));
    let script = ":input tokens=b,seq\n:shapes\n:dim seq=7\n:shapes\n";
    let out = home.pipe(&["explore", &model, "--json"], script).ok();
    let heads = |line: &str| {
        let report: serde_json::Value = serde_json::from_str(line).unwrap();
        let mut bodies = report["callees"].as_object()?.values();
        bodies.find_map(|body| Some(body.get("attention/Reshape:0")?["shape"].clone()))
    };
    assert_eq!(out.lines().filter_map(heads).collect::<Vec<_>>(), [json!(["b", "seq", 4, 8]), json!(["b", 7, 4, 8])]);
}

#[test]
fn a_mismatch_names_the_node_both_shapes_and_their_sources() {
    let home = Home::without_engine();
    let operands = placeholder("a", &[2, 3]) + &placeholder("b", &[5, 4]) + &node("t", "Tanh", &["a"], FLOAT);
    home.write("m.pbtxt", operands + &node("product", "MatMul", &["t", "b"], FLOAT));
    let ran = home.run(&["shapes", "m.pbtxt"]);
    assert_eq!(ran.status, 1);
    for part in ["`product` (MatMul)", "`t` f32[2,3]", "`b` f32[5,4]", "dim 1 of input `a`", "dim 0 of input `b`"] {
        assert!(ran.out.contains(part), "{part} in {}", ran.out);
    }
}

#[test]
fn the_fifth_axis_of_a_vectorized_layout_is_no_mismatch() {
    let home = Home::without_engine();
    let layout = r#"attr { key: "data_format" value { s: "NCHW_VECT_C" } }"#;
    home.write(
        "m.pbtxt",
        placeholder("x", &[1, 2, 8, 8, 4]) + &node("y", "MaxPool", &["x"], &format!("{FLOAT} {layout}")),
    );
    assert!(home.run(&["shapes", "m.pbtxt"]).ok().contains("f32[*]"));
}

#[test]
fn an_op_with_no_rule_gives_what_the_file_stores_or_nothing() {
    let home = Home::without_engine();
    let stored = r#"attr { key: "_output_shapes" value { list { shape { dim { size: 9 } } } } }"#;
    let nodes = node("odd", "Homemade", &["x"], stored) + &node("y", "Tanh", &["odd"], FLOAT);
    home.write("m.pbtxt", placeholder("x", &[2]) + &nodes);
    let odd = &home.json(&["shapes", "m.pbtxt"])["tensors"]["odd:0"];
    assert_eq!((&odd["shape"], &odd["stored"]), (&json!([9]), &json!(true)));
    assert_eq!(home.json(&["shapes", "m.pbtxt", "--no-stored-shapes"])["tensors"]["y:0"]["shape"], json!(null));
    let why = home.run(&["explore", "m.pbtxt", "--no-stored-shapes", "-c", ":why y"]).ok();
    assert!(why.contains("`odd`: lost, since tfx has no rule for Homemade"), "{why}");
}

#[test]
fn a_size_is_traced_through_calls_to_its_input() {
    let why = Home::without_engine().run(&["explore", &sample("transformer"), "-c", ":why attention/Reshape"]).ok();
    assert!(why.contains("tokens_1 is dim 1 of input `tokens`"), "{why}");
}

#[test]
fn a_library_function_has_the_shapes_of_its_call_site() {
    let home = Home::new();
    home.write("m.pbtxt", graphs::calling("f_12", "Sin"));
    assert_eq!(home.json(&["compile", "m.pbtxt", "--fn", "f", "--dim", "batch=3"])["signature"], "f_12,float [3,4]");
}

#[test]
fn an_input_of_unknown_rank_is_asked_for_by_name() {
    let home = Home::new();
    let x = node("x", "Placeholder", &[], r#"attr { key: "dtype" value { type: DT_FLOAT } }"#);
    home.write("m.pbtxt", x + &node("y", "Tanh", &["x"], FLOAT));
    home.run(&["compile", "m.pbtxt"]).fails(2, &["`--input x="]);
}

#[test]
fn a_tfcompile_config_cuts_the_graph() {
    let (home, model) = (Home::new(), sample("refused.pbtxt"));
    let config = "# Skips the strings.\r\nfeed { id { node_name: 'as_number' } shape { dim { size: 3 } dim { size: 4 } } }\r\n\
                  fetch { id { node_name: 'score' } }";
    home.write("c.pbtxt", format!("\u{feff}{config}"));
    assert!(home.run(&["ir", &model, "--config", "c.pbtxt"]).ok().contains("(f32[3,4]{1,0})->f32[3,2]"));
    home.write("c.pbtxt", config.replace("fetch", "fetches"));
    home.run(&["ir", &model, "--config", "c.pbtxt"]).fails(2, &["c.pbtxt", "fetches"]);
}
