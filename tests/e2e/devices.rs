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
fn stablehlo_and_protos_compile_and_text_says_how() {
    let home = Home::with_plugins();
    home.write("m.mlir", program(8, 2));
    for device in ["cpu", "cuda:h100"] {
        let report = home.json(&["compile", "m.mlir", "--device", device]);
        assert_eq!(report["collectives"], json!({ "all-reduce": 1 }));
    }
    assert!(home.run(&["ir", "m.mlir", "--stage", "optimized_hlo"]).ok().contains("f32[4,1024]"));
    home.run(&["ir", &sample("mlp.pb"), "--stage", "hlo_serialized", "-o", "m.pb"]).ok();
    assert_eq!(home.json(&["compile", "m.pb", "--device", "cuda:h100"])["fits"], true);
    home.run(&["compile", &sample("jax_dump"), "--device", "cpu"]).fails(2, &["--xla_dump_hlo_as_proto"]);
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
