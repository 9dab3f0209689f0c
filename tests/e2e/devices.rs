//! Compiles through PJRT plugins, with no card.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::pty::{Pty, children, signal};
use crate::support::{Home, sample};

/// A sum over rows, which are split among `partitions`.
fn program(rows: u64, partitions: u32) -> String {
    let (input, output) = (format!("tensor<{rows}x1024xf32>"), "tensor<1024xf32>");
    let sharding = if partitions > 1 {
        format!("{{mhlo.sharding = \"{{devices=[{partitions},1]<=[{partitions}]}}\"}}")
    } else {
        String::new()
    };
    format!(
        "module @total attributes {{mhlo.num_partitions = {partitions} : i32, mhlo.num_replicas = 1 : i32}} {{
  func.func public @main(%x: {input} {sharding}) -> {output} {{
    %zero = stablehlo.constant dense<0.0> : tensor<f32>
    %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : ({input}, tensor<f32>) -> {output}
    return %sum : {output}
  }}
}}"
    )
}

#[test]
fn each_sample_compiles_for_a_card() {
    let home = Home::with_plugins();
    for model in ["mlp.pb", "cnn", "loop", "transformer"] {
        let ptx = home.run(&["ir", &sample(model), "--device", "cuda:h100", "--stage", "ptx"]).ok();
        assert!(ptx.contains(".target sm_90"), "{model}");
    }
    let on_a100 = |stage| home.run(&["ir", &sample("mlp.pb"), "--device", "cuda:a100", "--stage", stage]).ok();
    assert!(on_a100("ptx").contains(".target sm_80") && on_a100("llvm_ir").contains("nvptx"));
    assert!(on_a100("passes").contains("priority-fusion") && on_a100("dot").contains("digraph"));
}

#[test]
fn devices_are_compared_and_a_compile_is_exported() {
    let (home, cnn) = (Home::with_plugins(), sample("cnn"));
    let devices = home.json(&["explore", &cnn, "-c", ":compare cpu cuda:h100"])["devices"].take();
    // cuDNN takes both convolutions.
    assert_eq!([&devices[1]["library_calls"], &devices[1]["fits"]], [&json!(2), &json!(true)]);
    let ran = home.run(&["explore", &cnn, "-c", ":diff cuda:h100"]);
    assert!(ran.status == 1 && ran.out.contains("cpu → cuda:h100") && ran.out.contains("__cudnn$conv"));

    home.run(&["explore", &cnn, "--device", "cuda:h100", "-c", ":export out/"]).ok();
    home.run(&["explore", &cnn, "-c", ":export out/"]).fails(2, &["not empty"]);
    let timing = home.json(&["explore", "out", "-c", ":timing"])["compiles"][0].take();
    let compiled = home.json(&["compile", &cnn, "--device", "cuda:h100"]);
    assert_eq!([&timing["device"], &timing["phases"]], [&compiled["device"], &compiled["phases"]]);
    assert!(home.run(&["ir", "out", "--stage", "ptx"]).ok().contains(".entry"));
}

#[test]
fn stablehlo_and_protos_compile() {
    let home = Home::with_plugins();
    home.write("m.mlir", program(8, 2));
    for device in ["cpu", "cuda:h100"] {
        let report = home.json(&["compile", "m.mlir", "--device", device]);
        assert_eq!(report["collectives"], json!({ "all-reduce": 1 }));
    }
    assert!(home.run(&["ir", "m.mlir", "--stage", "optimized_hlo"]).ok().contains("f32[4,1024]"));
    home.run(&["ir", &sample("mlp.pb"), "--stage", "hlo_serialized", "-o", "m.pb"]).ok();
    assert_eq!(home.json(&["compile", "m.pb", "--device", "cuda:h100"])["fits"], true);
    home.write("bad.mlir", program(8, 1).replace("stablehlo.add", "stablehlo.nope"));
    home.run(&["compile", "bad.mlir"]).fails(1, &["refuses"]);
}

