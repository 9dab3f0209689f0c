//! `check` and `compile` agree, and their advice works. tests/parity/test_advice.py follows the advice to change Python.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::graphs::{self, FLOAT, node, placeholder};
use crate::support::{Home, sample};

fn case(name: &str) -> String {
    crate::support::case(&format!("check/{name}.pbtxt"))
}

fn typed(key: &str, dtype: &str) -> String {
    format!(r#"attr {{ key: "{key}" value {{ type: {dtype} }} }} "#)
}

fn integer_input(name: &str) -> String {
    placeholder(name, &[]).replace("DT_FLOAT", "DT_INT32")
}

fn integers(name: &str, values: &[i64]) -> String {
    let tensor = format!("dtype: DT_INT32 tensor_shape {{ dim {{ size: {} }} }} int_val: {values:?}", values.len());
    node(
        name,
        "Const",
        &[],
        &format!(r#"{} attr {{ key: "value" value {{ tensor {{ {tensor} }} }} }}"#, typed("dtype", "DT_INT32")),
    )
}

/// `y` is `x` repeated as often as the scalar `times` says.
fn tiled(times: &str) -> String {
    let pack = format!(r#"{} attr {{ key: "N" value {{ i: 1 }} }}"#, typed("T", "DT_INT32"));
    let nodes = node("multiples", "Pack", &[times], &pack) + &node("y", "Tile", &["x", "multiples"], FLOAT);
    // In an older graph, a scalar's shape means an unknown one.
    placeholder("x", &[2]) + &nodes + "versions { producer: 27 }"
}

/// What both commands say of a function that XLA refuses.
struct Refusal {
    blockers: Vec<Value>,
    error: String,
}

#[track_caller]
fn refusal(home: &Home, arguments: &[&str]) -> Refusal {
    let [check, compile] = ["check", "compile"].map(|command| home.run(&[&[command, "--json"], arguments].concat()));
    assert!(check.status == 1 && compile.status != 0, "{}{}{}", check.out, check.err, compile.err);
    let report: Value = serde_json::from_str(&check.out).unwrap();
    Refusal { blockers: report["blockers"].as_array().unwrap().clone(), error: compile.err }
}

#[track_caller]
fn compiles(home: &Home, arguments: &[&str]) {
    assert_eq!(home.json(&[&["check"], arguments].concat())["blockers"], json!([]));
    home.run(&[&["compile"], arguments].concat()).ok();
}

/// The options in backquotes that start with `option`, as arguments, with `filling` for what the user is to choose.
#[track_caller]
fn advised(advice: &str, option: &str, filling: &str) -> Vec<String> {
    let quoted = advice.split('`').skip(1).step_by(2).filter_map(|text| text.strip_prefix(option));
    let filled = quoted.map(|rest| match rest.trim() {
        "" | "NODE" | "NODE=SHAPE" => filling.into(),
        rest => ["…", "SIZE", "SHAPE"].iter().fold(rest.to_owned(), |rest, blank| rest.replace(blank, filling)),
    });
    let options = filled.map(|argument| format!("{option}={argument}")).collect_vec();
    assert!(!options.is_empty(), "there is no {option} in: {advice}");
    options
}

#[track_caller]
fn follow(home: &Home, arguments: &[&str], advice: &str, option: &str, filling: &str) {
    let options = advised(advice, option, filling);
    compiles(home, &arguments.iter().copied().chain(options.iter().map(String::as_str)).collect_vec());
}

impl Refusal {
    fn nodes(&self) -> Vec<&str> {
        self.blockers.iter().map(|blocker| blocker["node"].as_str().unwrap()).collect()
    }

    fn next_step(&self) -> &str {
        self.blockers[0]["next_step"].as_str().unwrap()
    }
}

#[test]
fn a_size_that_loses_its_bound_is_a_blocker() {
    let refused = refusal(&Home::new(), &[&case("where_lin")]);
    assert_eq!((refused.nodes()[0], &refused.blockers[0]["source"]), ("linspace/range", &json!("lost_bound")));
    assert!(refused.error.contains("`linspace/range`"), "{}", refused.error);
}

#[test]
fn no_value_is_advised_where_none_would_help() {
    let home = Home::new();
    let refused = refusal(&home, &[&case("vmap_while")]);
    assert_eq!(refused.blockers[0]["source"], "loop");
    assert!(refused.error.contains(refused.blockers[0]["reason"].as_str().unwrap()), "{}", refused.error);
    assert!(refused.error.contains(refused.next_step()) && !refused.error.contains("--value"));

    let random = node("noise", "RandomUniform", &["none"], &(typed("T", "DT_INT32") + &typed("dtype", "DT_FLOAT")));
    let cast = node("extra", "Cast", &["noise"], &(typed("SrcT", "DT_FLOAT") + &typed("DstT", "DT_INT32")));
    let sum = node("sum", "AddV2", &["n", "extra"], &typed("T", "DT_INT32"));
    home.write("m.pbtxt", [integer_input("n"), integers("none", &[]), random, cast, sum, tiled("sum")].concat());
    let refused = refusal(&home, &["m.pbtxt"]);
    for advice in [refused.error.clone(), refused.blockers[0].to_string()] {
        assert!(advice.contains("`noise`") && !advice.contains("--value"), "{advice}");
    }
}

#[test]
fn the_advised_values_are_all_that_is_missing() {
    let home = Home::new();
    let sum = node("sum", "AddV2", &["n", "m"], &typed("T", "DT_INT32"));
    home.write("inputs.pbtxt", integer_input("n") + &integer_input("m") + &sum + &tiled("sum"));
    let variable = integer_input("v").replace("Placeholder", "VarHandleOp");
    let read = node("read", "ReadVariableOp", &["v"], &typed("dtype", "DT_INT32"));
    home.write("variable.pbtxt", variable + &read + &tiled("read"));
    for model in ["inputs.pbtxt", "variable.pbtxt"] {
        let refused = refusal(&home, &[model]);
        follow(&home, &[model], &refused.error, "--value", "");
        follow(&home, &[model], refused.next_step(), "--value", "8");
    }
}

#[test]
fn each_advised_cut_leaves_the_blocker_out() {
    let home = Home::new();
    let start = || placeholder("x", &[2, 4]) + &node("before", "Sin", &["x"], FLOAT);
    let end = || node("y", "Cos", &["bad"], FLOAT);
    let text = placeholder("text", &[2]).replace("DT_FLOAT", "DT_STRING");
    let as_text = node("bad", "AsString", &["before"], FLOAT);
    // Each has the blocked node, and the cuts that are to work.
    let models = [
        (node("bad", "Mystery", &["before"], "") + &end(), "bad", &["--input bad=f32[2,4]", "--output before"][..]),
        (node("bad", "MatMul", &["before", "before"], FLOAT) + &end(), "bad", &["--input bad=2,2", "--output before"]),
        (node("bad", "AddV2", &["before", "gone"], FLOAT) + &end(), "bad", &["--input bad=2,4", "--output before"]),
        (
            node("bad", "AddV2", &["before", "y"], FLOAT) + &end() + &node("z", "Neg", &["y"], FLOAT),
            "y",
            &["--input 2,4"],
        ),
        (text + &node("bad", "StringToNumber", &["text"], "") + &end(), "text", &["--input bad=2"]),
        (as_text, "bad", &["--output before"]),
    ];
    for (nodes, blocked, cuts) in models {
        home.write("m.pbtxt", start() + &nodes);
        let refused = refusal(&home, &["m.pbtxt"]);
        assert_eq!(refused.nodes()[0], blocked, "{nodes}");
        for (option, filling) in cuts.iter().map(|cut| cut.split_once(' ').unwrap()) {
            follow(&home, &["m.pbtxt"], refused.next_step(), option, filling);
        }
    }
}

#[test]
fn a_refusal_at_an_assumed_size_asks_for_that_size() {
    let home = Home::new();
    let product = node("y", "MatMul", &["w", "x"], FLOAT);
    home.write("m.pbtxt", placeholder("x", &[-1, 4]) + &placeholder("w", &[2, 3]) + &product);
    let refused = refusal(&home, &["m.pbtxt"]);
    assert_eq!(refused.nodes(), ["y"]);
    for advice in [&refused.error, refused.next_step()] {
        follow(&home, &["m.pbtxt"], advice, "--dim", "3");
    }
}

#[test]
fn what_only_the_compiler_knows_is_a_blocker_too() {
    let home = Home::new();
    // XLA has this kernel, but not for these two attributes together.
    let corners =
        ["align_corners", "half_pixel_centers"].map(|key| format!(r#"attr {{ key: "{key}" value {{ b: true }} }}"#));
    let resize = node("y", "ResizeNearestNeighbor", &["image", "size"], &format!("{FLOAT} {}", corners.join(" ")));
    let image = placeholder("x", &[1, 2, 2, 1]) + &node("image", "Sin", &["x"], FLOAT);
    home.write("m.pbtxt", image + &integers("size", &[4, 4]) + &resize);
    let refused = refusal(&home, &["m.pbtxt"]);
    assert_eq!(refused.nodes(), ["y"]);
    for advice in [&refused.error, refused.next_step()] {
        follow(&home, &["m.pbtxt"], advice, "--output", "image");
    }

    // Even common ops have such cases.
    let truncating =
        typed("SrcT", "DT_FLOAT") + &typed("DstT", "DT_INT32") + r#"attr { key: "Truncate" value { b: true } }"#;
    for last in [node("y", "Sum", &["x", "axes"], FLOAT), node("y", "Cast", &["x"], &truncating)] {
        home.write("m.pbtxt", placeholder("x", &[2, 3]) + &integers("axes", &[1, -1]) + &last);
        assert_eq!(refusal(&home, &["m.pbtxt", "--output", "y"]).nodes(), ["y"]);
    }
}

#[test]
fn check_passes_on_what_a_compile_still_needs() {
    let home = Home::new();
    let unranked = node("x", "Placeholder", &[], &typed("dtype", "DT_FLOAT"));
    home.write("m.pbtxt", unranked + &node("y", "Sin", &["x"], FLOAT));
    let report = home.json(&["check", "m.pbtxt"]);
    assert_eq!(report["compiler"], "no_answer");
    let advice = report["error"].as_str().unwrap();
    assert!(home.run(&["compile", "m.pbtxt"]).err.contains(advice));
    for option in advised(advice, "--input", "") {
        compiles(&home, &["m.pbtxt", &option]);
    }

    home.write("m.pbtxt", graphs::calling("body", "Sin"));
    let cut = ["m.pbtxt", "--output", "inner"];
    follow(&home, &cut, &home.run(&[&["compile"], &cut[..]].concat()).err, "--fn", "");
}

#[test]
fn the_device_that_is_advised_compiles_text_and_protos() {
    let home = Home::with_plugins();
    home.write("m.pbtxt", graphs::unary("Sin"));
    for (stage, file) in [("hlo", "m.hlo"), ("hlo_serialized", "m.pb")] {
        home.run(&["ir", "m.pbtxt", "--stage", stage, "-o", file]).ok();
    }
    for command in [&["compile"][..], &["ir", "--stage", "ptx"]] {
        for file in ["m.pb", "m.hlo"] {
            let device = advised(&home.run(&[command, &[file]].concat()).err, "--device", "");
            home.run(&[command, &[file, &device[0]]].concat()).ok();
        }
    }
}

#[test]
fn a_plain_network_is_checked_without_a_compile() {
    assert_eq!(Home::new().json(&["check", &sample("mlp.pb")])["compiler"], "not_asked");
}

#[test]
fn a_sweep_takes_values_beside_sizes() {
    let (home, model, cnn) = (Home::new(), case("val_recompile"), sample("cnn"));
    let report = home.json(&["explore", &model, "-c", ":sweep n=1,2,3"]);
    assert_eq!(report["signatures"], 3);
    for (compile, n) in report["compiles"].as_array().unwrap().iter().zip(["1", "2", "3"]) {
        assert_eq!(compile["values"], json!({ "n": n }));
        assert_eq!(compile["signature"], home.json(&["compile", &model, "--value", &format!("n={n}")])["signature"]);
    }
    let thumbnail = |sweep| ["explore", &cnn, "--fn", "thumbnail", "-c", sweep];
    assert_eq!(home.json(&thumbnail(":sweep size=[2,2],[4, 4] batch=1,2"))["signatures"], 4);
    home.run(&thumbnail(":sweep size=2,2")).fails(2, &["`size`", "in brackets"]);
    home.run(&thumbnail(":sweep sise=2")).fails(2, &["Did you mean `size`?"]);
}

#[test]
fn a_search_names_its_stage_and_the_way_to_the_compiled_module() {
    let home = Home::with_plugins();
    let tensor = "tensor<8x4xf32>";
    let [split, whole] = ["devices=[2,1]<=[2]", "replicated"].map(|how| format!(r#"{{mhlo.sharding = "{{{how}}}"}}"#));
    let program = format!(
        "module @m attributes {{mhlo.num_partitions = 2 : i32, mhlo.num_replicas = 1 : i32}} {{
           func.func public @main(%x: {tensor} {split}) -> ({tensor} {whole}) {{
             %y = stablehlo.negate %x : {tensor}
             return %y : {tensor}
           }}
         }}"
    );
    home.write("m.mlir", program);
    let run = |script: &str| home.pipe(&["explore", "m.mlir", "--device", "cuda:h100"], script).ok();
    let before = run(":compile\n:find all-gather");
    assert!(before.contains("all-gather ×1") && before.contains("0 instructions in the stage `hlo`"), "{before}");
    let advice = before.rsplit('`').nth(1).unwrap();
    let after = run(&format!("{advice}\n:find all-gather"));
    assert!(after.contains("in the stage `optimized_hlo`") && !after.contains("0 instructions in"), "{after}");
}
