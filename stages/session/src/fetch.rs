//! Two ways to ask for a result: a task waits for it, and a view never does.

use std::cell::RefCell;
use std::collections::HashMap;

use tfx_ir::Diagnostic;

use crate::store::{Fingerprint, Hold, Key, Poll, Status, Store, Task};

/// Lets code that combines several results be written once for commands and for the screen.
pub trait Fetch {
    type Error: From<Diagnostic>;

    fn fetch<K: Key>(&self, key: &K) -> Result<K::Value, Self::Error>;
}

impl Fetch for Task {
    type Error = Diagnostic;

    fn fetch<K: Key>(&self, key: &K) -> Result<K::Value, Diagnostic> {
        self.need(key)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotReady {
    Pending,
    Failed(Diagnostic),
}

impl From<Diagnostic> for NotReady {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}

/// The results that a view shows. Each is requested when it is first fetched, and let go in the first round that does
/// not fetch it. One that failed or was cancelled stays so until [`Subscriptions::retry`].
pub struct Subscriptions {
    store: Store,
    last_round: RefCell<HashMap<Fingerprint, Hold>>,
    this_round: RefCell<Vec<(Fingerprint, Hold)>>,
}

impl Subscriptions {
    pub fn new(store: Store) -> Self {
        Self { store, last_round: RefCell::default(), this_round: RefCell::default() }
    }

    pub fn round<T>(&mut self, fetch_all: impl FnOnce(&Self) -> T) -> T {
        *self.last_round.get_mut() = self.this_round.take().into_iter().collect();
        let shown = fetch_all(self);
        self.store.discard(self.last_round.take());
        shown
    }

    /// What the first pending result waits for.
    pub fn status(&self) -> Option<Status> {
        self.this_round.borrow().iter().find_map(|(_, hold)| hold.status())
    }

    pub fn retry(&mut self) {
        for (fingerprint, _) in self.this_round.get_mut().extract_if(.., |(_, hold)| hold.failure().is_some()) {
            self.store.forget_failure(fingerprint);
        }
    }
}

impl Fetch for Subscriptions {
    type Error = NotReady;

    fn fetch<K: Key>(&self, key: &K) -> Result<K::Value, NotReady> {
        let fingerprint = Fingerprint::of(key);
        let known = self.last_round.borrow().get(&fingerprint).map(Hold::typed);
        let handle = known.unwrap_or_else(|| self.store.request(key));
        self.this_round.borrow_mut().push((fingerprint, handle.hold().clone()));
        match handle.poll() {
            Poll::Ready(value) => Ok(value),
            Poll::Pending => Err(NotReady::Pending),
            Poll::Failed(error) => Err(NotReady::Failed(error)),
        }
    }
}
