//! Divides the wall clock among events on several threads, so that no moment counts twice.
//!
//! A thread works for its innermost event. An instruction can also hand its work to a pool and return, and then goes on
//! until a mark on the thread that finishes it. That thread first runs whatever waited for the result, so the mark can
//! come very late: the instruction counts only while that thread is in no event. All that work at one moment share it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

/// Times are in picoseconds.
pub struct Span {
    pub start: i64,
    pub end: i64,
    /// What its time is added to.
    pub sum: u32,
    pub thread: u32,
    /// The number of its work, if a mark may end that later.
    pub work: Option<u64>,
}

/// The time and the thread of the mark that ends each piece of work.
pub type Ends = FxHashMap<u64, (i64, u32)>;

#[derive(Default)]
struct Thread {
    /// The events that it is in, from the outermost, each with whether another has begun inside it.
    open: BTreeMap<usize, bool>,
    /// How many instructions in the pool it is going to end.
    pooled: u64,
    /// What one of those would have been given by now, had it always been there.
    pool_share: u64,
    /// `Clock::share` when it was last settled.
    settled: u64,
}

impl Thread {
    fn workers(&self) -> u64 {
        if self.open.is_empty() { self.pooled } else { 1 }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Event,
    /// With the `pool_share` of its thread at its start.
    Pooled(u64),
}

/// A stop's time, span and thread. Of two at one time, the inner event's comes first.
type Due = (i64, Reverse<usize>, u32, Stop);

struct Clock<'s, F> {
    spans: &'s [Span],
    now: i64,
    /// What one worker would have been given by now, had it always been there.
    share: u64,
    workers: u64,
    threads: FxHashMap<u32, Thread>,
    stops: BinaryHeap<Reverse<Due>>,
    add: F,
}

/// Calls `add` with a sum, and the picoseconds and calls that it gets.
pub fn share(mut spans: Vec<Span>, ends: &Ends, add: impl FnMut(usize, u64, u64)) {
    spans.sort_unstable_by_key(|span| (span.start, Reverse(span.end)));
    let (threads, stops) = Default::default();
    let mut clock = Clock { spans: &spans, now: i64::MIN, share: 0, workers: 0, threads, stops, add };
    for (index, span) in spans.iter().enumerate() {
        clock.run_until(span.start, ends);
        clock.change(span.thread, |thread| {
            if let Some(has_inner) = thread.open.values_mut().next_back() {
                *has_inner = true;
            }
            thread.open.insert(index, false);
        });
        (clock.add)(span.sum as usize, 0, 1);
        clock.stops.push(Reverse((span.end, Reverse(index), span.thread, Stop::Event)));
    }
    clock.run_until(i64::MAX, ends);
}

impl<F: FnMut(usize, u64, u64)> Clock<'_, F> {
    fn run_until(&mut self, time: i64, ends: &Ends) {
        while self.stops.peek().is_some_and(|Reverse((stop, ..))| *stop <= time) {
            let Some(Reverse((at, Reverse(index), thread, stop))) = self.stops.pop() else { break };
            self.advance(at);
            match stop {
                Stop::Event => self.leave(index, ends),
                Stop::Pooled(before) => {
                    let after = self.change(thread, |thread| {
                        thread.pooled -= 1;
                        thread.pool_share
                    });
                    (self.add)(self.spans[index].sum as usize, after - before, 0);
                }
            }
        }
        self.advance(time);
    }

    fn leave(&mut self, index: usize, ends: &Ends) {
        let span = &self.spans[index];
        let has_inner = self.change(span.thread, |thread| thread.open.remove(&index) == Some(true));
        // A loop or a call returns early only because its body has, whose own events go on.
        let later = span.work.and_then(|work| ends.get(&work)).filter(|(end, _)| *end > span.end && !has_inner);
        if let Some(&(end, thread)) = later {
            let before = self.change(thread, |thread| {
                thread.pooled += 1;
                thread.pool_share
            });
            self.stops.push(Reverse((end, Reverse(index), thread, Stop::Pooled(before))));
        }
    }

    fn advance(&mut self, time: i64) {
        self.share += time.abs_diff(self.now).checked_div(self.workers).unwrap_or(0);
        self.now = time;
    }

    /// Hands out what a thread has earned so far, and then changes what it does.
    fn change<T>(&mut self, thread: u32, change: impl FnOnce(&mut Thread) -> T) -> T {
        let thread = self.threads.entry(thread).or_default();
        let earned = self.share - std::mem::replace(&mut thread.settled, self.share);
        match thread.open.last_key_value() {
            Some((&innermost, _)) => (self.add)(self.spans[innermost].sum as usize, earned, 0),
            None => thread.pool_share += earned,
        }
        self.workers -= thread.workers();
        let result = change(thread);
        self.workers += thread.workers();
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each event is its thread, start and end, and its index is the number of its work.
    fn check(events: &[(u32, i64, i64)], ends: &[(u64, (i64, u32))], expected: &[u64]) {
        let span = |(&(thread, start, end), sum): (_, u32)| Span { start, end, sum, thread, work: Some(sum.into()) };
        let mut sums = vec![0; events.len()];
        let ends = ends.iter().copied().collect();
        share(events.iter().zip(0..).map(span).collect(), &ends, |sum, picos, _| sums[sum] += picos);
        assert_eq!(sums, expected);
    }

    #[test]
    fn a_loop_does_not_include_its_body() {
        check(&[(0, 0, 100), (0, 0, 40), (0, 50, 100)], &[], &[10, 40, 50]);
    }

    #[test]
    fn events_at_the_same_time_share_it() {
        check(&[(0, 0, 100), (1, 60, 120)], &[], &[80, 40]);
    }

    #[test]
    fn many_events_of_one_thread_can_overlap() {
        const EVENTS: usize = 200_000;
        let events = Vec::from_iter((0..EVENTS as i64).map(|start| (0, start, start + EVENTS as i64)));
        // Each is the innermost until the next one starts.
        check(&events, &[], &[vec![1; EVENTS - 1], vec![EVENTS as u64]].concat());
    }

    #[test]
    fn work_in_the_pool_lasts_until_its_mark() {
        check(&[(0, 0, 10)], &[(0, (90, 1))], &[90]);
    }

    #[test]
    fn what_runs_before_a_late_mark_is_not_counted_twice() {
        check(&[(0, 0, 10), (1, 30, 500)], &[(0, (500, 1))], &[30, 470]);
    }

    #[test]
    fn a_loop_that_returns_early_leaves_the_time_to_its_body() {
        check(&[(0, 0, 12), (0, 2, 12), (1, 50, 60)], &[(0, (100, 2)), (1, (60, 1)), (2, (100, 2))], &[2, 48, 50]);
    }
}
