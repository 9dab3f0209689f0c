//! Traces a buffer to the instruction that fills it. XLA names it after whatever holds it, which is often a loop's tuple.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Buffer, Memory};
use crate::{Instruction, Module};

/// A trace gives up after this many instructions, which keeps the cost linear.
const LONGEST_TRACE: usize = 1000;

impl Memory {
    /// What [`Self::alive_at`] gives, each with the instruction that computes its content, which can be inside a fusion.
    pub fn made_by<'m>(&self, module: &'m Module, step: Option<usize>) -> Vec<(&Buffer, Option<Instruction<'m>>)> {
        let by_name: FxHashMap<&str, _> = module.instructions().map(|each| (each.name(), each)).collect();
        let blanks = blanks_of_loops(module);
        let maker = |buffer: &Buffer| {
            let holder = *by_name.get(buffer.instruction.as_str())?;
            let (at, index) = match blanks.get(&holder.index) {
                Some(&(filler, element)) => (filler, vec![element]),
                None => (holder, buffer.index.iter().rev().copied().collect()),
            };
            Some(Trace { at, index, entered: FxHashSet::default(), mover: None }.follow().unwrap_or(holder))
        };
        self.alive_at(step).into_iter().map(|buffer| (buffer, maker(buffer))).collect()
    }
}

/// By instruction that only sets memory aside for a loop to fill, that loop and the place in its tuple.
fn blanks_of_loops(module: &Module) -> FxHashMap<usize, (Instruction<'_>, usize)> {
    let is_spread = |each: Instruction| {
        matches!(each.opcode(), "broadcast" | "fusion") && each.operands().all(|operand| operand.opcode() == "constant")
    };
    let is_blank = |each: Instruction| is_spread(each) || each.opcode() == "copy" && each.operands().all(is_spread);
    let loops = module.instructions().filter(|each| each.opcode() == "while");
    let states =
        loops.filter_map(|each| Some((each, each.operands().next().filter(|state| state.opcode() == "tuple")?)));
    let elements =
        states.flat_map(|(each, state)| state.operands().enumerate().map(move |(at, part)| (part, (each, at))));
    elements.filter(|(part, _)| is_blank(*part)).map(|(part, place)| (part.index, place)).collect()
}

struct Trace<'m> {
    at: Instruction<'m>,
    /// Where the value is in the tuple of `at`, with the outermost index last.
    index: Vec<usize>,
    /// The loops whose bodies were searched, each with the place in its tuple.
    entered: FxHashSet<(usize, Vec<usize>)>,
    /// The first instruction that was passed and that does write the buffer, though it only moves data.
    mover: Option<Instruction<'m>>,
}

impl<'m> Trace<'m> {
    fn follow(mut self) -> Option<Instruction<'m>> {
        for _ in 0..LONGEST_TRACE {
            match self.next() {
                Some(next) => self.at = next,
                // A copy of an argument is not that argument.
                None if matches!(self.at.opcode(), "parameter" | "constant") => return self.mover.or(Some(self.at)),
                None => return Some(self.at),
            }
        }
        None
    }

    /// Where the value of `at` comes from, unless it is computed there.
    fn next(&mut self) -> Option<Instruction<'m>> {
        let at = self.at;
        let operand = |place: usize| at.operands().nth(place);
        match at.opcode() {
            "get-tuple-element" => {
                self.index.push(at.number("index")?);
                operand(0)
            }
            "tuple" => operand(self.index.pop()?),
            "bitcast" | "opt-barrier" | "add-dependency" => operand(0),
            "call" => at.callee("to_apply")?.root(),
            // To come back to a loop means that its body hands the value on unchanged.
            "while" if self.entered.insert((at.index, self.index.clone())) => at.callee("body")?.root(),
            "while" => operand(0),
            "parameter" => passed_for(at),
            "fusion" => {
                let root = at.callee("calls")?.root()?;
                let written = if root.opcode() == "bitcast" { root.operands().next()? } else { root };
                (!self.index.is_empty() || stacks_turns(written)).then_some(root)
            }
            "dynamic-update-slice" if stacks_turns(at) => self.past_mover(operand(1)),
            "copy" | "reshape" | "transpose" if !self.entered.is_empty() || self.mover.is_some() => {
                self.past_mover(operand(0))
            }
            _ => None,
        }
    }

    fn past_mover(&mut self, next: Option<Instruction<'m>>) -> Option<Instruction<'m>> {
        self.mover = self.mover.or(Some(self.at));
        next
    }
}

/// What the caller gives for a parameter. For a loop that is the loop itself, since the value can be from the turn before.
fn passed_for(parameter: Instruction<'_>) -> Option<Instruction<'_>> {
    let computation = parameter.computation();
    let caller = computation.callers().next()?;
    match caller.opcode() {
        "while" => Some(caller),
        "call" | "fusion" => caller.operands().nth(parameter.parameter_number()?),
        "conditional" => {
            caller.operands().nth(1 + caller.callees().position(|(_, branch)| branch.index == computation.index)?)
        }
        _ => None,
    }
}

/// Whether it is how a loop such as `scan` keeps a value of each turn. An update that the user wrote has a line of its own.
fn stacks_turns(update: Instruction) -> bool {
    let around = || update.outside_fusions().computation().callers().find(|caller| caller.opcode() == "while");
    update.opcode() == "dynamic-update-slice"
        && around().is_some_and(|around| update.users_source().is_none_or(|line| Some(line) == around.users_source()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_of_a_loops_tuple_has_its_own_maker() {
        let module = Module::parse(
            "body {
               state = (s32[], f32[4], f32[3,4], f32[4]) parameter(0)
               turn = s32[] get-tuple-element(state), index=0
               carry = f32[4] get-tuple-element(state), index=1
               stack = f32[3,4] get-tuple-element(state), index=2
               kept = f32[4] get-tuple-element(state), index=3
               sine = f32[4] sine(carry)
               row = f32[1,4] bitcast(sine)
               stacked = f32[3,4] dynamic-update-slice(stack, row, turn, turn)
               product = f32[4] multiply(sine, kept)
               copied = f32[4] copy(product)
               ROOT next = (s32[], f32[4], f32[3,4], f32[4]) tuple(turn, copied, stacked, kept)
             }
             ENTRY e {
               x = f32[4] parameter(0)
               first = s32[] parameter(1)
               zero = f32[] constant(0)
               blank = f32[3,4] broadcast(zero), dimensions={}
               own = f32[4] copy(x)
               start = (s32[], f32[4], f32[3,4], f32[4]) tuple(first, x, blank, own)
               ROOT loop = (s32[], f32[4], f32[3,4], f32[4]) while(start), body=body
             }"
            .to_owned(),
        );
        for (value, maker) in [
            ("loop{1}", "product"),
            ("loop{2}", "sine"),
            ("state{2}", "sine"),
            ("blank", "sine"),
            ("loop{3}", "own"),
            ("own", "own"),
            ("x", "x"),
        ] {
            let memory =
                Memory::parse(&format!("allocation 0: size 9:\nvalue: <1 {value} @0> (size=9,offset=0): f32[]"));
            assert_eq!(memory.made_by(&module, None)[0].1.map(Instruction::name), Some(maker), "{value}");
        }
    }
}
