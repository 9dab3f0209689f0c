//! Where in the user's program each instruction comes from: its line, its layer, and the pass of training that it is in.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_ir::SourceLoc;

use crate::{Costs, Instruction, Module};

/// Parts of an op's name that a framework adds, and that tell nothing of the model.
const NO_SCOPES: [&str; 12] = [
    "while",
    "body",
    "cond",
    "closed_call",
    "checkpoint",
    "rematted_computation",
    "shard_map",
    "gradient_tape",
    "gradients",
    "Tensordot",
    "batchnorm",
    "moments",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// All that is not one of the others, so the optimizer's update too.
    Forward,
    Backward,
    /// Forward work that is done again in the backward pass, to save memory.
    Recomputed,
}

/// A line of the user's, and a layer or name scope. Either can be missing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub line: Option<SourceLoc>,
    /// Such as `sequential/dense`.
    pub scope: String,
}

pub struct Attribution {
    /// By instruction.
    places: Vec<Arc<Place>>,
    phases: Vec<Phase>,
}

impl Place {
    /// The layer or name scope in the name of an op.
    pub fn scope_of(op_name: &str) -> String {
        scope_of(op_name)
    }
}

impl Phase {
    pub const ALL: [Self; 3] = [Self::Forward, Self::Backward, Self::Recomputed];

    pub fn name(self) -> &'static str {
        ["forward", "backward", "recomputed"][self as usize]
    }

    /// What an op's name says. Inside a call, the name may leave that to the caller's.
    fn of(op_name: &str) -> Option<Self> {
        let mut parts = parts(op_name).collect_vec();
        // The last part is the op, which can be a real `transpose`.
        parts.pop_if(|last| !last.contains('('));
        let is_backward = |part: &&str| part.contains("transpose(") || is_gradient_scope(part);
        match parts.contains(&"rematted_computation") {
            true => Some(Self::Recomputed),
            false => parts.iter().any(is_backward).then_some(Self::Backward),
        }
    }
}

/// An op can have several names, with a `;` between them. Only the last has all its scopes.
fn whole_name(instruction: Instruction<'_>) -> Option<&str> {
    instruction.metadata("op_name")?.rsplit(';').next()
}

fn is_gradient_scope(part: &str) -> bool {
    matches!(part.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_'), "gradient_tape" | "gradients")
}

/// Between each `/` that is in no brackets.
fn parts(op_name: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(op_name);
    std::iter::from_fn(move || {
        let text = rest?;
        let mut depth = 0;
        let is_end = |c: char| {
            depth += i32::from(matches!(c, '(' | '[')) - i32::from(matches!(c, ')' | ']'));
            c == '/' && depth <= 0
        };
        let (part, after) = text.split_once(is_end).map_or((text, None), |(part, after)| (part, Some(after)));
        rest = after;
        Some(part)
    })
}

/// The name of an op, less the op itself and what frameworks add. JAX writes `jvp(Model)` for a scope under a transform.
fn scope_of(op_name: &str) -> String {
    let named = parts(op_name).tuple_windows().filter(|(part, next)| part != next).map(|(part, _)| part).filter_map(
        |mut part| {
            while let Some((transform, inner)) = part.strip_suffix(')').and_then(|open| open.split_once('(')) {
                part = if transform.ends_with("jit") { "" } else { inner };
            }
            let is_call = part.trim_start_matches("Stateful").starts_with("PartitionedCall");
            let is_added = is_call || NO_SCOPES.contains(&part) || part.contains("->") || part.starts_with("branch_");
            (!part.is_empty() && !is_added).then_some(part)
        },
    );
    named.collect_vec().join("/")
}

/// TensorFlow makes all gradient ops at the line that asks for the gradient, but names each after its forward op.
struct ForwardOps<'m> {
    by_name: FxHashMap<&'m str, Instruction<'m>>,
    scopes: FxHashSet<String>,
}

impl<'m> ForwardOps<'m> {
    fn of(module: &'m Module) -> Self {
        let named = module.instructions().filter(|each| each.metadata("op_type").is_some());
        let mut by_name: FxHashMap<_, _> = named.filter_map(|each| Some((whole_name(each)?, each))).collect();
        by_name.retain(|name, _| Phase::of(name).is_none());
        Self { scopes: by_name.keys().map(|name| scope_of(name)).collect(), by_name }
    }

