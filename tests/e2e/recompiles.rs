//! `tfx recompiles`, on dumps. tests/parity has it on the frameworks themselves.

use serde_json::{Value, json};

use crate::support::pty::Pty;
use crate::support::{Home, sample};

/// `x * rate`, with an argument for each of `shapes`.
fn dump(home: &Home, file: &str, shapes: &[&str], rate: f64) {
    let parameter = |(number, shape)| {
        format!("  p{number} = {shape} parameter({number}), metadata={{op_name=\"batch[{number}]\"}}\n")
    };
    let parameters: String = shapes.iter().enumerate().map(parameter).collect();
    let text = format!(
        "HloModule f\n\nENTRY main {{\n{parameters}  rate = f32[] constant({rate})\n  \
         all = {0} broadcast(rate), dimensions={{}}\n  ROOT result = {0} multiply(p0, all)\n}}\n",
        shapes[0]
    );
    home.write(&format!("dump/{file}.f.before_optimizations.txt"), text);
}

fn causes(home: &Home, path: &str) -> Value {
    let report = home.json(&["recompiles", path]);
    let causes = report["functions"].as_array().unwrap().iter().flat_map(|each| each["causes"].as_array().unwrap());
    causes
        .map(|cause| json!([cause["kind"], cause["detail"], cause["compared_with"].as_str().unwrap()[7..11]]))
        .collect()
}

#[test]
fn a_compile_is_compared_with_the_closest_earlier_one() {
    let home = Home::without_engine();
    let others = (3..9).map(|size| (format!("f32[{size}]"), 0.5));
    let last =
        [("f32[2]", 0.1), ("f32[2]", 0.2), ("f32[2]", 0.1), ("f16[2]", 0.1)].map(|(shape, rate)| (shape.into(), rate));
    for (number, (shape, rate)) in [("f32[2]".to_owned(), 0.1)].into_iter().chain(others).chain(last).enumerate() {
        dump(&home, &format!("module_{number:04}"), &[&shape], rate);
    }
    let expected = json!([
        ["shape", "batch[0]: f32[7] -> f32[8]", "0005"],
        ["same", "the same program again", "0000"],
        ["constant", "a constant went from 0.1 to 0.2", "0007"],
        ["same", "the same program again", "0007"],
        ["dtype", "batch[0]: f32[2] -> f16[2]", "0009"],
    ]);
    assert_eq!(causes(&home, "dump").as_array().unwrap()[5..], expected.as_array().unwrap()[..]);
}

#[test]
fn a_size_that_many_arguments_share_is_one_reason() {
    let home = Home::without_engine();
    dump(&home, "module_0000", &["f32[8,64]", "s32[8,64,2]", "f32[64]", "pred[64]", "f32[3]"], 1.0);
    dump(&home, "module_0001", &["f32[8,96]", "s32[8,96,2]", "f32[96]", "pred[96]", "f32[3]"], 1.0);
    let detail = "batch[0]: f32[8,64] -> f32[8,96], and likewise batch[1] and 2 more";
    assert_eq!(causes(&home, "dump"), json!([["shape", detail, "0000"]]));
}

#[test]
fn a_size_that_keeps_changing_is_no_last_batch() {
    let home = Home::without_engine();
    dump(&home, "module_0000", &["f32[32]"], 1.0);
    dump(&home, "module_0001", &["f32[7]"], 1.0);
    assert_eq!(causes(&home, "dump")[0][1], "batch[0]: f32[32] -> f32[7], as for a smaller last batch");
    dump(&home, "module_0002", &["f32[19]"], 1.0);
    assert_eq!(causes(&home, "dump")[0][1], "batch[0]: f32[32] -> f32[7]");
}

#[test]
fn runs_that_share_a_folder_stay_apart() {
    let home = Home::without_engine();
    for (time, number, shape) in [(11, 0, "f32[1]"), (12, 2, "f32[2]"), (21, 0, "f32[1]"), (22, 2, "f32[2]")] {
        dump(&home, &format!("{time}.module_{number:04}"), &[shape], 1.0);
    }
    let cause = json!(["shape", "batch[0]: f32[1] -> f32[2]", "0000"]);
    assert_eq!(causes(&home, "dump"), json!([cause, cause]));
    assert!(home.run(&["recompiles", "dump"]).ok().contains("in each of 2 processes"));
}

#[test]
fn many_compiles_fit_a_screen_until_their_function_is_named() {
    let home = Home::without_engine();
    (0..300).for_each(|number| dump(&home, &format!("module_{number:04}"), &[&format!("f32[{}]", number + 1)], 1.0));
    let page = home.run(&["recompiles", "dump"]).ok();
    assert!(page.lines().count() < 24 && page.contains("and 296 more like these"), "{page}");
    assert_eq!(home.run(&["recompiles", "dump", "f"]).ok().matches(" -> ").count(), 299);
    home.run(&["recompiles", "dump", "g"]).fails(2, &["no function `g`"]);
}

#[test]
fn a_damaged_module_gets_no_made_up_reason() {
    let home = Home::without_engine();
    dump(&home, "module_0000", &["f32[2]"], 1.0);
    home.write(
        "dump/module_0001.f.before_optimizations.txt",
        "HloModule f\n\nENTRY main {\n  p0 = f32[2] parameter(0)\n  ROOT",
    );
    assert!(causes(&home, "dump")[0][1].as_str().unwrap().contains("tfx cannot tell"));
}

#[test]
fn a_model_has_no_recompiles_to_tell() {
    Home::without_engine().run(&["recompiles", &sample("mlp.pb")]).fails(2, &["tfx record", ":signature"]);
}

#[test]
fn enter_opens_the_module_that_was_compiled_again() {
    let home = Home::without_engine();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("jax_dump"), "--fn", "module_0000"]);
    pty.sees("jit_recur#1");
    pty.send(":recompiles\r");
    pty.sees("x: f32[2,4] -> f32[8,4]");
    pty.send("\r");
    pty.sees("jit_recur#2");
}
