//! What is open, what is chosen, and the tasks that make each result. This crate knows no terminal.
//!
//! An [`Origin`] is read into an [`Input`]. The user's [`Choices`] pick a [`Target`] from that. Each result is named by
//! a [`Key`], and is made on a thread of its own by the [`Store`].

mod analysis;
mod blockers;
mod choices;
mod clusters;
mod compile;
mod content;
mod drawing;
mod dumped;
mod engine;
mod fetch;
mod follow;
mod footprint;
mod graphs;
mod input;
mod main_unit;
mod measure;
mod opened;
mod origin;
mod overlays;
mod record;
mod roofline;
mod session;
mod source_costs;
mod stages;
mod store;
mod target;
mod times;
mod update;
mod watch;

pub use analysis::{Analysis, AnalysisOf, SubgraphOf};
pub use blockers::BlockersOf;
pub use choices::{Choices, ComparedUnit};
pub use clusters::ClustersOf;
pub use compile::{Compile, compiled, dump_of, module_plan, plan_of, source_of};
pub use content::{Content, FoldedText, Folds, Graphs, Search, WithoutLocations};
pub use drawing::{Drawable, Layout, Locate};
pub use dumped::{DumpedModuleRef, dumped_module, pipeline_of};
pub use engine::{Activity, Engine, RunMode, Running};
pub use fetch::{Fetch, NotReady, Subscriptions};
pub use footprint::Footprint;
pub use graphs::instruction::{figure_text, flops_text};
pub use input::hlo::{HloInput, compile_time_text};
pub use input::tensorflow::TensorFlowInput;
pub use input::unit::{Group, Unit};
pub use input::{Input, ReadOptions};
pub use measure::{Amounts, AmountsOf, Measure};
pub use opened::Opened;
pub use origin::Origin;
pub use overlays::{OVERLAYS, OverlayDef};
pub use record::{Compiled, Record};
pub use session::{Notice, Session};
pub use source_costs::{LineWork, SourceCosts, SourceCostsOf, Work};
pub use stages::grappler::grappler_analysis;
pub use stages::passes::{PassRow, Passes, passes_of, pipeline};
pub use stages::request::Variant;
pub use stages::source::{Listing, PHASE_MARKS, Row as SourceRow, at_least_text, file_name};
pub use stages::stage::{GraphsOf, Stage, StageText};
pub use stages::table::{StageDef, Takes};
pub use store::{Fingerprint, Handle, Hold, Key, Poll, Result, Status, Store, Task};
pub use target::{Backend, FunctionRef, Program, Target};
pub use times::TimesOf;
pub use update::Update;
