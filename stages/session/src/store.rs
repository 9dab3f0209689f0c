//! Makes each result on a thread of its own, once, and keeps it under its key.

use std::any::{Any, TypeId};
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::thread;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use siphasher::sip128::{Hasher128, SipHasher13};
use tfx_ir::{Diagnostic, Kind};

/// Shape inference recurses as deeply as calls nest.
const STACK_BYTES: usize = 16 << 20;

pub type Result<T> = std::result::Result<T, Diagnostic>;

/// Names one result. It holds all that the result depends on, so a stored result is never out of date.
pub trait Key: Hash + Clone + Send + 'static {
    /// Cloning it must take no time, so a large one is behind an `Arc`.
    type Value: Clone + Send + Sync + 'static;

    /// How many results of this type stay in memory. The one that was used longest ago goes first.
    const KEPT: usize = 4;

    /// What the user is told while it is made, such as `laying the graph out`.
    fn label(&self) -> String;

    fn produce(&self, task: &Task) -> Result<Self::Value>;
}

/// A hash that is long enough to stand for its key. The store keeps these, since a key can hold a whole model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u128);

impl Fingerprint {
    pub fn of<T: Hash + 'static>(value: &T) -> Self {
        let mut hasher = SipHasher13::new();
        (TypeId::of::<T>(), value).hash(&mut hasher);
        Self(hasher.finish128().as_u128())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Poll<T> {
    Pending,
    Ready(T),
    Failed(Diagnostic),
}

/// What a running task is doing, or what the task that it waits for is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    pub label: String,
    /// Whether it waits for another process, which can take any length of time.
    pub is_external: bool,
}

type Outcome = Result<Arc<dyn Any + Send + Sync>>;

#[derive(Default)]
struct TaskState {
    status: Mutex<(String, bool)>,
    awaited: Mutex<Option<Arc<TaskState>>>,
    outcome: OnceLock<Outcome>,
    cancelled: AtomicBool,
    /// Whether the user cancelled it. A task is also cancelled when nothing needs it any more.
    interrupted: AtomicBool,
}

impl TaskState {
    fn cancel(&self) {
        if self.outcome.get().is_none() {
            self.cancelled.store(true, Ordering::Relaxed);
            self.outcome.get_or_init(|| Err(Diagnostic::cancelled()));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }
}

/// Shared by all handles of one task. When the last of them is dropped, the task is cancelled.
struct Claim {
    state: Arc<TaskState>,
    changes: Arc<Changes>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.state.outcome.get().is_none() {
            self.state.cancel();
            self.changes.announce();
        }
    }
}

/// Keeps a task running, whatever the type of its result.
#[derive(Clone)]
pub struct Hold(Arc<Claim>);

impl Hold {
    /// `None` once the task has ended.
    pub fn status(&self) -> Option<Status> {
        if self.0.state.outcome.get().is_some() {
            return None;
        }
        let chain = std::iter::successors(Some(self.0.state.clone()), |state| state.awaited.lock().clone());
        let (label, is_external) = chain.last()?.status.lock().clone();
        Some(Status { label, is_external })
    }

    pub fn failure(&self) -> Option<&Diagnostic> {
        self.0.state.outcome.get()?.as_ref().err()
    }

    pub(crate) fn typed<T>(&self) -> Handle<T> {
        Handle { hold: self.clone(), value: PhantomData }
    }
}

/// Keeps a task running, and gives its result.
pub struct Handle<T> {
    hold: Hold,
    value: PhantomData<fn() -> T>,
}

impl<T: Clone + 'static> Handle<T> {
    pub fn poll(&self) -> Poll<T> {
        match self.hold.0.state.outcome.get() {
            None => Poll::Pending,
            Some(Err(error)) => Poll::Failed(error.clone()),
            Some(Ok(value)) => value.downcast_ref().cloned().map_or(Poll::Pending, Poll::Ready),
        }
    }

    pub fn hold(&self) -> &Hold {
        &self.hold
    }

    /// Blocks, so it is not for a thread that draws. It gives `Pending` if the deadline comes first.
    pub fn wait(&self, deadline: Option<Instant>) -> Poll<T> {
        let has_ended = || self.hold.0.state.outcome.get().map(drop);
        self.hold.0.changes.wait_for(has_ended, deadline);
        self.poll()
    }
}

