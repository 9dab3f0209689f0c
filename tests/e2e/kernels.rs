//! The code of each kernel, and the way to it from an instruction.

use std::process::Command;

use itertools::Itertools;
use serde_json::Value;

use crate::support::pty::Pty;
use crate::support::{Home, sample};

const PROGRAM: &str = "HloModule m
ENTRY e {
  x = f32[256,256] parameter(0)
  whole = s32[128,128] parameter(1)
  squares = f32[256,256] multiply(x, x)
  sum = f32[256,256] add(squares, x)
  product = s32[128,128] dot(whole, whole), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT both = (f32[256,256], s32[128,128]) tuple(sum, product)
}
";

fn kernel(home: &Home, options: &[&str], arguments: &str) -> Value {
    let command = [&["explore", "m.hlo", "--json"], options].concat();
    serde_json::from_str(&home.pipe(&command, format!(":kernel {arguments}")).ok()).unwrap()
}

#[test]
fn each_instruction_of_a_kernel_starts_where_objdump_has_it() {
    let home = Home::new();
    home.pipe(&["explore", &sample("transformer")], ":export dump/").ok();
    let ours = home.run(&["ir", "dump", "--stage", "asm"]).ok();
    let files = std::fs::read_dir(home.path("dump")).unwrap().map(|file| file.unwrap().path());
    let objects = files.filter(|file| file.extension().is_some_and(|end| end == "o")).collect_vec();
    assert!(objects.len() > 5 && ours.starts_with(&format!("; {} functions", objects.len())), "{ours}");
    for file in objects {
        let theirs = Command::new("objdump").args(["-d", "-w", "-M", "intel"]).arg(&file).output().unwrap().stdout;
        let theirs = String::from_utf8(theirs).unwrap();
        let symbol = theirs.split(['<', '>']).nth(1).unwrap();
        let rows = theirs.lines().filter_map(|line| line.split('\t').collect_tuple());
        let expected =
            rows.map(|(place, _, text)| (place.trim().trim_end_matches(':'), text.split(' ').next().unwrap()));
        let lines = ours.lines().skip_while(|line| *line != format!("{symbol}:")).take_while(|line| !line.is_empty());
        let found = lines.filter(|line| !line.contains("  ; ") || !line.trim().starts_with(';'));
        for ((place, mnemonic), (at, named)) in
            expected.zip_eq(found.filter_map(|line| line.split_whitespace().next_tuple()))
        {
            assert_eq!(at, place, "{symbol}");
            // The two name padding and a few moves in other ways.
            assert!(named == mnemonic || !mnemonic.starts_with('v'), "{symbol} at {at}: {named}, not {mnemonic}");
        }
    }
}

#[test]
fn vectors_are_as_wide_as_xla_is_told_and_a_library_is_named() {
    let home = Home::with_plugins();
    home.write("m.hlo", PROGRAM);
    for (isa, bits) in [("SSE4_2", "128"), ("AVX2", "256")] {
        let options = ["--device", "cpu", &format!("--xla-flags=--xla_cpu_max_isa={isa}")];
        let found = kernel(&home, &options, "multiply_add_fusion");
        assert_eq!(found["vectors"]["arithmetic"].as_object().unwrap().keys().collect_vec(), [bits], "{found}");
        assert_eq!(found["text"].as_str().unwrap().contains("ymm"), bits == "256");
    }
    home.write("m.hlo", PROGRAM.replace("multiply(x, x)", "sine(x)"));
    assert_eq!(kernel(&home, &["--device", "cpu"], "sine_add_fusion")["vectors"]["calls"][0], "sinf");
    home.write("m.hlo", PROGRAM);
    assert_eq!(kernel(&home, &["--device", "cpu"], "product")["library"], "Eigen");
    let llvm_ir = kernel(&home, &["--device", "cpu"], "multiply_add_fusion llvm_ir");
    assert!(llvm_ir["text"].as_str().unwrap().starts_with("define "), "{llvm_ir}");
    let on_a_card = kernel(&home, &["--device", "cuda:h100"], "loop_add_fusion");
    assert!(on_a_card["text"].as_str().unwrap().starts_with(".visible .entry loop_add_fusion("), "{on_a_card}");
    home.run(&["ir", "m.hlo", "--device", "cuda:h100", "--stage", "asm"]).fails(2, &["no stage `asm`", "`ptx`"]);
}

#[test]
fn a_damaged_object_file_is_named_and_costs_only_its_stage() {
    let home = Home::new();
    home.pipe(&["explore", &sample("mlp.pb")], ":export dump/").ok();
    let mut files = std::fs::read_dir(home.path("dump")).unwrap().map(|file| file.unwrap().path());
    let object = files.find(|file| file.extension().is_some_and(|end| end == "o")).unwrap();
    std::fs::write(&object, &std::fs::read(&object).unwrap()[..100]).unwrap();
    let name = object.file_name().unwrap().to_str().unwrap();
    home.run(&["ir", "dump", "--stage", "asm"]).fails(2, &[name, "no whole ELF"]);
    assert!(home.pipe(&["explore", "dump"], ":node maximum_bitcast_fusion").ok().contains("Operands"));
}

#[test]
fn one_key_leads_from_a_node_to_its_assembly_its_llvm_ir_and_back() {
    let home = Home::new();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("mlp.pb")]);
    let is_at = |tab: &'static str, text: &'static str| {
        move |screen: &str| screen.contains(tab) && screen.lines().any(|line| line.contains('▶') && line.contains(text))
    };
    pty.sees("[graph]").send(":node activation\rK").until(is_at("[asm]", "maximum_bitcast_fusion:"));
    pty.sees("K LLVM IR").send("K").until(is_at("[llvm_ir]", "define "));
    pty.send("K").until(is_at("[optimized_hlo]", "maximum_bitcast_fusion ="));
    pty.send("i").sees("vectors ").send("q");
    pty.send("K")
        .sees("[asm]")
        .send("jj:stage graph\r")
        .sees("[graph]")
        .send("v")
        .until(is_at("[graph]", "activation ="));
}
