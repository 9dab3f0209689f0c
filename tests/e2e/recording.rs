//! Programs that tfx runs. They replay the sample recording's real dump, so that no test here needs a framework.

use std::fs;

use rustix::process::Signal;

use crate::support::pty::{Pty, assert_ends, cursor_line, eventually, signal};
use crate::support::{Home, sample};

/// Puts one of the sample's two modules where XLA would dump it.
fn dump(module: &str) -> String {
    let to = r#""$TFX_RECORDING/process_1""#;
    format!("mkdir -p {to} new; cp -r {}/process_*/module_{module}.* new; mv new/* {to}\n", sample("recording"))
}

fn home() -> Home {
    let mut home = Home::without_engine();
    home.write("recur.py", fs::read(sample("recur.py")).unwrap());
    home.write("tmp/.keep", "");
    home.env.push(("TMPDIR", home.path("tmp")));
    home
}

fn live(home: &Home, script: &str, options: &[&str]) -> Pty {
    home.write("main.sh", script);
    Pty::start(home, (80, 24), &[&["explore"], options, &["--", "sh", "main.sh"]].concat())
}

fn pid(home: &Home, file: &str) -> u32 {
    let read = || fs::read_to_string(home.path(file)).ok()?.trim().parse().ok();
    eventually(|| read().is_some());
    read().unwrap()
}

#[test]
fn the_sample_of_version_1_opens_whole() {
    let source = Home::without_engine().json(&["source", &sample("recording")]);
    // Three turns of a product of 8x4 by 4x4, and of an addition. The loop's counter adds 3, and is compared 4 times.
    assert_eq!(source["lines"][0]["flops"], 3 * (2 * 8 * 4 * 4 + 8 * 4) + 3 + 4);
    assert_eq!((&source["lines"][0]["file"], &source["lines"][0]["line"]), (&"recur.py".into(), &10.into()));
    assert!(
        Home::without_engine().run(&["source", &sample("recording")]).ok().contains("jnp.tanh(state @ weights + 1)")
    );
    let recompiles = Home::without_engine().json(&["recompiles", &sample("recording")]);
    assert_eq!(recompiles["functions"][0]["causes"][0]["kind"], "shape");
}

#[test]
fn record_passes_the_streams_and_the_status_through_and_keeps_what_was_compiled() {
    let home = home();
    let script = dump("0000") + "cat; printf '\\033[1mbold\\n' >&2; exit 7";
    let ran = home.pipe(&["record", "--", "sh", "-c", &script], "typed\n");
    assert_eq!((ran.status, ran.out.as_str()), (7, "typed\n"));
    assert!(
        ran.err.starts_with("\x1b[1mbold\n") && ran.err.contains("1 module. Open it with `tfx explore tfx-recording`")
    );
    fs::remove_file(home.path("recur.py")).unwrap();
    assert!(home.run(&["source", "tfx-recording"]).ok().contains("jnp.tanh"));

    assert_eq!(home.run(&["record", "--", "sh", "-c", "kill -9 $$"]).status, 128 + 9);
    home.run(&["info", "tfx-recording-2"]).fails(2, &["holds no module", "status 137", "jit_compile=True"]);
    home.run(&["record", "-o", "tfx-recording", "--", "true"]).fails(2, &["is not empty"]);
}

#[test]
fn record_passes_a_signal_on_and_still_finishes_the_recording() {
    let home = home();
    let script = dump("0000") + "echo $$ > pid; exec sleep 1000";
    let mut tfx = home.process(crate::support::BINARY, &["record", "--", "sh", "-c", &script]).spawn().unwrap();
    let program = pid(&home, "pid");
    signal(tfx.id(), Signal::TERM);
    assert_eq!(tfx.wait().unwrap().code(), Some(128 + 15));
    assert_ends(program);
    home.run(&["source", "tfx-recording"]).ok();
}

#[test]
fn only_a_program_after_the_dashes_is_run() {
    let home = home();
    home.write("train.py", "open('ran', 'w')");
    home.run(&["explore", "train.py"]).fails(2, &["train.py", "tfx explore -- python train.py"]);
    home.run(&["explore", "--", "train.py"]).fails(2, &["-- python train.py"]);
    home.run(&["record", "--", "no-such-program"]).fails(2, &["no program `no-such-program`"]);
    assert!(!home.path("ran").exists() && !home.path("tfx-recording").exists());
    // `--` also ends the options.
    assert!(home.run(&["explore", "-c", ":info", "--", &sample("mlp.pb")]).ok().contains("main"));
}

