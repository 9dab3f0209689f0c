//! What comes out of a compile. tests/parity holds the same against Python.

use std::fs;

use prost::Message;
use serde_json::{Value, json};
use tfx_proto::xla::{HloModuleProto, HloProto};

use crate::support::{BINARY, Home, graphs, sample};

fn hlo(home: &Home, model: &str, options: &[&str]) -> String {
    home.run(&[&["ir", model, "--stage", "hlo_no_metadata"], options].concat()).ok()
}

#[test]
fn the_mlp_has_its_two_products_at_the_given_batch() {
    let text = hlo(&Home::new(), &sample("mlp.pb"), &["--dim", "batch=8"]);
    let dots: Vec<&str> = text.lines().filter(|line| line.contains(" dot(")).collect();
    assert!(dots.len() == 2 && dots[0].contains("= f32[8,32]") && dots[1].contains("= f32[8,4]"), "{text}");
    assert!(!text.contains("metadata"));
}

#[test]
fn each_stage_is_what_its_name_says() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    let stage = |name| {
        home.run(&["ir", &mlp, "--stage", name, "-o", "out"]).ok();
        fs::read(home.path("out")).unwrap()
    };
    let text = |name| String::from_utf8(stage(name)).unwrap();
    assert!(text("graph").contains("hidden/MatMul = f32"));
    assert!(text("hlo").contains(r#"op_name="hidden/MatMul""#) && !text("hlo").contains("is_scheduled"));
    assert!(text("optimized_hlo").contains("is_scheduled=true"));
    assert!(text("dot").starts_with("digraph"));
    assert!(HloModuleProto::decode(&*stage("hlo_serialized")).unwrap().schedule.is_none());
    let optimized = HloModuleProto::decode(&*stage("optimized_hlo_serialized")).unwrap();
    let whole = HloProto::decode(&*stage("optimized_hlo_proto_serialized")).unwrap();
    assert!(optimized.schedule.is_some() && whole.buffer_assignment.is_some());
    assert_eq!(whole.hlo_module, Some(optimized));
}

#[test]
fn the_phases_add_up_and_the_passes_fit_in_theirs() {
    let report = Home::new().json(&["compile", &sample("transformer"), "--input", "tokens=2,16"]);
    let list = |key: &str| report[key].as_array().unwrap().clone();
    let sum = |parts: &[Value]| parts.iter().map(|part| part["micros"].as_u64().unwrap()).sum::<u64>();
    let phases = list("phases");
    let names: Vec<&str> = phases.iter().map(|phase| phase["name"].as_str().unwrap()).collect();
    assert_eq!(names, ["engine_start", "lowering", "passes", "codegen", "unattributed"]);
    assert!(phases.iter().all(|phase| phase["micros"] != 0));
    assert_eq!(report["micros"], sum(&phases));
    assert!(sum(&list("passes")) <= sum(&phases[2..3]));
    assert!(
        ["algsimp", "fusion", "layout-assignment"]
            .iter()
            .all(|name| list("passes").iter().any(|pass| pass["name"] == *name))
    );
    assert_eq!((&report["device"], &report["engine"]), (&json!("cpu"), &json!("2.22.0")));
    assert!(report["signature"].as_str().unwrap().starts_with("serving_default,int32 [2,16],float ["));
    // The result alone is f32[2,16,100].
    assert!(report["peak_bytes"].as_u64().unwrap() > 2 * 16 * 100 * 4);
}

#[test]
fn an_argument_that_must_be_constant_is_named() {
    let (home, cnn) = (Home::new(), sample("cnn"));
    home.run(&["compile", &cnn, "--fn", "thumbnail"])
        .fails(1, &["`size`", "`resize/ResizeNearestNeighbor`", "`--value size=8,8`"]);
    let report = home.json(&["compile", &cnn, "--fn", "thumbnail", "--value", "size=7,9"]);
    assert_eq!(report["signature"], "thumbnail; Tensor<type: int32 shape: [2] values: 7 9>,float [1,28,28,1]");

    let header = format!("{:117}\n", "{'descr': '<i8', 'fortran_order': False, 'shape': (2,), }");
    home.write(
        "size.npy",
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &7i64.to_le_bytes(), &9i64.to_le_bytes()].concat(),
    );
    assert!(hlo(&home, &cnn, &["--fn", "thumbnail", "--value", "size=@size.npy"]).contains("->f32[1,7,9,1]"));
}

#[test]
fn a_value_that_xla_does_not_need_gives_only_its_shape() {
    let home = Home::new();
    home.write("m.pbtxt", graphs::unary("Tanh"));
    assert_eq!(home.json(&["compile", "m.pbtxt", "--value", "x=1,2,3,4,5,6,7,8"])["signature"], "main,float [2,4]");
}

