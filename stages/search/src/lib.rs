//! Searches that compile or run a program many times: for the pass that changes its results, for its fastest flags, and
//! for the largest size that fits.

pub mod bisect;
pub mod fit;
mod once;
pub mod tune;

pub use once::Ran;
