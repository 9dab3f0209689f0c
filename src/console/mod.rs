//! The front ends that print: subcommands, scripts and the REPL.

mod meter;
mod print;
mod repl;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::Path;
use std::thread;

use anyhow::Result;
use tfx_views::text::printable;

pub use self::meter::{Meter, activity};
pub use self::print::{print_error, print_lines};
use crate::cli::Target;
use crate::commands;
use crate::event::{Event, Events};
use crate::report::{Body, Reply, Report};
use crate::session::{Notice, Session, Style};
use crate::signals::{SIGINT, Signalled};
use crate::stage::Stage;

pub struct Console {
    pub session: Session,
    pub events: Events,
    /// Lines that came in while a command was running.
    queued: VecDeque<Option<String>>,
    quit: bool,
    found: bool,
}

/// Ends tfx with the status of a finding, which has been printed already.
#[derive(Debug, thiserror::Error)]
#[error("there was a finding")]
pub struct Finding;

impl Console {
    /// Opens the file, and runs the commands that the options stand for.
    pub fn open(target: &Target, style: Style) -> Result<Self> {
        let (events, config) = (Events::default(), target.compile_config(style)?);
        let mut session = Session::open(&target.path, target.open_options(), config, style, events.sender())?;
        (session.min_cluster_size, session.wants_json) = (target.min_cluster_size, target.json);
        let mut console = Self { session, events, queued: VecDeque::new(), quit: false, found: false };
        target.settings().try_for_each(|(command, arguments)| console.set(command, &arguments))?;
        Ok(console)
    }

    pub fn call(&mut self, name: &str, arguments: &[String]) -> Result<()> {
        let reply = commands::call(&mut self.session, name, arguments)?;
        let report = self.finish(reply)?;
        self.print(report)?;
        self.verdict()
    }

    /// Runs a command, and prints nothing of it.
    pub fn set(&mut self, name: &str, arguments: &[String]) -> Result<()> {
        let reply = commands::call(&mut self.session, name, arguments)?;
        self.finish(reply).map(drop)
    }

    fn verdict(&self) -> Result<()> {
        if self.found { Err(Finding.into()) } else { Ok(()) }
    }

    /// Unlike `:stage`, this gives a pipe the bytes of a serialized stage.
    pub fn ir(&mut self, stage: Option<Stage>, file: Option<&Path>) -> Result<()> {
        let stage =
            stage.unwrap_or(if self.session.tabs().contains(&Stage::Hlo) { Stage::Hlo } else { self.session.stage });
        let reply = match file.filter(|file| *file != Path::new("-")) {
            Some(file) => commands::export_to(&mut self.session, stage, file.into())?,
            None => commands::stage_report(&self.session, stage),
        };
        match self.finish(reply)? {
            Report { body: Body::Stage(content), .. } if !self.session.wants_json && !io::stdout().is_terminal() => {
                Ok(io::stdout().write_all(content.bytes())?)
            }
            report => self.print(report),
        }
    }

    /// Stops at the first command that fails.
    pub fn script(&mut self, lines: &[String]) -> Result<()> {
        lines
            .iter()
            .flat_map(|text| text.lines())
            .try_for_each(|line| if self.quit { Ok(()) } else { self.execute(line) })?;
        self.verdict()
    }

    pub fn piped_script(&mut self) -> Result<()> {
        let sender = self.events.sender();
        thread::spawn(move || {
            let text =
                encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(io::stdin());
            let lines = BufReader::new(text).split(b'\n').map_while(Result::ok);
            let lines = lines.map(|line| Some(String::from_utf8_lossy(&line).into_owned()));
            lines.chain([None]).try_for_each(|line| sender.send(Event::Line(line)).map_err(drop))
        });
        let mut is_empty = true;
        while !self.quit
            && let Some(line) = self.next_line(&mut print::print_note)?
        {
            is_empty &= line.trim().is_empty();
            self.execute(&line)?;
        }
        if is_empty { self.call("info", &[]) } else { self.verdict() }
    }

    fn execute(&mut self, line: &str) -> Result<()> {
        let Some(reply) = commands::execute(&mut self.session, line)? else { return Ok(()) };
        let report = self.finish(reply)?;
        self.print(report)
    }

