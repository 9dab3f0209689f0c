//! What TensorFlow leaves in the HLO that it lowers.

/// The `op_name` of each parameter, which so tells nothing of the argument's own name.
pub const TENSORFLOW_ARGUMENT: &str = "XLA_Args";
