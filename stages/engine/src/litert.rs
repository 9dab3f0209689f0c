//! Has LiteRT set a TensorFlow Lite model up, run it and time its ops.

mod api;
mod model;

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::path::Path;
use std::ptr;

use libloading::os::unix::Library;
use tfx_proto::worker::{Argument, LiteRtAnswer, LiteRtJob, OpTime, RUN_FAILED};

use self::api::{Api, Event, Handle, Layout};
use self::model::{Call, Model, call};
use crate::timed;

/// `OPERATOR_INVOKE_EVENT`.
const OP_EVENT: c_int = 2;

pub struct LiteRt {
    api: Api,
    environment: Handle,
    _library: Library,
}

impl LiteRt {
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: running the engine's code is what this process is for, and no option is read.
        unsafe {
            let library = Library::new(path).map_err(|error| error.to_string())?;
            let api = Api::resolve(&library).map_err(|error| error.to_string())?;
            let environment = call!(api, CreateEnvironment(0, ptr::null()) => _)?;
            Ok(Self { api, environment, _library: library })
        }
    }

    pub fn answer(&self, job: &LiteRtJob) -> Result<LiteRtAnswer, String> {
        let model = |has_profiler| Model::new(self, &job.path, job.with_xnnpack, has_profiler);
        let plain = model(false)?;
        let mut answer = plain.delegation()?;
        let Some(request) = &job.call else { return Ok(answer) };
        let run = |call: &Call| {
            let ((), time) = timed::once(|| call.run()).map_err(|error| format!("{RUN_FAILED}{error}"))?;
            timed::log(job.with_xnnpack, time);
            Ok::<_, String>(())
        };
        // Where a shape is computed from a resized input, LiteRT learns a result's size only in a run. The built-in
        // kernels then fail on the buffer that is too small, and XNNPACK would write past it.
        let learn_layouts = || {
            let call = Call::new(Model::new(self, &job.path, false, false)?, request)?;
            let _ = call.run();
            call.output_layouts()
        };
        let layouts = match request.learned.is_empty() && !request.resized.is_empty() {
            true => learn_layouts().unwrap_or_default(),
            false => request.learned.iter().map_while(|result| Layout::of(&result.dims)).collect(),
        };
        answer.learned = layouts.iter().map(|layout| Argument { dims: layout.dims(), ..Argument::default() }).collect();
        let after_first_run = |model| {
            let mut call = Call::new(model, request)?;
            call.grow_outputs(&layouts)?;
            run(&call).map(|()| call)
        };
        let call = after_first_run(plain)?;
        answer.outputs = call.outputs()?;
        timed::turns(timed::MOST_CALLS).try_for_each(|_| run(&call))?;
        drop(call);
        if request.is_profiled {
            // The model is set up again, since even a profiler that is stopped takes time.
            let (call, mut ops) = (after_first_run(model(true)?)?, BTreeMap::new());
            // With XNNPACK, one call tells which ops it leaves.
            for _ in timed::turns(if job.with_xnnpack { 1 } else { timed::MOST_CALLS }) {
                add_own_times(&call.events(|| run(&call))?, &mut ops);
                answer.profiled_runs += 1;
            }
            answer.ops = ops.into_values().collect();
        }
        Ok(answer)
    }
}

/// A loop or a call loses the time of the ops inside it.
fn add_own_times(events: &[(Event, String)], ops: &mut BTreeMap<(u64, u64), OpTime>) {
    let mut open: Vec<&Event> = Vec::new();
    let end = |event: &Event| event.start_micros.saturating_add(event.micros);
    for (event, code) in events.iter().filter(|(event, _)| event.kind == OP_EVENT) {
        let (subgraph, op, nanos) = (event.subgraph, event.op, event.micros.saturating_mul(1000));
        while open.pop_if(|outer| end(outer) < end(event)).is_some() {}
        if let Some(outer) = open.last().and_then(|outer| ops.get_mut(&(outer.subgraph, outer.op))) {
            outer.nanos = outer.nanos.saturating_sub(nanos);
        }
        let time = ops.entry((subgraph, op)).or_insert_with(|| OpTime {
            subgraph,
            op,
            code: code.clone(),
            ..OpTime::default()
        });
        (time.nanos, time.calls) = (time.nanos.saturating_add(nanos), time.calls + 1);
        open.push(event);
    }
}