#[test]
fn a_program_that_is_too_large_is_a_finding() {
    let home = Home::with_plugins();
    // 4 kB for each of 2^24 rows lies between the two cards' sizes.
    home.write("m.mlir", program(1 << 24, 1));
    assert_eq!(home.json(&["compile", "m.mlir", "--device", "cuda:h100"])["fits"], true);
    let ran = home.run(&["compile", "m.mlir", "--device", "cuda:a100"]);
    assert!(ran.status == 1 && ran.out.contains("does not fit"));
    home.write("mine", include_str!("../../assets/devices/a100.txtpb").replace("42331013120", "99000000000"));
    let report: Value = home.json(&["compile", "m.mlir", "--device", "cuda:mine"]);
    assert_eq!(report["fits"], true);
}

#[test]
fn what_is_missing_is_named() {
    let (home, mlp) = (Home::without_engine(), sample("mlp.pb"));
    home.run(&["compile", &mlp, "--device", "cuda:h100"]).fails(2, &["`tfx engine install cuda`", "NVIDIA"]);
    home.run(&["compile", &mlp, "--device", "cuda:h10"]).fails(2, &["`cuda:h100`"]);
    home.write("m.mlir", program(8, 1));
    home.run(&["compile", "m.mlir", "--device", "cuda:m.mlir"]).fails(2, &["GpuTargetConfigProto"]);
    home.run(&["compile", "m.mlir", "--plugin", "pjrt-cpu=m.mlir"]).fails(2, &["does not load"]);
}

#[test]
fn the_session_outlives_a_plugin_that_aborts() {
    let home = Home::with_plugins();
    home.write("m.mlir", program(8, 1));
    let mut pty = Pty::start(&home, (80, 24), &["explore", "m.mlir"]);
    pty.sees("[stablehlo]").send(":device cuda:h100\r").sees("not autotuned").send("c").sees("cache miss");
    let workers = children(pty.pid());
    let tell = |what| workers.iter().for_each(|&worker| signal(worker, what));
    tell(Signal::STOP);
    pty.send(":device cuda:a100\r:stage ptx\r").sees("· lowering");
    tell(Signal::ABORT);
    tell(Signal::CONT);
    pty.sees("the engine crashed").send("c").sees(".target sm_80").send("q").exits(0);
}

fn paste(name: &str) -> String {
    crate::support::case(&format!("paste/{name}.hlo"))
}

#[test]
fn hlo_text_compiles_for_the_device_that_compile_advises() {
    let (home, plain) = (Home::with_plugins(), paste("plain"));
    home.run(&["compile", &plain]).fails(2, &["`--device cpu` compiles it"]);
    // The two arguments and the result take 4 × (128 + 64 + 8) bytes.
    assert!(home.json(&["compile", &plain, "--device", "cpu"])["peak_bytes"].as_u64() >= Some(800));
    let ptx = home.run(&["ir", &paste("log_prefix"), "--device", "cuda:h100", "--stage", "ptx"]).ok();
    assert!(ptx.contains(".target sm_90"));

    home.run(&["ir", &plain, "--device", "cpu", "--stage", "optimized_hlo", "-o", "again.hlo"]).ok();
    let notes = home.json(&["compile", "again.hlo", "--device", "cpu"])["notes"].to_string();
    assert!(notes.contains("optimized before"), "{notes}");

    // More devices than the plugin has unasked, and no header that counts them.
    let sharded =
        "a = f32[8] parameter(0), sharding={devices=[8]<=[8]}\nROOT b = f32[8] negate(a), sharding={replicated}";
    home.write("sharded.hlo", format!("HloModule m\nENTRY e {{\n{sharded}\n}}"));
    assert_eq!(home.json(&["compile", "sharded.hlo", "--device", "cpu"])["collectives"], json!({ "all-gather": 1 }));
    home.run(&["run", "sharded.hlo"]).fails(2, &["8 devices"]);
}

