//! One run of a program on a terminal of its own, so that nothing it does can reach the user's.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use portable_pty::{Child, CommandBuilder, PtySize, native_pty_system};

use crate::processes::{self, Stop};
use crate::{Ending, Error, Output, Program, Recorder, Recording};

/// How often the dump is looked at.
const POLL: Duration = Duration::from_millis(25);

/// A look at a dump of many files is followed by a rest of this many times its length, so that the program has the cores.
const RESTS: u32 = 4;

/// How long a program gets to end by itself after it has been interrupted.
const GRACE: Duration = Duration::from_millis(1500);

/// The same while it saves the trace of its run.
const SAVING_GRACE: Duration = Duration::from_secs(30);

/// How long the last of its output can take to arrive.
const LAST_OUTPUT: Duration = Duration::from_millis(100);

const TERMINAL: PtySize = PtySize { rows: 24, cols: 78, pixel_width: 0, pixel_height: 0 };

/// Its folder is deleted when it is dropped.
pub struct Run {
    /// From 1.
    pub number: usize,
    pub started: Instant,
    folder: PathBuf,
    output: Mutex<Output>,
    state: Mutex<State>,
    /// Counts the changes to its dump and to its state.
    changes: AtomicU64,
}

struct State {
    /// `None` once it has ended, since the number can then be another process's.
    leader: Option<u32>,
    interrupted: Option<Instant>,
    recording: Recording,
}

impl Run {
    pub(crate) fn start(program: &Program, number: usize, folder: &Path) -> Result<Arc<Self>, Error> {
        let recorder = Recorder::start(program, folder)?;
        let mut command = CommandBuilder::from_argv(program.words.clone());
        command.cwd(std::env::current_dir()?);
        recorder.variables().for_each(|(name, value)| command.env(name, value));
        let failed = |error| Error::Start(program.short_name(), format!("{error}"));
        let terminal = native_pty_system().openpty(TERMINAL).map_err(failed)?;
        let reader = terminal.master.try_clone_reader().map_err(failed)?;
        let child = terminal.slave.spawn_command(command).map_err(failed)?;
        let recording = recorder.recording().clone();
        let run = Arc::new(Self {
            number,
            started: Instant::now(),
            folder: recording.folder.clone(),
            output: Mutex::default(),
            state: Mutex::new(State { leader: child.process_id(), interrupted: None, recording }),
            changes: AtomicU64::new(0),
        });
        let (for_output, for_dump) = (run.clone(), run.clone());
        let reading = thread::spawn(move || for_output.read_output(reader));
        thread::spawn(move || for_dump.supervise(child, recorder, &reading));
        Ok(run)
    }

    fn read_output(&self, mut reader: impl Read) {
        let mut buffer = [0; 8192];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            let mut output = self.output.lock();
            output.take_in(&buffer[..length]);
            // A program that floods its output is not to keep the screen waiting.
            MutexGuard::unlock_fair(output);
        }
    }

    fn supervise(
        &self,
        mut child: Box<dyn Child + Send + Sync>,
        mut recorder: Recorder,
        reading: &thread::JoinHandle<()>,
    ) {
        let mut next_look = Instant::now();
        let status = loop {
            if let Some(status) = self.exit_status(&mut *child) {
                break status;
            }
            let mut waited = self.state.lock().interrupted.map_or(Duration::ZERO, |at| at.elapsed());
            if waited > GRACE && waited < SAVING_GRACE && recorder.recording().is_saving_trace() {
                waited = Duration::ZERO;
            }
            if waited > GRACE {
                self.signal(Stop::AtOnce);
            }
            let now = Instant::now();
            if now >= next_look && recorder.catch_up().unwrap_or(true) {
                self.publish(recorder.recording().clone());
                next_look = Instant::now() + now.elapsed() * RESTS;
            }
            thread::sleep(POLL);
        };
        let was_stopped = self.was_stopped();
        if was_stopped {
            self.signal(Stop::AtOnce);
        }
        let _ = recorder.finish(status, was_stopped);
        let ended = Instant::now();
        while !reading.is_finished() && ended.elapsed() < LAST_OUTPUT {
            thread::sleep(POLL / 5);
        }
        // tfx can end as soon as it learns of this ending, so the hook's folder goes first.
        let recording = recorder.recording().clone();
        drop(recorder);
        self.publish(recording);
    }

    fn exit_status(&self, child: &mut dyn Child) -> Option<i32> {
        let mut state = self.state.lock();
        // The crate's own status has only the name of a signal.
        let status = match child.downcast_mut::<std::process::Child>() {
            Some(child) => child.try_wait().map(|exit| exit.map(Ending::status_of)),
            None => child.try_wait().map(|exit| exit.map(|exit| exit.exit_code() as i32)),
        };
        let status = status.unwrap_or(Some(1))?;
        state.leader = None;
        Some(status)
    }

    fn publish(&self, recording: Recording) {
        self.state.lock().recording = recording;
        self.changes.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn signal(&self, how: Stop) {
        let leader = self.state.lock().leader;
        processes::stop(leader, &self.folder, how);
    }

    /// Interrupts the program and its children, and soon after kills them. Tells whether it was running.
    pub fn stop(self: &Arc<Self>) -> bool {
        let mut state = self.state.lock();
        if state.leader.is_some() && state.interrupted.is_none() {
            state.interrupted = Some(Instant::now());
            let run = self.clone();
            thread::spawn(move || run.signal(Stop::Politely));
        }
        state.leader.is_some()
    }

    pub fn was_stopped(&self) -> bool {
        self.state.lock().interrupted.is_some()
    }

    pub fn is_stopping(&self) -> bool {
        let state = self.state.lock();
        state.interrupted.is_some() && state.recording.ending().is_none()
    }

    pub fn ending(&self) -> Option<Ending> {
        self.state.lock().recording.ending()
    }

    /// `None` if it is still running after that long.
    pub fn wait(&self, patience: Duration) -> Option<Ending> {
        let since = Instant::now();
        while self.ending().is_none() && since.elapsed() < patience {
            thread::sleep(Duration::from_millis(5));
        }
        self.ending()
    }

    /// What it has left so far.
    pub fn recording(&self) -> Recording {
        self.state.lock().recording.clone()
    }

    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    pub fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let folder = std::mem::take(&mut self.folder);
        thread::spawn(|| fs::remove_dir_all(folder));
    }
}
