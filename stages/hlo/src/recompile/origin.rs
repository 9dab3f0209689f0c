//! Which function a module comes from, where its name does not tell: all lambdas have one name, and so do many methods.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_ir::SourceLoc;
use tfx_ir::text::count;

use crate::module::frames::{Frame, located};
use crate::{DumpedModule, Instruction, Module};

/// Keras gives this name to its steps for training, evaluation and prediction alike.
const KERAS_STEP: &str = "one_step_on_data";

pub struct Origin {
    /// Equal for two compiles of one function.
    pub identity: String,
    /// Such as `train.py:12`.
    pub place: String,
}

impl Origin {
    pub fn at(place: String) -> Self {
        Self { identity: place.clone(), place }
    }
}

/// `None` if no frame of the user's belongs to a function of that name.
pub fn of(dump: &DumpedModule, module: &Module) -> Option<Origin> {
    if dump.function() == KERAS_STEP {
        let aliases = module.header_field("input_output_alias").unwrap_or_default();
        let place = format!("updates {}", count(aliases.matches("-alias").count(), "variable"));
        return Some(Origin::at(place));
    }
    let at = |source: SourceLoc| format!("{}:{}", source.file, source.line);
    // The stacks of other computations end at the function that they were traced for.
    let entry = module.entry()?.instructions();
    if dump.is_control_flow() {
        let place = entry.rev().find_map(Instruction::source).map(at)?;
        return Some(Origin::at(place));
    }

    // A caller or a callee can have the same name. The function is the innermost of those that most stacks have.
    let mut candidates: FxHashMap<_, (usize, Reverse<usize>, Reverse<usize>)> = FxHashMap::default();
    for id in entry.filter_map(|each| each.metadata("stack_frame_id")).unique() {
        let key = |frame: &Frame<'_>| frame.function.ends_with("<lambda>").then_some(frame.line);
        let frames = module.stack(id.parse().ok()).enumerate().filter(|(_, frame)| dump.is_named_after(frame.function));
        for (depth, frame) in frames.unique_by(|(_, frame)| (frame.file, frame.function, key(frame))) {
            let first = (0, Reverse(depth), Reverse(frame.line));
            let seen = candidates.entry((frame.file, frame.function, key(&frame))).or_insert(first);
            *seen = (seen.0 + 1, seen.1.max(first.1), seen.2.max(first.2));
        }
    }
    let (key, (.., Reverse(line))) = candidates.into_iter().max_by_key(|&(key, score)| (score, key))?;
    let (identity, place) = (format!("{key:?}"), at(located((key.0, line))?));

    // `grad` of a jitted function compiles two halves of that name, whose arguments have no names.
    let parameters = module.entry()?.parameters().map(|(_, parameter)| parameter).collect_vec();
    if !parameters.is_empty() && parameters.iter().all(|each| each.metadata("op_name").is_none()) {
        let half = format!(", transformed, {}", count(parameters.len(), "argument"));
        return Some(Origin { identity: identity + &half, place: place + &half });
    }
    Some(Origin { identity, place })
}

/// Whether it all comes from one call. A function of JAX's own does, since no stack has JAX's frames. A model's `apply`
/// from a library has no frame of its name either, but it has those of the layers.
pub fn is_one_call(module: &Module) -> bool {
    let entry = module.entry().into_iter().flat_map(|entry| entry.instructions());
    // An older JAX has no stacks, and then only a single op is known to be one call.
    let ops = entry.filter(|each| each.opcode() != "parameter").collect_vec();
    let key = if ops.iter().any(|op| op.metadata("stack_frame_id").is_some()) { "stack_frame_id" } else { "op_name" };
    ops.iter().filter_map(|op| op.metadata(key)).all_equal()
}