/// Wakes all who wait, whenever a task ends or has news.
struct Changes {
    count: Mutex<u64>,
    changed: Condvar,
    wake_front_end: Box<dyn Fn() + Send + Sync>,
}

impl Changes {
    fn announce(&self) {
        *self.count.lock() += 1;
        self.changed.notify_all();
        (self.wake_front_end)();
    }

    fn wait_for<T>(&self, mut ready: impl FnMut() -> Option<T>, deadline: Option<Instant>) -> Option<T> {
        loop {
            let seen = *self.count.lock();
            if let Some(value) = ready() {
                return Some(value);
            }
            let mut count = self.count.lock();
            match deadline {
                _ if *count != seen => {}
                Some(deadline) if self.changed.wait_until(&mut count, deadline).timed_out() => return None,
                Some(_) => {}
                None => self.changed.wait(&mut count),
            }
        }
    }
}

#[derive(Default)]
struct Tables {
    /// By the type of the key, with the result that was used last at the front.
    kept: HashMap<TypeId, VecDeque<(Fingerprint, Arc<TaskState>)>>,
    /// The keys that have a handle. A failure is stored only here, so it is tried again once nobody shows it.
    claimed: HashMap<Fingerprint, Weak<Claim>>,
    running: Vec<Arc<TaskState>>,
}

#[derive(Clone)]
pub struct Store {
    tables: Arc<Mutex<Tables>>,
    changes: Arc<Changes>,
    discarded: mpsc::Sender<Box<dyn Send>>,
}

impl Store {
    /// `wake` is called, on any thread, whenever a task ends or has news.
    pub fn new(wake: impl Fn() + Send + Sync + 'static) -> Self {
        let (discarded, to_free) = mpsc::channel();
        thread::spawn(move || to_free.into_iter().for_each(drop));
        let changes = Changes { count: Mutex::default(), changed: Condvar::new(), wake_front_end: Box::new(wake) };
        Self { tables: Arc::default(), changes: Arc::new(changes), discarded }
    }

    /// Starts the task that makes the result, unless the result is there or on its way.
    pub fn request<K: Key>(&self, key: &K) -> Handle<K::Value> {
        let fingerprint = Fingerprint::of(key);
        let mut tables = self.tables.lock();
        let known = self.find::<K>(&mut tables, fingerprint);
        known.unwrap_or_else(|| self.start_keyed(&mut tables, fingerprint, key)).typed()
    }

    /// Never starts work, and never waits. A result that nobody has requested is pending.
    pub fn get<K: Key>(&self, key: &K) -> Poll<K::Value> {
        let known = self.find::<K>(&mut self.tables.lock(), Fingerprint::of(key));
        known.map_or(Poll::Pending, |hold| hold.typed().poll())
    }

    /// Makes the result again. Tasks that waited for the earlier attempt wait for this one.
    pub fn restart<K: Key>(&self, key: &K) -> Handle<K::Value> {
        let fingerprint = Fingerprint::of(key);
        let mut tables = self.tables.lock();
        tables.kept.entry(TypeId::of::<K>()).or_default().retain(|(each, _)| *each != fingerprint);
        if let Some(earlier) = tables.claimed.get(&fingerprint).and_then(Weak::upgrade) {
            earlier.state.cancel();
        }
        let hold = self.start_keyed(&mut tables, fingerprint, key);
        self.changes.announce();
        hold.typed()
    }

