//! What to do about each reason for a recompile.

use tfx_hlo::{Cause, Reason};

use super::short_names::ShortNames;

pub fn next_step(cause: &Cause, names: &ShortNames) -> String {
    let is_tensorflow = cause.module.trace_number().is_some();
    let step = match cause.reason {
        Reason::NewFunction | Reason::Same | Reason::Constant if cause.module.is_control_flow() => {
            "Outside `jit`, a loop or a branch is compiled for each new body. Put it in a function that you `jit` once."
        }
        Reason::Arguments => "Pass the same arguments each time, with zeros in place of one that is missing or None.",
        Reason::Shape => "Each new shape is a compile. Pad the input to one size, or to a few.",
        Reason::SmallerBatch => "Pad an epoch's last batch, or drop it, as `drop_remainder=True` does in tf.data.",
        Reason::Dtype => "Cast it to one type before the call.",
        Reason::WeakType => "A Python number has a weak type. Give it a type from the start, as in `jnp.float32(0.1)`.",
        Reason::Placement => "Give it the same device or sharding before each call, as `jax.device_put` does.",
        Reason::Static | Reason::Constant if is_tensorflow && cause.kind == "constant" => {
            "Pass the value as a tensor, as in `tf.constant(0.1)`. One that sets a shape is compiled in even so."
        }
        Reason::Static if cause.kind == "constant" => {
            "Take it out of `static_argnums` and `static_argnames`, unless it sets a shape or the length of a loop."
        }
        Reason::Static if cause.kind == "same" => "Leave it out of the call, or pass a value that equals the last one.",
        Reason::Static => {
            "Each value is a program, so use few. One that only picks a branch can be an array, for `cond`."
        }
        Reason::Structure => {
            "Pass the same kinds of container each time. If one holds a function, define that only once."
        }
        Reason::Setting => "Set the option once, before the first call.",
        Reason::Keyword => "Pass each argument in one way: always by position, or always by keyword.",
        Reason::NewFunction => "Define the function once, outside the loop, and pass what changes as an argument.",
        Reason::Constant => "Pass the value as an ordinary argument: not a static one, and not through a closure.",
        Reason::Program => {
            let (new, old) = (names.of(cause.module), names.of(cause.closest));
            return format!(
                "A Python value chose other ops, or a setting did. `:fn {old}` and `:diff {new}` show how."
            );
        }
        Reason::Same if cause.is_recorded_call() && !is_tensorflow => {
            "The function and its arguments are the same. See whether the program calls `jax.clear_caches`."
        }
        Reason::Same if is_tensorflow => {
            "Make the `tf.function` once, outside the loop, and pass it tensors in place of Python objects."
        }
        Reason::Same => "Define the function once, outside the loop. If it is, `tfx record` tells what else changed.",
        Reason::Unknown => "Dump again with `--xla_dump_hlo_as_text`, or use `tfx record`.",
    };
    step.into()
}
