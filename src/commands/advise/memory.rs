//! Memory that a program need not take: state that is held twice, and arrays that are compiled in.

use std::cmp::Reverse;

use itertools::Itertools;
use tfx_hlo::{Cost, Instruction, Phase, size_of, sum};
use tfx_ir::text::{count, elide};
use tfx_model::some_of;

use super::finding::{Finding, Price};
use super::subject::{LEAST_BYTES, Subject};
use crate::commands::program_line::main_shape;
use crate::commands::share::share;

/// Of the peak of memory.
const LEAST_SHARE: f64 = 0.1;

/// A smaller constant is not counted at all.
const SMALL_CONSTANT_BYTES: u64 = 100_000;

/// The bytes of these arrays, if they are worth a finding, and the largest array.
fn weigh<'a>(subject: &Subject, arrays: &[Instruction<'a>]) -> Option<(Price, Instruction<'a>)> {
    let bytes = sum(arrays.iter().map(|each| size_of(each.shape())));
    let is_large = bytes >= LEAST_BYTES && subject.peak_bytes.is_none_or(|peak| share(bytes, peak) >= LEAST_SHARE);
    let largest = arrays.iter().min_by_key(|each| Reverse(size_of(each.shape())))?;
    is_large.then_some((Price::Bytes(bytes), *largest))
}

pub fn donation(subject: &Subject) -> Vec<Finding> {
    // TensorFlow updates its variables in place, and has no way to donate anything else.
    if subject.is_tensorflow || !subject.is_optimized() || subject.costs.dump.is_small() {
        return Vec::new();
    }
    let (module, attribution) = (&subject.costs.module, &subject.costs.attribution);
    // In `x + f(x @ w)` the result looks like a new `x`. With products, only training is sure to update its state.
    let is_training = subject.costs.total.cost_in(Phase::Backward) != Cost::default();
    if !is_training && module.instructions().any(|each| matches!(each.opcode(), "dot" | "convolution" | "custom-call"))
    {
        return Vec::new();
    }
    // A gradient has the shape of its weights, which the caller still needs.
    let state = module.undonated_state(|result| attribution.phase(result) != Phase::Backward);
    let Some((cost, largest)) = weigh(subject, &state) else { return Vec::new() };
    let names = state.iter().map(|&each| argument_name(each)).unique().collect_vec();
    let names = some_of(names.iter().map(String::as_str));
    let message = format!("Not donated, and so held twice: {}.", elide(&names, 60));
    let step = "Add `donate_argnums`, if you no longer need the old value.";
    let mut finding = subject.finding("donation", cost, largest, message, step);
    let root = module.entry().and_then(|entry| entry.root());
    let results =
        root.into_iter().flat_map(|root| if root.opcode() == "tuple" { root.operands().collect() } else { vec![root] });
    let mut updates = results.filter(|&result| main_shape(result) == main_shape(largest));
    finding.line = updates.find_map(|result| attribution.place(result).line.clone());
    vec![finding]
}

/// `params` for JAX's `params['dense'].kernel`.
fn argument_name(parameter: Instruction) -> String {
    let name = parameter.metadata("op_name").and_then(|name| name.split(['[', '.']).next());
    name.unwrap_or(parameter.name()).into()
}

pub fn constants(subject: &Subject) -> Vec<Finding> {
    let all = subject.costs.module.instructions().filter(|each| each.opcode() == "constant" && !subject.is_frozen);
    let large = all.filter(|each| size_of(each.shape()) >= SMALL_CONSTANT_BYTES).collect_vec();
    let Some((cost, largest)) = weigh(subject, &large) else { return Vec::new() };
    let message = match large.len() {
        1 => format!("A constant {} is compiled into the program.", main_shape(largest)),
        many => format!("{} are compiled in, the largest {}.", count(many, "constant"), main_shape(largest)),
    };
    let step = match subject.is_tensorflow {
        true => "Pass the array as an argument, or keep it in a `tf.Variable`.",
        false => "Pass the array as an argument, and not through a closure.",
    };
    vec![subject.finding("constant", cost, largest, message, step)]
}