    /// Runs work whose result has no key, and is not kept.
    pub fn spawn<T: Send + Sync + 'static>(
        &self,
        label: impl Into<String>,
        work: impl FnOnce(&Task) -> Result<T> + Send + 'static,
    ) -> Handle<T> {
        self.start(&mut self.tables.lock(), label.into(), work, |_, _| {}).typed()
    }

    /// Cancels every running task but `spared`, for the user. Gives how many there were.
    pub fn interrupt_all(&self, spared: Option<&Task>) -> usize {
        let tables = self.tables.lock();
        let is_meant = |state: &&Arc<TaskState>| {
            state.outcome.get().is_none() && spared.is_none_or(|task| !Arc::ptr_eq(&task.state, state))
        };
        let meant: Vec<_> = tables.running.iter().filter(is_meant).collect();
        for state in &meant {
            state.interrupted.store(true, Ordering::Relaxed);
            state.cancel();
        }
        self.changes.announce();
        meant.len()
    }

    /// Frees the results that have no handle.
    pub fn forget_results(&self) {
        self.discard(std::mem::take(&mut self.tables.lock().kept));
    }

    /// Drops a value on another thread, since freeing a large graph takes longer than a frame.
    pub fn discard(&self, value: impl Send + 'static) {
        let _ = self.discarded.send(Box::new(value));
    }

    pub(crate) fn forget_failure(&self, fingerprint: Fingerprint) {
        let mut tables = self.tables.lock();
        let claim = tables.claimed.get(&fingerprint).and_then(Weak::upgrade);
        if claim.is_some_and(|claim| Hold(claim).failure().is_some()) {
            tables.claimed.remove(&fingerprint);
        }
    }

    fn find<K: Key>(&self, tables: &mut Tables, fingerprint: Fingerprint) -> Option<Hold> {
        let kept = tables.kept.entry(TypeId::of::<K>()).or_default();
        if let Some(found) = kept.iter().position(|(each, _)| *each == fingerprint).and_then(|at| kept.remove(at)) {
            let claim = Claim { state: found.1.clone(), changes: self.changes.clone() };
            kept.push_front(found);
            return Some(Hold(Arc::new(claim)));
        }
        tables.claimed.get(&fingerprint)?.upgrade().filter(|claim| !claim.state.is_cancelled()).map(Hold)
    }

    fn start_keyed<K: Key>(&self, tables: &mut Tables, fingerprint: Fingerprint, key: &K) -> Hold {
        let keep = move |tables: &mut Tables, task: &Task| {
            let kept = tables.kept.entry(TypeId::of::<K>()).or_default();
            kept.push_front((fingerprint, task.state.clone()));
            task.store.discard(kept.split_off(K::KEPT.min(kept.len())));
        };
        let own_key = key.clone();
        let hold = self.start(tables, key.label(), move |task| own_key.produce(task), keep);
        tables.claimed.retain(|_, claim| claim.strong_count() > 0);
        tables.claimed.insert(fingerprint, Arc::downgrade(&hold.0));
        hold
    }

    fn start<T: Send + Sync + 'static>(
        &self,
        tables: &mut Tables,
        label: String,
        work: impl FnOnce(&Task) -> Result<T> + Send + 'static,
        keep: impl FnOnce(&mut Tables, &Task) + Send + 'static,
    ) -> Hold {
        let state = Arc::new(TaskState { status: Mutex::new((label, false)), ..TaskState::default() });
        let claim = Arc::new(Claim { state: state.clone(), changes: self.changes.clone() });
        let task = Task { store: self.clone(), state: state.clone(), claim: Arc::downgrade(&claim) };
        let started = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let crashed = |_| Err(Diagnostic::new(Kind::Failure, "tfx hit a fault of its own"));
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&task))).unwrap_or_else(crashed);
            task.finish(outcome.map(|value| Arc::new(value) as Arc<dyn Any + Send + Sync>), keep);
        });
        match started {
            Ok(_) => tables.running.push(state),
            Err(error) => {
                state
                    .outcome
                    .get_or_init(|| Err(Diagnostic::new(Kind::Failure, format!("cannot start a thread: {error}"))));
            }
        }
        Hold(claim)
    }
}

