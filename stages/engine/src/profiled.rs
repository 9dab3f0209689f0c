//! Runs a function or a module under the profiler.

use std::time::{Duration, Instant};

use tfx_proto::worker::{Argument, Compile, Execute, PjrtExecute, RUN_FAILED, Trace, Traces};

use crate::api::Api;
use crate::call::Call;
use crate::cxx::client::Executable;
use crate::cxx::profiler::{Events, Profiler};
use crate::eager::Context;
use crate::{heap, plain, timed};

const MOST_CALLS: usize = 200;
const FEWEST_TRACES: usize = 3;
const BUDGET: Duration = Duration::from_secs(3);

/// The longer a trace is, the more its events make the heap grow, which slows the calls.
const TRACE_LENGTH: Duration = Duration::from_millis(20);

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

/// The first calls, without the profiler, warm it up. Short traces then take turns with as many plain calls, whose
/// times in the log tell what the profiler costs. They take turns since a machine's speed drifts.
fn trace(
    profiler: &Profiler,
    is_xla: bool,
    mut call: impl FnMut() -> Result<Duration, String>,
) -> Result<Trace, String> {
    heap::keep_freed_memory();
    timed::repeat::<()>(is_xla, false, || Ok((Vec::new(), call()?)), |()| Ok(Argument::default()))?;
    let events = if is_xla { Events::XlaInstructions } else { Events::TensorFlowOps };
    let (time, one) = profiler.trace(events, &mut call)?;
    let most = (MOST_BYTES / one.len().max(1)).min(MOST_CALLS);
    if most < 2 {
        return Ok(Trace { spaces: vec![one], nanos: vec![time.as_nanos() as u64] });
    }
    let in_each = (most / FEWEST_TRACES).min((TRACE_LENGTH.as_nanos() / time.as_nanos().max(1)) as usize).max(1);
    let (mut trace, start) = (Trace::default(), Instant::now());
    while trace.nanos.len() + in_each <= most && (trace.spaces.len() < FEWEST_TRACES || start.elapsed() < BUDGET) {
        let (times, space) = profiler.trace(events, || (0..in_each).map(|_| call()).collect::<Result<Vec<_>, _>>())?;
        trace.nanos.extend(times.iter().map(|time| time.as_nanos() as u64));
        trace.spaces.push(space);
        // The call after a trace is slower than either kind.
        call()?;
        if is_xla {
            (0..in_each).try_for_each(|_| call().map(|time| timed::log(is_xla, time)))?;
        }
    }
    Ok(trace)
}
