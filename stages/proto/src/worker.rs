//! The messages between tfx and its worker, each sent with its length in front.

use std::io::{self, Read, Write};

use prost::Message;
use prost::bytes::Bytes;

/// What the worker writes to its log after a job, so that tfx knows it has read all the job's lines.
pub const END_OF_JOB: &str = "tfx: end of job";

/// Leads a log line with whether a call was XLA's, and its nanoseconds.
pub const LATENCY: &str = "tfx: latency ";

/// Leads an error that is the machine's, and no refusal of XLA's.
pub const NO_ROOM: &str = "there is no address space";

/// Leads the error of a plugin that has compiled a program, and cannot run it.
pub const RUN_FAILED: &str = "the run failed: ";

/// The one version of TensorFlow whose C++ functions the worker calls.
pub const CXX_VERSION: &str = "2.22.0";

/// The name of LiteRT's library, by which a worker knows it.
pub const LITERT_LIBRARY: &str = "libLiteRt.so";

/// The error of a run that has more ops than LiteRT's profiler can hold.
pub const PROFILER_FULL: &str = "the profiler is full";

/// Leads the error of a job that needs a C++ function of TensorFlow's, and cannot have it.
pub const NO_EXPORT: &str = "this TensorFlow cannot serve";

/// The placeholder that the worker adds to a graph for a dry run.
pub const TRIPWIRE: &str = "tfx.tripwire";

/// Leads the names of the nodes that give a function a result, without which a call for Grappler would run it.
pub const ADDED_RESULT: &str = "tfx_added_result";

/// A folder that cannot be made. TensorFlow saves an executable to its persistent cache before it runs it, so with
/// this as that cache, a call ends between the two.
pub const NOWHERE: &str = "/dev/null/tfx";

