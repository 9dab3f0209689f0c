//! What a kernel cannot do without. XLA's count of bytes can be far more, as for a slice of a fused result.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tfx_hlo::{Computation, Instruction, arrays, size_of};

/// Fusions nest no deeper than this on a card.
const MOST_DEPTH: usize = 4;

#[derive(Default)]
pub struct Needs<'m> {
    /// In bytes.
    pub read: f64,
    pub written: f64,
    /// The instructions that it works out, each with the share of its elements that are needed.
    pub parts: Vec<(Instruction<'m>, f64)>,
    /// XLA gives each fusion a body of its own. One that several share counts once, which still gives a floor.
    entered: HashSet<usize>,
}

impl<'m> Needs<'m> {
    pub fn of(kernel: Instruction<'m>) -> Self {
        let mut needs = Self { written: written(kernel, 0, &mut HashMap::new()) as f64, ..Self::default() };
        let shares = needs.add(kernel, 1.0, 0);
        // An array that is passed twice is read once.
        let reads = kernel.operands().zip(kernel.operand_shapes()).zip(shares);
        let reads = reads.map(|((operand, shape), share)| ((operand.index, shape), size_of(shape) as f64 * share));
        needs.read = reads.into_grouping_map().reduce(|most, _, bytes| most.max(bytes)).into_values().sum();
        needs
    }

    /// Gives the share of each operand that is needed for `share` of the result.
    fn add(&mut self, instruction: Instruction<'m>, share: f64, depth: usize) -> Vec<f64> {
        let operands = instruction.operands().len();
        let Some(body) = body(instruction) else {
            self.parts.push((instruction, share));
            return (0..operands).map(|index| share_of_operand(instruction, index, share)).collect();
        };
        let mut of_operands = vec![0.0; operands];
        let Some(root) = body.root().filter(|_| depth < MOST_DEPTH && self.entered.insert(body.index)) else {
            return of_operands;
        };
        let mut shares = vec![0.0; body.instructions().len()];
        shares[root.position()] = share;
        for each in body.instructions().rev() {
            let share = shares[each.position()];
            if let Some(of_operand) = each.parameter_number().and_then(|number| of_operands.get_mut(number)) {
                *of_operand = share;
            } else if share > 0.0 {
                for (operand, needed) in each.operands().zip(self.add(each, share, depth + 1)) {
                    if let Some(known) = shares.get_mut(operand.position()) {
                        *known = needed.max(*known);
                    }
                }
            }
        }
        of_operands
    }
}

fn body(instruction: Instruction<'_>) -> Option<Computation<'_>> {
    instruction.callees().next().filter(|_| instruction.opcode() == "fusion").map(|(_, body)| body)
}

fn share_of_operand(instruction: Instruction, index: usize, share: f64) -> f64 {
    let is_strided = instruction.attribute("window").is_some_and(|window| window.contains("stride"));
    let operands = instruction.operands().len();
    match instruction.opcode() {
        "slice" | "dynamic-slice" if index == 0 => {
            share * size_of(instruction.shape()) as f64 / size_of(instruction.operand_shape(0)).max(1) as f64
        }
        // Its indices can all be the same, or it is updated in place.
        "gather" | "dynamic-update-slice" if index == 0 => 0.0,
        "scatter" if index < operands / 2 => 0.0,
        "pad" if instruction.attribute("padding").is_some_and(|padding| padding.contains('-')) => 0.0,
        "concatenate" | "pad" | "dynamic-update-slice" | "scatter" | "tuple" if share < 1.0 => 0.0,
        "get-tuple-element" => 0.0,
        // A window that takes steps can skip elements. The second operand of a convolution is its filter.
        _ if is_strided && index != 1 => 0.0,
        _ => share,
    }
}

/// `known` has the instructions that were met before, since a tuple can hold one many times.
fn written(instruction: Instruction, depth: usize, known: &mut HashMap<usize, u64>) -> u64 {
    if let Some(&bytes) = known.get(&instruction.index) {
        return bytes;
    }
    let inner = |each| if depth < 2 * MOST_DEPTH { written(each, depth + 1, known) } else { 0 };
    let bytes = match instruction.opcode() {
        "fusion" => body(instruction).and_then(Computation::root).map_or(0, inner),
        "tuple" | "bitcast" => instruction.operands().map(inner).fold(0, u64::saturating_add),
        "dynamic-update-slice" => size_of(instruction.operand_shape(1)),
        // The result of a start holds its operands too.
        opcode if opcode == "scatter" || opcode.ends_with("-start") => 0,
        // A library's later results are its scratch memory.
        "custom-call" => arrays(instruction.shape()).next().map_or(0, |array| array.bytes()),
        _ => size_of(instruction.shape()),
    };
    known.insert(instruction.index, bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use tfx_hlo::Module;

    use super::*;

    #[test]
    fn what_a_kernel_reaches_in_many_ways_is_looked_at_once() {
        let level = |n: usize| {
            let fusions = (0..1000).map(|each| format!("f{each} = f32[2] fusion(p), calls=c{}\n", n + 1)).join("");
            let all = (0..1000).map(|each| format!("f{each}")).join(", ");
            format!("c{n} {{ p = f32[2] parameter(0)\n{fusions}ROOT t = () tuple({all}) }}\n")
        };
        let ends = "c4 { ROOT p = f32[2] parameter(0) }\ne { x = f32[2] parameter(0)\nk = () fusion(x), calls=c0 }";
        let module = Module::parse((0..4).map(level).join("") + ends);
        let needs = Needs::of(module.find("k").unwrap());
        assert_eq!(needs.parts.iter().map(|(part, _)| part.name()).collect_vec(), ["t"; 4]);
    }
}