#[test]
fn a_damaged_or_later_recording_is_named_and_a_manifest_cannot_point_outside() {
    let home = home();
    home.run(&["explore", &sample("recording"), "-c", ":export copy/"]).ok();
    let manifest = fs::read_to_string(home.path("copy/recording.json")).unwrap();
    home.write("secret.txt", "private\n".repeat(20));
    home.write("copy/recording.json", manifest.replace(r#""file": "recur.py""#, r#""file": "../../secret.txt""#));
    let shown = home.run(&["source", "copy"]).ok();
    assert!(shown.contains("recur.py is not here") && !shown.contains("private"), "{shown}");
    home.write("copy/recording.json", format!("\u{feff}{}", manifest.replace('\n', "\r\n")));
    assert!(home.run(&["source", "copy"]).ok().contains("jnp.tanh"));
    home.write("copy/recording.json", manifest.replace(r#""version": 1"#, r#""version": 2"#));
    home.run(&["info", "copy"]).fails(2, &["version 2", "later tfx"]);
    home.write("copy/recording.json", &manifest[..40]);
    home.run(&["info", "copy"]).fails(2, &["damaged recording.json"]);
}

#[test]
fn a_script_waits_for_the_program_and_keeps_its_output_off_standard_output() {
    let home = home();
    let script = format!("echo chatter; {}", dump("0002"));
    let ran = home.run(&["explore", "--json", "-c", ":rerun", "-c", ":diff", "--", "sh", "-c", &script]);
    let answers: Vec<serde_json::Value> = ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((&answers[0]["run"], &answers[1]["equal"]), (&2.into(), &true.into()));
    assert!(ran.err.contains("chatter"));
    home.run(&["explore", "-c", ":cost", "--", "sh", "-c", "exit 3"]).fails(2, &["status 3", "before it compiled"]);
}

#[test]
fn modules_appear_as_they_compile_and_enter_goes_from_a_line_to_its_hlo_and_back() {
    let home = home();
    home.fifo("go");
    let script = format!("echo warming up; cat go; {}cat go; {}echo done", dump("0000"), dump("0002"));
    let mut pty = live(&home, &script, &[]);
    pty.sees("warming up").sees("run 1 is running");
    home.write("go", "");
    pty.sees("· jit_recur").sees("[overview]").send("]").sees("[source]");
    home.write("go", "");
    // The second has the larger batch.
    pty.sees("· jit_recur#2").sees("run 1 ended").until(|screen| cursor_line(screen).contains("10 │     state = "));
    pty.send("\r").sees("[optimized_hlo]").until(|screen| cursor_line(screen).contains("= f32[8,4] dot("));
    pty.send("\r").sees("[source]").until(|screen| cursor_line(screen).contains("10 │"));
    pty.send("}").until(|screen| cursor_line(screen).contains("11 │"));
    pty.send("q").exits(0);
    assert_eq!(fs::read_dir(home.path("tmp")).unwrap().count(), 1);
}

#[test]
fn a_save_runs_it_again_and_a_broken_run_leaves_the_last_one() {
    let home = home();
    let mut pty = live(&home, &dump("0000"), &["--watch"]);
    pty.sees("run 1 ended");
    home.write("main.sh", dump("0002"));
    pty.sees("run 2 ended").sees("`:diff` compares it with run 1");
    pty.send(":diff\r").sees("run 1 → now").send("q");
    home.write("main.sh", "echo NameError; exit 1");
    pty.sees("run 3 failed with status 1").sees("NameError");
    let screen = pty.whole_screen();
    assert!(screen.contains("run 2  ● watching") && screen.contains("state = "), "{screen}");
    // The HLO names this file, so it is watched too.
    home.write("recur.py", "# edited");
    pty.sees("run 4 failed").send("q").exits(0);
}

#[test]
fn ctrl_c_stops_a_stubborn_program_and_its_children_and_keeps_the_session() {
    let home = home();
    let script = dump("0000") + "trap '' INT HUP; setsid sleep 1000 & echo $! > child; echo $$ > pid; yes flood";
    let mut pty = live(&home, &script, &[]);
    let (program, child) = (pid(&home, "pid"), pid(&home, "child"));
    pty.sees("[overview]").sees("flood").send("\x03").sees("run 1 was stopped");
    [program, child].into_iter().for_each(assert_ends);
    pty.send(":export kept/\r").sees("wrote the recording");
    fs::remove_file(home.path("pid")).unwrap();
    pty.send("r").sees("run 2 is running");
    let program = pid(&home, "pid");
    pty.send("q").exits(0);
    assert_ends(program);
    home.run(&["source", "kept"]).ok();
}

#[test]
fn a_program_that_compiles_nothing_and_prints_escape_codes_gets_a_clear_screen() {
    let home = home();
    let script = r"printf '\033[?1049l\033[2J\033]0;title\007\033[31mred\n10%%\r99%%\n'; printf '\033[?25l' > /dev/tty";
    let mut pty = live(&home, script, &[]);
    pty.sees("It compiled nothing").sees("jit_compile=True").sees("│red ").sees("│99% ");
    assert!(pty.parser.screen().alternate_screen());
    home.write("main.sh", dump("0000"));
    pty.send("r").sees("[overview]").sees("run 2 ended").send("q").exits(0);
}

#[test]
fn the_file_that_fails_to_load_is_watched_and_one_that_the_program_writes_is_not() {
    let home = home();
    home.write("main.py", "import sys; open(sys.argv[1], 'w').write('a: 1'); import model");
    home.write("model.py", "not Python");
    let mut pty = Pty::start(&home, (80, 24), &["explore", "--watch", "--", "python3", "-m", "main", "out.yaml"]);
    pty.sees("run 1 failed");
    home.write("model.py", "print('mended')");
    pty.sees("run 2 ended").sees("mended");
    home.write("model.py", "print('again')");
    pty.sees("run 3 ended").sees("│again").send("q").exits(0);
}
