//! HLO files and dumps, which need no engine, and the same commands on a live compile.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::pty::{Pty, children, signal};
use crate::support::{Home, sample};

const MODULE: &str = "HloModule m

ENTRY e {
  a = f32[8,4] parameter(0)
  b = f32[4,2] parameter(1)
  d = f32[8,2] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT n = f32[8,2] negate(d)
}
";

fn last(home: &Home, path: &str, commands: &str) -> Value {
    serde_json::from_str(home.pipe(&["explore", path, "--json"], commands).ok().lines().last().unwrap()).unwrap()
}

#[test]
fn hlo_reads_the_same_however_it_was_saved() {
    let home = Home::without_engine();
    let saves =
        [MODULE.into(), MODULE.replace('\n', "\r\n"), format!("\u{feff}// mine\n{MODULE}"), MODULE[12..].into()];
    for text in saves {
        home.write("m.pb", text);
        // 8 * 2 results of 4 multiply-adds, and 16 negations.
        assert_eq!(last(&home, "m.pb", ":cost")["total"]["flops"], 8 * 2 * 4 * 2 + 16);
    }
    assert!(home.pipe(&["info", "-"], MODULE).ok().contains("  4 instructions in 1 computation · hlo"));
}

#[test]
fn a_truncated_text_shows_its_start_and_names_the_line() {
    let home = Home::without_engine();
    home.write("m.hlo", &MODULE[..MODULE.find("b), lhs").unwrap()]);
    assert_eq!(home.json(&["info", "m.hlo"])["problems"][0]["line"], 6);
    assert!(home.run(&["ir", "m.hlo"]).ok().contains("parameter(1)"));
    home.run(&["diff", "m.hlo", "m.hlo"]).fails(2, &["line 6"]);
}

#[test]
fn the_status_of_diff_can_guard_a_job() {
    let home = Home::without_engine();
    home.write("a", MODULE);
    home.write("renamed", MODULE.replace(" d =", " x.1 =").replace("(d)", "(x.1)"));
    home.write("changed", MODULE.replace("negate", "abs"));
    assert_eq!(home.json(&["diff", "a", "renamed"])["equal"], true);
    let ran = home.run(&["diff", "a", "changed", "--json"]);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!((ran.status, &report["opcodes"]), (1, &json!({ "abs": [0, 1], "negate": [1, 0] })));
    home.run(&["diff", "a", "absent"]).fails(2, &["absent"]);
}

#[test]
fn a_dump_tells_what_recompiled_and_which_pass_fused() {
    let (home, dump) = (Home::without_engine(), sample("jax_dump"));
    let changes = home.json(&["info", &dump])["functions"][1]["changes"].take();
    assert_eq!(changes, json!(["argument 1: f32[2,4]{1,0} -> f32[8,4]{1,0}"]));
    assert_eq!(last(&home, &dump, ":history add_tanh_fusion")["events"][0]["pass"], "fusion");
    assert_eq!(last(&home, &dump, ":memory")["allocated"]["parameters"], (4 * 4 + 8 * 4) * 4);
}

#[test]
fn keys_move_through_a_dump() {
    let home = Home::without_engine();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("jax_dump")]);
    pty.sees("▶ 94   %weights.1").send("uu").sees("▶100   %while.5");
    pty.send("\r").sees("body: region_0.2").send("j\r").sees("%region_0.2 (");
    pty.send("\x0f").sees("▶100   %while.5").send("o").sees("▶ 99   %tuple");
    pty.send(":pass fusion\r").sees("+ ROOT %tanh.2").send(">").sees("# fusion-wrapper");
    pty.send(":memory\r").sees("Live along the schedule").send("qq").exits(0);
}

#[test]
fn a_watch_follows_a_growing_dump() {
    let home = Home::without_engine();
    fs::create_dir(home.path("dump")).unwrap();
    let mut pty = Pty::start(&home, (120, 24), &["explore", "dump", "--watch"]);
    pty.sees("Waiting for a first module");
    home.write("dump/module_0001.m.before_optimizations.txt", MODULE);
    pty.sees("watching");
    home.write("dump/module_0002.m.before_optimizations.txt", MODULE.replace("[8,", "[9,"));
    pty.sees("module_0002.m");
    fs::remove_dir_all(home.path("dump")).unwrap();
    pty.sees("does not exist").send("q").exits(0);
}

#[test]
fn the_cursor_stays_on_its_instruction_through_a_reload() {
    let home = Home::without_engine();
    let text = |added: &str| {
        format!("HloModule m\nENTRY e {{\n  x = f32[] parameter(0)\n{added}  ROOT y = f32[] sine(x)\n}}\n")
    };
    home.write("m.hlo", text(""));
    let mut pty = Pty::start(&home, (120, 24), &["explore", "m.hlo", "--watch"]);
    pty.sees("watching").send(":stage hlo\r").sees("[hlo]").send(":node y\r").sees("▶4   ROOT y");
    home.write("m.hlo", text("  a = f32[] abs(x)\n  b = f32[] abs(a)\n"));
    pty.sees("▶6   ROOT y").send("q").exits(0);
}

