//! The task that carries the user's choices over to a new save of the open file.

use tfx_session::{Choices, Handle, Opened, Origin, Poll, Result, Session, Status};

pub struct Reload {
    origin: Origin,
    /// What the watch has read already, if it is the watch that asked.
    saved: Option<Result<Opened>>,
    handle: Handle<(Choices, Option<String>)>,
}

impl Reload {
    pub fn start(session: &Session, saved: Option<Result<Opened>>) -> Self {
        let (choices, known) = (session.choices().clone(), saved.clone());
        let origin = choices.opened.origin.clone();
        let handle = session.store().spawn(format!("reloading {}", choices.opened.name), move |task| {
            let opened =
                known.unwrap_or_else(|| Opened::read(task, &choices.opened.origin, &choices.opened.options))?;
            choices.reloaded(task, opened)
        });
        Self { origin, saved, handle }
    }

    /// Starts over from the session's present choices, unless those are for another file.
    pub fn again(self, session: &Session) -> Option<Self> {
        (self.origin == session.choices().opened.origin).then(|| Self::start(session, self.saved))
    }

    pub fn is_from_watch(&self) -> bool {
        self.saved.is_some()
    }

    pub fn status(&self) -> Option<Status> {
        // A running program's modules come all the time, and are no work that the user waits for.
        self.handle.hold().status().filter(|_| self.origin.live().is_none())
    }

    /// The new choices, and a line on what changed.
    pub fn outcome(&self) -> Option<Result<(Choices, Option<String>)>> {
        match self.handle.poll() {
            Poll::Pending => None,
            Poll::Ready(reloaded) => Some(Ok(reloaded)),
            Poll::Failed(error) => Some(Err(error)),
        }
    }
}