    /// From `gradient_tape/dense/MatMul/MatMul_1`, or from `gradients/while/matmul_grad/MatMul`.
    fn place_of(&self, gradient: &str, own_line: &Option<SourceLoc>) -> Option<Place> {
        let all = gradient.split('/').collect_vec();
        let after = &all[all.iter().rposition(|part| is_gradient_scope(part))? + 1..];
        let forward = after.iter().map(|part| part.split("_grad").next().unwrap_or(part)).collect_vec();
        // The scopes around the whole function come before the gradient's.
        let around = &all[..all.iter().position(|part| is_gradient_scope(part))?];
        let prefixes = || (1..forward.len()).rev().map(|length| [around, &forward[..length]].concat().join("/"));
        let by_op = prefixes().find_map(|name| {
            let line = self.by_name.get(name.as_str())?.users_source().or(own_line.clone());
            Some(Place { line, scope: scope_of(&name) })
        });
        by_op.or_else(|| {
            let scope = prefixes().map(|name| scope_of(&(name + "/op"))).find(|scope| self.scopes.contains(scope))?;
            Some(Place { line: own_line.clone(), scope })
        })
    }
}

impl Attribution {
    pub fn of(module: &Module, costs: &Costs) -> Self {
        let ops = costs.lenders(|each| each.metadata("op_name").is_some());
        let frames = costs.lenders(Instruction::has_frames);
        let op_name = |index: usize| ops[index].and_then(|op| whole_name(op.instruction)).unwrap_or_default();
        let forward_ops = ForwardOps::of(module);
        // Many instructions have the same metadata.
        let mut known: FxHashMap<(&str, Option<&str>), Arc<Place>> = FxHashMap::default();
        let place = |index: usize| {
            let (name, framed) = (op_name(index), frames[index].map(|lender| lender.instruction));
            let key = (name, framed.and_then(|each| each.attribute("metadata")));
            let place = known.entry(key).or_insert_with(|| {
                let line = framed.and_then(Instruction::users_source);
                Arc::new(forward_ops.place_of(name, &line).unwrap_or_else(|| Place { line, scope: scope_of(name) }))
            });
            place.clone()
        };
        let places = (0..ops.len()).map(place).collect();

        let mut phases = vec![Phase::Forward; ops.len()];
        for computation in module.bottom_up().into_iter().rev() {
            // A fusion has the name of only one of the ops in it.
            let caller = computation.callers().next().map(Instruction::outside_fusions);
            let outer = match computation.fusion() {
                Some(_) => caller.and_then(|fusion| fusion.computation().callers().next()),
                None => caller,
            };
            for each in computation.instructions() {
                // XLA's own rematerialization names its copies so.
                let is_copy = each.outside_fusions().name().contains(".remat");
                let said = if is_copy { Some(Phase::Recomputed) } else { Phase::of(op_name(each.index)) };
                phases[each.index] = said.or(outer.map(|outer| phases[outer.index])).unwrap_or(Phase::Forward);
            }
        }
        Self { places, phases }
    }

    pub fn place(&self, instruction: Instruction) -> &Arc<Place> {
        &self.places[instruction.index]
    }

    pub fn phase(&self, instruction: Instruction) -> Phase {
        self.phases[instruction.index]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_has_only_what_the_model_names() {
        for (op_name, scope) in [
            (
                "jit(step)/transpose(jvp(Gpt))/while/body/closed_call/checkpoint/Block_0/Dense_1/dot_general",
                "Gpt/Block_0/Dense_1",
            ),
            ("jit(f)/jvp(jit(_var))/bqhd,bkhd->bhqk/dot_general", ""),
            ("jit(f)/vmap(jvp(a/b))/mul", "a/b"),
            ("StatefulPartitionedCall_1/model/bn/batchnorm/mul_1", "model/bn"),
            ("MatMul", ""),
        ] {
            assert_eq!(scope_of(op_name), scope);
        }
    }

    #[test]
    fn a_gradient_inside_an_outer_scope_finds_its_layer() {
        let module = Module::parse(
            r#"x = f32[2] parameter(0)
               a = f32[2] negate(x), metadata={op_type="Neg" op_name="step/net/out/Neg"}
               b = f32[2] negate(a), metadata={op_type="Neg" op_name="net/out/Neg/Neg;step/gradient_tape/net/out/Neg/Neg"}"#
                .to_owned(),
        );
        let (attribution, gradient) = (Attribution::of(&module, &Costs::of(&module)), module.find("b").unwrap());
        assert_eq!(
            (&*attribution.place(gradient).scope, attribution.phase(gradient)),
            ("step/net/out", Phase::Backward)
        );
    }

    #[test]
    fn a_real_transpose_is_no_backward_pass() {
        assert_eq!(Phase::of("jit(f)/jvp()/transpose"), None);
        assert_eq!(Phase::of("jit(f)/transpose[permutation=(1, 0)]"), None);
        assert_eq!(Phase::of("jit(f)/transpose(jvp())/transpose"), Some(Phase::Backward));
        assert_eq!(Phase::of("gradients_1/dense/MatMul_grad/MatMul"), Some(Phase::Backward));
        assert_eq!(Phase::of("jit(f)/transpose(jvp())/checkpoint/rematted_computation/sin"), Some(Phase::Recomputed));
    }
}