#[test]
fn a_refused_op_is_named_and_can_be_cut_around() {
    let (home, model) = (Home::new(), sample("refused.pbtxt"));
    home.run(&["compile", &model]).fails(1, &["`as_text`", "AsString"]);
    let before = hlo(&home, &model, &["--output", "Tanh"]);
    assert!(before.contains("tanh(") && !before.contains("logistic("));
    let after = hlo(&home, &model, &["--input", "as_number=3,4"]);
    assert!(after.contains("(f32[3,4]{1,0})->f32[3,2]") && !after.contains("tanh("));
}

#[test]
fn a_library_function_compiles_by_itself() {
    let home = Home::new();
    home.write("m.pbtxt", graphs::calling("f_12", "Sin"));
    assert!(hlo(&home, "m.pbtxt", &["--fn", "f", "--input", "a=5"]).contains("f32[5]{0} sine("));
    assert!(hlo(&home, "m.pbtxt", &["--fn", "f", "--input", "a="]).contains("f32[] sine("));
    assert!(hlo(&home, &sample("cnn"), &["--fn", "__inference_embed"]).contains("f32[3,3,8,16]{3,2,1,0} parameter(2)"));
}

#[test]
fn flags_reach_xla() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    let fused = |flags| {
        home.run(&["ir", &mlp, "--stage", "optimized_hlo", "--xla-flags", flags])
            .ok()
            .contains("subtract_exponential_fusion")
    };
    assert_eq!([fused(""), fused("--xla_disable_hlo_passes=fusion")], [true, false]);
    home.run(&["compile", &mlp, "--xla-flags", "--xla_dump_to=mine"]).ok();
    let mut dumped =
        fs::read_dir(home.path("mine")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    assert!(dumped.any(|name| name.ends_with("after_optimizations.txt")));
    home.run(&["compile", &mlp, "--xla-flags", "--xla_nope"]).fails(2, &["--xla_nope"]);
    home.run(&["compile", &mlp, "--xla-flags", "--xla_cpu_enable_fast_math=maybe"]).fails(2, &["maybe"]);
}

#[test]
fn a_compile_stops_at_its_timeout() {
    Home::new().run(&["compile", &sample("mlp.pb"), "--timeout", "0.000001"]).fails(2, &["--timeout"]);
}

#[test]
fn the_binary_works_away_from_the_checkout() {
    let home = Home::new();
    assert!(home.process("cp", &[BINARY, &sample("mlp.pb"), "."]).status().unwrap().success());
    let output = home.process(home.path("tfx"), &["ir", "mlp.pb", "--stage", "optimized_hlo"]).output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("ENTRY"));
}

#[test]
fn a_slow_fold_is_named_with_xlas_alarm() {
    let home = Home::with_plugins();
    // XLA's evaluator sorts this for some seconds, and the alarm is set for one.
    home.write("fold.mlir", include_str!("../cases/devices/fold.mlir").replace("2500", "5000"));
    let compiled = home.json(&["compile", "fold.mlir"]);
    let [alarm] = compiled["alarms"].as_array().unwrap().as_slice() else { panic!("{compiled}") };
    assert_eq!([&alarm["instruction"], &alarm["op_name"]], ["sort.0", "jit(fold2)/jit(sort)/sort"]);
    assert!((1_000_000..=compiled["micros"].as_u64().unwrap()).contains(&alarm["micros"].as_u64().unwrap()));
    let cached = home.run(&["compile", "fold.mlir"]).ok();
    assert!(cached.contains("cache hit") && cached.contains("alarm") && cached.contains("sort.0"), "{cached}");
}

#[test]
fn lowering_has_the_models_nodes_and_codegen_its_kernels() {
    let (home, cnn) = (Home::new(), sample("cnn"));
    let compiled = home.json(&["compile", &cnn]);
    let parts = |key: &str| compiled[key].as_array().unwrap().iter();
    let names = |key| parts(key).map(|part| part["name"].as_str().unwrap());
    assert!(names("nodes").any(|name| name.ends_with("conv1/Conv2D")), "{compiled}");
    assert!(names("node_groups").any(|name| name == "Conv2D ×2"), "{compiled}");
    let sum: u64 = parts("node_groups").map(|part| part["micros"].as_u64().unwrap()).sum();
    assert_eq!(compiled["phases"][1], serde_json::json!({ "name": "lowering", "micros": sum }));
    let hlo = home.run(&["ir", &cnn, "--stage", "optimized_hlo"]).ok();
    let kernels: Vec<_> = names("kernels").filter(|name| !name.starts_with('(')).collect();
    assert!(kernels.len() > 2 && kernels.iter().all(|name| hlo.contains(&format!("%{name} = "))), "{kernels:?}");
}