#[test]
fn a_mistake_in_pasted_text_leads_to_its_line() {
    let home = Home::with_plugins();
    let module = |root: &str| format!("HloModule m\nENTRY e {{\n  a = f32[6] parameter(0)\n  ROOT b = {root}\n}}\n");
    let logged = |text: String| text.lines().map(|line| format!("I0101 12:00:00 a.cc:1] {line}\n")).collect::<String>();
    let cases = [
        (logged(module("f32[6] add(a, c)")), "parse line 6, at `c)`"),
        (module("f32[7] reshape(a)"), "parse line 6: expects the same number of elements"),
        (module("f32[5] add(a, a)"), "refuses line 6: Expected instruction to have shape"),
        (format!("{:?}", module("f32[6] add(a, c)")), "parse line 4 of the string on line 3"),
        (program(8, 1).replace("stablehlo.constant", "stablehlo.nope"), "refuses line 5: custom op"),
    ];
    for (text, expected) in cases {
        home.write("report.md", format!("It fails with this module.\n```\n{text}\n```\n"));
        home.run(&["compile", "report.md", "--device", "cpu"]).fails(1, &[expected]);
    }
}

#[test]
fn an_export_compiles_at_the_least_size_or_at_those_given() {
    let (home, layer) = (Home::with_plugins(), sample("layer.jax"));
    let report = home.json(&["compile", &layer]);
    assert_eq!([&report["assumed"], &report["arguments"][0]["shape"]], [&json!(["batch=2"]), &json!([2, 2])]);
    home.run(&["compile", &layer, "--dim", "batch=1"]).fails(1, &["needs batch >= 2", "`--dim batch=SIZE`"]);
    home.run(&["compile", &layer, "--dim", "btach=1"]).fails(2, &["Did you mean `batch`?"]);
    let sweep = home.json(&["explore", &layer, "-c", ":sweep batch=100,200"]);
    let peak = |index: usize| sweep["compiles"][index]["peak_bytes"].as_u64().unwrap();
    // A row has 2 floats of input and 3 of output.
    assert!(sweep["signatures"] == 2 && peak(1) - peak(0) >= 100 * 20, "{sweep}");

    let whole = std::fs::read(&layer).unwrap();
    home.write("cut", &whole[..whole.len() / 2]);
    home.run(&["info", "cut"]).fails(2, &["cut short"]);
    home.write("cut", &whole[whole.windows(3).position(|bytes| bytes == b"ML\xef").unwrap()..][..200]);
    home.run(&["ir", "cut"]).fails(2, &["cannot read its StableHLO bytecode"]);
}

#[test]
fn another_tensorflow_loses_only_what_needs_the_tested_one() {
    let engines = Home::with_plugins().json(&["engine", "list"])["engines"].take();
    let library = |index: usize| engines[index]["library"].as_str().unwrap();
    let home = Home::without_engine();
    home.write("old/tensorflow-2.19.1.dist-info/METADATA", "");
    std::os::unix::fs::symlink(std::path::Path::new(library(0)).parent().unwrap(), home.path("old/tensorflow"))
        .unwrap();
    let plugin = format!("--plugin=pjrt-cpu={}", library(2));
    let compile = |path: &str| home.run(&["compile", path, "--device=cpu", "--offline", "--engine=old", &plugin]);
    compile(&paste("plain")).fails(2, &["compiling HLO text needs TensorFlow 2.22.0", "`tfx engine install`"]);
    home.write("m.mlir", program(8, 1));
    compile("m.mlir").ok();
}

