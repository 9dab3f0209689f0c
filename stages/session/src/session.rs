//! Holds the user's choices, and keeps the watch, the workers and the running compile in step with them.
//!
//! No method here works or waits, so a front end can call each of them between two frames.

use std::sync::Arc;

use crate::choices::Choices;
use crate::engine::{Engine, RunMode};
use crate::opened::Opened;
use crate::record::Record;
use crate::store::{Fingerprint, Handle, Hold, Key, Poll, Result, Status, Store};
use crate::update::Update;
use crate::watch::Watch;

/// Something that happened by itself, which the front end is to act on.
pub enum Notice {
    /// What the watched origin holds now, unless it takes a task to read it.
    Saved(Option<Result<Opened>>),
    /// A compile of the current target has begun.
    Compiling,
    Compiled(Arc<Record>),
}

pub struct Session {
    store: Store,
    choices: Choices,
    watch: Option<Watch>,
    /// Compiles of the current target, which go on while the user looks at another stage.
    compiles: Vec<Hold>,
}

impl Session {
    pub fn new(store: Store, choices: Choices) -> Self {
        let mut session = Self { store, choices, watch: None, compiles: Vec::new() };
        session.follow_watching();
        session
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.choices.backend.engine
    }

    pub fn choices(&self) -> &Choices {
        &self.choices
    }

    pub fn set_choices(&mut self, choices: Choices) {
        let old = std::mem::replace(&mut self.choices, choices);
        // Nothing would show the program any more.
        if let Some(live) = old.opened.origin.live().filter(|_| old.opened.origin != self.choices.opened.origin) {
            live.set_watching(false);
            live.current().stop();
        }
        if old.target() != self.choices.target() {
            self.compiles.clear();
            // No key can name the results of a file that has been replaced.
            if old.opened.stamp != self.choices.opened.stamp {
                self.store.forget_results();
            }
        }
        self.store.discard(old);
        self.follow_watching();
    }

    fn follow_watching(&mut self) {
        // A running program is always followed. For that, watching means that a save runs it again.
        let live = self.choices.opened.origin.live().inspect(|live| live.set_watching(self.choices.is_watching));
        let wanted = (self.choices.is_watching || live.is_some()).then_some(&self.choices.opened);
        if wanted.map(|opened| &opened.origin) != self.watch.as_ref().map(|watch| &watch.origin) {
            self.watch = wanted.map(|opened| Watch::start(opened, self.engine().send.clone()));
        }
    }

    pub fn request<K: Key>(&self, key: &K) -> Handle<K::Value> {
        self.store.request(key)
    }

    pub fn get<K: Key>(&self, key: &K) -> Poll<K::Value> {
        self.store.get(key)
    }

    pub fn apply(&mut self, update: Update) -> Option<Notice> {
        let notice = match update {
            Update::Progress => None,
            Update::CompileStarted(target, hold) => {
                let is_wanted = target == Fingerprint::of(&self.choices.target()) && hold.status().is_some();
                self.compiles.extend(is_wanted.then_some(hold));
                is_wanted.then_some(Notice::Compiling)
            }
            Update::CompileEnded(record) => Some(Notice::Compiled(record)),
            Update::Saved(origin, opened) => {
                self.watch.as_ref().is_some_and(|watch| watch.origin == origin).then_some(Notice::Saved(opened))
            }
        };
        self.compiles.retain(|hold| hold.status().is_some());
        notice
    }

    /// What the compile of the current target is doing, if there is one.
    pub fn compile_status(&self) -> Option<Status> {
        self.compiles.iter().find_map(Hold::status)
    }

    /// For a front end that is about to wait for the user.
    pub fn prewarm(&self) {
        if self.engine().mode == RunMode::Interactive
            && let Some(expected) = self.choices.target().expected_compile()
        {
            self.engine().prewarm(expected);
        }
    }
}
