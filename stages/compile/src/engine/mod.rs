//! Finds and installs TensorFlow's C library, PJRT plugins and LiteRT, without loading them.

mod find;
mod install;
mod packages;

pub use find::{Engine, Origin, Search};
pub use install::{Installing, Store};
pub(crate) use packages::CUDA_DATA;
pub use packages::{CPU, CUDA, LITERT, PACKAGES, PJRT_CPU, Package, Wheel};

const LIBRARY: &str = "libtensorflow_cc.so.2";
