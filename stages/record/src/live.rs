//! A program that is run again whenever the user asks, or saves one of its files.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tempfile::TempDir;

use crate::processes::Stop;
use crate::{Error, Program, Run};

const POLL: Duration = Duration::from_millis(100);

/// When tfx ends, how long the program gets to end by itself.
const LAST_GRACE: Duration = Duration::from_millis(500);

/// The files on a command line that are watched, besides those that Python loads. Others may be what the program writes.
const WATCHED_ARGUMENTS: [&str; 6] = ["py", "sh", "yaml", "yml", "toml", "gin"];

pub struct Live {
    pub program: Program,
    /// Holds the folder of each run, until the session closes. Only one thread at a time starts a run.
    folder: Mutex<Option<TempDir>>,
    current: Mutex<Arc<Run>>,
    is_watching: AtomicBool,
}

impl Live {
    pub fn start(program: Program, is_watching: bool) -> Result<Arc<Self>, Error> {
        let folder = TempDir::with_prefix("tfx-runs-")?;
        let started = SystemTime::now();
        let first = Run::start(&program, 1, &folder.path().join("1"))?;
        let (folder, current) = (Mutex::new(Some(folder)), Mutex::new(first));
        let live = Arc::new(Self { program, folder, current, is_watching: is_watching.into() });
        let weak = Arc::downgrade(&live);
        thread::spawn(move || watch(&weak, started));
        Ok(live)
    }

    pub fn current(&self) -> Arc<Run> {
        self.current.lock().clone()
    }

    pub fn is_watching(&self) -> bool {
        self.is_watching.load(Ordering::Relaxed)
    }

    pub fn set_watching(&self, is_watching: bool) {
        self.is_watching.store(is_watching, Ordering::Relaxed);
    }

    /// Waits until the current run has ended, since two runs may not fit on one device.
    pub fn run_again(&self) -> Result<(), Error> {
        let folder = self.folder.lock();
        let Some(folder) = folder.as_ref() else { return Ok(()) };
        let old = self.current();
        end(&old, Duration::from_secs(5));
        let number = old.number + 1;
        let new = Run::start(&self.program, number, &folder.path().join(number.to_string()))?;
        *self.current.lock() = new;
        Ok(())
    }

    /// Ends the program and its children, and deletes the runs.
    pub fn close(&self) {
        end(&self.current(), LAST_GRACE);
        let folder = self.folder.lock().take();
        // A run can have begun while this waited for the folder.
        end(&self.current(), LAST_GRACE);
        drop(folder);
    }
}

fn end(run: &Arc<Run>, patience: Duration) {
    run.stop();
    run.wait(patience);
    run.signal(Stop::AtOnce);
    run.wait(LAST_GRACE);
}

/// A program has few files of its own, so looking at each of them costs little, and works on a network share too.
fn watch(live: &Weak<Live>, started: SystemTime) {
    let saved_at = |file: &Path| file.metadata().and_then(|metadata| metadata.modified()).ok();
    let mut known: HashMap<PathBuf, Option<SystemTime>> = HashMap::new();
    let (mut listed, mut is_due, mut had_ended) = (None, false, None);
    while let Some(live) = live.upgrade() {
        let run = live.current();
        let state = Some((run.number, run.changes()));
        if std::mem::replace(&mut listed, state) != state {
            let is_watched =
                |file: &PathBuf| WATCHED_ARGUMENTS.iter().any(|kind| file.extension() == Some(kind.as_ref()));
            let arguments = live.program.words.iter().map(PathBuf::from).filter(is_watched);
            for file in arguments.chain(run.recording().loaded_files()) {
                // A file can be saved between its import and the moment at which tfx learns of it.
                let is_stale = |saved: &SystemTime| (started..SystemTime::now()).contains(saved) && run.number == 1;
                let saved = saved_at(&file).filter(|saved| !is_stale(saved));
                known.entry(file).or_insert(saved);
            }
        }
        let (ending, mut has_changed) = (run.ending(), false);
        for (file, saved) in &mut known {
            // An editor that saves by renaming leaves no file for a moment.
            let now = saved_at(file).or(*saved);
            // The program itself may write a file of settings, and would then start itself for ever.
            let is_code = file.extension().is_some_and(|kind| kind == "py" || kind == "sh");
            has_changed |= std::mem::replace(saved, now) != now && (is_code || had_ended == Some(run.number));
        }
        had_ended = ending.map(|_| run.number);
        // Not before the files have stayed as they are for one look.
        if std::mem::replace(&mut is_due, has_changed) && !has_changed && live.is_watching() {
            let _ = live.run_again();
        }
        drop((run, live));
        thread::sleep(POLL);
    }
}

impl fmt::Debug for Live {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.program.fmt(f)
    }
}

/// Two are equal only if they are one.
impl PartialEq for Live {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Live {}
