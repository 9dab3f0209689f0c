//! Away from the terminal UI, the user's program runs to its end before the first command.

use std::time::{Duration, Instant};

use anyhow::Result;
use tfx_record::Live;
use tfx_session::RunMode;

use crate::console::print;
use crate::event::Event;
use crate::signals::{SIGINT, Signalled};
use crate::startup::Startup;

/// How often the program's output and signals are looked at.
const POLL: Duration = Duration::from_millis(25);

/// Its output goes to standard error, since standard output is for results. In the REPL, Ctrl-c stops only the program.
pub fn wait_for_end(startup: &Startup, live: &Live) -> Result<()> {
    live.program.caveat().inspect(|caveat| print::note(caveat));
    let (run, mut next) = (live.current(), 0);
    loop {
        let (ending, output) = (run.wait(POLL), run.output());
        let end = if ending.is_some() { output.range().end } else { output.ended_lines() };
        let lines: Vec<String> = (next.max(output.range().start)..end).map(|number| output.line(number)).collect();
        drop(output);
        // A subcommand stops the program once it has what it needs, and the traceback from that is no news.
        let is_cut_short = startup.engine.mode == RunMode::OneShot && run.was_stopped();
        lines.iter().filter(|_| !is_cut_short).for_each(|line| print::note(line));
        next = end;
        if let Some(ending) = ending {
            if ending.status != 0 && !is_cut_short {
                print::note(&format!("{} {ending}", startup.origin));
            }
            return Ok(());
        }
        for event in startup.events.wait(Some(Instant::now())) {
            match event {
                Event::Signal(SIGINT) if startup.engine.mode == RunMode::Interactive => _ = run.stop(),
                Event::Signal(signal) => return Err(Signalled(signal).into()),
                _ => {}
            }
        }
    }
}
