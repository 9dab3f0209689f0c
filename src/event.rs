//! All that a front end waits for comes through one channel.

use std::sync::mpsc::{self, Receiver, Sender};

use crate::session::Update;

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

    pub fn next(&self) -> Event {
        // The channel cannot close, since this holds a sender.
        self.receiver.recv().unwrap_or(Event::Line(None))
    }

    pub fn ready(&self) -> Option<Event> {
        self.receiver.try_recv().ok()
    }
}
