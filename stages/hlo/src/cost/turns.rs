//! How many turns a loop takes.

use crate::Instruction;

/// A constant is looked for behind this many copies and reshapes.
const MAX_STEPS: usize = 16;

/// `None` where that depends on the data, or is not written in a form that is known here.
pub fn turns(while_loop: Instruction) -> Option<u64> {
    annotated(while_loop).or_else(|| counted(while_loop))
}

/// XLA's own finding, such as `"known_trip_count":{"n":"12"}`. Older releases put the whole config into a string.
fn annotated(while_loop: Instruction) -> Option<u64> {
    let (_, rest) = while_loop.attribute("backend_config")?.split_once("known_trip_count")?;
    let digits = rest.split('}').next()?.trim_matches(|c: char| !c.is_ascii_digit());
    // A proto leaves a zero out.
    if digits.is_empty() { Some(0) } else { digits.parse().ok() }
}

/// The same value under another name.
fn origin(value: Instruction) -> Instruction {
    let before = |each: &Instruction<'_>| matches!(each.opcode(), "copy" | "reshape" | "bitcast");
    let mut value = value;
    for _ in 0..MAX_STEPS {
        match value.operands().next().filter(|_| before(&value)) {
            Some(operand) => value = operand,
            None => break,
        }
    }
    value
}

fn integer(value: Instruction) -> Option<i128> {
    let value = origin(value);
    let is_integer = value.opcode() == "constant" && value.shape().starts_with(['s', 'u']);
    value.arguments().trim().parse::<i64>().ok().filter(|_| is_integer).map(Into::into)
}

/// Which element of the loop's state it is.
fn state_index(value: Instruction) -> Option<usize> {
    let value = origin(value);
    let is_state = value.opcode() == "get-tuple-element" && value.operands().next()?.opcode() == "parameter";
    value.number("index").filter(|_| is_state)
}

fn element(tuple: Instruction, index: usize) -> Option<Instruction> {
    tuple.operands().nth(index).filter(|_| tuple.opcode() == "tuple")
}

/// Before optimization: a counter that starts at a constant, and steps by a constant until it passes a constant.
fn counted(while_loop: Instruction) -> Option<u64> {
    let (start, next) = (origin(while_loop.operands().next()?), while_loop.callee("body")?.root()?);
    let test = origin(while_loop.callee("condition")?.root()?);
    let [counter, limit] =
        itertools::Itertools::collect_array(test.operands()).filter(|_| test.opcode() == "compare")?;
    let index = state_index(counter)?;
    let limit = integer(limit).or_else(|| {
        let unchanged = state_index(limit).filter(|&at| element(next, at).and_then(state_index) == Some(at))?;
        integer(element(start, unchanged)?)
    })?;
    let update = origin(element(next, index)?);
    let [old, by] = itertools::Itertools::collect_array(update.operands())?;
    let step = match update.opcode() {
        "add" if state_index(by) == Some(index) => integer(old)?,
        "add" if state_index(old) == Some(index) => integer(by)?,
        "subtract" if state_index(old) == Some(index) => -integer(by)?,
        _ => return None,
    };
    let first = integer(element(start, index)?)?;
    let (distance, step) = match test.attribute("direction")? {
        "LT" => (limit - first, step),
        "LE" => (limit - first + 1, step),
        "GT" => (first - limit, -step),
        "GE" => (first - limit + 1, -step),
        _ => return None,
    };
    (step > 0).then(|| ((distance.max(0) + step - 1) / step).try_into().ok())?
}
