//! The store's promises, with keys whose work ends only when a test lets it.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tfx_ir::{Diagnostic, Kind};
use tfx_session::{Fetch, Key, NotReady, Poll, Result, Store, Subscriptions, Task};

#[derive(Default)]
struct Probe {
    runs: AtomicUsize,
    cancels: AtomicUsize,
    is_held: AtomicBool,
}

/// Gives twice its number, or else its failure.
#[derive(Clone)]
struct Double {
    number: u32,
    failure: Option<Kind>,
    probe: Arc<Probe>,
}

impl Hash for Double {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.number.hash(hasher);
    }
}

impl Key for Double {
    type Value = u32;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "doubling".into()
    }

    fn produce(&self, task: &Task) -> Result<u32> {
        self.probe.runs.fetch_add(1, SeqCst);
        while self.probe.is_held.load(SeqCst) {
            task.check().inspect_err(|_| _ = self.probe.cancels.fetch_add(1, SeqCst))?;
            std::thread::yield_now();
        }
        self.failure.map_or(Ok(2 * self.number), |kind| Err(Diagnostic::new(kind, "no")))
    }
}

fn double(number: u32) -> Double {
    Double { number, failure: None, probe: Arc::default() }
}

fn held(number: u32) -> Double {
    let key = double(number);
    key.probe.is_held.store(true, SeqCst);
    key
}

fn until(is_true: impl Fn() -> bool) {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(60);
    while !is_true() {
        assert!(std::time::Instant::now() < deadline, "it never happened");
        std::thread::yield_now();
    }
}

fn store() -> Store {
    Store::new(|| {})
}

#[test]
fn a_result_is_made_once_for_all_who_ask_and_get_starts_nothing() {
    let (store, key) = (store(), held(4));
    assert_eq!(store.get(&key), Poll::Pending);
    let (first, second) = (store.request(&key), store.request(&key));
    key.probe.is_held.store(false, SeqCst);
    assert_eq!((first.wait(None), second.wait(None)), (Poll::Ready(8), Poll::Ready(8)));
    drop((first, second));
    assert_eq!(store.get(&key), Poll::Ready(8));
    assert_eq!(key.probe.runs.load(SeqCst), 1);
}

#[test]
fn the_result_that_was_used_longest_ago_goes_first() {
    let store = store();
    for number in [1, 2, 1, 3] {
        store.request(&double(number)).wait(None);
    }
    assert_eq!([1, 2, 3].map(|number| store.get(&double(number))), [Poll::Ready(2), Poll::Pending, Poll::Ready(6)]);
}

#[test]
fn dropping_the_last_handle_cancels_the_task_and_what_it_waits_for() {
    let (store, key) = (store(), held(1));
    let inner = key.clone();
    let outer = store.spawn("asking", move |task| task.need(&inner));
    until(|| outer.hold().status().is_some_and(|status| status.label == "doubling"));
    drop(outer);
    until(|| key.probe.cancels.load(SeqCst) == 1);

    key.probe.is_held.store(false, SeqCst);
    assert_eq!(store.request(&key).wait(None), Poll::Ready(2), "a cancel is not kept");
}

#[test]
fn an_interrupt_ends_a_task_at_once_even_if_its_work_never_looks() {
    let (store, (release, released)) = (store(), std::sync::mpsc::channel::<()>());
    let handle = store.spawn("ignoring", move |_| Ok(released.recv().is_ok()));
    assert_eq!(store.interrupt_all(None), 1);
    assert_eq!(handle.poll(), Poll::Failed(Diagnostic::cancelled()));
    drop(release);
}

#[test]
fn a_finding_is_kept_and_a_failure_is_tried_again() {
    for (kind, runs) in [(Kind::Finding, 1), (Kind::Failure, 2)] {
        let (store, key) = (store(), Double { failure: Some(kind), ..double(1) });
        for _ in 0..2 {
            assert_eq!(store.request(&key).wait(None), Poll::Failed(Diagnostic::new(kind, "no")));
        }
        assert_eq!(key.probe.runs.load(SeqCst), runs, "{kind:?}");
    }
}

#[test]
fn a_task_that_waits_for_a_restarted_result_gets_the_new_one() {
    let (store, key) = (store(), held(5));
    let inner = key.clone();
    let outer = store.spawn("asking", move |task| task.need(&inner));
    until(|| key.probe.runs.load(SeqCst) == 1);
    let _again = store.restart(&key);
    until(|| key.probe.cancels.load(SeqCst) == 1);
    key.probe.is_held.store(false, SeqCst);
    assert_eq!(outer.wait(None), Poll::Ready(10));
    assert_eq!(key.probe.runs.load(SeqCst), 2);
}

#[test]
fn a_panic_in_a_task_becomes_an_error() {
    let outcome = store().spawn("failing", |_| -> Result<()> { panic!("on purpose") }).wait(None);
    assert!(matches!(outcome, Poll::Failed(error) if error.kind == Kind::Failure));
}

#[test]
fn a_view_shows_a_failure_until_it_retries_and_cancels_what_it_stops_showing() {
    let mut view = Subscriptions::new(store());
    let failing = Double { failure: Some(Kind::Failure), ..double(1) };
    for attempt in 1..=2 {
        while view.round(|fetch| fetch.fetch(&failing)) == Err(NotReady::Pending) {}
        assert!(matches!(view.round(|fetch| fetch.fetch(&failing)), Err(NotReady::Failed(_))));
        assert_eq!(failing.probe.runs.load(SeqCst), attempt);
        view.retry();
    }
    let slow = held(2);
    assert_eq!(view.round(|fetch| fetch.fetch(&slow)), Err(NotReady::Pending));
    view.round(|_| ());
    until(|| slow.probe.cancels.load(SeqCst) == 1);
}
