//! Starts the terminal UI, and alternates between taking events and drawing a frame.

use std::mem::ManuallyDrop;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tfx_views::load_grammars;

use crate::commands::context::Output;
use crate::commands::runner::Runner;
use crate::event::Event;
use crate::signals::HANGUP;
use crate::startup::Startup;
use crate::tui::app::App;
use crate::tui::opening::{OUTPUT_TICK, wait_off_screen, wait_on_screen};
use crate::tui::terminal::Terminal;

/// A frame waits this long for work that is about to end, so that short work shows no frame in between.
const SETTLING_TIME: Duration = Duration::from_millis(10);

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
        let width = app.runner.view.pane_width;
        terminal.draw(|frame| app.draw(frame))?;
        // Only a frame tells the pane's width, which drawings and views are made for.
        let is_resized = width != app.runner.view.pane_width;
        app.runner.session.prewarm();
        let is_running = startup.origin.live().is_some_and(|live| live.current().ending().is_none());
        let tick = if app.has_waiting() || is_resized { Some(TICK) } else { is_running.then_some(OUTPUT_TICK) };
        events = startup.events.wait(tick.map(|tick| Instant::now() + tick));
    }
}
