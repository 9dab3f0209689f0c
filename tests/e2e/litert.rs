//! LiteRT as an engine. tests/parity/test_litert.py compares its results with TensorFlow's.

use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::pty::Pty;
use crate::support::{Home, sample};

#[test]
fn an_environment_s_litert_is_used_only_at_the_pinned_version() {
    let engines = Home::with_litert().json(&["engine", "list"])["engines"].take();
    let installed = engines.as_array().unwrap().iter().find(|engine| engine["kind"] == "litert").unwrap();
    let package = Path::new(installed["library"].as_str().unwrap()).parent().unwrap();
    let run = |version: &str| {
        let (mut home, site) = (Home::without_engine(), "venv/lib/python3.11/site-packages");
        home.write(&format!("{site}/ai_edge_litert-{version}.dist-info/METADATA"), "");
        symlink(package, home.path(&format!("{site}/ai_edge_litert"))).unwrap();
        home.env.push(("VIRTUAL_ENV", home.path("venv")));
        // A file that comes through a pipe has no name for the worker to open.
        let model = std::fs::read(sample("cnn.tflite")).unwrap();
        (home.run(&["engine", "list"]).ok(), home.pipe(&["run", "-", "--offline"], model))
    };
    let (list, ran) = run("2.4.1");
    assert!(list.contains("active environment  in use"), "{list}");
    assert!(ran.ok().contains("classes  f32[1,10]"));
    let (list, ran) = run("2.1.0");
    assert!(list.contains("passed over: not 2.4.1"), "{list}");
    ran.fails(2, &["tfx engine install litert"]);
}

#[test]
fn an_input_that_does_not_fit_is_refused_before_any_engine_is_needed() {
    let run =
        |option, setting| Home::without_engine().run(&["run", &sample("cnn.tflite"), "--offline", option, setting]);
    run("--value", "imag=1").fails(2, &["no input `imag`", "`image`"]);
    run("--value", "image=1,2").fails(2, &["2 values do not fill", "[1,16,16,3]"]);
    run("--input", "image=2,16,16,3").fails(2, &["f32[1,16,16,3]", "does not fit"]);
    run("--dim", "batch=2").fails(2, &["no open dimension `batch`", "fixed in the file"]);
}

#[test]
fn a_profile_fills_the_view_of_times() {
    let home = Home::with_litert();
    let mut pty = Pty::start(&home, (80, 24), &["explore", &sample("cnn.tflite")]);
    pty.sees("q quit").send(":time\r").sees("has no times");
    pty.send(":profile\r").sees("main on cpu").sees("built-in kernels");
    pty.send(":time opcode\r").sees("×1");
}
