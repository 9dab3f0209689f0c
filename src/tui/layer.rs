//! What lies over the workspace and gets the keys first: a prompt, a picker or a page.

use crossterm::event::Event as Input;
use ratatui::Frame;
use ratatui::layout::Rect;

use crate::commands::job::Job;

pub trait Layer: Send {
    /// `None` leaves the layer open. An effect closes it.
    fn handle(&mut self, input: &Input) -> Option<Effect>;

    fn draw(&mut self, frame: &mut Frame, area: Rect);

    /// Whether this input needs a result that is still on its way.
    fn holds_up(&self, _: &Input) -> bool {
        false
    }

    /// Whether this input acts on the stage pane, and so waits for that as a key of the workspace does.
    fn acts_on_pane(&self, _: &Input) -> bool {
        false
    }

    /// Whether the layer is about to change by itself.
    fn is_settling(&self) -> bool {
        false
    }
}

/// What a key asks of the application.
pub enum Effect {
    Nothing,
    /// A command that the user typed, which goes into the history.
    Typed(String),
    Command(&'static str, Vec<String>),
    Job(Job),
    Search(String),
    Open(Box<dyn Layer>),
    /// A key that closes a layer, and is for the workspace.
    PassOn(Input),
    Copy(String),
    Suspend,
    Quit,
}
