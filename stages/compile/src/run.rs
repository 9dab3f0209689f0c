//! One job's time with a worker: its requests, its progress, and its cancel.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use prost::Message;
use tfx_hlo::{Artifact, DumpedModule};
use tfx_proto::tensorflow::OpList;
use tfx_proto::worker::{Job, Reply, Request};

use crate::grappler::Follower;
use crate::log::Entry;
use crate::request::Program;
use crate::timeline::Recorder;
use crate::worker::{Received, Worker};
use crate::{Error, Goal, Latencies, Phase, Plan, Progress, TaskContext, refusal};

/// How often progress is reported, and a cancel noticed.
const TICK: Duration = Duration::from_millis(15);

/// All of a model's passes can be over in a few ticks, so a new one is reported sooner.
const PASS_TICK: Duration = Duration::from_millis(1);

const MOST_COMPLAINTS: usize = 32;

pub struct Run<'a> {
    pub context: TaskContext<'a>,
    pub recorder: Recorder,
    /// By node, the first reason that the log gave for not clustering it.
    pub left_out: HashMap<String, String>,
    pub latencies: Latencies,
    pub grappler: Follower,
    pub goal: Goal,
    /// The first few.
    pub complaints: Vec<String>,
    /// Whether the timeout is for each call, and not for the whole job.
    pub times_each_call: bool,
    deadline: Option<(Instant, Duration)>,
    reported: Instant,
}

impl<'a> Run<'a> {
    pub fn new(context: TaskContext<'a>, goal: Goal, timeout: Option<Duration>) -> Self {
        let recorder = Recorder::new(SystemTime::now());
        let deadline = timeout.map(|limit| (Instant::now(), limit));
        Self {
            context,
            recorder,
            left_out: HashMap::new(),
            latencies: Latencies::default(),
            grappler: Follower::default(),
            goal,
            complaints: Vec::new(),
            times_each_call: false,
            deadline,
            reported: Instant::now(),
        }
    }

    pub fn compile(&mut self, worker: &mut Worker, plan: &Plan, program: Program) -> Result<(), Error> {
        let request = self.prepare(worker, plan, program)?.request()?;
        self.recorder.enter(Phase::Lowering, SystemTime::now());
        let reply = self.ask(worker, Job::Compile(request)).map_err(|error| plan.crashed(error))?;
        reply.map_err(|error| refusal::explain(&error, plan))?;
        // On an older engine, the log does not tell when a stopped call's compile ended.
        if plan.as_call {
            self.recorder.log(&Entry::Compiled, SystemTime::now());
        }
        Ok(())
    }

