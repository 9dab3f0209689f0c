//! How many turns a loop takes.

use itertools::Itertools;

use crate::Instruction;

/// A value is followed through no more copies, calls and tuples than this.
const MAX_STEPS: usize = 32;

/// How deep `and`s may nest in a test, together with the earlier loops that its bounds come from.
const MAX_DEPTH: usize = 4;

/// `None` where that depends on the data, or is not written in a form that is known here.
pub fn turns(while_loop: Instruction) -> Option<u64> {
    Loop { instruction: while_loop, depth: 0 }.turns()
}

/// A result, or an element of it.
#[derive(Clone)]
struct Value<'m> {
    instruction: Instruction<'m>,
    /// The indices that are taken of it, the first of them last.
    indices: Vec<usize>,
}

/// What a scalar is, as far as counting goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scalar {
    Integer(i64),
    /// An element of the loop's state.
    State(usize),
}

#[derive(Clone, Copy)]
struct Loop<'m> {
    instruction: Instruction<'m>,
    depth: usize,
}

impl<'m> Value<'m> {
    /// An element of an operand, which the text can write with a tuple read of its own, as in `%state#2`.
    fn operand(user: Instruction<'m>, place: usize, mut indices: Vec<usize>) -> Option<Self> {
        let reads = user.tuple_reads().nth(place)?.rsplit('#');
        indices.extend(reads.filter_map(|index| index.parse::<usize>().ok()));
        Some(Self { instruction: user.operands().nth(place)?, indices })
    }

    /// The same value under another name: behind a copy, inside a call or a fusion, or in a tuple.
    fn before(&self) -> Option<Self> {
        let Self { instruction, mut indices } = self.clone();
        match instruction.opcode() {
            "copy" | "reshape" | "bitcast" => Self::operand(instruction, 0, indices),
            "get-tuple-element" => {
                indices.push(instruction.number("index")?);
                Self::operand(instruction, 0, indices)
            }
            "tuple" => Self::operand(instruction, indices.pop()?, indices),
            "call" | "fusion" => Some(Self { instruction: instruction.callees().next()?.1.root()?, indices }),
            "parameter" => {
                let caller = instruction.computation().callers().exactly_one().ok();
                let caller = caller.filter(|caller| matches!(caller.opcode(), "call" | "fusion"))?;
                Self::operand(caller, instruction.parameter_number()?, indices)
            }
            _ => None,
        }
    }

    fn origin(self) -> Self {
        std::iter::successors(Some(self.clone()), Self::before).take(MAX_STEPS).last().unwrap_or(self)
    }

    /// The op that works it out, if that gives nothing else.
    fn op(self) -> Option<Instruction<'m>> {
        Some(self.origin()).filter(|origin| origin.indices.is_empty()).map(|origin| origin.instruction)
    }
}

impl<'m> Loop<'m> {
    fn turns(self) -> Option<u64> {
        let test = || Some(Value { instruction: self.instruction.callee("condition")?.root()?, indices: Vec::new() });
        self.annotated().or_else(|| self.turns_while(test()?))
    }

    /// XLA's own finding, such as `"known_trip_count":{"n":"12"}`. Older releases put the whole config into a string.
    fn annotated(self) -> Option<u64> {
        let (_, rest) = self.instruction.attribute("backend_config")?.split_once("known_trip_count")?;
        let digits = rest.split('}').next()?.trim_matches(|c: char| !c.is_ascii_digit());
        // A proto leaves a zero out.
        if digits.is_empty() { Some(0) } else { digits.parse().ok() }
    }

    fn deeper(self, instruction: Instruction<'m>) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { instruction, depth: self.depth + 1 })
    }

    fn turns_while(self, test: Value<'m>) -> Option<u64> {
        let test = test.op()?;
        // TensorFlow tests two counters, its own and the user's.
        if test.opcode() == "and" {
            let side = |place| self.deeper(self.instruction)?.turns_while(Value::operand(test, place, Vec::new())?);
            return Some(side(0)?.min(side(1)?));
        }
        let direction = test.attribute("direction").filter(|_| test.opcode() == "compare")?;
        let [left, right] = self.operands(test)?;
        let ((left, left_step), (right, right_step)) = (self.progression(left)?, self.progression(right)?);
        let (gap, closing) = (right - left, left_step - right_step);
        let (gap, closing) = match direction {
            "LT" => (gap, closing),
            "LE" => (gap + 1, closing),
            "GT" => (-gap, -closing),
            "GE" => (1 - gap, -closing),
            _ => return None,
        };
        (closing > 0).then(|| ((gap.max(0) + closing - 1) / closing).try_into().ok())?
    }

    fn operands(self, op: Instruction<'m>) -> Option<[Scalar; 2]> {
        let operand = |place| self.scalar(Value::operand(op, place, Vec::new())?);
        Some([operand(0)?, operand(1)?])
    }

    fn scalar(self, value: Value<'m>) -> Option<Scalar> {
        let Value { instruction, indices } = value.origin();
        match (instruction.opcode(), &indices[..]) {
            ("constant", []) if instruction.shape().starts_with(['s', 'u']) => {
                instruction.arguments().trim().parse().ok().map(Scalar::Integer)
            }
            ("parameter", &[index]) => {
                let is_own = self.instruction.callees().any(|(_, own)| own.index == instruction.computation().index);
                is_own.then_some(Scalar::State(index))
            }
            // A gradient's loop counts up to where the counter of the forward loop ended.
            ("while", &[index]) => {
                let earlier = self.deeper(instruction)?;
                let (first, step) = earlier.progression(Scalar::State(index))?;
                step.checked_mul(earlier.turns()?.into())?.checked_add(first)?.try_into().ok().map(Scalar::Integer)
            }
            _ => None,
        }
    }

    /// Its first value, and what each turn adds.
    fn progression(self, scalar: Scalar) -> Option<(i128, i128)> {
        let index = match scalar {
            Scalar::Integer(constant) => return Some((constant.into(), 0)),
            Scalar::State(index) => index,
        };
        let Scalar::Integer(first) = self.scalar(Value::operand(self.instruction, 0, vec![index])?)? else {
            return None;
        };
        let next = Value { instruction: self.instruction.callee("body")?.root()?, indices: vec![index] };
        if self.scalar(next.clone()) == Some(scalar) {
            return Some((first.into(), 0));
        }
        let update = next.op()?;
        let step = match (update.opcode(), self.operands(update)?) {
            ("add", [old, Scalar::Integer(step)] | [Scalar::Integer(step), old]) if old == scalar => step,
            ("subtract", [old, Scalar::Integer(step)]) if old == scalar => step.checked_neg()?,
            _ => return None,
        };
        Some((first.into(), step.into()))
    }
}
