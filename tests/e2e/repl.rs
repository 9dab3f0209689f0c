//! The line REPL, on a terminal.

use rustix::process::Signal;

use crate::support::pty::{Pty, assert_ends, children, eventually, resume, signal};
use crate::support::{Home, graphs, sample};

#[test]
fn it_completes_hints_and_remembers() {
    let (home, cnn) = (Home::without_engine(), sample("cnn"));
    let mut pty = Pty::repl(&home, &[&cnn]);
    pty.send(":fn ").sees("[NAME]").send("emb\t\r").sees("embed>");
    pty.send(":nope\r").sees("no command `:nope`");
    pty.at_prompt().send(":input im\t4,28,28,1\r").sees("image = f32[4,28,28,1]");
    pty.at_prompt().send("\x04").exits(0);

    let mut pty = Pty::start(&home, (80, 24), &["explore", &cnn]);
    pty.sees("? help").send(":fn\x1b[A\r").sees("cnn · embed").send("q").exits(0);
    let mut pty = Pty::repl(&home, &[&cnn]);
    pty.send("\x1b[A\x1b[A").sees(":input image=4,28,28,1");
    signal(pty.pid(), Signal::TERM);
    pty.exits(143);
}

#[test]
fn ctrl_c_and_a_killed_worker_end_the_compile_and_not_the_session() {
    let home = Home::new();
    let mut pty = Pty::repl(&home, &[&sample("mlp.pb")]);
    for (round, message) in [(1, "the compile was cancelled"), (2, "the engine was killed")] {
        pty.send(":compile!\r").until(|screen| screen.matches("Slowest of").count() == round);
        let worker = pty.at_prompt().worker();
        signal(worker, Signal::STOP);
        // The line of the cancelled compile may still be above.
        pty.send(":compile!\r").until(|screen| screen.ends_with("· lowering"));
        match round {
            1 => drop(pty.send("\x03")),
            _ => signal(worker, Signal::KILL),
        }
        pty.sees(message).at_prompt();
        assert_ends(worker);
    }
    pty.send(":stage optimized_hlo\r").sees("ENTRY");
    pty.at_prompt().send(":quit\r").exits(0);
}

#[test]
fn a_watch_speaks_at_the_prompt() {
    let home = Home::new();
    home.write("m.pbtxt", graphs::unary("Sin"));
    let mut pty = Pty::repl(&home, &["m.pbtxt"]);
    pty.send(":watch\r").sees("watching m.pbtxt").at_prompt().send(":stage optimized_hlo\r").sees("sine(");
    pty.at_prompt().send(":sta");
    home.write("m.pbtxt", graphs::unary("Tanh"));
    pty.sees("reloaded m.pbtxt: 1 node changed (y)").sees("compiled main(x: f32[1,4])");
    pty.send("ge\r").sees("tanh(").at_prompt().send(":q\r").exits(0);
}

#[test]
fn a_command_that_was_cancelled_works_the_next_time() {
    let mut stuck = Vec::new();
    for (command, answer) in [
        (":cost", "FLOPs"),
        (":memory", "XLA allocates"),
        (":history arg0.1", "from the start"),
        (":diff", "They differ"),
    ] {
        let home = Home::new();
        let mut pty = Pty::repl(&home, &[&sample("mlp.pb")]);
        pty.send(":compile\r").sees("Slowest of").at_prompt().send(":dim batch=2\r").sees("batch=2,").at_prompt();
        let stopped = pty.worker();
        signal(stopped, Signal::STOP);
        pty.send(command).send("\r");
        // Passes need a worker with other flags, which takes the place of the first.
        if command.starts_with(":history") {
            let other = || children(pty.pid()).into_iter().find(|&worker| worker != stopped);
            eventually(|| other().is_some());
            signal(other().unwrap(), Signal::STOP);
        }
        pty.sees("compiling").send("\x03").sees("cancelled").at_prompt();
        // One that was stopped can be a spare, which the cancel has left alone.
        children(pty.pid()).into_iter().for_each(resume);
        pty.send(command).send("\r").until(|screen| screen.contains(answer) || screen.matches("cancelled").count() > 1);
        if !pty.screen().contains(answer) {
            stuck.push(command);
        }
        pty.at_prompt().send(":quit\r").exits(0);
    }
    assert!(stuck.is_empty(), "{stuck:?} say \"cancelled\" again");
}