#[test]
fn a_live_compile_has_passes_and_a_diff_with_the_last() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    let passes = last(&home, &mlp, ":compile\n:pass")["passes"].take();
    assert!(passes.as_array().unwrap().iter().any(|step| step["pass"] == "fusion" && step["change"] != 0));
    let ran = home.pipe(&["explore", &mlp], ":compile\n:dim batch=3\n:diff");
    assert!(ran.out.contains("They differ") && ran.out.contains("f32[3,4]"), "{}{}", ran.out, ran.err);
    assert!(home.run(&["ir", &mlp, "--stage", "llvm_ir"]).ok().contains("define "));
}

#[test]
fn the_selection_follows_a_node_into_its_fusion() {
    let home = Home::new();
    let mut pty = Pty::start(&home, (160, 30), &["explore", &sample("refused.pbtxt"), "--output", "Tanh"]);
    pty.sees("? help").send(":node Tanh\r").sees("┃ Tanh");
    let cursor_is_on =
        |text: &'static str| move |screen: &str| screen.lines().any(|line| line.contains('▶') && line.contains(text));
    pty.send(":stage hlo\r").until(cursor_is_on(" tanh("));
    pty.send(":stage optimized_hlo\r").sees("[optimized_hlo]").until(cursor_is_on("tanh"));
    pty.send(":stage graph\r").sees("┃ Tanh").send("q").exits(0);
}

#[test]
fn dumps_pair_by_arguments_and_what_is_unfinished_does_not_pass() {
    let home = Home::without_engine();
    let (before, after) = ("before_optimizations.txt", "cpu_after_optimizations.txt");
    home.write(&format!("a/module_0001.m.{before}"), MODULE.replace("[8,", "[9,"));
    for module in ["a/module_0002", "b/module_0007", "c/module_0001"] {
        home.write(&format!("{module}.m.{before}"), MODULE);
    }
    let report: Value = serde_json::from_str(&home.run(&["diff", "a", "b", "--json"]).out).unwrap();
    assert_eq!([&report["modules"][0]["equal"], &report["modules"][1]["new"]], [&json!(true), &json!("nothing")]);
    assert_eq!(home.json(&["diff", "b", "a", "--fn", "module_0007.m"])["equal"], true);

    home.write(&format!("c/module_0001.m.{after}"), MODULE);
    home.run(&["diff", "b", "c"]).fails(2, &["no optimized HLO"]);
    home.write(&format!("b/module_0007.m.{after}"), "");
    home.run(&["diff", "b", "c"]).fails(2, &["no instructions"]);
    home.write("dangling", MODULE.replace("negate(d)", "call(d), to_apply=x"));
    home.run(&["diff", "dangling", "dangling"]).fails(2, &["line 7", "`x`"]);
    assert_eq!(
        last(&home, "dangling", ":cost")["missing"],
        json!([{"line": 7, "message": "there is no computation `x`"}])
    );
}

#[test]
fn one_module_has_the_partner_that_it_has_among_all() {
    let home = Home::without_engine();
    let write = |module: &str, rows: &str| {
        home.write(&format!("{module}.m.before_optimizations.txt"), MODULE.replace("[8,", &format!("[{rows},")));
    };
    write("a/module_0001", "8");
    write("a/module_0002", "9");
    write("b/module_0005", "8");
    write("b/module_0006", "7");
    write("b/module_0007", "6");
    let shown = home.run(&["diff", "a", "b", "--fn", "module_0002.m"]).out;
    assert!(shown.contains("f32[7,4]") && !shown.contains("f32[8,4]"), "{shown}");
}

#[test]
fn a_fusion_reads_only_its_slice() {
    let home = Home::without_engine();
    let body = "f {\n p = f32[100] parameter(0)\n ROOT s = f32[2] slice(p), slice={[0:2]}\n}\n";
    let entry = "ENTRY e {\n a = f32[100] parameter(0)\n ROOT r = f32[2] fusion(a), kind=kLoop, calls=f\n}\n";
    home.write("m", format!("HloModule m\n{body}{entry}"));
    assert_eq!(last(&home, "m", ":cost")["total"]["bytes"], 2 * 4 + 2 * 4);
}

#[test]
fn the_history_of_a_copy_leads_to_its_line_in_the_diff() {
    let home = Home::without_engine();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("jax_dump")]);
    pty.sees("ENTRY").send("/copy(\rH").sees("made by copy-insertion").send("\r");
    pty.until(|screen| screen.lines().any(|line| line.contains('▶') && line.contains("+ %copy.6 = ")));
}