#[derive(Clone, PartialEq, Message)]
pub struct Request {
    #[prost(oneof = "Job", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19")]
    pub job: Option<Job>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Job {
    #[prost(message, tag = "1")]
    Compile(Compile),
    /// Gives a session this serialized `GraphDef`, and runs nothing.
    #[prost(bytes = "vec", tag = "2")]
    Place(Vec<u8>),
    /// The reply's data is an `OpList`.
    #[prost(bool, tag = "3")]
    ListOps(bool),
    /// The reply's data is a `KernelList`, XLA's kernels included.
    #[prost(bool, tag = "4")]
    ListKernels(bool),
    #[prost(message, tag = "5")]
    DryRun(DryRun),
    /// Pays for what XLA and LLVM set up in their first compile.
    #[prost(bool, tag = "6")]
    WarmUp(bool),
    /// For a plugin.
    #[prost(message, tag = "7")]
    Pjrt(PjrtCompile),
    /// The reply's data is an [`Outputs`].
    #[prost(message, tag = "8")]
    Execute(Execute),
    /// Shows on a harmless function that a call ends at [`NOWHERE`]. Until then, the worker compiles nothing as a call.
    #[prost(bool, tag = "9")]
    ProveStop(bool),
    /// For a plugin. The reply's data is an [`Outputs`].
    #[prost(message, tag = "10")]
    PjrtExecute(PjrtExecute),
    /// Takes HLO text. The reply's data is an `HloProto`.
    #[prost(bytes = "vec", tag = "11")]
    ParseHlo(Vec<u8>),
    /// Takes StableHLO bytecode. The reply's data is its text.
    #[prost(bytes = "vec", tag = "12")]
    PrintStableHlo(Vec<u8>),
    /// Takes StableHLO whose `main` has arguments of fixed sizes. The reply's data is its text, with all sizes fixed.
    #[prost(bytes = "vec", tag = "13")]
    RefineStableHlo(Vec<u8>),
    /// The reply's data is a [`Traces`].
    #[prost(message, tag = "14")]
    ProfileFunction(Execute),
    /// For TensorFlow's own PJRT client, since no plugin has a profiler. It takes `hlo`. The reply's data is a [`Traces`].
    #[prost(message, tag = "15")]
    ProfileModule(PjrtExecute),
    /// Has Grappler optimize the function as for a call without XLA, and runs nothing.
    #[prost(message, tag = "16")]
    Grappler(Compile),
    /// The reply's data is the entry in TensorFlow's dialect of MLIR, as text.
    #[prost(message, tag = "17")]
    ImportFunction(Compile),
    /// Takes an `HloModuleProto`. The reply's data is StableHLO text.
    #[prost(bytes = "vec", tag = "18")]
    HloToStableHlo(Vec<u8>),
    /// For LiteRT. The reply's data is a [`LiteRtAnswer`].
    #[prost(message, tag = "19")]
    LiteRt(LiteRtJob),
}

#[derive(Clone, PartialEq, Message)]
pub struct LiteRtJob {
    #[prost(string, tag = "1")]
    pub path: String,
    /// Without it, each op has its built-in kernel.
    #[prost(bool, tag = "2")]
    pub with_xnnpack: bool,
    /// Without one, the model is only set up.
    #[prost(message, optional, tag = "3")]
    pub call: Option<LiteRtCall>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LiteRtCall {
    /// Its place among the model's signatures. A model that has none has its first subgraph at 0.
    #[prost(uint64, tag = "1")]
    pub signature: u64,
    /// In the order of the subgraph's inputs.
    #[prost(message, repeated, tag = "2")]
    pub inputs: Vec<Argument>,
    /// The places of the inputs whose shapes are not those in the file.
    #[prost(uint64, repeated, tag = "3")]
    pub resized: Vec<u64>,
    /// Whether more calls follow, under the profiler.
    #[prost(bool, tag = "4")]
    pub is_profiled: bool,
    /// The `learned` of an earlier answer to the same call.
    #[prost(message, repeated, tag = "5")]
    pub learned: Vec<Argument>,
}

#[derive(Clone, PartialEq, Message)]
pub struct LiteRtAnswer {
    #[prost(uint64, tag = "1")]
    pub nodes: u64,
    #[prost(uint64, tag = "2")]
    pub delegated: u64,
    #[prost(uint64, tag = "3")]
    pub partitions: u64,
    /// Those of the first call, with no type. The content can go on past the last element.
    #[prost(message, repeated, tag = "4")]
    pub outputs: Vec<Argument>,
    #[prost(uint64, tag = "5")]
    pub profiled_runs: u64,
    #[prost(message, repeated, tag = "6")]
    pub ops: Vec<OpTime>,
    /// The sizes of the results, where it took a run of its own to learn them.
    #[prost(message, repeated, tag = "7")]
    pub learned: Vec<Argument>,
}

/// Of all profiled calls, and without the ops that run inside it.
#[derive(Clone, PartialEq, Message)]
pub struct OpTime {
    #[prost(uint64, tag = "1")]
    pub subgraph: u64,
    /// A partition of XNNPACK's, or an op of a composite that LiteRT has inlined, has a number past the last op.
    #[prost(uint64, tag = "2")]
    pub op: u64,
    #[prost(uint64, tag = "3")]
    pub nanos: u64,
    #[prost(uint64, tag = "4")]
    pub calls: u64,
    /// Such as `CONV_2D`.
    #[prost(string, tag = "5")]
    pub code: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct Traces {
    #[prost(message, required, tag = "1")]
    pub xla: Trace,
    #[prost(message, optional, tag = "2")]
    pub plain: Option<Trace>,
    #[prost(string, optional, tag = "3")]
    pub plain_error: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Trace {
    /// Each is a serialized `XSpace` of a few calls.
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub spaces: Vec<Vec<u8>>,
    /// The wall clock of each call that they cover.
    #[prost(uint64, repeated, tag = "2")]
    pub nanos: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PjrtExecute {
    #[prost(message, tag = "1")]
    pub program: Option<PjrtCompile>,
    #[prost(message, repeated, tag = "2")]
    pub arguments: Vec<Argument>,
    /// As in [`Execute`].
    #[prost(bool, tag = "3")]
    pub is_brief: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Execute {
    /// With content for each argument.
    #[prost(message, tag = "1")]
    pub function: Option<Compile>,
    #[prost(bool, tag = "2")]
    pub with_plain: bool,
    /// Whether it is one of many runs, and so has fewer calls.
    #[prost(bool, tag = "3")]
    pub is_brief: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Outputs {
    #[prost(message, repeated, tag = "1")]
    pub xla: Vec<Argument>,
    /// From the function as it is written, op by op.
    #[prost(message, repeated, tag = "2")]
    pub plain: Vec<Argument>,
    #[prost(string, optional, tag = "3")]
    pub plain_error: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct PjrtCompile {
    #[prost(bytes = "vec", tag = "1")]
    pub program: Vec<u8>,
    /// `hlo` or `mlir`.
    #[prost(string, tag = "2")]
    pub format: String,
    /// A serialized `CompileOptionsProto`.
    #[prost(bytes = "vec", tag = "3")]
    pub options: Vec<u8>,
    /// A text `GpuTargetConfigProto`. Without one, the plugin compiles for its own client.
    #[prost(string, optional, tag = "4")]
    pub card: Option<String>,
    #[prost(string, tag = "5")]
    pub topology: String,
    /// How many the program is spread over.
    #[prost(int64, tag = "6")]
    pub devices: i64,
}

/// Has a session optimize and cluster a graph as for a run, and then fail, before any op runs.
#[derive(Clone, PartialEq, Message)]
pub struct DryRun {
    /// A serialized `GraphDef`.
    #[prost(bytes = "vec", tag = "1")]
    pub graph: Vec<u8>,
    #[prost(string, repeated, tag = "2")]
    pub feeds: Vec<String>,
    #[prost(string, repeated, tag = "3")]
    pub fetches: Vec<String>,
    #[prost(string, repeated, tag = "4")]
    pub targets: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Compile {
    /// Serialized `FunctionDef`s: all that the entry calls, then the entry. They hold a frozen model's weights, so they
    /// stay in the buffer that received them.
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub functions: Vec<Bytes>,
    #[prost(string, tag = "2")]
    pub entry: String,
    #[prost(message, repeated, tag = "3")]
    pub arguments: Vec<Argument>,
    /// Whether it goes as a call with `jit_compile=True` does, which alone aliases the variables that it updates.
    /// If not, the arguments are in order: constants, parameters, variables.
    #[prost(bool, tag = "4")]
    pub as_call: bool,
    /// How many of the arguments are constants. A call finds its own.
    #[prost(uint64, tag = "5")]
    pub constants: u64,
    /// Their dtypes.
    #[prost(int32, repeated, tag = "6")]
    pub results: Vec<i32>,
}

impl Compile {
    /// `more` is a serialized `FunctionDef`. To append a message is to merge it.
    pub fn merge_into_entry(&mut self, more: &[u8]) {
        if let Some(entry) = self.functions.last_mut() {
            *entry = [entry, more].concat().into();
        }
    }
}

#[derive(Clone, PartialEq, Message)]
pub struct Argument {
    #[prost(int32, tag = "1")]
    pub dtype: i32,
    #[prost(int64, repeated, tag = "2")]
    pub dims: Vec<i64>,
    /// The size of the whole tensor.
    #[prost(uint64, tag = "3")]
    pub bytes: u64,
    /// A constant's elements, in row-major order.
    #[prost(bytes = "vec", tag = "4")]
    pub content: Vec<u8>,
    /// The function then gets a handle to the tensor.
    #[prost(bool, tag = "5")]
    pub is_variable: bool,
}

/// The answer to a request. The worker also sends one unasked, once the engine is loaded.
#[derive(Clone, PartialEq, Message)]
pub struct Reply {
    #[prost(string, optional, tag = "1")]
    pub error: Option<String>,
    /// The engine's version, in the first reply.
    #[prost(string, tag = "2")]
    pub text: String,
    #[prost(bytes = "vec", tag = "3")]
    pub data: Vec<u8>,
}

pub fn send(mut pipe: impl Write, message: &impl Message) -> io::Result<()> {
    let bytes = message.encode_to_vec();
    pipe.write_all(&(bytes.len() as u64).to_le_bytes())?;
    pipe.write_all(&bytes)?;
    pipe.flush()
}

pub fn receive<M: Message + Default>(mut pipe: impl Read) -> io::Result<M> {
    let mut header = [0; 8];
    pipe.read_exact(&mut header)?;
    let length = u64::from_le_bytes(header);
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize)?;
    if pipe.take(length).read_to_end(&mut bytes)? as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(M::decode(Bytes::from(bytes))?)
}
