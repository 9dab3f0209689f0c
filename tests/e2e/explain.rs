//! Blockers, signatures and clusters. tests/parity holds them against TensorFlow.

use serde_json::{Value, json};

use crate::support::graphs::{self, node};
use crate::support::pty::Pty;
use crate::support::{Home, sample};

fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().map(|each| &each[field]).collect()
}

fn script(home: &Home, model: &str, commands: &str) -> Vec<Value> {
    let out = home.pipe(&["explore", model, "--json"], commands).ok();
    out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn check_agrees_with_the_compiler_on_each_sample() {
    let home = Home::new();
    let cases: [(&str, &[&str], &[&str]); 8] = [
        ("mlp.pb", &[], &[]),
        ("loop", &[], &[]),
        ("transformer", &[], &[]),
        ("cnn", &[], &[]),
        ("cnn", &["--fn", "thumbnail"], &["resize/ResizeNearestNeighbor"]),
        ("cnn", &["--fn", "thumbnail", "--value", "size=2,2"], &[]),
        ("refused.pbtxt", &[], &["as_text", "as_number"]),
        ("refused.pbtxt", &["--output", "Tanh"], &[]),
    ];
    for (model, options, nodes) in cases {
        let run = |command: &str| home.run(&[&[command, &sample(model), "--json"], options].concat());
        let (check, compile) = (run("check"), run("compile"));
        let report: Value = serde_json::from_str(&check.out).unwrap();
        assert_eq!(column(&report["blockers"], "node"), nodes);
        assert_eq!([check.status, compile.status], [i32::from(!nodes.is_empty()); 2]);
        assert!(nodes.first().is_none_or(|node| compile.err.contains(node)));
    }
}

#[test]
fn enter_goes_from_a_blocker_to_its_node_and_clusters_join_the_tree() {
    let home = Home::new();
    let mut pty = Pty::start(&home, (120, 30), &["explore", &sample("refused.pbtxt")]);
    pty.sees("? help").send("b").sees("has 2 blockers").send("\r");
    pty.sees("┃ AsString  as_text");
    pty.send(":clusters\r").sees("Breaks between clusters").send("\r").sees("▾ clusters").sees("● cluster_0");
    pty.send(":stage hlo\r").sees("ENTRY %cluster_0").send("q").exits(0);
}

#[test]
fn a_string_op_breaks_two_clusters_apart() {
    let (home, model) = (Home::new(), sample("refused.pbtxt"));
    let report = home.json(&["clusters", &model]);
    assert_eq!(column(&report["clusters"], "signature"), ["cluster_0,float [batch,4]", "cluster_1,float [batch,4]"]);
    assert_eq!(column(&report["unclustered"], "node"), ["as_text", "as_number"]);
    assert_eq!(column(&report["unclustered"], "break"), [true, true]);
    let hlo = |name| home.run(&["ir", &model, "--fn", name, "--dim", "batch=3"]).ok();
    assert!(hlo("cluster_0").contains("f32[3,4]{1,0} tanh(") && hlo("cluster_1").contains("f32[3,2]{1,0} logistic("));

    // Each block has five ops that count.
    let counts = ["5", "6"]
        .map(|size| column(&home.json(&["clusters", &model, "--min-cluster-size", size])["clusters"], "name").len());
    assert_eq!(counts, [2, 0]);
}

#[test]
fn clustering_runs_nothing_and_shows_the_files_own_marks() {
    let home = Home::new();
    let text = r#"attr { key: "dtype" value { type: DT_STRING } }
                  attr { key: "value" value { tensor { dtype: DT_STRING tensor_shape {} string_val: "written" } } }"#;
    let marked = format!(r#"{} attr {{ key: "_XlaCluster" value {{ s: "mine" }} }}"#, graphs::FLOAT);
    let nodes = [
        node("name", "Const", &[], text),
        node("write", "WriteFile", &["name", "name"], ""),
        node("z", "Sin", &["y"], &marked),
    ];
    home.write("m.pbtxt", graphs::unary("Tanh") + &nodes.concat());
    for outputs in ["z,write", "write"] {
        let report = home.json(&["clusters", "m.pbtxt", "--output", outputs]);
        assert!(column(&report["unclustered"], "op").contains(&&json!("WriteFile")));
        assert_eq!(report["marked"], json!([{ "name": "mine", "nodes": ["z"] }]));
        assert!(!home.path("written").exists());
    }
}

#[test]
fn a_compile_says_what_changed_and_the_signature_what_would() {
    let commands =
        ":fn thumbnail\n:value size=2,2\n:dim batch=8\n:c\n:dim batch=16\n:value size=2,3\n:c\n:c\n:signature";
    let reports = script(&Home::new(), &sample("cnn"), commands);
    let changes: Vec<&Value> = reports.iter().filter_map(|report| report.get("changes")).collect();
    assert_eq!(changes, [&json!(null), &json!(["size: value, [2, 2] -> [2, 3]", "image: dim 0, 8 -> 16"]), &json!([])]);
    let causes =
        json!([{ "name": "image", "dims": [0], "value": false }, { "name": "size", "dims": [], "value": true }]);
    assert_eq!(reports.last().unwrap()["recompiles_on"], causes);
}

#[test]
fn a_sweep_warns_past_ten_signatures_and_leaves_the_sizes_alone() {
    let home = Home::new();
    home.write("m.pbtxt", graphs::unary("Sin"));
    let ten = ":sweep batch=1,2,3,4,5,6,7,8,9,10";
    let reports = script(&home, "m.pbtxt", &format!(":dim batch=77\n{ten},10\n{ten},11\n:compile"));
    assert_eq!([&reports[1]["megamorphic"], &reports[2]["megamorphic"]], [false, true]);
    // One argument and one result, each of 4 floats for each row.
    let bytes: Vec<u64> = (1..=11).map(|batch| batch * 2 * 4 * 4).collect();
    assert_eq!(
        column(&reports[2]["compiles"], "peak_bytes").iter().map(|each| each.as_u64().unwrap()).collect::<Vec<_>>(),
        bytes
    );
    assert_eq!(reports[3]["signature"], "main,float [77,4]");
    home.run(&["explore", "m.pbtxt", "-c", ":sweep bach=1"]).fails(2, &["`batch`"]);
}

#[test]
fn a_cut_in_a_callee_names_the_function_to_choose() {
    let home = Home::without_engine();
    home.write("m.pbtxt", crate::support::graphs::calling("body", "Sin"));
    for option in [["--input", "inner=2,4"], ["--output", "inner"]] {
        home.run(&[&["shapes", "m.pbtxt"][..], &option].concat()).fails(2, &["`--fn body`"]);
        home.run(&[&["shapes", "m.pbtxt", "--fn", "body"][..], &option].concat()).ok();
    }
}