    /// Has the engine do the rewriting that only it can.
    pub fn prepare<'p>(
        &mut self,
        worker: &mut Worker,
        plan: &Plan,
        mut program: Program<'p>,
    ) -> Result<Program<'p>, Error> {
        let refused = |error: String| refusal::explain(&error, plan);
        self.link_custom_ops(worker, plan, &mut program)?;
        if program.has_tf1_control_flow() {
            self.recorder.enter(Phase::Lowering, SystemTime::now());
            let _ = fs::remove_dir_all(worker.scratch.graphs());
            self.ask(worker, Job::Place(program.launcher()?))?.map_err(refused)?;
            let missing = || Error::Io("TensorFlow left no dump of the control flow that it rewrote".into());
            program.adopt_functionalized(&worker.scratch.graphs()).ok_or_else(missing)?;
        }
        Ok(program)
    }

    pub fn link_custom_ops(&mut self, worker: &mut Worker, plan: &Plan, program: &mut Program) -> Result<(), Error> {
        if !program.has_custom_ops() {
            return Ok(());
        }
        let reply = self.ask(worker, Job::ListOps(true))?.map_err(|error| refusal::explain(&error, plan))?;
        program.link_custom_ops(&OpList::decode(reply.data.as_slice()).unwrap_or_default().op)
    }

    /// The inner error is the plugin's own.
    pub fn compile_program(&mut self, worker: &mut Worker, job: Job) -> Result<Result<(), String>, Error> {
        self.recorder.enter(Phase::Lowering, SystemTime::now());
        let reply = self.ask(worker, job)?;
        self.recorder.log(&Entry::Compiled, SystemTime::now());
        Ok(reply.map(drop))
    }

    /// The inner error is the engine's own.
    pub fn ask(&mut self, worker: &mut Worker, job: Job) -> Result<Result<Reply, String>, Error> {
        worker.send(Request { job: Some(job) });
        self.wait(worker).map(|mut reply| reply.error.take().map_or(Ok(reply), Err))
    }

    pub fn restart_timeout(&mut self) {
        self.deadline = self.deadline.map(|(_, limit)| (Instant::now(), limit));
    }

    /// Follows the log until the worker replies, or until the job's goal is met without that.
    pub fn wait(&mut self, worker: &mut Worker) -> Result<Reply, Error> {
        loop {
            if self.context.cancelled.load(Ordering::Relaxed) {
                return Err(Error::Cancelled);
            }
            if let Some((_, limit)) = self.deadline.filter(|(start, limit)| start.elapsed() > *limit) {
                return Err(Error::TimedOut(limit));
            }
            let dump = worker.scratch.dump();
            let dumped = |artifact| DumpedModule::latest(&dump).file(artifact).map(Path::to_owned);
            let mut interval = TICK;
            match worker.listen(TICK)? {
                Received::Reply(reply) => return Ok(reply),
                // A file that is cut short would look whole.
                Received::Log(_, Entry::DumpFailed(cause)) => {
                    let folder = dump.ancestors().nth(2).unwrap_or(&dump).display();
                    return Err(Error::Io(format!("XLA cannot write its dump in {folder}: {cause}")));
                }
                Received::Log(_, Entry::LeftOut(node, reason)) => {
                    self.left_out.entry(node).or_insert(reason);
                }
                Received::Log(_, Entry::Grappler(entry)) => {
                    self.grappler.follow(entry);
                    if self.grappler.is_done {
                        return Ok(Reply::default());
                    }
                }
                Received::Log(_, Entry::Latency(is_xla, nanos)) => {
                    if is_xla { &mut self.latencies.optimized } else { &mut self.latencies.reference }.push(nanos);
                    if self.times_each_call {
                        self.restart_timeout();
                    }
                }
                Received::Log(_, Entry::Complaint(words)) => {
                    self.complaints.push(words);
                    self.complaints.truncate(MOST_COMPLAINTS);
                }
                Received::Log(time, entry) => {
                    // Lowering can run pipelines of its own, before there is a dump.
                    let is_older = |file: &PathBuf| {
                        file.metadata().and_then(|metadata| metadata.modified()).is_ok_and(|made| made <= time)
                    };
                    if self.recorder.phase() == Phase::Lowering
                        && matches!(entry, Entry::Pipeline(_))
                        && let Some(file) = dumped(Artifact::Text).filter(is_older)
                    {
                        self.recorder.enter(Phase::Passes, time);
                        if self.goal.stops_early() {
                            return Ok(Reply::default());
                        }
                        (self.context.report)(Progress::Lowered(
                            fs::read_to_string(file).map_err(Error::io("read XLA's dump"))?,
                        ));
                    }
                    self.recorder.log(&entry, time);
                    if let Entry::PassStart(_) = entry {
                        interval = PASS_TICK;
                    }
                }
                Received::Nothing
                    if self.recorder.phase() == Phase::Passes && dumped(Artifact::OptimizedText).is_some() =>
                {
                    self.recorder.enter_codegen();
                }
                Received::Nothing => {}
            }
            if self.reported.elapsed() >= interval {
                self.reported = Instant::now();
                (self.context.report)(match self.latencies.optimized.is_empty() {
                    true => Progress::Timing(self.recorder.snapshot(SystemTime::now())),
                    false => Progress::Calls(self.latencies.clone()),
                });
            }
        }
    }
}
