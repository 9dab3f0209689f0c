//! Plans, caches and times compiles; installs and supervises engines.

mod cache;
mod clusters;
mod compiler;
mod device;
mod digest;
pub mod engine;
mod entry;
mod error;
pub mod log;
mod plan;
pub mod refusal;
mod request;
mod run;
mod signature;
mod timeline;
mod trial;
mod worker;

pub use cache::Cache;
pub use clusters::{ClusterPlan, Clustering};
pub use compiler::{Compilation, Compiler, Config, Goal, Input, Job, Progress, Watcher};
pub use device::Device;
pub use error::Error;
pub use plan::Plan;
pub use signature::{Argument, Role, Signature};
pub use timeline::{Pass, Phase, PhaseTime, Recorder, Timeline};
pub use trial::{Latencies, Measured, Trial};
pub use worker::WORKER_COMMAND;
