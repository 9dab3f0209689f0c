//! Notices when a model is saved again.
//!
//! The file system's events only prompt a look at the file's stamp. So a save by rename, a folder that is
//! deleted and rewritten, a moved symlink and a network share, which sends no events, all go the same way.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use notify::{RecursiveMode, Watcher};
use tfx_model::{OpenOptions, Stamp};

use super::{Opened, Update};
use crate::event::Event;

const POLL: Duration = Duration::from_secs(1);

/// A look at a folder of many files is followed by a rest of this many times its length.
const RESTS: u32 = 500;

/// How long a file must stay as it is before it is shown.
const SETTLE: Duration = Duration::from_millis(150);
const LOOKS: u32 = 6;

/// The watch ends when this is dropped.
pub struct Watch {
    _alive: Arc<()>,
}

impl Watch {
    pub fn start(path: PathBuf, options: OpenOptions, stamp: Option<Stamp>, events: Sender<Event>) -> Self {
        let alive = Arc::new(());
        let watching = Arc::downgrade(&alive);
        thread::spawn(move || watch(&path, &options, stamp, &events, &watching));
        Self { _alive: alive }
    }
}

fn watch(path: &Path, options: &OpenOptions, stamp: Option<Stamp>, events: &Sender<Event>, watching: &Weak<()>) {
    let (prompt, prompts) = mpsc::sync_channel(1);
    let for_watcher = prompt.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            let _ = for_watcher.try_send(());
        }
    });
    let (mut reported, absolute) = (stamp, std::path::absolute(path).unwrap_or_default());
    loop {
        // Again each time, since a folder that is replaced takes its watch with it.
        for folder in absolute.ancestors().filter(|folder| folder.is_dir()).take(2) {
            let _ = watcher.as_mut().map(|watcher| watcher.watch(folder, RecursiveMode::NonRecursive));
        }
        let started = Instant::now();
        let seen = Stamp::at(path);
        let pause = (started.elapsed() * RESTS).clamp(POLL, 20 * POLL);
        if watching.strong_count() == 0 {
            return;
        }
        if seen != reported {
            let stays = |look| {
                thread::sleep((SETTLE * look / LOOKS).saturating_sub(started.elapsed()));
                Stamp::at(path) == seen
            };
            // Reading takes up the wait, and is wasted only if the writer goes on.
            let Some(opened) = stays(1).then(|| Opened::read(path, options)).filter(|_| (2..=LOOKS).all(stays)) else {
                continue;
            };
            reported = seen;
            let _ = events.send(Event::Session(Update::Saved(path.into(), opened)));
        }
        // A busy neighbour in the folder is not to keep this turning.
        thread::sleep(pause / 100);
        let _ = prompts.recv_timeout(pause);
    }
}
