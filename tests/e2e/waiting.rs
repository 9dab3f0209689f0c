//! Keys, signals and results that come while tfx is at work.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::Signal;

use crate::support::pty::{Pty, children, eventually, feed, signal};
use crate::support::{BINARY, Home, graphs, sample};

#[test]
fn ctrl_c_ends_a_layout_and_brings_the_last_drawing_back() {
    let home = Home::without_engine();
    home.write("m.pbtxt", graphs::tangled());
    let mut pty = Pty::start(&home, (80, 24), &["explore", "m.pbtxt"]);
    pty.sees("▸ tangle").until(|screen| !screen.contains("Ctrl-c cancels"));
    // All above the status line and the hints.
    let drawing = |screen: String| screen.lines().take(22).collect::<Vec<_>>().join("\n");
    let before = drawing(pty.whole_screen());
    let during = pty.send("Z").sees("Laying the graph out").whole_screen();
    pty.send("\x03").sees("cancelled").sees("▸ tangle");
    assert_eq!(drawing(pty.whole_screen()), before);
    let status = during.lines().nth(22).unwrap();
    assert!(status.contains("Laying the graph out") && status.contains("Ctrl-c cancels"), "{during}");

    let after = pty.send("j").sees("┃ ▸ tangle").whole_screen();
    assert!(!after.contains("Laying the graph out"), "{after}");
    pty.send("q").exits(0);
}

#[test]
fn a_page_waits_until_the_prompt_closes() {
    let home = Home::new();
    let mut pty = Pty::start(&home, (100, 24), &["explore", &sample("refused.pbtxt"), "--output", "Tanh"]);
    pty.sees("┃").send("c").sees("cache miss");
    let worker = pty.worker();
    signal(worker, Signal::STOP);
    pty.send(":output!\rb").sees("Ctrl-c cancels").send(":find half a thou").sees(":find half a thou");
    signal(worker, Signal::CONT);
    let page = "has 2 blockers";
    pty.until(|screen| screen.contains("is ready") || screen.contains(page));
    assert!(!pty.screen().contains(page), "the page has replaced the prompt:\n{}", pty.screen());
    pty.send("ght").sees(":find half a thought").send("\x1b").sees(page).send("qq").exits(0);
}

fn opening_a_fifo(home: &Home) -> Pty {
    home.fifo("m.pbtxt");
    let mut pty = Pty::start(home, (100, 24), &["explore", "m.pbtxt"]);
    pty.sees("Opening").sees("Ctrl-c cancels");
    pty
}

#[test]
fn keys_that_come_while_the_file_opens_take_effect_afterwards() {
    let home = Home::without_engine();
    let mut pty = opening_a_fifo(&home);
    pty.send(":dim batch=7\r:node y\r");
    feed(home.path("m.pbtxt")).write_all(graphs::unary("Sin").as_bytes()).unwrap();
    pty.sees("┃ Sin").sees("7,4]").send("q").exits(0);
}

#[test]
fn a_file_that_turns_out_bad_ends_the_ui_with_its_message() {
    let home = Home::without_engine();
    let mut pty = opening_a_fifo(&home);
    feed(home.path("m.pbtxt")).write_all(&graphs::unary("Sin").as_bytes()[..60]).unwrap();
    pty.exits(2);
    assert!(pty.screen().starts_with("error: m.pbtxt is truncated"), "{}", pty.screen());
}

#[test]
fn sigterm_ends_the_ui_while_the_file_opens() {
    let home = Home::without_engine();
    let mut pty = opening_a_fifo(&home);
    signal(pty.pid(), Signal::TERM);
    pty.exits(143);
}

/// A tfx with no terminal, which a test that fails does not leave behind.
struct Running(Child);

impl Running {
    fn start(home: &Home, arguments: &[&str]) -> Self {
        Self(home.process(BINARY, arguments).stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap())
    }

    /// The status as a shell gives it, which is the same for an exit with 143 and for the signal itself.
    fn terminate(&mut self) -> Option<i32> {
        assert_eq!(children(self.0.id()), [0; 0], "the work is to be tfx's own");
        signal(self.0.id(), Signal::TERM);
        eventually(|| self.0.try_wait().unwrap().is_some());
        let status = self.0.wait().unwrap();
        status.code().or(status.signal().map(|signal| 128 + signal))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn sigterm_ends_a_command_that_is_busy() {
    let home = Home::without_engine();
    home.write("m.pbtxt", graphs::tangled());
    let mut tfx = Running::start(&home, &["explore", "m.pbtxt", "--json", "-c", ":device", "-c", ":unfold"]);
    let mut lines = BufReader::new(tfx.0.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("cpu"));
    assert_eq!(tfx.terminate(), Some(143));
    assert!(lines.next().is_none(), "the layout was waited for");
}

#[test]
fn sigterm_ends_a_command_whose_output_is_not_read() {
    let home = Home::without_engine();
    let lines: String = (0..40_000).map(|number| format!("  p{number} = f32[8,4] parameter({number})\n")).collect();
    home.write("m.hlo", format!("HloModule m\nENTRY e {{\n{lines}}}\n"));
    let mut tfx = Running::start(&home, &["ir", "m.hlo"]);
    // It has begun to write far more than a pipe holds.
    tfx.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    assert_eq!(tfx.terminate(), Some(143));
}

#[test]
fn sigterm_ends_a_command_whose_input_does_not_come() {
    let home = Home::without_engine();
    home.fifo("fifo");
    for arguments in [&["info", "fifo"][..], &["diff", &sample("jax_dump"), "fifo"]] {
        let mut tfx = Running::start(&home, arguments);
        let _silent_writer = feed(home.path("fifo"));
        assert_eq!(tfx.terminate(), Some(143), "{arguments:?}");
    }
}