#[test]
fn a_new_file_in_a_watched_dump_leaves_the_pass_diff_open() {
    let home = Home::without_engine();
    home.copy("jax_dump", "dump");
    let mut pty = Pty::start(&home, (100, 24), &["explore", "dump", "--watch"]);
    pty.sees("● watching").sees("ENTRY").send(":pass fusion\r").sees("# fusion ·");
    home.write("dump/module_0003.m.before_optimizations.txt", MODULE);
    let screen = pty.sees("reloaded").whole_screen();
    assert!(screen.contains("# fusion ·"), "{screen}");
    pty.send(">").sees("# fusion-wrapper").send("q").exits(0);
}

#[test]
fn a_new_file_in_a_watched_dump_leaves_a_compile_running() {
    let home = Home::with_plugins();
    let source = "module @m { func.func public @main(%x: tensor<4xf32>) -> tensor<4xf32> {
        %y = stablehlo.negate %x : tensor<4xf32>
        return %y : tensor<4xf32> } }";
    home.write("dump/module_0001.m.before_optimizations.txt", MODULE);
    home.write("dump/module_0001.m/module.mlir", source);
    let mut pty = Pty::start(&home, (120, 24), &["explore", "dump", "--watch", "--device", "cpu"]);
    pty.sees("● watching").send(":stage optimized_hlo\r").sees("cache miss").sees("is_scheduled");
    let worker = pty.worker();
    signal(worker, Signal::STOP);
    pty.send(":compile!\r").sees("compiling, ");
    home.write("dump/module_0002.other.before_optimizations.txt", MODULE.replace("negate", "abs"));
    pty.sees("reloaded");
    // Only the stopped worker can end this compile. One that starts again finds the first in the cache.
    if children(pty.pid()).contains(&worker) {
        signal(worker, Signal::CONT);
    }
    let screen = pty.sees("#2 ·").whole_screen();
    assert!(screen.lines().any(|line| line.contains("#2 ·") && line.contains("cache miss")), "{screen}");
    assert_eq!(pty.worker(), worker);
    pty.send("q").exits(0);
}

#[test]
fn a_half_written_pass_file_is_named_and_skipped() {
    let home = Home::without_engine();
    home.copy("jax_dump", "dump");
    let name = "module_0002.jit_recur.0014.dot-library-passes.after_dot-library-rewriter.before_pipeline-end.txt";
    let text = fs::read_to_string(home.path("dump").join(name)).unwrap();
    home.write(&format!("dump/{name}"), &text[..text.find(" tanh(").unwrap() + " tanh(".len()]);
    let listing = home.run(&["ir", "dump", "--stage", "passes"]).ok();
    let lists = |pass: &str| listing.lines().any(|line| line.trim_start().starts_with(&format!("{pass} ")));
    assert!(["dce", "call-inliner", "fusion", "copy-insertion"].into_iter().all(lists), "{listing}");
    assert!(listing.contains(name), "{listing}");
}

#[test]
fn a_dump_opens_under_a_folder_named_like_a_cache_entry() {
    let home = Home::without_engine();
    home.copy("jax_dump", "xla_compile_cache/dump");
    let modules = |path: &str| home.json(&["info", path])["functions"].take();
    assert_eq!(modules("xla_compile_cache/dump"), modules(&sample("jax_dump")));
}

#[test]
fn only_its_own_name_makes_a_file_optimized() {
    let home = Home::without_engine();
    for (path, stage) in [("m.after_optimizations.txt", "optimized_hlo"), ("after_optimizations/m.txt", "hlo")] {
        home.write(path, MODULE);
        assert_eq!(home.json(&["ir", path])["stage"], stage, "{path}");
    }
}

#[test]
fn a_dump_has_no_clusters_to_choose() {
    let home = Home::without_engine();
    let ran = home.run(&["explore", &sample("jax_dump"), "--offline", "-c", ":fn cluster_0"]);
    ran.fails(2, &["there is no", "`cluster_0`", "jit_recur#2"]);
}

#[test]
fn the_ui_completes_the_instructions_of_a_dump() {
    let home = Home::without_engine();
    let mut pty = Pty::start(&home, (100, 24), &["explore", &sample("jax_dump")]);
    // A hint looks the same as a completion, until more is typed.
    pty.sees("ENTRY").send(":node add_tanh_f\t ").sees(":node add_tanh_fusion").send("\r");
    pty.until(|screen| screen.lines().any(|line| line.contains('▶') && line.contains("%add_tanh_fusion = ")));
    pty.send("q").exits(0);
}

#[test]
fn the_repl_completes_the_instructions_of_a_dump() {
    let home = Home::without_engine();
    let mut pty = Pty::repl(&home, &[&sample("jax_dump")]);
    pty.send(":node add_tanh_f\t\r").sees(":node add_tanh_fusion\n").sees("Operands");
    pty.at_prompt().send(":quit\r").exits(0);
}
