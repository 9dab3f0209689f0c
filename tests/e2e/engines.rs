//! Finding and installing engines. The installer's tests give pip a small local wheel.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread;

use serde_json::{Value, json};
use tfx_compile::Error;
use tfx_compile::engine::{CPU, Package, Store, Wheel};

use crate::support::{ENGINES, Home, sample};

const WHEEL: &str = "wheels/tensorflow_cpu-2.22.0-py3-none-any.whl";

/// Gives the wheel's SHA-256.
pub fn write_wheel(home: &Home) -> String {
    home.write(WHEEL, "");
    let mut wheel = zip::ZipWriter::new(File::create(home.path(WHEEL)).unwrap());
    for (name, contents) in [
        ("tensorflow/libtensorflow_cc.so.2", "cc"),
        ("tensorflow/libtensorflow_framework.so.2", "framework"),
        ("tensorflow_cpu-2.22.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tensorflow_cpu\nVersion: 2.22.0\n"),
        ("tensorflow_cpu-2.22.0.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n"),
    ] {
        wheel.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        wheel.write_all(contents.as_bytes()).unwrap();
    }
    wheel.finish().unwrap();
    String::from_utf8(home.process("sha256sum", &[WHEEL]).output().unwrap().stdout[..64].into()).unwrap()
}

/// For `PIP_FIND_LINKS`, which pip splits at spaces.
pub fn wheels_url(home: &Home) -> PathBuf {
    format!("file://{}", home.path("wheels").display()).replace(' ', "%20").into()
}

fn contents(folder: &Path) -> Vec<String> {
    let names = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name != ".lock").collect()
}

#[test]
fn an_install_survives_an_interruption_and_a_rival() {
    let home = Home::without_engine();
    let (sha256, wheel, store) = (write_wheel(&home), home.path(WHEEL), Store(home.path("engines")));
    let wheels = [Wheel { requirement: wheel.to_str().unwrap(), sha256: &sha256, ..CPU.wheels[0] }];
    let package = Package { wheels: &wheels, ..CPU };
    let stopped = store
        .install(&package, &mut |progress| if progress.step == "unpacking" { Err(Error::Cancelled) } else { Ok(()) });
    assert!(stopped.is_err() && contents(&store.0).is_empty());

    home.write("engines/.staging-of-a-killed-install/part", "");
    let install = || {
        let mut unpacked = false;
        let mut note = |progress: tfx_compile::engine::Installing| {
            unpacked |= progress.step == "unpacking";
            Ok(())
        };
        assert_eq!(fs::read(store.install(&package, &mut note).unwrap().library).unwrap(), b"cc");
        unpacked
    };
    let [one, other] =
        thread::scope(|scope| [scope.spawn(install), scope.spawn(install)].map(|thread| thread.join().unwrap()));
    assert_ne!(one, other);
    assert_eq!(contents(&store.0), ["cpu-2.22.0"]);

    assert!(home.run(&["engine", "remove"]).ok().contains("Removed"));
    assert!(contents(&store.0).is_empty());
}

#[test]
fn the_first_compile_announces_the_size_and_checks_the_wheel() {
    let mut home = Home::without_engine();
    write_wheel(&home);
    home.env.extend([("PIP_NO_INDEX", "1".into()), ("PIP_FIND_LINKS", wheels_url(&home))]);
    let ran = home.run(&["compile", &sample("mlp.pb")]);
    assert!(ran.err.contains("294 MB"));
    ran.fails(2, &["SHA-256", "nothing was installed"]);
    assert!(contents(&home.path("engines")).is_empty());

    fs::remove_file(home.path(WHEEL)).unwrap();
    home.run(&["engine", "install"]).fails(2, &["pip could not fetch"]);
    home.env.push(("PATH", home.path("nothing")));
    home.run(&["engine", "install"]).fails(2, &["Install pip"]);
}

#[test]
fn offline_with_no_engine_says_what_to_type() {
    let (home, mlp) = (Home::without_engine(), sample("mlp.pb"));
    home.run(&["compile", &mlp, "--offline"]).fails(2, &["`tfx engine install`"]);
    assert!(
        home.run(&["explore", &mlp, "--offline", "-c", ":stage graph", "-c", ":signature"])
            .ok()
            .contains("main,float [1,16]")
    );
    assert!(!home.path("engines").exists());
}

#[test]
fn the_order_is_given_then_environment_then_own() {
    let mut home = Home::new();
    for (prefix, version) in [("old", "2.15.1"), ("conda", "2.19.1")] {
        home.write(&format!("{prefix}/lib/python3.11/site-packages/tensorflow/libtensorflow_cc.so.2"), "not a library");
        home.write(&format!("{prefix}/lib/python3.11/site-packages/tensorflow-{version}.dist-info/METADATA"), "");
    }
    let active = |home: &Home, options: &[&str]| {
        let list = home.json(&[&["engine", "list"], options].concat());
        let active: Vec<&Value> = list["engines"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|engine| engine["active"] == true && engine["kind"] == "cpu")
            .collect();
        json!([active[0]["origin"], active[0]["version"]])
    };
    home.env.push(("VIRTUAL_ENV", home.path("old")));
    assert_eq!(active(&home, &[]), json!(["installed", "2.22.0"]));
    home.env.push(("CONDA_PREFIX", home.path("conda")));
    assert_eq!(active(&home, &[]), json!(["environment", "2.19.1"]));
    assert_eq!(active(&home, &["--engine", "old"]), json!(["given", "2.15.1"]));

    home.run(&["compile", &sample("mlp.pb")]).fails(2, &["conda", "does not load"]);
    let bare = ENGINES.join("cpu-2.22.0/libtensorflow_cc.so.2");
    assert_eq!(home.json(&["compile", &sample("mlp.pb"), "--engine", bare.to_str().unwrap()])["engine"], "2.22.0");
}
