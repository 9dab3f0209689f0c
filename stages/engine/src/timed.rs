//! Runs a function again and again, and logs how long each call takes.

use std::time::{Duration, Instant};

use tfx_proto::worker::{Argument, Compile, Execute, LATENCY, Outputs};

use crate::api::Api;
use crate::call::Call;
use crate::eager::{Context, Handle};
use crate::plain;

const BUDGET: Duration = Duration::from_secs(1);
const BRIEF_BUDGET: Duration = Duration::from_millis(100);
const FEWEST_CALLS: usize = 5;
pub const MOST_CALLS: usize = 2000;

/// Each way has a context of its own, so that all start from the same variables.
pub fn run(api: &'static Api, request: &Execute) -> Result<Outputs, String> {
    let function = request.function.as_ref().ok_or("there is no function to run")?;
    // Plain TensorFlow gets the function only once XLA has taken it.
    let xla = calls(api, function, true, request.is_brief)?;
    let plain = || {
        calls(api, &plain::without_xla(function, None)?, false, request.is_brief)?;
        op_by_op(api, function)
    };
    let plain = request.with_plain.then(plain).transpose();
    let plain_error = plain.as_ref().err().cloned();
    Ok(Outputs { xla, plain: plain.ok().flatten().unwrap_or_default(), plain_error })
}

/// Gives the first call's results.
fn calls(api: &'static Api, function: &Compile, is_xla: bool, is_brief: bool) -> Result<Vec<Argument>, String> {
    let context = Context::new(api)?;
    let call = Call::new(&context, function)?;
    repeat(is_xla, is_brief, || once(|| if is_xla { call.with_xla() } else { call.without_xla(&[]) }), Handle::read)
}

pub fn once<T>(call: impl FnOnce() -> Result<T, String>) -> Result<(T, Duration), String> {
    let start = Instant::now();
    Ok((call()?, start.elapsed()))
}

/// `call` gives its results and its time. Those of the first call are read.
pub fn repeat<T>(
    is_xla: bool,
    is_brief: bool,
    mut call: impl FnMut() -> Result<(Vec<T>, Duration), String>,
    read: impl Fn(&T) -> Result<Argument, String>,
) -> Result<Vec<Argument>, String> {
    let mut logged = || call().inspect(|(_, time)| log(is_xla, *time));
    let first = logged()?.0.iter().map(read).collect();
    turns_within(if is_brief { BRIEF_BUDGET } else { BUDGET }, MOST_CALLS).try_for_each(|_| logged().map(drop))?;
    first
}

pub fn log(is_xla: bool, time: Duration) {
    eprintln!("{LATENCY}{is_xla} {}", time.as_nanos());
}

/// Goes on for about a second, and for a few turns at least.
pub fn turns(most: usize) -> impl Iterator<Item = usize> {
    turns_within(BUDGET, most)
}

fn turns_within(budget: Duration, most: usize) -> impl Iterator<Item = usize> {
    let start = Instant::now();
    (0..most).take_while(move |&done| done < FEWEST_CALLS || start.elapsed() < budget)
}

/// The timed calls are no reference, since Grappler makes some of the same rewrites as XLA.
fn op_by_op(api: &'static Api, function: &Compile) -> Result<Vec<Argument>, String> {
    let config = plain::no_rewriting();
    let function = plain::without_xla(function, Some(&config))?;
    let context = Context::with_config(api, &config)?;
    Call::new(&context, &function)?.without_xla(&config)?.iter().map(Handle::read).collect()
}