#[test]
fn collectives_keep_their_groups_and_no_module_is_partitioned_twice() {
    let home = Home::with_plugins();
    let gather =
        "a = f32[2] parameter(0)\nROOT b = f32[4] all-gather(a), dimensions={0}, replica_groups=[3,2]<=[2,3]T(1,0)";
    home.write("m.hlo", format!("HloModule m, replica_count=6\nENTRY e {{\n{gather}\n}}"));
    let optimized = |path, device| home.run(&["ir", path, "--device", device, "--stage", "optimized_hlo"]).ok();
    assert!(optimized("m.hlo", "cpu").contains("replica_groups={{0,3},{1,4},{2,5}}"));

    let negate = "a = f32[4,1024] parameter(0), sharding={devices=[2,1]<=[2]}\nROOT b = f32[4,1024] negate(a)";
    home.write(
        "partitioned.hlo",
        format!("HloModule m, is_scheduled=true, num_partitions=2\nENTRY e {{\n{negate}\n}}"),
    );
    let again = optimized("partitioned.hlo", "cuda:h100");
    assert!(again.contains("f32[4,1024]") && !again.contains("f32[2,1024]"), "{again}");
}

#[test]
fn a_card_has_its_headroom_and_jax_its_share() {
    let home = Home::with_plugins();
    // 16 Mi rows of 4 KiB are 68.7 GB, which is 81% of the card's 84,929,347,584 bytes.
    home.write("m.mlir", program(1 << 24, 1));
    let compile = ["compile", "m.mlir", "--device", "cuda:h100"];
    let report = home.json(&compile);
    assert_eq!(report["headroom_bytes"], 84_929_347_584 - report["peak_bytes"].as_u64().unwrap());
    let page = home.run(&compile).ok();
    assert!(page.contains("16.2 GB to spare") && page.contains("XLA_CLIENT_MEM_FRACTION=0.81"), "{page}");
    let compared = home.run(&["explore", "m.mlir", "-c", ":compare cuda:a100 cuda:h100"]).out;
    assert!(compared.contains("26.4 GB over") && compared.matches("JAX takes only 75%").count() == 1, "{compared}");

    // All but a cacheful of those bytes comes at 3,352 GB/s.
    let floor = home.json(&["explore", "m.mlir", "--device", "cuda:h100", "-c", ":time"]);
    assert_eq!([&floor["estimate"], &floor["rows"][0]["bound"]], [&json!(true), &json!("memory")]);
    assert!((20_400_000..20_600_000).contains(&floor["nanos"].as_u64().unwrap()), "{floor}");
}

#[test]
fn each_card_compiles_for_its_own_architecture() {
    let home = Home::with_plugins();
    home.write("m.hlo", "HloModule m\nENTRY e {\n  a = f32[64] parameter(0)\n  ROOT b = f32[64] add(a, a)\n}\n");
    let cards = "p100:60 v100:70 a100_sxm_40:80 a100_sxm_80:80 a100_pcie_80:80 a6000:86 h100_sxm:90 h100_pcie:90 h200:90 \
                 b200:100 gb200:100 b300:103 gb300:103 rtx6000pro:120";
    let cards = cards.split(' ').map(|each| each.split_once(':').unwrap());
    let script: String = cards.clone().map(|(card, _)| format!(":device cuda:{card}\n:stage ptx\n")).collect();
    let ptx = home.pipe(&["explore", "m.hlo"], script).ok();
    let targets =
        ptx.lines().filter_map(|line| line.strip_prefix(".target sm_")).map(|name| name.trim_end_matches(['a', 'f']));
    assert_eq!(targets.collect::<Vec<_>>(), cards.map(|(_, architecture)| architecture).collect::<Vec<_>>());
}

#[test]
fn a_cards_flags_do_not_reach_the_tensorflow_that_lowers_for_it() {
    let card = ["--device", "cuda:h100", "--xla-flags=--xla_gpu_unknown_to_tensorflow"];
    let lowered = Home::with_plugins().run(&[&["ir", &sample("mlp.pb"), "--stage", "hlo"], &card[..]].concat()).ok();
    assert!(lowered.contains("ENTRY"));
}
