//! Starts, feeds and ends the process that holds the engine.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, SystemTime};
use std::{env, thread};

use itertools::Itertools;
use tfx_proto::worker::{self, END_OF_JOB, NOWHERE, Reply, Request};

use crate::log::{self, Entry};
use crate::scratch::Scratch;
use crate::{Error, flags, platform};

pub const AFTER_A_CRASH: &str = ". The next compile starts a new one";

/// The hidden subcommand that makes the binary a worker. The engine's library follows it, then any op libraries.
pub const WORKER_COMMAND: &str = "__worker";

/// All that a worker reads once, at its start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    pub library: PathBuf,
    pub is_plugin: bool,
    pub identity: String,
    pub op_libraries: Vec<PathBuf>,
    pub xla_flags: String,
    /// Added to the user's own.
    pub tf_xla_flags: String,
    /// Whether a call with `jit_compile=True` ends after its compile, before it runs.
    pub stops_calls: bool,
    /// The `TF_CPP_VMODULE` entries that make TensorFlow dump graphs.
    pub graph_dumps: &'static str,
}

pub enum Received {
    Log(SystemTime, Entry),
    /// Comes after all of the job's log.
    Reply(Reply),
    Nothing,
}

enum Message {
    Log(SystemTime, Entry),
    EndOfJob,
    LogClosed,
}

pub struct Worker {
    pub setup: Setup,
    /// The engine's, once it has told it.
    pub version: String,
    /// The replies of its start that have not been read: its greeting, then that of its proof or its warm-up.
    pub pending_replies: usize,
    child: Child,
    requests: Sender<Request>,
    messages: Receiver<Message>,
    replies: Receiver<Reply>,
    /// The first line of the job that explains an exit.
    last_words: Option<Entry>,
    pub scratch: Scratch,
}

impl Worker {
    pub fn start(program: &Path, setup: Setup, scratch: Scratch) -> io::Result<Self> {
        let dump = flags::quoted_path(&std::path::absolute(scratch.dump())?);
        let theirs = env::var("TF_CPP_VMODULE").unwrap_or_default();
        let vmodule = [log::VMODULE, setup.graph_dumps, &theirs].into_iter().filter(|part| !part.is_empty()).join(",");
        let stop =
            if setup.stops_calls { format!("--tf_xla_persistent_cache_directory={NOWHERE}") } else { String::new() };
        // Ctrl-C at the terminal is for tfx alone.
        let mut child = platform::in_own_group(&mut Command::new(program))
            .arg(WORKER_COMMAND)
            .args(setup.is_plugin.then_some("--plugin"))
            .arg(&setup.library)
            .args(&setup.op_libraries)
            .env("TF_DUMP_GRAPH_PREFIX", scratch.graphs())
            .env("TF_DUMP_GRAPH_FMT", "BIN")
            .env("XLA_FLAGS", format!("{} --xla_dump_to={dump}", setup.xla_flags))
            .env("TF_XLA_FLAGS", format!("{} {} {stop}", flags::for_tensorflow(), setup.tf_xla_flags).trim())
            .envs([("TF_CPP_VMODULE", vmodule.as_str()), ("TF_CPP_MIN_LOG_LEVEL", "0"), ("TZ", "UTC")])
            // A user's own TensorFlow would otherwise claim their GPUs' memory.
            .env("CUDA_VISIBLE_DEVICES", "-1")
            .env_remove("TF_CPP_VLOG_FILENAME")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(mut stdin), Some(mut stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };

        // Each pipe has a thread, so that a worker that hangs blocks nothing.
        let (requests, unsent) = mpsc::channel();
        thread::spawn(move || unsent.iter().try_for_each(|request: Request| worker::send(&mut stdin, &request)));
        let (reply_sender, replies) = mpsc::channel();
        thread::spawn(move || {
            std::iter::from_fn(|| worker::receive(&mut stdout).ok()).try_for_each(|reply| reply_sender.send(reply))
        });
        let (message_sender, messages) = mpsc::channel();
        thread::spawn(move || {
            let lines = BufReader::new(stderr).split(b'\n').map_while(Result::ok);
            let each = lines.map(|line| message(&String::from_utf8_lossy(&line)));
            let _ = each.chain([Message::LogClosed]).try_for_each(|message| message_sender.send(message));
        });
        Ok(Self {
            setup,
            version: String::new(),
            pending_replies: 1,
            child,
            requests,
            messages,
            replies,
            last_words: None,
            scratch,
        })
    }

    /// Not if it has ended, or if the cache was deleted around its folder.
    pub fn can_serve(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None)) && self.scratch.path().exists()
    }

    /// A worker that is gone is noticed by [`Worker::listen`].
    pub fn send(&mut self, request: Request) {
        self.last_words = None;
        let _ = self.requests.send(request);
    }

    pub fn listen(&mut self, patience: Duration) -> Result<Received, Error> {
        match self.messages.recv_timeout(patience) {
            Ok(Message::Log(time, entry)) => {
                if let Entry::BadFlag(_) | Entry::Fatal(_) = entry {
                    self.last_words.get_or_insert_with(|| entry.clone());
                }
                Ok(Received::Log(time, entry))
            }
            Ok(Message::EndOfJob) => match self.replies.recv_timeout(Duration::from_secs(30)) {
                Ok(reply) => Ok(Received::Reply(reply)),
                Err(_) => Err(self.exit_error()),
            },
            Ok(Message::LogClosed) | Err(RecvTimeoutError::Disconnected) => Err(self.exit_error()),
            Err(RecvTimeoutError::Timeout) => Ok(Received::Nothing),
        }
    }

    fn exit_error(&mut self) -> Error {
        // A process that is already exiting keeps its own status.
        let status = self.child.kill().and_then(|()| self.child.wait()).ok();
        let what = match (self.last_words.take(), status) {
            (Some(Entry::BadFlag(line)), _) => {
                return Error::BadInput(format!("XLA does not take these flags. {line}").into());
            }
            (Some(Entry::Fatal(line)), _) => format!("crashed: {}", line.trim_end_matches('.')),
            (_, Some(status)) if !platform::was_killed(status) => format!("crashed ({status})"),
            _ => "was killed, perhaps for lack of memory".into(),
        };
        Error::Crashed(format!("the engine {what}{AFTER_A_CRASH}"))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn message(line: &str) -> Message {
    if line == END_OF_JOB {
        return Message::EndOfJob;
    }
    let now = SystemTime::now();
    let (logged, entry) = log::parse(line);
    Message::Log(logged.map_or(now, |logged| logged.min(now)), entry)
}
