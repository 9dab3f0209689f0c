//! What the two sides of a diff are.

use crate::support::graphs::{FLOAT, node, placeholder, unary};
use crate::support::pty::Pty;
use crate::support::{Home, sample};

const MODULE: &str = "HloModule m\nENTRY e {\n a = f32[4] parameter(0)\n ROOT n = f32[4] negate(a)\n}\n";

#[test]
fn a_stage_that_is_not_hlo_is_refused() {
    let (home, dump) = (Home::without_engine(), sample("jax_dump"));
    for stage in ["ptx", "llvm_ir", "buffer_assignment", "stablehlo", "graph"] {
        home.run(&["diff", &dump, &dump, "--stage", stage]).fails(2, &[stage, "compares HLO"]);
        for command in [format!(":diff {stage}"), format!(":diff hlo {stage}")] {
            home.run(&["explore", &dump, "-c", &command]).fails(2, &[stage, "compares HLO"]);
        }
    }
}

#[test]
fn the_other_side_is_opened_with_the_same_tags() {
    let home = Home::new();
    let meta_graph =
        |tags, op| format!("meta_graphs {{ meta_info_def {{ tags: {tags} }} graph_def {{ {} }} }}", unary(op));
    home.write("m/saved_model.pbtxt", meta_graph("['serve', 'gpu']", "Sin") + &meta_graph("'serve'", "Cos"));
    let ran = home.run(&["diff", "m", "m", "--tags", "serve,gpu"]);
    assert!(ran.status == 0 && ran.out.contains("They are the same"), "{}{}", ran.out, ran.err);
}

#[test]
fn the_other_side_ignores_stored_shapes_too() {
    let home = Home::new();
    let attrs = r#"attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "shape" value { shape { unknown_rank: true } } }
        attr { key: "_output_shapes" value { list { shape { dim { size: 9 } } } } }"#;
    let sine = node("y", "Sin", &["x"], FLOAT);
    home.write("declared.pbtxt", placeholder("x", &[9]) + &sine);
    home.write("stored.pbtxt", node("x", "Placeholder", &[], attrs) + &sine);
    assert_eq!(home.json(&["diff", "declared.pbtxt", "stored.pbtxt"])["equal"], true);
    // Without its stored shape, `x` has no rank, whichever side it is on.
    for [old, new] in [["stored.pbtxt", "declared.pbtxt"], ["declared.pbtxt", "stored.pbtxt"]] {
        home.run(&["diff", old, new, "--no-stored-shapes"]).fails(2, &["`x`"]);
    }
}

#[test]
fn standard_input_is_a_side_only_on_the_command_line() {
    let home = Home::without_engine();
    home.write("m.hlo", MODULE);
    assert!(home.pipe(&["diff", "m.hlo", "-"], MODULE).ok().contains("They are the same"));
    assert_eq!(home.pipe(&["diff", "m.hlo", "-"], MODULE.replace("negate", "abs")).status, 1);

    let mut pty = Pty::start(&home, (120, 24), &["explore", "m.hlo"]);
    pty.sees("negate").send(":diff -\r").sees("standard input").send("q").exits(0);
    let mut pty = Pty::repl(&home, &["m.hlo"]);
    pty.send(":diff -\r").sees("standard input").at_prompt().send(":quit\r").exits(0);
}

#[test]
fn a_config_cuts_main_on_both_sides() {
    let home = Home::new();
    let port = |key: &str, node: &str| {
        let shape = "tensor_shape { dim { size: -1 } dim { size: 4 } }";
        format!("{{ key: '{key}' value {{ name: '{node}:0' dtype: DT_FLOAT {shape} }} }}")
    };
    // In `main`, `z` is the cosine. In the signature, it is the name of the sine.
    let graph = unary("Sin") + &node("z", "Cos", &["x"], FLOAT);
    let signature = format!("key: 'serving_default' value {{ inputs {} outputs {} }}", port("x", "x"), port("z", "y"));
    let parts = format!("meta_info_def {{ tags: 'serve' }} graph_def {{ {graph} }} signature_def {{ {signature} }}");
    home.write("m/saved_model.pbtxt", format!("meta_graphs {{ {parts} }}"));
    let feed = "feed { id { node_name: 'x' } shape { dim { size: 3 } dim { size: 4 } } }";
    home.write("c", format!("{feed} fetch {{ id {{ node_name: 'z' }} }}"));
    assert!(home.run(&["ir", "m", "--config", "c"]).ok().contains(" cosine("));
    let ran = home.run(&["diff", "m", "m", "--config", "c"]);
    assert!(ran.status == 0 && ran.out.contains("They are the same"), "{}{}", ran.out, ran.err);
}

#[test]
fn a_large_change_is_short_and_leads_with_its_cost() {
    let home = Home::without_engine();
    let chain = |opcode: &str| {
        let steps = (0..100).map(|step| format!(" v{} = f32[4]{{0}} {opcode}(v{step})\n", step + 1));
        format!("HloModule m\nENTRY e {{\n v0 = f32[4]{{0}} parameter(0)\n{}}}\n", steps.collect::<String>())
    };
    home.write("old.hlo", chain("negate"));
    home.write("new.hlo", chain("copy"));
    let ran = home.run(&["diff", "old.hlo", "new.hlo"]);
    let lines: Vec<&str> = ran.out.lines().collect();
    assert!(ran.status == 1 && lines.len() < 35 && !ran.out.contains("{0}"), "{}{}", ran.out, ran.err);
    // A negation is one FLOP for each element, and a copy is none.
    assert!(lines[0].starts_with("old.hlo → new.hlo") && lines[1].ends_with("400 → 0, -100%"), "{}", ran.out);
    assert!(ran.out.contains("200 instructions changed"), "{}", ran.out);
    // A terminal of 24 rows has lost the start by then.
    assert!(lines.len() > 24 && lines[lines.len() - 8..].contains(&lines[1]), "{}", ran.out);
}

#[test]
fn counts_that_overflow_are_not_taken_for_equal() {
    let home = Home::without_engine();
    let product = |size: u64| {
        let dot = "dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}";
        format!("HloModule m\nENTRY e {{\n a = f32[{size},{size}] parameter(0)\n b = f32[{size},{size}] {dot}\n}}\n")
    };
    home.write("old.hlo", product(1 << 32));
    home.write("new.hlo", product(1 << 33));
    let ran = home.run(&["diff", "old.hlo", "new.hlo"]);
    assert!(ran.out.lines().any(|line| line.ends_with("FLOPs  >18 E → >18 E")), "{}{}", ran.out, ran.err);
}

#[test]
fn without_sources_lines_that_moved_are_not_compared() {
    let home = Home::without_engine();
    let module = |size: usize, line: usize| {
        let source = format!("negate(a), metadata={{op_name=\"neg\" source_file=\"/gone/m.py\" source_line={line}}}");
        MODULE.replace("[4]", &format!("[{size}]")).replace("negate(a)", &source)
    };
    home.write("old.hlo", module(4, 7));
    for (line, expected) in [(7, "matched by number"), (9, "seem to have moved")] {
        home.write("new.hlo", module(6, line));
        let out = home.run(&["diff", "old.hlo", "new.hlo"]).out;
        assert!(out.contains(expected) && out.contains("m.py:") == (line == 7), "{out}");
    }
}
