//! The commands as they work on TensorFlow Lite.

pub mod check;
pub mod convert;
pub mod cost;
pub mod diff;
pub mod info;
pub mod memory;
mod places;
pub mod profile;
pub mod quantization;
pub mod run;
pub mod shapes;
mod sizes;