    /// Waits for a line, and meanwhile gives `tell` what happens by itself.
    fn next_line(&mut self, tell: &mut dyn FnMut(&str)) -> Result<Option<String>> {
        if let Some(line) = self.queued.pop_front() {
            return Ok(line);
        }
        loop {
            self.session.prewarm();
            match self.events.next() {
                Event::Line(line) => return Ok(line),
                Event::Signal(signal) => self.on_signal(signal)?,
                Event::Terminal(_) => {}
                Event::Session(update) => match self.session.handle(update) {
                    Some(Notice::Warning(message)) => tell(&message),
                    Some(Notice::Reloaded(message)) => {
                        tell(&message);
                        self.follow_up().iter().for_each(|message| tell(message));
                    }
                    Some(Notice::Compiled) => self.last_compile().iter().for_each(|message| tell(message)),
                    None => {}
                },
            }
        }
    }

    /// After a reload, compiles again if the user was looking at a compile.
    fn follow_up(&mut self) -> Option<String> {
        let stage = match self.session.stage {
            Stage::Graph if self.session.compiles.history.is_empty() => return None,
            Stage::Graph => Stage::OptimizedHlo,
            stage => stage,
        };
        self.session.content(stage).err().map(|error| self.session.phrase(&error.to_string()))
    }

    fn last_compile(&self) -> Option<String> {
        let summary = self.session.compiles.history.last()?.summary();
        Some(
            summary
                .map_or_else(|error| self.session.phrase(&error.to_string()), |summary| format!("compiled {summary}")),
        )
    }

    fn on_signal(&mut self, signal: i32) -> Result<()> {
        if signal != SIGINT || self.session.style != Style::Interactive {
            return Err(Signalled(signal).into());
        }
        self.session.cancel();
        Ok(())
    }

    fn finish(&mut self, reply: Reply) -> Result<Report> {
        let mut pending = match reply {
            Reply::Done(report) => return Ok(report),
            Reply::Later(pending) => pending,
        };
        let mut meter = Meter::default();
        let mut compiled = None;
        let report = loop {
            if let Some(report) = pending(&mut self.session)? {
                break report;
            }
            meter.compiling(&self.session);
            match self.events.next() {
                Event::Line(line) => self.queued.push_back(line),
                Event::Signal(signal) => self.on_signal(signal)?,
                Event::Terminal(_) => {}
                Event::Session(update) => match self.session.handle(update) {
                    Some(Notice::Reloaded(message) | Notice::Warning(message)) => meter.say(&message),
                    Some(Notice::Compiled) => {
                        compiled = self.session.compiles.history.last().and_then(|record| record.summary().ok())
                    }
                    None => {}
                },
            }
        };
        if let (Some(summary), Body::Stage(_) | Body::Note(_)) = (compiled, &report.body) {
            meter.say(&summary);
        }
        Ok(report)
    }

    fn print(&mut self, Report { body, mut json }: Report) -> Result<()> {
        self.found |= matches!(&body, Body::Page(page) | Body::Compiled(page) if page.is_finding);
        match body {
            Body::Quit => self.quit = true,
            Body::Nothing => {}
            _ if self.session.wants_json => {
                if let Body::Stage(content) = &body
                    && content.serialized.is_none()
                {
                    json["text"] = content.document.text().into();
                }
                writeln!(io::stdout(), "{json}")?;
            }
            Body::Note(text) if self.session.style == Style::Interactive => {
                writeln!(io::stdout(), "{}", printable(&text))?
            }
            Body::Note(text) => print::print_note(&text),
            Body::Page(page) | Body::Compiled(page) | Body::Node(page) => print_lines(page.lines)?,
            Body::Drawing(drawing) => print_lines(commands::drawing_page(&mut self.session, &drawing).lines)?,
            Body::Stage(content) => {
                print::print_document(&content.document)?;
                let problem = content.module().and_then(|module| module.problems.first());
                problem
                    .into_iter()
                    .for_each(|problem| print::print_note(&format!("line {}: {}", problem.line, problem.message)));
            }
        }
        Ok(())
    }
}
