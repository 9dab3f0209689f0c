//! Which function a module comes from, where its name does not tell: all lambdas have one name, and so do many methods.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_ir::text::count;

use crate::scan::field;
use crate::{Instruction, Module};

/// What JAX compiles for a loop or a branch that is called outside any `jit`.
pub const CONTROL_FLOW: [&str; 3] = ["jit_scan", "jit_while", "jit_cond"];
/// Keras gives this name to its steps for training, evaluation and prediction alike.
const KERAS_STEP: &str = "one_step_on_data";
/// A stack in a damaged file can be a circle.
const DEEPEST: usize = 256;

pub struct Origin {
    /// Equal for two compiles of one function.
    pub identity: String,
    /// Such as `train.py:12`.
    pub place: String,
}

#[derive(Clone, Copy)]
struct Frame<'m> {
    file: &'m str,
    /// Such as `Model.apply` or `main.<locals>.<lambda>`.
    function: &'m str,
    line: u32,
}

/// `None` if no frame of the user's belongs to a function of that name.
pub fn of(function: &str, module: &Module) -> Option<Origin> {
    if function == KERAS_STEP {
        let aliases = module.header().find(|(key, _)| *key == "input_output_alias").map_or("", |(_, value)| value);
        let place = format!("updates {}", count(aliases.matches("-alias").count(), "variable"));
        return Some(Origin { identity: place.clone(), place });
    }
    let at = |file: &str, line| format!("{file}:{line}");
    // The stacks of other computations end at the function that they were traced for.
    let entry = module.entry()?.instructions();
    if CONTROL_FLOW.contains(&function) {
        let place = entry.rev().find_map(Instruction::source).map(|call| at(&call.file, call.line))?;
        return Some(Origin { identity: place.clone(), place });
    }

    // A caller or a callee can have the same name. The function is the innermost of those that most stacks have.
    let name = sanitized(function.split_once('_')?.1.rsplit('.').next()?);
    let mut candidates: FxHashMap<_, (usize, Reverse<usize>, Reverse<u32>)> = FxHashMap::default();
    for id in entry.filter_map(|each| each.metadata("stack_frame_id")).unique() {
        let is_named = |frame: &Frame| sanitized(frame.function.rsplit('.').next().unwrap_or_default()) == name;
        let key = |frame: &Frame<'_>| frame.function.ends_with("<lambda>").then_some(frame.line);
        let frames = stack(module, id).enumerate().filter(|(_, frame)| is_named(frame));
        for (depth, frame) in frames.unique_by(|(_, frame)| (frame.file, frame.function, key(frame))) {
            let first = (0, Reverse(depth), Reverse(frame.line));
            let seen = candidates.entry((frame.file, frame.function, key(&frame))).or_insert(first);
            *seen = (seen.0 + 1, seen.1.max(first.1), seen.2.max(first.2));
        }
    }
    let (key, (.., Reverse(line))) = candidates.into_iter().max_by_key(|&(key, score)| (score, key))?;
    Some(Origin { identity: format!("{key:?}"), place: at(key.0, line) })
}

/// Whether all of it comes from one call. A function of JAX's own does, since JAX leaves its frames out of each stack.
pub fn is_one_call(module: &Module) -> bool {
    let entry = module.entry().into_iter().flat_map(|entry| entry.instructions());
    entry.filter_map(|each| each.metadata("stack_frame_id")).all_equal_value().is_ok()
}

/// As in a module's name, where `<lambda>` is `_lambda`.
fn sanitized(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").trim_end_matches('_').into()
}

/// From the innermost frame outwards.
fn stack<'m>(module: &'m Module, id: &str) -> impl Iterator<Item = Frame<'m>> {
    let number = |id: usize, key| field(module.row(3, &id.to_string())?, key)?.parse::<usize>().ok();
    // The first frame has no parent, so it shows how this version of XLA counts.
    let offset = number(1, "parent_frame_id").unwrap_or(0);
    let ids = std::iter::successors(id.parse().ok(), move |&id| number(id, "parent_frame_id")?.checked_sub(offset));
    ids.take(DEEPEST).map_while(move |id| {
        let location = module.row(2, &number(id, "file_location_id")?.to_string())?;
        Some(Frame {
            file: module.row(0, field(location, "file_name_id")?)?,
            function: module.row(1, field(location, "function_name_id")?)?,
            line: field(location, "line")?.parse().ok()?,
        })
    })
}
