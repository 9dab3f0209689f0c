//! Functions that each call the next twice, so that the calls are too many to follow one by one.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::graphs::{FLOAT, node, placeholder};

const DEPTH: usize = 40;
const INTEGER: &str = r#"attr { key: "T" value { type: DT_INT64 } }"#;
const ONE: &str = r#"attr { key: "dtype" value { type: DT_INT64 } }
    attr { key: "value" value { tensor { dtype: DT_INT64 tensor_shape {} int64_val: 1 } } }"#;

/// It takes `a` and `b`, and gives `c` and `d`. The first of each is a float.
fn function(name: &str, second: &str, nodes: &[String], [c, d]: [&str; 2]) -> String {
    let port = |side: &str, name: &str, dtype: &str| format!(r#"{side}_arg {{ name: "{name}" type: {dtype} }}"#);
    let ports =
        [("input", "a", "DT_FLOAT"), ("input", "b", second), ("output", "c", "DT_FLOAT"), ("output", "d", second)];
    let ports = ports.map(|(side, name, dtype)| port(side, name, dtype)).join(" ");
    let nodes = nodes.concat().replace("node {", "node_def {");
    format!(
        r#"function {{ signature {{ name: "{name}" {ports} }} {nodes}
            ret {{ key: "c" value: "{c}" }} ret {{ key: "d" value: "{d}" }} }}"#
    )
}

/// `all = f0(x, 1)`, and then `nodes`. The last function combines its second argument with 1 by `op`.
fn model(home: &Home, op: &str, nodes: &[String], library: &[String]) {
    let mut functions = library.concat();
    for level in 0..DEPTH {
        let next = format!("f{}", level + 1);
        let calls = [node("first", &next, &["a", "b"], ""), node("second", &next, &["first:c:0", "first:d:0"], "")];
        functions += &function(&format!("f{level}"), "DT_INT64", &calls, ["second:c:0", "second:d:0"]);
    }
    let last = [
        node("leaf", "Tanh", &["a"], FLOAT),
        node("one", "Const", &[], ONE),
        node("n", op, &["b", "one:output:0"], INTEGER),
    ];
    functions += &function(&format!("f{DEPTH}"), "DT_INT64", &last, ["leaf:y:0", "n:z:0"]);
    let start = [placeholder("x", &[3]), node("one", "Const", &[], ONE), node("all", "f0", &["x", "one"], "")];
    let text = format!("{}{}library {{ {functions} }} versions {{ producer: 1800 }}", start.concat(), nodes.concat());
    home.write("m.pbtxt", text);
}

fn pair(op: &str, attrs: &str, output: &str) -> String {
    let nodes = [node("p", op, &["a"], attrs), node("q", op, &["b"], attrs)];
    function("pair", "DT_FLOAT", &nodes, [&format!("p:{output}:0"), &format!("q:{output}:0")])
}

#[test]
fn calls_with_equal_arguments_are_all_known_and_still_told_apart() {
    let home = Home::without_engine();
    let mut nodes = vec![placeholder("y", &[3]), placeholder("z", &[3])];
    nodes.extend([node("early", "pair", &["all", "y"], ""), node("late", "pair", &["all", "z", "^early"], "")]);
    model(&home, "Mul", &nodes, &[pair("Tanh", FLOAT, "y")]);
    let shapes = home.json(&["shapes", "m.pbtxt"]);
    assert_eq!([&shapes["complete"], &shapes["tensors"]["all:1"]["values"]], [&json!(true), &json!([1])]);
    for (tensor, input) in [("all", "x"), ("early:1", "y"), ("late:1", "z"), ("late:0", "x")] {
        let why = home.json(&["explore", "m.pbtxt", "-c", &format!(":why {tensor}")]);
        assert_eq!([&why["shape"], &why["dims"][0]["steps"][0]["node"]], [&json!([3]), &json!(input)], "{tensor}");
    }

    // Two inputs of one shape need not have as many distinct elements.
    let difference = r#"attr { key: "T" value { type: DT_INT32 } }"#;
    nodes.extend(["early", "late"].map(|call| node(&format!("{call}_size"), "Size", &[&format!("{call}:1")], FLOAT)));
    nodes.push(node("same", "Sub", &["late_size", "late_size"], difference));
    nodes.push(node("other", "Sub", &["late_size", "early_size"], difference));
    model(&home, "Mul", &nodes, &[pair("Unique", FLOAT, "y")]);
    let tensors = &home.json(&["shapes", "m.pbtxt"])["tensors"];
    assert_eq!([&tensors["same:0"]["values"], &tensors["other:0"]["values"]], [&json!([0]), &Value::Null]);
}

#[test]
fn calls_that_all_differ_lose_only_what_differs() {
    let home = Home::without_engine();
    model(&home, "AddV2", &[], &[]);
    let shapes = home.json(&["shapes", "m.pbtxt"]);
    assert_eq!(shapes["complete"], false);
    assert_eq!(shapes["tensors"]["all:0"]["shape"], json!([3]));
    assert_eq!(shapes["tensors"]["all:1"], json!({"dtype": "int64", "shape": []}));
    assert_eq!(shapes["callees"][format!("f{DEPTH}")]["leaf:0"]["shape"], json!([3]));
}

#[test]
fn a_check_follows_them_all_and_knows_which_arguments_are_dead() {
    let home = Home::new();
    model(&home, "Mul", &[], &[]);
    let clean = home.json(&["check", "m.pbtxt"]);
    assert_eq!([&clean["blockers"], &clean["complete"]], [&json!([]), &json!(true)]);

    // XLA has no kernel for these ops, which matters only where the result is used.
    let mut nodes = Vec::new();
    for (name, after) in [("dead", "^all"), ("alive", "^dead_call")] {
        nodes.push(node(&format!("{name}_text"), "AsString", &["x"], FLOAT));
        nodes.push(node(name, "StringToNumber", &[&format!("{name}_text")], ""));
        nodes.push(node(&format!("{name}_call"), "pair", &["all", name, after], ""));
    }
    let cast = r#"attr { key: "SrcT" value { type: DT_FLOAT } } attr { key: "DstT" value { type: DT_INT32 } }"#;
    nodes
        .extend([node("sizes", "Cast", &["dead_call"], cast), node("y", "Reshape", &["alive_call:1", "sizes"], FLOAT)]);
    model(&home, "Mul", &nodes, &[pair("Tanh", FLOAT, "y")]);
    let ran = home.run(&["check", "m.pbtxt", "--json"]);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let blockers = report["blockers"].as_array().unwrap();
    let nodes: Vec<&Value> = blockers.iter().map(|blocker| &blocker["node"]).collect();
    assert_eq!(nodes, ["alive_text", "alive", "y"]);
    assert_eq!(blockers[2]["chain"].as_array().unwrap().last().unwrap()["node"], "x");
}

#[test]
fn a_compile_that_would_inline_them_all_is_refused() {
    let home = Home::new();
    model(&home, "Mul", &[], &[]);
    home.run(&["compile", "m.pbtxt"]).fails(2, &["limit of 5 million nodes", "`--fn NAME`"]);
    // Four calls of the last function are left.
    home.run(&["compile", "m.pbtxt", "--fn", &format!("f{}", DEPTH - 2)]).ok();
}
