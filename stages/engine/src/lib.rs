//! The worker process. All FFI lives in this crate, and only the worker runs it.

#![cfg(unix)]
#![allow(unsafe_code)]

mod api;
mod call;
mod cxx;
mod eager;
mod grappler;
mod heap;
mod jobs;
mod litert;
mod pjrt;
mod plain;
mod profiled;
mod session;
mod stop;
mod timed;
mod zeros;

use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, thread};

use prost::Message;
use tfx_proto::worker::{self, END_OF_JOB, Job, LITERT_LIBRARY, Outputs, Reply, Request};

use crate::api::Api;
use crate::litert::LiteRt;
use crate::pjrt::Plugin;
use crate::stop::Stop;

type Engine = Box<dyn Fn(&mut Job) -> Result<Reply, String>>;

/// Loads TensorFlow, a plugin or LiteRT from `library`, then answers requests until standard input closes.
pub fn serve(library: &Path, is_plugin: bool, op_libraries: &[PathBuf]) -> io::Result<()> {
    // Replies keep standard output to themselves; what the engine prints joins its log.
    let replies = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;
    let requests = read_requests();
    let answer = |result: Result<Reply, String>| {
        eprintln!("\n{END_OF_JOB}");
        worker::send(&replies, &result.unwrap_or_else(|error| Reply { error: Some(error), ..Reply::default() }))
    };

    let unloaded = |error: String| answer(Err(format!("the engine {} does not load: {error}", library.display())));
    let run: Engine = if library.ends_with(LITERT_LIBRARY) {
        let litert = match LiteRt::load(library) {
            Ok(litert) => litert,
            Err(error) => return unloaded(error),
        };
        answer(Ok(Reply::default()))?;
        Box::new(move |job| match job {
            Job::LiteRt(job) => Ok(Reply { data: litert.answer(job)?.encode_to_vec(), ..Reply::default() }),
            _ => Err("this is no job for LiteRT".into()),
        })
    } else if is_plugin {
        let plugin = match Plugin::load(library) {
            Ok(plugin) => plugin,
            Err(error) => return unloaded(error),
        };
        answer(Ok(Reply::default()))?;
        Box::new(move |job| match job {
            Job::Pjrt(request) => plugin.compile(request).map(|()| Reply::default()),
            Job::PjrtExecute(request) => {
                let outputs = Outputs { xla: plugin.execute(request)?, ..Outputs::default() };
                Ok(Reply { data: outputs.encode_to_vec(), ..Reply::default() })
            }
            _ => Err("this is a job for TensorFlow, and not for a plugin".into()),
        })
    } else {
        let api = match Api::load(library) {
            Ok(api) => api,
            Err(error) => return unloaded(error.to_string()),
        };
        answer(jobs::start(api, op_libraries).map(|()| Reply { text: api.version(), ..Reply::default() }))?;
        let stop = Stop::default();
        Box::new(move |job| jobs::run(api, &stop, job))
    };
    for request in requests {
        answer(
            request.job.ok_or_else(|| "the worker does not know this job".into()).and_then(|mut job| run(&mut job)),
        )?;
    }
    Ok(())
}

/// Reads on a thread of its own, so that the worker notices that tfx is gone even mid-compile.
fn read_requests() -> mpsc::Receiver<Request> {
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        while let Ok(request) = worker::receive(io::stdin()) {
            let _ = sender.send(request);
        }
        // A normal exit would run the engine's destructors under a running compile.
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    });
    requests
}
