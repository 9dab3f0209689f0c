//! Commands about HLO, which work alike on a live compile and on a dump.

pub mod cost;
pub mod diff;
pub mod diff_report;
pub mod info;
pub mod memory;
pub mod outline;
pub mod passes;
