//! A hostile machine: no room, no permission, rivals and sudden ends.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use prost::Message;
use rustix::process::Signal;
use tfx_model::{DType, Value};
use tfx_proto::tensorflow::attr_value::Value as Attr;
use tfx_proto::tensorflow::{AttrValue, GraphDef, NodeDef};

use crate::support::pty::{Pty, assert_ends, children, eventually, signal};
use crate::support::{BINARY, Home, graphs, sample};

fn names(home: &Home, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(home.path(folder)).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
}

/// No file can grow past a few kilobytes, as on a disk that fills.
fn cramped(home: &Home, arguments: &[&str]) -> (Option<i32>, String) {
    let shell = [&["-c", r#"trap '' XFSZ; ulimit -f 4; exec "$@""#, "sh", BINARY], arguments].concat();
    let output = home.process("sh", &shell).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_a_note() {
    let home = Home::new();
    home.write("cache", "a file, where a folder is wanted");
    let report = home.json(&["compile", &sample("mlp.pb")]);
    assert!(report["peak_bytes"].as_u64() > Some(0));
    assert!(report["notes"][0].as_str().unwrap().starts_with("not cached in"));
}

#[test]
fn a_full_disk_leaves_no_half_of_a_compile_or_of_an_export() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    let (status, message) = cramped(&home, &["compile", &mlp]);
    assert!(status == Some(2) && message.contains("XLA cannot write its dump"), "{message}");
    assert_eq!(names(&home, "cache/compiles"), [""; 0]);

    home.run(&["explore", &mlp, "-c", ":stage passes"]).ok();
    home.write("out/kept.hlo", "mine");
    for export in [":export out/kept.hlo optimized_hlo", ":export out/dump/"] {
        let (status, message) = cramped(&home, &["explore", &mlp, "-c", export]);
        assert!(status == Some(2) && message.contains("cannot write out/"), "{message}");
    }
    assert_eq!(fs::read_to_string(home.path("out/kept.hlo")).unwrap(), "mine");
    assert_eq!(names(&home, "out"), ["kept.hlo"]);
}

#[test]
fn rivals_on_one_cache_agree() {
    let home = Home::new();
    let mut command = home.process(BINARY, &["ir", &sample("mlp.pb"), "--stage", "optimized_hlo"]);
    let rivals: Vec<_> =
        (0..3).map(|_| command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()).collect();
    let texts: Vec<_> = rivals.into_iter().map(|rival| rival.wait_with_output().unwrap().stdout).collect();
    assert!(texts[0].starts_with(b"HloModule") && texts.iter().all(|text| *text == texts[0]));
    assert_eq!(names(&home, "cache/compiles").len(), 1);
}

#[test]
fn what_a_killed_tfx_left_is_cleared_and_a_live_one_keeps_its_own() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    home.write("deep.pbtxt", graphs::deep());
    let mut killed = home.process(BINARY, &["compile", "deep.pbtxt"]).spawn().unwrap();
    let dumps = |name: &String| !names(&home, &format!("cache/compiles/{name}/dump")).is_empty();
    eventually(|| names(&home, "cache/compiles").iter().any(dumps));
    let (left, worker) = (names(&home, "cache/compiles"), children(killed.id())[0]);
    killed.kill().and_then(|()| killed.wait()).unwrap();
    assert_ends(worker);

    let mut live = Pty::start(&home, (80, 24), &["explore", &mlp]);
    eventually(|| names(&home, "cache/compiles").len() == 2 && !children(live.pid()).is_empty());
    live.send("c").sees("cache miss");
    let before = names(&home, "cache/compiles");
    assert!(!left.is_empty() && left.iter().all(|name| !before.contains(name)), "{before:?}");
    assert!(before.iter().any(|name| name.starts_with("tfx-scratch")), "{before:?}");
    for name in &before {
        let folder = File::open(home.path("cache/compiles").join(name)).unwrap();
        folder.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    }
    home.run(&["compile", &mlp, "--dim", "batch=2"]).ok();
    let after = names(&home, "cache/compiles");
    assert!(before.iter().all(|name| after.contains(name)), "{before:?} {after:?}");
}

#[test]
fn a_file_that_is_truncated_while_open_ends_no_session() {
    let home = Home::new();
    // Weights this large stay in the file until a compile needs them.
    let weights = Value { dtype: DType::F32, dims: vec![4096], bytes: vec![0; 4 * 4096] }.to_proto();
    let attr = [("value", Attr::Tensor(weights.into())), ("dtype", Attr::Type(DType::F32.number()))];
    let attr = attr.map(|(name, value)| (name.into(), AttrValue { value: Some(value) })).into();
    let node = vec![NodeDef { name: "w".into(), op: "Const".into(), attr, ..NodeDef::default() }];
    let whole = GraphDef { node, ..GraphDef::default() }.encode_to_vec();
    home.write("m.pb", &whole);
    let mut pty = Pty::start(&home, (80, 24), &["explore", "m.pb", "--output", "w"]);
    pty.sees("[graph]");
    home.write("m.pb", &whole[..100]);
    pty.send(":stage hlo\r").sees("is truncated");
    home.write("m.pb", &whole);
    pty.send("c").sees("cache miss").send("q").exits(0);
}

#[test]
fn a_hangup_ends_tfx_and_its_spare_worker() {
    let home = Home::new();
    for front_end in [&[][..], &["--repl"]] {
        let mut pty = Pty::start(&home, (20, 5), &[&["explore", &sample("mlp.pb")], front_end].concat());
        eventually(|| !children(pty.pid()).is_empty());
        let worker = pty.worker();
        signal(pty.pid(), Signal::HUP);
        pty.exits(129);
        assert_ends(worker);
        assert_eq!(names(&home, "cache/compiles"), [""; 0]);
    }
}

#[test]
fn a_terminal_that_closes_leaves_nothing_in_the_cache() {
    let home = Home::new();
    let script = "import os, pty, sys
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
while not os.path.exists('cache/compiles') or not os.listdir('cache/compiles'): pass
os.close(terminal)
os.waitpid(pid, 0)";
    assert!(home.process("python3", &["-c", script, BINARY, "explore", &sample("mlp.pb")]).status().unwrap().success());
    assert_eq!(names(&home, "cache/compiles"), [""; 0]);
}

#[test]
fn a_session_outlives_its_entries_in_the_cache() {
    let home = Home::new();
    let script = ["-c", ":export a/", "-c", ":memory", "-c", ":export b/", "-c", ":cost", "-c", ":pass 1"];
    // Each compile evicts the one before.
    let printed = home.run(&[&["explore", &sample("mlp.pb"), "--cache-size", "1"][..], &script].concat()).ok();
    assert!(printed.contains("XLA allocates") && names(&home, "a").len() > 9);
    assert_eq!(names(&home, "a").len(), names(&home, "b").len());
}

#[test]
fn an_export_fills_a_folder_that_exists_and_does_not_replace_it() {
    let home = Home::new();
    fs::create_dir(home.path("here")).unwrap();
    let script = r#"cd here && "$0" explore "$1" -c ':export ./' && "$0" info ."#;
    assert!(home.process("sh", &["-c", script, BINARY, &sample("mlp.pb")]).output().unwrap().status.success());
    assert!(names(&home, "here").iter().all(|name| !name.starts_with('.')));
}

#[test]
fn a_recompile_that_fails_keeps_the_entry() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    home.run(&["compile", &mlp]).ok();
    home.run(&["explore", &mlp, "--timeout", "0.001", "-c", ":compile!"]).fails(2, &["stopped"]);
    assert_eq!(home.json(&["compile", &mlp])["cached"], true);
}
