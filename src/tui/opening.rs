//! The screen until the input is open. For a program, that lasts until it compiles something, which may be never.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use itertools::Itertools;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Span, Text};
use tfx_ir::text::{count, elide, printable};
use tfx_record::{Live, Recording};
use tfx_session::{Handle, Poll};
use tfx_views::text::wrap;
use tfx_views::{pane, theme};

use crate::commands::context::State;
use crate::event::Event;
use crate::preferences;
use crate::progress::capitalised;
use crate::signals::{SIGINT, Signalled};
use crate::startup::Startup;
use crate::tui::footer;
use crate::tui::keymap::{self, Action};
use crate::tui::program::ProgramPane;
use crate::tui::terminal::Terminal;

/// A file that is refused within this time never takes the screen over.
const OPENING_TIME: Duration = Duration::from_millis(30);

/// How often a running program's output is drawn.
pub const OUTPUT_TICK: Duration = Duration::from_millis(100);

/// What writes to standard input can write to the terminal too, so that is read to its end first.
pub fn wait_off_screen(startup: &Startup, opening: &Handle<State>) -> Result<Vec<Event>> {
    let deadline = startup.origin.can_reload().then(|| Instant::now() + OPENING_TIME);
    let mut events = Vec::new();
    while opening.hold().status().is_some() && deadline.is_none_or(|deadline| Instant::now() < deadline) {
        for event in startup.events.wait(deadline) {
            match event {
                Event::Signal(signal) => return Err(Signalled(signal).into()),
                other => events.push(other),
            }
        }
    }
    opening.hold().failure().map_or(Ok(events), |error| Err(error.clone().into()))
}

/// Gives `None` if the user quits. Other keys are kept for when the file is open.
pub fn wait_on_screen(
    startup: &Startup,
    opening: Handle<State>,
    terminal: &mut Terminal,
    kept: &mut Vec<Event>,
) -> Result<Option<State>> {
    let (live, mut program) = (startup.origin.live(), ProgramPane::default());
    loop {
        let status = opening.hold().status();
        match opening.poll() {
            Poll::Ready(state) => return Ok(Some(state)),
            Poll::Failed(error) => return Err(error.into()),
            Poll::Pending => {}
        }
        let label = status.map_or_else(|| startup.opening_label(), |status| status.label);
        terminal.draw(|frame| draw(frame, startup, &mut program, &label, key_count(kept)))?;
        for event in startup.events.wait(live.map(|_| Instant::now() + OUTPUT_TICK)) {
            match event {
                Event::Signal(SIGINT) if let Some(live) = live => _ = live.current().stop(),
                // Keys are for the output here, and are not kept for a screen that may come minutes later.
                Event::Terminal(input) if let Some(live) = live => match keymap::action(&input) {
                    Some(Action::Quit) => return Ok(None),
                    Some(Action::Cancel) => _ = live.current().stop(),
                    Some(Action::Move(motion)) => program.go(motion, &live.current()),
                    Some(Action::Suspend) => terminal.suspend()?,
                    Some(Action::Command("rerun", _)) => {
                        let live = live.clone();
                        thread::spawn(move || live.run_again());
                    }
                    _ => {}
                },
                Event::Signal(signal) => return Err(Signalled(signal).into()),
                Event::Terminal(input) if keymap::action(&input) == Some(Action::Cancel) => {
                    return Err(Signalled(SIGINT).into());
                }
                // After other keys, a `q` can be a letter of a command.
                Event::Terminal(input) if key_count(kept) == 0 && keymap::action(&input) == Some(Action::Quit) => {
                    return Ok(None);
                }
                other => kept.push(other),
            }
        }
    }
}

fn key_count(events: &[Event]) -> usize {
    events.iter().filter(|event| matches!(event, Event::Terminal(input) if input.is_key())).count()
}

/// Such as `Opening m.pb… Ctrl-c cancels.`
fn opening_line(label: &str, waiting_keys: usize, width: usize) -> Line<'static> {
    let waiting = if waiting_keys > 0 { format!(" Waiting: {}", count(waiting_keys, "key")) } else { String::new() };
    let ending = format!("… Ctrl-c cancels.{waiting}");
    let room = width.saturating_sub(ending.len());
    Line::styled(format!(" {}{ending}", elide(&printable(&capitalised(label)), room)), theme::WARNING)
}

fn program_lines(live: &Live, width: usize) -> Vec<Line<'static>> {
    let state = match live.current().ending() {
        None => "Each module appears here as soon as the program compiles it.".into(),
        Some(ending) if ending.status != 0 => "It compiled nothing before it ended.".into(),
        Some(_) => format!("It compiled nothing. {}.", Recording::IF_EMPTY),
    };
    let watching = live.is_watching().then(|| "A save runs it again.".into());
    let text =
        [Some(state), live.program.caveat().map(|caveat| caveat + "."), watching].into_iter().flatten().join(" ");
    let lines = wrap(&Line::raw(text), width.saturating_sub(1)).into_iter();
    lines.map(|line| [" ".into()].into_iter().chain(line.spans).collect()).collect()
}

fn draw(frame: &mut Frame, startup: &Startup, program: &mut ProgramPane, label: &str, waiting_keys: usize) {
    let (live, width) = (startup.origin.live(), frame.area().width.into());
    let status = live.map_or_else(|| vec![opening_line(label, waiting_keys, width)], |live| program_lines(live, width));
    let rows =
        [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(status.len() as u16), Constraint::Length(1)];
    let [top, middle, status_area, bottom] = frame.area().layout(&Layout::vertical(rows));
    let name = format!(" {}", printable(&startup.origin.short_name()));
    frame.render_widget(Line::from_iter([Span::styled(" tfx ", theme::SELECTED), name.into()]), top);
    if let Some(live) = live {
        program.draw(frame, middle, &live.current(), None, true);
        frame.render_widget(footer::hints([("j k", "scroll"), ("r", "run again"), ("q", "quit")], width), bottom);
    } else {
        frame.render_widget(pane("", true), middle);
    }
    frame.render_widget(Text::from(status), status_area);
    preferences::theme().repaint(frame.buffer_mut());
}
