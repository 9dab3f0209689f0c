//! The terminal UI, on a terminal.

use std::collections::BTreeSet;
use std::fs;

use rustix::process::Signal;

use crate::support::pty::{Pty, assert_ends, children, eventually, signal};
use crate::support::{Home, graphs, sample};

const SMALL: (u16, u16) = (80, 24);

fn explore(home: &Home, size: (u16, u16), arguments: &[&str]) -> Pty {
    let mut pty = Pty::start(home, size, &[&["explore"], arguments].concat());
    pty.sees("? help");
    pty
}

#[test]
fn the_first_screens() {
    let home = Home::without_engine();
    let mut small = explore(&home, SMALL, &[&sample("mlp.pb")]);
    insta::assert_snapshot!("small", small.sees("MatMul").sees("(assumed)").screen());
    small.send("q").exits(0);
    let mut wide = explore(&home, (160, 30), &[&sample("cnn")]);
    wide.send("/Conv2D(\r").sees("1 of 2 lines").sees("Read by");
    wide.send("n").sees("2 of 2 lines").sees("conv2/Relu Relu").sees(r#"padding "VALID""#);
    wide.send(":q\r").exits(0);
}

fn tab_column(pty: &Pty, tab: &str) -> u16 {
    pty.screen().lines().nth(1).unwrap().split(tab).next().unwrap().chars().count() as u16
}

#[test]
fn stages_functions_and_commands_are_reached_by_keys_and_mouse() {
    let home = Home::new();
    let mut pty = explore(&home, SMALL, &[&sample("cnn")]);
    pty.send(":stage optimized_h\t\r").sees("ENTRY %serving_default").sees("#1 ·").sees("cache miss");
    pty.send("]").sees("convolution  Conv2D").send("v").sees("digraph");
    let click = format!("\x1b[<0;{};2M", tab_column(&pty, " hlo ") + 2);
    pty.send(&click).sees("[hlo]").sees("ENTRY %serving_default");
    pty.send("fthmb\r").sees("`:value size=8,8`");
    pty.send(":value size=4,6\r").sees("ENTRY %thumbnail").sees("size=[4, 6]").sees("#3 ·").sees("refused");
    pty.send(":compiel\r").sees("Did you mean `:compile`?");
    pty.send("c").sees("cache hit");
    pty.send("t").sees("#1").sees("serving_default(image: f32[1,28,28,1], 4 variables)");
    pty.send("qshlo_ser\r").sees("A serialized xla.HloModuleProto");
    pty.send(":export out.pb\r").sees("wrote hlo_serialized");
    pty.send(":\x1b[A\r").sees("`:export! out.pb` replaces it");
    pty.send("?").sees("Pick a function").send("G").sees("optimized_hlo_dot");
    pty.send("qq").exits(0);
}

#[test]
fn the_pane_follows_a_compile_and_hlo_does_not_wait_for_it() {
    let home = Home::new();
    home.write("deep.pbtxt", graphs::deep());
    let mut pty = explore(&home, SMALL, &["deep.pbtxt"]);
    let (mut activities, mut hlo_came_early) = (BTreeSet::new(), false);
    pty.send(":stage hlo\r").until(|screen| {
        let status = screen.split_once("compiling, ").and_then(|(_, rest)| rest.split_once(" · ")?.1.split_once(" ─"));
        activities.extend(status.map(|(activity, _)| activity.to_owned()));
        hlo_came_early |= status.is_some() && screen.contains("ENTRY");
        screen.contains("cache miss")
    });
    assert!(hlo_came_early && activities.contains("lowering") && activities.contains("codegen"), "{activities:?}");
    assert!(activities.iter().filter(|activity| activity.starts_with("passes: ")).count() >= 3, "{activities:?}");
    pty.send("q").exits(0);
}

#[test]
fn a_hung_or_killed_worker_costs_one_compile() {
    let home = Home::new();
    let mut pty = explore(&home, SMALL, &[&sample("mlp.pb")]);
    pty.send(":stage optimized_hlo\r").sees("cache miss");
    let hung = pty.worker();
    signal(hung, Signal::STOP);
    pty.send(":dim batch=2\r").sees("· lowering").send("\x03").sees("the compile was cancelled");
    assert_ends(hung);

    pty.send("c").sees("#3 ·").sees("ENTRY");
    let killed = pty.worker();
    signal(killed, Signal::STOP);
    pty.send(":dim batch=3\r").sees("· lowering");
    signal(killed, Signal::KILL);
    pty.sees("the engine was killed").send("c").sees("#5 ·").sees("f32[3,16]");
    let last = pty.worker();
    pty.send("q").exits(0);
    assert_ends(last);
    assert!(fs::read_dir(home.path("cache/compiles")).unwrap().all(|entry| entry.unwrap().file_name().len() == 64));
}

#[test]
fn a_signal_leaves_no_worker_and_a_sane_terminal() {
    let home = Home::new();
    for fatal in [Signal::TERM, Signal::KILL] {
        let mut pty = explore(&home, SMALL, &[&sample("mlp.pb")]);
        let worker = pty.send(":compile!\r").sees("cache miss").worker();
        signal(pty.pid(), fatal);
        assert_ends(worker);
        if fatal == Signal::TERM {
            pty.exits(143);
        }
    }
}

#[test]
fn a_watched_file_is_followed_through_each_kind_of_save() {
    let home = Home::new();
    home.write("m.pbtxt", graphs::unary("Sin"));
    let mut pty = explore(&home, SMALL, &["m.pbtxt", "--watch", "--dim", "batch=3"]);
    pty.sees("● watching").send(":stage hlo\r").sees("f32[3,4] sine(").send("j").sees(" 5/");

    home.write("m.pbtxt", graphs::unary("Cos"));
    pty.sees("1 node changed (y)").sees("f32[3,4] cosine(").sees(" 5/");
    home.write("m.pbtxt", &graphs::unary("Tanh")[..60]);
    pty.sees("is truncated").sees("last good model").sees("cosine(");
    home.write("new", graphs::unary("Tanh"));
    fs::rename(home.path("new"), home.path("m.pbtxt")).unwrap();
    pty.sees("tanh(").send("q").exits(0);
}

#[test]
fn a_watched_folder_can_be_deleted_and_rewritten() {
    let home = Home::without_engine();
    let save =
        |name: &str| home.write("export/saved_model.pb", fs::read(sample(&format!("{name}/saved_model.pb"))).unwrap());
    save("cnn");
    let mut pty = explore(&home, SMALL, &["export"]);
    pty.send(":watch\r").sees("● watching");
    for (name, input) in [("loop", "input  sequence"), ("transformer", "input  tokens")] {
        fs::remove_dir_all(home.path("export")).unwrap();
        pty.sees("export does not exist");
        save(name);
        pty.sees("reloaded export").sees(input);
    }
    pty.send("q").exits(0);
}

#[test]
fn no_size_of_screen_is_too_small() {
    let mut home = Home::new();
    home.env.push(("NO_COLOR", "1".into()));
    let mut pty = explore(&home, SMALL, &[&sample("cnn")]);
    pty.send(":stage hlo\r").sees("cache miss");
    let tab = pty.parser.screen().cell(1, tab_column(&pty, "[hlo]")).unwrap();
    assert!(tab.inverse() && tab.fgcolor() == vt100::Color::Default);
    // What fills the screen here is gone only once tfx has drawn at the new size.
    let resize = |pty: &mut Pty, (cols, rows): (u16, u16)| {
        pty.resize(cols, rows);
        pty.parser.process(format!("\x1b[H{}", "¤".repeat(usize::from(cols * rows))).as_bytes());
        pty.until(|screen| !screen.contains('¤') && !screen.is_empty());
    };
    for (open, shown, close) in [
        ("\t\t", " Inspect ", "\t"),
        ("f", "thumbnail", "\x03"),
        ("?", "Pick a function", "q"),
        (":stage \t", ":stage source", "\x03"),
        (":stage graph\rjjl", "┃", "]"),
    ] {
        pty.send(open).sees(shown);
        for size in [(2, 2), (9, 3), (30, 8), (300, 2), (3, 90)] {
            resize(&mut pty, size);
        }
        resize(&mut pty, SMALL);
        pty.sees(shown).send(close).until(|screen| !screen.contains(shown));
    }
    // Keys work with no room, too.
    resize(&mut pty, (2, 2));
    pty.send("[jjl\t\t\t?Gqfemb\r");
    resize(&mut pty, SMALL);
    pty.sees("cnn · embed");
    pty.send("q").exits(0);
}

#[test]
fn a_drawing_that_comes_late_leaves_the_user_on_the_stage_that_they_went_to() {
    let home = Home::new();
    let mut pty = explore(&home, SMALL, &[&sample("mlp.pb")]);
    pty.send("c").sees("cache miss");
    let worker = pty.worker();
    signal(worker, Signal::STOP);
    pty.send(":dim batch=5\r:stage optimized_hlo\r:draw\r").sees("· lowering").send(":stage graph\r").sees("[graph]");
    signal(worker, Signal::CONT);
    let screen = pty.sees("#2 ·").until(|screen| !screen.contains("Ctrl-c cancels")).whole_screen();
    assert!(screen.contains("[graph]"), "{screen}");
    pty.send("q").exits(0);
}

#[test]
fn an_export_that_waits_is_not_made_of_something_else() {
    let home = Home::new();
    home.write("other.pbtxt", graphs::unary("Sin"));
    let mut pty = explore(&home, SMALL, &[&sample("mlp.pb")]);
    pty.send("c").sees("cache miss");
    signal(pty.worker(), Signal::STOP);
    pty.send(":dim batch=5\r:export a.hlo hlo\r")
        .sees("· lowering")
        .send(":dim batch=6\r")
        .sees("a.hlo was not written");
    pty.send("c").sees("f32[6,16])").sees("#2 ·");
    signal(pty.worker(), Signal::STOP);
    pty.send(":dim batch=7\r:export b.hlo hlo\r").sees("· lowering").send(":open other.pbtxt\r");
    pty.sees("b.hlo was not written").send("q").exits(0);
    assert!(!home.path("a.hlo").exists() && !home.path("b.hlo").exists());
}

#[test]
fn a_worker_is_started_before_it_is_asked_for_and_again_after_a_cancel() {
    let home = Home::new();
    let mut pty = explore(&home, SMALL, &[&sample("mlp.pb")]);
    eventually(|| !children(pty.pid()).is_empty());
    let spare = pty.worker();
    assert_eq!(pty.send("c").sees("cache miss").worker(), spare);

    signal(spare, Signal::STOP);
    pty.send(":compile!\r").sees("· lowering").send("\x03").sees("cancelled");
    eventually(|| children(pty.pid()).iter().any(|&worker| worker != spare));
}

#[test]
fn a_save_that_leaves_the_function_as_it_was_compiles_nothing() {
    let home = Home::new();
    let graph = graphs::unary("Sin");
    home.write("m.pbtxt", &graph);
    let mut pty = explore(&home, SMALL, &["m.pbtxt", "--watch", "--output", "y"]);
    pty.send(":stage optimized_hlo\r").sees("cache miss");
    // It could not answer now.
    signal(pty.worker(), Signal::STOP);
    home.write("m.pbtxt", graph + &graphs::node("z", "Cos", &["x"], graphs::FLOAT));
    pty.sees("cache hit").sees(" sine(").send("q").exits(0);
}
