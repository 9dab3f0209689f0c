//! Runs a function or a module under the profiler.

use std::time::Duration;

use tfx_proto::worker::{Argument, Compile, Execute, PjrtExecute, RUN_FAILED, Trace, Traces};

use crate::api::Api;
use crate::call::Call;
use crate::cxx::client::Executable;
use crate::cxx::profiler::{Events, Profiler};
use crate::eager::Context;
use crate::{plain, timed};

const MOST_CALLS: usize = 200;

/// About 100,000 events, which take a second to collect.
const MOST_BYTES: usize = 12 << 20;

pub fn function(api: &'static Api, request: &Execute) -> Result<Traces, String> {
    let profiler = Profiler::new(api)?;
    let function = request.function.as_ref().ok_or("there is no function to run")?;
    let calls = |function: &Compile, is_xla| {
        let context = Context::new(api)?;
        let call = Call::new(&context, function)?;
        trace(&profiler, is_xla, || Ok(timed::once(|| if is_xla { call.with_xla() } else { call.by_name() })?.1))
    };
    // Plain TensorFlow gets the function only once XLA has taken it.
    let xla = calls(function, true)?;
    let plain = request.with_plain.then(|| calls(&plain::without_xla(function, None)?, false)).transpose();
    Ok(Traces { xla, plain_error: plain.as_ref().err().cloned(), plain: plain.ok().flatten() })
}

pub fn module(api: &'static Api, request: &PjrtExecute) -> Result<Traces, String> {
    let profiler = Profiler::new(api)?;
    let mut executable = Executable::compile(api, request.program.as_ref().ok_or("there is no program to run")?)?;
    let xla = trace(&profiler, true, || executable.call(&request.arguments));
    Ok(Traces { xla: xla.map_err(|error| format!("{RUN_FAILED}{error}"))?, ..Traces::default() })
}

/// The calls without the profiler warm it up, and their times in the log tell what the profiler costs. They come both
/// before and after, since a machine's speed drifts.
fn trace(
    profiler: &Profiler,
    is_xla: bool,
    mut call: impl FnMut() -> Result<Duration, String>,
) -> Result<Trace, String> {
    timed::repeat::<()>(is_xla, || Ok((Vec::new(), call()?)), |()| Ok(Argument::default()))?;
    let events = if is_xla { Events::XlaInstructions } else { Events::TensorFlowOps };
    let mut calls = |most| {
        let each = || timed::turns(most).map(|_| Ok(call()?.as_nanos() as u64)).collect();
        profiler.trace(events, each).map(|(nanos, space)| Trace { nanos, space })
    };
    let one = calls(1)?;
    let trace = match (MOST_BYTES / one.space.len().max(1)).min(MOST_CALLS) {
        0 | 1 => one,
        most => calls(most)?,
    };
    if is_xla {
        timed::turns(trace.nanos.len()).try_for_each(|_| call().map(|time| timed::log(is_xla, time)))?;
    }
    Ok(trace)
}
