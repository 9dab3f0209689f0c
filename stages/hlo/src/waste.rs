//! Work and memory that a program could do without: plain copies, state that is not donated, and work on constants.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::{Donation, Instruction, Module, arrays};

/// The ops that XLA's interpreter takes long over, since it calls a computation or runs a loop for each element.
const SLOW_TO_FOLD: [&str; 9] =
    ["sort", "reduce", "reduce-window", "select-and-scatter", "scatter", "gather", "dot", "convolution", "while"];

/// The result of these cannot be written over their operand.
const NEVER_IN_PLACE: [&str; 7] = ["dot", "convolution", "custom-call", "transpose", "reverse", "gather", "fft"];

fn elements(shape: &str) -> u64 {
    arrays(shape).map(|array| array.elements()).max().unwrap_or(0)
}

impl Instruction<'_> {
    /// Whether it is a kernel that does nothing but copy or transpose.
    pub fn only_moves_data(self) -> bool {
        let moves = |op: Self| matches!(op.opcode(), "copy" | "transpose");
        let renames = |op: Self| matches!(op.opcode(), "parameter" | "bitcast" | "reshape" | "tuple");
        match self.callee("calls").filter(|_| self.opcode() == "fusion") {
            Some(body) => body.instructions().any(moves) && body.instructions().all(|op| moves(op) || renames(op)),
            None => moves(self) && self.computation().fusion().is_none(),
        }
    }
}

impl Module {
    /// The arguments that could be donated, and of which a result is a new version, as in `w - rate * gradient`.
    /// Only the results that `is_state` takes are looked at.
    pub fn undonated_state<'m>(&'m self, is_state: impl Fn(Instruction<'m>) -> bool) -> Vec<Instruction<'m>> {
        let Some(root) = self.entry().and_then(|entry| entry.root()) else { return Vec::new() };
        let results = if root.opcode() == "tuple" { root.operands().collect() } else { vec![root] };
        let results = results.into_iter().filter(|&result| is_state(result));
        let sizes = |result: Instruction<'m>| arrays(result.shape()).map(move |array| (result, array.elements()));
        let (mut pending, mut seen) = (results.flat_map(sizes).collect_vec(), FxHashSet::default());
        while let Some((op, size)) = pending.pop() {
            let has_size = op.shape().starts_with('(') || elements(op.shape()) == size;
            if !has_size || NEVER_IN_PLACE.contains(&op.opcode()) || !seen.insert((op.index, size)) {
                continue;
            }
            let outside = || op.computation().fusion()?.operands().nth(op.parameter_number()?);
            let inside = op.callee("calls").and_then(|body| body.root());
            match inside.or_else(outside) {
                Some(next) => pending.push((next, size)),
                None => pending.extend(op.operands().map(|operand| (operand, size))),
            }
        }
        let possible = self.donations().into_iter().filter(|(_, donation)| *donation == Donation::Possible);
        possible.map(|(each, _)| each).filter(|each| seen.contains(&(each.index, elements(each.shape())))).collect()
    }

    /// Before optimization, the slow ops that read only constants, each with the elements of its largest array.
    pub fn slow_work_on_constants(&self) -> Vec<(Instruction<'_>, u64)> {
        let mut is_constant = vec![false; self.instructions().len()];
        let mut found = Vec::new();
        // Callers come first, so that a call's arguments are known in its body.
        for op in self.bottom_up().into_iter().rev().flat_map(|computation| computation.instructions()) {
            is_constant[op.index] = match op.parameter_number() {
                Some(number) => op.computation().callers().any(|call| {
                    call.opcode() == "call" && call.operands().nth(number).is_some_and(|each| is_constant[each.index])
                }),
                None if op.operands().len() == 0 => matches!(op.opcode(), "constant" | "iota"),
                None => {
                    !matches!(op.opcode(), "custom-call" | "opt-barrier" | "rng")
                        && op.operands().all(|operand| is_constant[operand.index])
                }
            };
            if is_constant[op.index] && SLOW_TO_FOLD.contains(&op.opcode()) {
                let shapes = op.operands().chain([op]).map(Instruction::shape);
                found.push((op, shapes.map(elements).max().unwrap_or(0)));
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_is_no_new_version_of_its_operand() {
        let module = Module::parse(
            "ENTRY e {
               w = f32[8,8] parameter(0)
               x = f32[8,8] parameter(1)
               product = f32[8,8] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
               new = f32[8,8] subtract(w, product)
               ROOT t = (f32[8,8], f32[8,8]) tuple(new, product)
             }"
            .to_owned(),
        );
        assert_eq!(module.undonated_state(|_| true).into_iter().map(Instruction::name).collect_vec(), ["w"]);
    }
}
