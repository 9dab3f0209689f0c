//! Starts the terminal UI, and alternates between taking events and drawing a frame.

use std::mem::ManuallyDrop;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::text::{Line, Span};
use tfx_ir::text::{count, elide, printable};
use tfx_session::{Handle, Poll};
use tfx_views::{load_grammars, pane, theme};

use crate::commands::context::{Output, State};
use crate::commands::runner::Runner;
use crate::event::Event;
use crate::preferences;
use crate::progress::capitalised;
use crate::signals::{HANGUP, SIGINT, Signalled};
use crate::startup::Startup;
use crate::tui::app::App;
use crate::tui::keymap::{self, Action};
use crate::tui::terminal::Terminal;

/// A frame waits this long for work that is about to end, so that short work shows no frame in between.
const SETTLING_TIME: Duration = Duration::from_millis(10);

/// The same for the first frame. A file that is refused within this time never takes the screen over.
const OPENING_TIME: Duration = Duration::from_millis(30);

/// How often keys that wait are looked at again.
const TICK: Duration = Duration::from_millis(50);

pub fn run(startup: &Startup) -> Result<()> {
    let opening = startup.open(Output::Screen);
    thread::spawn(load_grammars);
    let mut typed_ahead = wait_off_screen(startup, &opening)?;
    let mut terminal = Terminal::enter()?;
    let sender = startup.events.sender();
    thread::spawn(move || {
        let inputs = std::iter::from_fn(|| crossterm::event::read().ok()).map(Event::Terminal);
        inputs.chain([Event::Signal(HANGUP)]).try_for_each(|event| sender.send(event).map_err(drop))
    });
    let Some(state) = wait_on_screen(startup, opening, &mut terminal, &mut typed_ahead)? else { return Ok(()) };
    let runner = Runner::new(startup.store.clone(), state, Output::Screen);
    // The process ends sooner than a large model could be freed.
    let mut app = ManuallyDrop::new(App::new(runner, crossterm::terminal::size()?.0));
    let mut events = typed_ahead;
    loop {
        let settled_by = Instant::now() + SETTLING_TIME;
        loop {
            events.into_iter().try_for_each(|event| app.receive(event))?;
            app.advance(&mut terminal)?;
            if app.has_quit {
                return Ok(());
            }
            if !app.is_settling() || Instant::now() >= settled_by {
                break;
            }
            events = startup.events.wait(Some(settled_by));
        }
        terminal.draw(|frame| app.draw(frame))?;
        app.runner.session.prewarm();
        events = startup.events.wait(app.has_waiting().then(|| Instant::now() + TICK));
    }
}

/// What writes to standard input can write to the terminal too, so that is read to its end first.
fn wait_off_screen(startup: &Startup, opening: &Handle<State>) -> Result<Vec<Event>> {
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
fn wait_on_screen(
    startup: &Startup,
    opening: Handle<State>,
    terminal: &mut Terminal,
    kept: &mut Vec<Event>,
) -> Result<Option<State>> {
    loop {
        let status = opening.hold().status();
        match opening.poll() {
            Poll::Ready(state) => return Ok(Some(state)),
            Poll::Failed(error) => return Err(error.into()),
            Poll::Pending => {}
        }
        let label = status.map_or_else(|| startup.opening_label(), |status| status.label);
        terminal.draw(|frame| draw_opening(frame, &startup.origin.short_name(), &label, key_count(kept)))?;
        for event in startup.events.wait(None) {
            match event {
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

fn draw_opening(frame: &mut Frame, name: &str, label: &str, waiting_keys: usize) {
    let rows = [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)];
    let [top, middle, status, _] = frame.area().layout(&Layout::vertical(rows));
    frame.render_widget(
        Line::from_iter([Span::styled(" tfx ", theme::SELECTED), format!(" {}", printable(name)).into()]),
        top,
    );
    frame.render_widget(pane("", true), middle);
    let waiting = if waiting_keys > 0 { format!(" Waiting: {}", count(waiting_keys, "key")) } else { String::new() };
    let ending = format!("… Ctrl-c cancels.{waiting}");
    let room = usize::from(status.width).saturating_sub(ending.len());
    let text = format!(" {}{ending}", elide(&printable(&capitalised(label)), room));
    frame.render_widget(Line::styled(text, theme::WARNING), status);
    preferences::theme().repaint(frame.buffer_mut());
}
