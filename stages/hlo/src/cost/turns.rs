//! How many turns a loop takes.

use itertools::Itertools;

use crate::Instruction;

/// A value is followed through no more copies, calls and tuples than this, and a test through no more `and`s.
const MAX_STEPS: usize = 32;
const MAX_DEPTH: usize = 4;

/// `None` where that depends on the data, or is not written in a form that is known here.
pub fn turns(while_loop: Instruction) -> Option<u64> {
    annotated(while_loop).or_else(|| {
        let counters = Counters { start: while_loop.operands().next()?, next: while_loop.callee("body")?.root()? };
        counters.turns_until(while_loop.callee("condition")?.root()?, 0)
    })
}

/// XLA's own finding, such as `"known_trip_count":{"n":"12"}`. Older releases put the whole config into a string.
fn annotated(while_loop: Instruction) -> Option<u64> {
    let (_, rest) = while_loop.attribute("backend_config")?.split_once("known_trip_count")?;
    let digits = rest.split('}').next()?.trim_matches(|c: char| !c.is_ascii_digit());
    // A proto leaves a zero out.
    if digits.is_empty() { Some(0) } else { digits.parse().ok() }
}

/// What a value is under other names: behind copies, inside calls and fusions, and through tuples.
///
/// It comes with the indices that are still to be taken of it, the first of them last.
fn origin(mut value: Instruction, mut indices: Vec<usize>) -> (Instruction, Vec<usize>) {
    for _ in 0..MAX_STEPS {
        let first = value.operands().next();
        let before = match value.opcode() {
            "copy" | "reshape" | "bitcast" => first,
            "get-tuple-element" => value.number("index").zip(first).map(|(index, tuple)| {
                indices.push(index);
                tuple
            }),
            "tuple" => indices.last().and_then(|&index| value.operands().nth(index)).inspect(|_| _ = indices.pop()),
            "call" | "fusion" => value.callees().next().and_then(|(_, callee)| callee.root()),
            "parameter" => {
                let caller = value.computation().callers().exactly_one().ok();
                let caller = caller.filter(|caller| matches!(caller.opcode(), "call" | "fusion"));
                caller.zip(value.parameter_number()).and_then(|(caller, number)| caller.operands().nth(number))
            }
            _ => None,
        };
        let Some(before) = before else { break };
        value = before;
    }
    (value, indices)
}

/// What a scalar is, as far as counting goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scalar {
    Integer(i128),
    /// An element of the loop's state.
    State(usize),
}

fn scalar(value: Instruction, indices: Vec<usize>) -> Option<Scalar> {
    let (value, indices) = origin(value, indices);
    match (value.opcode(), &indices[..]) {
        ("constant", []) if value.shape().starts_with(['s', 'u']) => {
            Some(Scalar::Integer(value.arguments().trim().parse::<i64>().ok()?.into()))
        }
        // A computation that several calls share has parameters that are no state.
        ("parameter", &[index]) if value.computation().callers().all(|caller| caller.opcode() == "while") => {
            Some(Scalar::State(index))
        }
        _ => None,
    }
}

fn two_scalars(instruction: Instruction) -> Option<[Scalar; 2]> {
    let [left, right] = instruction.operands().collect_array()?;
    Some([scalar(left, Vec::new())?, scalar(right, Vec::new())?])
}

/// The state of a loop before its first turn, and after each.
struct Counters<'m> {
    start: Instruction<'m>,
    next: Instruction<'m>,
}

impl Counters<'_> {
    /// TensorFlow tests two counters, its own and the user's.
    fn turns_until(&self, test: Instruction, depth: usize) -> Option<u64> {
        let (test, _) = Some(origin(test, Vec::new())).filter(|(_, indices)| indices.is_empty())?;
        if test.opcode() == "and" && depth < MAX_DEPTH {
            let [left, right] = test.operands().collect_array()?;
            return Some(self.turns_until(left, depth + 1)?.min(self.turns_until(right, depth + 1)?));
        }
        let [left, right] = two_scalars(test).filter(|_| test.opcode() == "compare")?;
        let ((left, left_step), (right, right_step)) = (self.progression(left)?, self.progression(right)?);
        let (gap, closing) = (right - left, left_step - right_step);
        let (gap, closing) = match test.attribute("direction")? {
            "LT" => (gap, closing),
            "LE" => (gap + 1, closing),
            "GT" => (-gap, -closing),
            "GE" => (1 - gap, -closing),
            _ => return None,
        };
        (closing > 0).then(|| ((gap.max(0) + closing - 1) / closing).try_into().ok())?
    }

    /// Its first value, and what each turn adds.
    fn progression(&self, value: Scalar) -> Option<(i128, i128)> {
        let index = match value {
            Scalar::Integer(constant) => return Some((constant, 0)),
            Scalar::State(index) => index,
        };
        let Scalar::Integer(first) = scalar(self.start, vec![index])? else { return None };
        if scalar(self.next, vec![index]) == Some(value) {
            return Some((first, 0));
        }
        let (update, _) = Some(origin(self.next, vec![index])).filter(|(_, indices)| indices.is_empty())?;
        match (update.opcode(), two_scalars(update)?) {
            ("add", [old, Scalar::Integer(step)] | [Scalar::Integer(step), old]) if old == value => Some((first, step)),
            ("subtract", [old, Scalar::Integer(step)]) if old == value => Some((first, -step)),
            _ => None,
        }
    }
}
