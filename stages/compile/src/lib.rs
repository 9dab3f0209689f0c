//! Plans, caches and times compiles; installs and supervises engines.

mod cache;
mod captures;
mod clusters;
mod compilation;
mod compiler;
mod device;
mod digest;
pub mod engine;
mod entry;
mod error;
mod graph_dumps;
mod job;
pub mod log;
mod plan;
mod platform;
pub mod refusal;
mod request;
mod run;
mod scratch;
mod signature;
mod tf_flags;
mod timeline;
mod trial;
mod worker;

pub use cache::Cache;
pub use clusters::{ClusterPlan, Clustering};
pub use compilation::Compilation;
pub use compiler::{Compiler, Config, Expected};
pub use device::Device;
pub use error::Error;
pub use job::{Goal, Input, Job, Progress, TaskContext};
pub use plan::Plan;
pub use signature::{Argument, Role, Signature};
pub use timeline::{Pass, Phase, PhaseTime, Recorder, Timeline};
pub use trial::{Latencies, Measured, Trial};
pub use worker::WORKER_COMMAND;
