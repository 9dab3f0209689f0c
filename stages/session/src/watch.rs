//! Notices when a program is saved again.
//!
//! The file system's events only prompt a look at the file's stamp. So a save by rename, a folder that is
//! deleted and rewritten, a moved symlink and a network share, which sends no events, all go the same way.

use std::sync::{Arc, Weak, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use notify::{RecursiveMode, Watcher};
use tfx_model::Stamp;

use crate::follow::follow;
use crate::input::ReadOptions;
use crate::opened::Opened;
use crate::origin::Origin;
use crate::update::{SendUpdate, Update};

const POLL: Duration = Duration::from_secs(1);

/// A look at a folder of many files is followed by a rest of this many times its length.
const RESTS: u32 = 500;

/// How long a file must stay as it is before it is shown, and how often it is looked at in that time.
const SETTLE: Duration = Duration::from_millis(150);
const LOOKS: u32 = 6;

/// The watch ends when this is dropped.
pub(crate) struct Watch {
    pub origin: Origin,
    _alive: Arc<()>,
}

impl Watch {
    pub fn start(opened: &Opened, send: SendUpdate) -> Self {
        let alive = Arc::new(());
        let is_wanted = Arc::downgrade(&alive);
        let Opened { origin, options, stamp, .. } = opened.clone();
        thread::spawn(move || match origin.live() {
            Some(live) => follow(live, &options, &send, &is_wanted),
            None => watch(&origin, &options, stamp, &send, &is_wanted),
        });
        Self { origin: opened.origin.clone(), _alive: alive }
    }
}

fn watch(origin: &Origin, options: &ReadOptions, stamp: Option<Stamp>, send: &SendUpdate, is_wanted: &Weak<()>) {
    let (prompt, prompts) = mpsc::sync_channel(1);
    let for_watcher = prompt.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            let _ = for_watcher.try_send(());
        }
    });
    let absolute = std::path::absolute(origin.path()).unwrap_or_default();
    let mut reported = stamp;
    loop {
        // Again each time, since a folder that is replaced takes its watch with it.
        for folder in absolute.ancestors().filter(|folder| folder.is_dir()).take(2) {
            if let Ok(watcher) = &mut watcher {
                let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
            }
        }
        let started = Instant::now();
        let seen = origin.stamp();
        let pause = (started.elapsed() * RESTS).clamp(POLL, 20 * POLL);
        if is_wanted.strong_count() == 0 {
            return;
        }
        if seen != reported {
            let stays = |look| {
                thread::sleep((SETTLE * look / LOOKS).saturating_sub(started.elapsed()));
                origin.stamp() == seen
            };
            if !stays(1) {
                continue;
            }
            // Reading takes up the wait, and is wasted only if the writer goes on.
            let opened = Opened::read_quickly(origin, options).transpose();
            if !(2..=LOOKS).all(stays) {
                continue;
            }
            reported = seen;
            send(Update::Saved(origin.clone(), opened));
        }
        // A busy neighbour in the folder is not to keep this turning.
        thread::sleep(pause / 100);
        let _ = prompts.recv_timeout(pause);
    }
}
