//! The drawing. stages/layout tests its geometry.

use std::fs;

use serde_json::Value;

use crate::support::graphs::{self, FLOAT, node, placeholder};
use crate::support::pty::Pty;
use crate::support::{Home, sample};

/// `sum = left/b(left/a(x)) + right(x)`, after `x` has been checked.
fn diamond() -> String {
    let nodes = [
        node("left/a", "Sin", &["x"], FLOAT),
        node("left/b", "Cos", &["left/a"], FLOAT),
        node("right", "Tanh", &["x"], FLOAT),
        node("checked", "NoOp", &["^x"], ""),
        node("sum", "AddV2", &["left/b", "right", "^checked"], FLOAT),
    ];
    placeholder("x", &[-1, 4]) + &nodes.concat()
}

fn boxes(home: &Home, command: &str) -> Vec<String> {
    let report = home.json(&["explore", "m.pbtxt", "-c", command]);
    let name = |each: &Value| each["scope"].as_str().or(each["nodes"][0].as_str()).unwrap().to_owned();
    report["boxes"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn small_drawings_stay_as_they_are() {
    let home = Home::without_engine();
    home.write("m.pbtxt", diamond());
    let draw = |model: &str, script: &str| home.pipe(&["explore", model], script).ok();
    insta::assert_snapshot!("diamond", draw("m.pbtxt", ":draw"));
    insta::assert_snapshot!("cnn", draw(&sample("cnn"), ":draw"));
    insta::assert_snapshot!("loop", draw(&sample("loop"), ":around scan/while/Tanh 3"));
    insta::assert_snapshot!("transformer", draw(&sample("transformer"), ":draw"));
}

#[test]
fn folds_neighbourhoods_and_paths_choose_the_boxes() {
    let home = Home::without_engine();
    home.write("m.pbtxt", diamond());
    assert_eq!(boxes(&home, ":fold left"), ["x", "left", "right", "checked", "sum", "sum"]);
    assert_eq!(boxes(&home, ":around left/a 1"), ["x", "left/a", "left/b"]);
    assert_eq!(boxes(&home, ":path sum left/a"), ["left/a", "left/b", "sum"]);
    home.run(&["explore", "m.pbtxt", "-c", ":path right left/a"]).fails(2, &["no path"]);
    home.run(&["explore", "m.pbtxt", "-c", ":fold lefft"]).fails(2, &["`left`"]);
}

#[test]
fn keys_follow_edges_and_the_listing_keeps_the_selection() {
    let home = Home::without_engine();
    home.write("m.pbtxt", diamond());
    let mut pty = Pty::start(&home, (80, 24), &["explore", "m.pbtxt"]);
    let listed =
        |name: &'static str| move |screen: &str| screen.lines().any(|line| line.contains('▶') && line.contains(name));
    pty.sees("┃ Placeholder  x").send("j").sees("┃ Sin").send("l").sees("┃ Tanh").send("j").sees("┃ AddV2");
    pty.send("v").until(listed("sum =")).send("kkk").until(listed("left/b =")).send("v").sees("┃ Cos");
    pty.send("z").sees("┃ ▸ left").send("\r").sees("┃ Cos");
    pty.send("a").sees("to depth 2").send("-").sees("to depth 1").until(|screen| !screen.contains("Placeholder"));
    pty.send("amgp").sees("paths").until(|screen| !screen.contains("Tanh")).send("q").exits(0);
}

#[test]
fn a_loops_body_is_entered_and_left() {
    let home = Home::without_engine();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("loop")]);
    pty.sees("┃ input")
        .send("/While(\r")
        .sees("┃ While")
        .send("\r")
        .sees("body: ")
        .send("\r")
        .sees("└ scan_while_body");
    pty.send("\x0f").sees("┃ While").send("q").exits(0);
}

#[test]
fn colours_are_also_told_in_words() {
    let (home, model) = (Home::new(), sample("refused.pbtxt"));
    let count =
        |colouring: &str, word: &str| home.run(&["explore", &model, "-c", colouring]).ok().matches(word).count();
    assert_eq!(
        [
            count(":colour blocker", "blocker"),
            count(":colour cluster", "cluster_0"),
            count(":colour cluster", "cluster_1")
        ],
        [2, 5, 5]
    );
}

#[test]
fn find_looks_at_attributes_in_all_functions_and_node_at_values() {
    let home = Home::without_engine();
    let found = home.json(&["explore", &sample("cnn"), "-c", ":find conv2d padding=\"VALID\""]);
    let nodes: Vec<&Value> = found["nodes"].as_array().unwrap().iter().map(|each| &each["node"]).collect();
    assert_eq!(nodes, ["conv2/Conv2D"; 2]);

    let value = r#"attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 5 } } float_val: [0, 1, 3, 4, nan] } } }"#;
    home.write("m.pbtxt", node("c", "Const", &[], value));
    let page = home.run(&["explore", "m.pbtxt", "-c", ":node c"]).ok();
    assert!(
        ["max 4.0", "mean 2.0", "zeros 1 of 5", "not finite 1 of 5"].iter().all(|figure| page.contains(figure)),
        "{page}"
    );
}

#[test]
fn a_picture_without_graphviz_says_what_is_missing() {
    let mut home = Home::without_engine();
    home.write("m.pbtxt", graphs::unary("Sin"));
    home.env.push(("PATH", "/nowhere".into()));
    home.run(&["explore", "m.pbtxt", "-c", ":export g.svg"]).fails(2, &["Graphviz", "graph_dot"]);
    home.run(&["explore", "m.pbtxt", "-c", ":export g.dot graph_dot"]).ok();
    assert!(fs::read_to_string(home.path("g.dot")).unwrap().contains("n0 -> n1 [label=\" f32[batch,4]\"]"));
}

#[test]
fn the_colours_of_a_graph_do_not_reach_its_hlo() {
    let home = Home::new();
    // Enough ops to be worth a cluster.
    let ops = ["Mul", "AddV2", "Maximum", "Sub", "Minimum"].into_iter().enumerate();
    let chain: String =
        ops.map(|(at, op)| node(&format!("n{}", at + 1), op, &[&format!("n{at}"), "n0"], FLOAT)).collect();
    home.write("m.pbtxt", placeholder("n0", &[4]) + &chain);
    let mut pty = Pty::start(&home, (100, 60), &["explore", "m.pbtxt"]);
    pty.sees("┃").send(":colour cluster\r").sees("cluster_0");
    // The fusion's body is the module's first computation, as `main` is the model's first function.
    pty.send(":stage dot\r").sees("cache miss").sees("parameter").send("/subtract(\r").sees("┃ subtract");
    let screen = pty.whole_screen();
    assert!(!screen.contains("cluster_"), "{screen}");
    pty.send("q").exits(0);
}
