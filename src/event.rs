//! All that a front end waits for comes through one channel.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Instant;

use tfx_session::Update;

pub enum Event {
    Session(Update),
    Terminal(crossterm::event::Event),
    /// From the REPL or a script. `None` is the end of the input.
    Line(Option<String>),
    Signal(i32),
}

pub struct Events {
    sender: Sender<Event>,
    receiver: Receiver<Event>,
}

impl Default for Events {
    fn default() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver }
    }
}

impl Events {
    pub fn sender(&self) -> Sender<Event> {
        self.sender.clone()
    }

    /// Waits for an event or the deadline, and takes all that have come, so that a slow terminal never falls behind.
    pub fn wait(&self, deadline: Option<Instant>) -> Vec<Event> {
        let first = match deadline {
            Some(deadline) => self.receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok(),
            None => self.receiver.recv().ok(),
        };
        first.into_iter().chain(self.receiver.try_iter()).collect()
    }
}
