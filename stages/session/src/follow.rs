//! Follows a program that tfx runs: it reports each module as XLA dumps it, and wakes the front end for its output.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use tfx_record::Live;

use crate::input::ReadOptions;
use crate::opened::Opened;
use crate::origin::Origin;
use crate::update::{SendUpdate, Update};

const POLL: Duration = Duration::from_millis(25);

/// A read of the dump is followed by a rest of this many times its length, so that the program has the cores.
const RESTS: u32 = 3;

pub(crate) fn follow(live: &Arc<Live>, options: &ReadOptions, send: &SendUpdate, is_wanted: &Weak<()>) {
    let origin = Origin::Command(live.clone());
    let mut reported = None;
    while is_wanted.strong_count() > 0 {
        let (run, started) = (live.current(), Instant::now());
        let state = Some((run.number, run.changes()));
        drop(run);
        if std::mem::replace(&mut reported, state) != state {
            // A run with no module yet is no error. The screen keeps the last one that had some.
            let opened = Opened::read_quickly(&origin, options).ok().flatten();
            send(opened.map_or(Update::Progress, |opened| Update::Saved(origin.clone(), Some(Ok(opened)))));
        }
        thread::sleep(POLL.max(started.elapsed() * RESTS));
    }
}
