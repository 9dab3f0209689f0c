//! Scripts: commands from `-c`, or from standard input.

use std::io::{self, BufRead, BufReader};
use std::thread;

use anyhow::Result;

use crate::commands::line;
use crate::commands::subcommands::named;
use crate::console::driver::Console;
use crate::console::print;
use crate::event::Event;

/// Stops at the first command that fails.
pub fn run(console: &mut Console, texts: &[String]) -> Result<()> {
    for line in texts.iter().flat_map(|text| text.lines()) {
        if !console.has_quit
            && let Some(job) = line::parse(line)?
        {
            console.run(job)?;
        }
    }
    Ok(())
}

/// An empty script stands for `:info`.
pub fn run_piped(console: &mut Console) -> Result<()> {
    let sender = console.startup.events.sender();
    thread::spawn(move || {
        let text =
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin());
        let lines = BufReader::new(text).split(b'\n').map_while(Result::ok);
        let lines = lines.map(|line| Some(String::from_utf8_lossy(&line).into_owned()));
        lines.chain([None]).try_for_each(|line| sender.send(Event::Line(line)).map_err(drop))
    });
    let mut is_empty = true;
    while !console.has_quit
        && let Some(line) = console.next_line(&mut print::note)?
    {
        is_empty &= line.trim().is_empty();
        run(console, &[line])?;
    }
    if is_empty { console.run(named("info")) } else { Ok(()) }
}