/// What running work knows of its own task.
pub struct Task {
    store: Store,
    state: Arc<TaskState>,
    claim: Weak<Claim>,
}

impl Task {
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Requests another result, and waits for it.
    pub fn need<K: Key>(&self, key: &K) -> Result<K::Value> {
        self.need_or(key, || None, |value| value)
    }

    /// Like `need`, but it ends early as soon as `early` gives something.
    pub fn need_or<K: Key, T>(
        &self,
        key: &K,
        early: impl Fn() -> Option<T>,
        finished: impl Fn(K::Value) -> T,
    ) -> Result<T> {
        loop {
            self.check()?;
            let handle = self.store.request(key);
            let outcome = self.awaiting(handle.hold(), || match handle.poll() {
                Poll::Pending => early().map(Ok),
                Poll::Ready(value) => Some(Ok(finished(value))),
                Poll::Failed(error) => Some(Err(error)),
            })?;
            // The other task was restarted, and this one was not cancelled with it.
            if outcome.is_ok() || !handle.hold.0.state.is_cancelled() {
                return outcome;
            }
        }
    }

    /// Makes a result again, and waits for it.
    pub fn redo<K: Key>(&self, key: &K) -> Result<K::Value> {
        self.check()?;
        let _attempt = self.store.restart(key);
        self.need(key)
    }

    fn awaiting<T>(&self, other: &Hold, mut ready: impl FnMut() -> Option<T>) -> Result<T> {
        if let Some(value) = ready() {
            return Ok(value);
        }
        *self.state.awaited.lock() = Some(other.0.state.clone());
        self.announce();
        let outcome = self.wait_for(ready);
        *self.state.awaited.lock() = None;
        outcome
    }

    /// Calls `ready` again whenever a task ends or has news.
    pub fn wait_for<T>(&self, mut ready: impl FnMut() -> Option<T>) -> Result<T> {
        let ended = || self.check().map(|()| ready()).transpose();
        self.store.changes.wait_for(ended, None).unwrap_or_else(|| Err(Diagnostic::cancelled()))
    }

    /// Fails once the task is cancelled. Long work calls this between its steps.
    pub fn check(&self) -> Result<()> {
        if self.state.is_cancelled() { Err(Diagnostic::cancelled()) } else { Ok(()) }
    }

    /// For the crates that watch a flag.
    pub fn cancelled(&self) -> &AtomicBool {
        &self.state.cancelled
    }

    pub fn was_interrupted(&self) -> bool {
        self.state.interrupted.load(Ordering::Relaxed)
    }

    pub fn set_label(&self, label: impl Into<String>) {
        self.state.status.lock().0 = label.into();
        self.announce();
    }

    /// Runs `work`, and meanwhile says that the task waits for another process.
    pub fn externally<T>(&self, work: impl FnOnce() -> T) -> T {
        self.state.status.lock().1 = true;
        self.announce();
        let value = work();
        self.state.status.lock().1 = false;
        value
    }

    /// Tells the front end, and each task that waits, to look again.
    pub fn announce(&self) {
        self.store.changes.announce();
    }

    /// `None` once nothing needs the task.
    pub(crate) fn hold(&self) -> Option<Hold> {
        self.claim.upgrade().map(Hold)
    }

    fn finish(&self, outcome: Outcome, keep: impl FnOnce(&mut Tables, &Self)) {
        let is_lasting = outcome.as_ref().err().is_none_or(|error| error.kind == Kind::Finding);
        let mut tables = self.store.tables.lock();
        tables.running.retain(|state| !Arc::ptr_eq(state, &self.state));
        let too_late = self.state.outcome.set(outcome).err();
        if is_lasting && too_late.is_none() {
            keep(&mut tables, self);
        }
        drop(tables);
        self.announce();
    }
}
