//! The types that all stages share. This crate knows neither TensorFlow, nor HLO, nor terminals.

mod diagnostic;
mod document;
mod graph;
mod overlay;
pub mod text;
mod version;

pub use diagnostic::{Diagnostic, Hint, Kind, Suggestion, Wording};
pub use document::{Document, Grammar, Query};
pub use graph::{Direction, GraphIr, Match, NodeNames, NodeRef, Provenance, Section, SourceLoc, Twin};
pub use overlay::Overlay;
pub use version::{Version, Versioned};
