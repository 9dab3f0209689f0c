//! HLO as people paste it, and what tfx says of a dump.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::pty::Pty;
use crate::support::{Home, case};

fn cost(home: &Home, name: &str) -> [Value; 3] {
    let mut report = home.json(&["explore", &case(name), "-c", ":cost"]);
    ["flops", "transcendentals", "bytes"].map(|field| report["total"][field].take())
}

#[test]
fn a_pasted_module_costs_what_the_clean_one_does() {
    let home = Home::without_engine();
    for name in ["plain", "fence", "nbsp", "log_prefix", "repr"] {
        assert_eq!(cost(&home, &format!("paste/{name}.hlo")), [1048, 32, 1316], "{name}");
    }
    assert_eq!(cost(&home, "paste/torch_save.hlo")[0], 1024);
    assert_eq!(cost(&home, "paste/mlir_in_comment.hlo"), [4, 0, 32]);
    assert_eq!(home.json(&["diff", &case("paste/repr.hlo"), &case("paste/log_prefix.hlo")])["equal"], true);
}

#[test]
fn a_fragment_opens_whole() {
    let home = Home::without_engine();
    for name in ["elided", "instructions", "entry_only"] {
        let path = case(&format!("paste/{name}.hlo"));
        assert_eq!(home.run(&["ir", &path]).ok(), fs::read_to_string(&path).unwrap());
    }
}

#[test]
fn fenced_stablehlo_compiles() {
    let optimized = Home::with_plugins().run(&["ir", &case("paste/s_fence.mlir"), "--stage", "optimized_hlo"]).ok();
    assert!(optimized.contains("HloModule jit_net, is_scheduled=true"), "{optimized}");
}

#[test]
fn info_says_why_a_function_was_compiled_again() {
    let home = Home::without_engine();
    let causes = |name: &str| -> Value {
        let report = home.json(&["info", &case(name)]);
        report["functions"].as_array().unwrap().iter().map(|module| module["causes"].clone()).collect()
    };
    let expected = json!([
        null,
        ["x: f32[8,3]{1,0} -> f32[5,3]{1,0}"],
        ["the same program again"],
        ["the program differs, as when a static argument changes"],
        ["a new argument, params['a']: f32[2]{0}"],
    ]);
    assert_eq!(causes("dumps/jax_dump"), expected);
    assert_eq!(causes("dumps/tf_dump"), json!([null, ["a constant went from 2 to 3"]]));
    assert!(home.run(&["info", &case("dumps/tf_dump")]).ok().contains("a constant went from 2 to 3"));
}

#[test]
fn a_text_past_the_limit_is_refused_inside_a_dump() {
    let home = Home::without_engine();
    let name = "module_0000.f.before_optimizations.txt";
    home.write(&format!("dump/{name}"), "HloModule f\n");
    File::options().write(true).open(home.path("dump").join(name)).unwrap().set_len(4_400_000_000).unwrap();
    home.run(&["ir", "dump"]).fails(2, &[name, "past the limit of 4 GiB"]);
}

#[test]
fn a_file_of_a_deleted_dump_is_named() {
    let home = Home::without_engine();
    home.copy("jax_dump", "dump");
    let mut pty = Pty::repl(&home, &["dump"]);
    pty.at_prompt();
    fs::remove_dir_all(home.path("dump")).unwrap();
    pty.send(":pass\r").sees("module_0002.jit_recur.before_optimizations.txt is gone");
    pty.at_prompt().send(":memory\r").sees("buffer-assignment.txt is gone");
}

#[test]
fn what_is_offloaded_to_the_host_does_not_fill_the_card() {
    let (home, path) = (Home::with_plugins(), case("devices/offload.mlir"));
    let row = 1_048_576 * 4;
    let report = home.json(&["compile", &path, "--device", "cuda:h100"]);
    // The row that is fetched, and the result.
    assert!((2 * row..2 * row + 4096).contains(&report["peak_bytes"].as_u64().unwrap()), "{report}");
    assert_eq!(report["fits"], true);
    assert_eq!(home.json(&["explore", &path, "--device", "cuda:h100", "-c", ":memory"])["host_bytes"], 25_600 * row);
}
