//! The terminal UI: a workspace, and over it at most one layer, which gets the keys first.

mod canvas;
mod draw;
mod keymap;
mod pager;
mod picker;
mod prompt;
mod terminal;
mod timing;
mod tree;
mod workspace;

use std::thread;

use anyhow::Result;
use crossterm::event::{Event as Input, KeyEventKind};
use ratatui::Frame;
use ratatui::layout::Rect;
use rustyline::history::FileHistory;
use tfx_views::theme;

pub(crate) use self::keymap::KEYMAP;
use self::pager::Pager;
use self::terminal::Terminal;
use self::workspace::Workspace;
use crate::event::{Event, Events};
use crate::report::{Body, Pending, Reply, Report};
use crate::session::{Notice, Session};
use crate::signals::{HANGUP, SIGINT, Signalled};
use crate::{commands, history, preferences};

/// A prompt, a picker or a page.
trait Layer {
    /// `None` leaves the layer open. An effect closes it.
    fn handle(&mut self, input: &Input) -> Option<Effect>;
    fn draw(&mut self, frame: &mut Frame, area: Rect);
}

/// What a key asks of the application.
enum Effect {
    Nothing,
    /// A command that the user typed, which goes into the history.
    Typed(String),
    Command(&'static str, Vec<String>),
    Search(String),
    Open(Box<dyn Layer>),
    Copy(String),
    Suspend,
}

struct App {
    session: Session,
    workspace: Workspace,
    layer: Option<Box<dyn Layer>>,
    /// Commands that wait for a compile or a load.
    pending: Vec<Pending>,
    history: FileHistory,
    quit: bool,
}

pub fn run(session: Session, events: &Events) -> Result<()> {
    let mut app = App {
        workspace: Workspace::new(&session),
        session,
        layer: None,
        pending: Vec::new(),
        history: history::load(),
        quit: false,
    };
    let mut terminal = Terminal::enter()?;
    let sender = events.sender();
    thread::spawn(move || {
        let inputs = std::iter::from_fn(|| crossterm::event::read().ok()).map(Event::Terminal);
        inputs.chain([Event::Signal(HANGUP)]).try_for_each(|event| sender.send(event).map_err(drop))
    });
    while !app.quit {
        terminal.draw(|frame| app.draw(frame))?;
        app.session.prewarm();
        // All that is waiting is taken at once, so that a slow terminal never falls behind.
        let mut next = Some(events.next());
        while let Some(event) = next.filter(|_| !app.quit) {
            app.handle(event, &mut terminal)?;
            next = events.ready();
        }
    }
    Ok(())
}

impl App {
    fn draw(&mut self, frame: &mut Frame) {
        self.workspace.draw(frame, &mut self.session);
        if let Some(layer) = &mut self.layer {
            layer.draw(frame, frame.area());
        }
        preferences::theme().repaint(frame.buffer_mut());
    }

    fn handle(&mut self, event: Event, terminal: &mut Terminal) -> Result<()> {
        match event {
            Event::Signal(SIGINT) => self.apply(Effect::Command("cancel", Vec::new()), terminal)?,
            Event::Signal(signal) => return Err(Signalled(signal).into()),
            Event::Line(_) => {}
            Event::Terminal(Input::Key(key)) if key.kind == KeyEventKind::Release => {}
            Event::Terminal(input) => {
                let effect = match &mut self.layer {
                    Some(layer) => layer.handle(&input).inspect(|_| self.layer = None),
                    None => Some(self.workspace.handle(&input, &mut self.session, &self.history)),
                };
                self.apply(effect.unwrap_or(Effect::Nothing), terminal)?;
            }
            Event::Session(update) => match self.session.handle(update) {
                Some(Notice::Reloaded(message)) => self.workspace.say(message, theme::GOOD),
                Some(Notice::Warning(message)) => self.workspace.say(message, theme::WARNING),
                Some(Notice::Compiled) => {
                    let record = self.session.compiles.history.last();
                    match record.map(|record| (record.outcome.as_ref().err().cloned(), record.caveats.join(". "))) {
                        Some((Some(error), _)) => self.present(Err(error.into())),
                        Some((None, caveats)) if !caveats.is_empty() => self.workspace.say(caveats, theme::WARNING),
                        _ => {}
                    }
                }
                None => {}
            },
        }
        let mut outcomes = Vec::new();
        self.pending.retain_mut(|pending| {
            pending(&mut self.session).transpose().map(|outcome| outcomes.push(outcome)).is_none()
        });
        // The last message is the one that stays.
        outcomes.sort_by_key(Result::is_err);
        outcomes.into_iter().for_each(|outcome| self.present(outcome));
        Ok(())
    }

    fn apply(&mut self, effect: Effect, terminal: &mut Terminal) -> Result<()> {
        let reply = match effect {
            Effect::Typed(line) => {
                history::record(&mut self.history, &format!(":{}", line.trim().trim_start_matches(':')));
                commands::execute(&mut self.session, &line).transpose()
            }
            Effect::Command(name, arguments) => Some(commands::call(&mut self.session, name, &arguments)),
            Effect::Search(text) => {
                self.workspace.search(text, &mut self.session);
                None
            }
            Effect::Open(layer) => {
                self.layer = Some(layer);
                None
            }
            Effect::Copy(text) => return Ok(terminal.copy(&text)?),
            Effect::Suspend => return Ok(terminal.suspend()?),
            Effect::Nothing => None,
        };
        match reply {
            Some(Ok(Reply::Later(pending))) => self.pending.push(pending),
            Some(Ok(Reply::Done(report))) => self.present(Ok(report)),
            Some(Err(error)) => self.present(Err(error)),
            None => {}
        }
        Ok(())
    }

    fn present(&mut self, outcome: Result<Report>) {
        match outcome.map(|report| report.body) {
            Ok(Body::Note(text)) => self.workspace.say(text, theme::PLAIN),
            Ok(Body::Page(page)) => self.layer = Some(Box::new(Pager::new(page))),
            Ok(Body::Node(_)) => self.workspace.focus = workspace::Pane::Stage,
            Ok(Body::Drawing(_)) => self.workspace.show_drawing(&mut self.session),
            Ok(Body::Compiled(_) | Body::Stage(_) | Body::Nothing) => {}
            Ok(Body::Quit) => self.quit = true,
            Err(error) => self.workspace.say(self.session.phrase(&format!("{error:#}")), theme::ERROR),
        }
    }
}
