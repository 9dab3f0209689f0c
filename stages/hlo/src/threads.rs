//! Spreads work over the cores. The threads are the caller's own, so no task waits for another's work in a pool.

use std::cmp::Reverse;
use std::sync::Mutex;
use std::thread;

use itertools::Itertools;

/// More would only wait for memory.
const MOST: usize = 8;

/// How many threads are worth starting for an amount of work, if each is to have `least` of it.
pub fn count_for(amount: usize, least: usize) -> usize {
    match amount / least {
        0 | 1 => 1,
        wanted => thread::available_parallelism().map_or(1, usize::from).min(wanted).min(MOST),
    }
}

/// Does each job once, on up to `count` threads, of which this is one.
pub fn for_each<J>(count: usize, jobs: impl Iterator<Item = J> + Send, work: impl Fn(J) + Sync) {
    let jobs = Mutex::new(jobs);
    let take_jobs = || std::iter::from_fn(|| jobs.lock().ok()?.next()).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..count {
            // If the system refuses a thread, the others do its jobs.
            drop(thread::Builder::new().spawn_scoped(scope, take_jobs));
        }
        take_jobs();
    });
}

/// Hands what `work` makes of each job to `take`, in the order of the jobs and as soon as it can, so that few results
/// wait. The jobs of the greatest `size` start first, lest one of them keep a single thread busy at the end.
pub fn in_order<J: Sync, R: Send>(
    count: usize,
    jobs: &[J],
    size: impl Fn(&J) -> usize,
    work: impl Fn(&J) -> R + Sync,
    take: impl FnMut(R) + Send,
) {
    let results = jobs.iter().map(|_| Mutex::new(None)).collect_vec();
    let taker = Mutex::new((results.iter().peekable(), take));
    let take_ready = || {
        // A thread that finds another at it goes on to its next job.
        let Ok(mut taker) = taker.try_lock() else { return };
        let (waiting, take) = &mut *taker;
        while let Some(result) = waiting.peek().and_then(|result| result.lock().ok()?.take()) {
            take(result);
            waiting.next();
        }
    };
    for_each(count, jobs.iter().zip(&results).sorted_by_key(|(job, _)| Reverse(size(job))), |(job, result)| {
        let made = work(job);
        drop(result.lock().map(|mut result| result.replace(made)));
        take_ready();
    });
    take_ready();
}

/// Gives `work` each slot with its index. A slot is to take about as long as one instruction does.
pub fn fill<T: Send>(slots: &mut [T], work: impl Fn(usize, &mut T) + Sync) {
    const BATCH: usize = 2048;
    for_each(count_for(slots.len(), 2 * BATCH), slots.chunks_mut(BATCH).enumerate(), |(batch, slots)| {
        slots.iter_mut().zip(batch * BATCH..).for_each(|(slot, index)| work(index, slot));
    });
}
