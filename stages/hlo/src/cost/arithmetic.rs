//! The FLOPs and transcendentals of one op.

use super::Cost;
use super::op::Op;
use super::traffic::sum;
use crate::opcode::{Kind, kind};
use crate::shape::{elements, product};
use crate::window::{self, Axis};
use crate::{Array, Instruction, arrays};

/// Past this many positions of a kernel, its overlap with the padding is not worked out.
const MAX_KERNEL: i128 = 1 << 20;

fn all_elements(shape: &str) -> u64 {
    sum(arrays(shape).map(|array| array.elements()))
}

/// A count that has overflowed stays so.
fn reduced(count: u64, reduce: impl Fn(u64) -> u64) -> u64 {
    if count == u64::MAX { count } else { reduce(count) }
}

/// `totals` has the cost of each computation that it applies. `None` if its attributes make no sense.
pub fn of(op: &Op, totals: &[Cost]) -> Option<Cost> {
    let instruction = op.instruction;
    let flops = |flops| Cost { flops, ..Cost::default() };
    let transcendentals = |transcendentals| Cost { transcendentals, ..Cost::default() };
    let applied = |attribute: &str, times: u64| {
        let body = totals[instruction.callee(attribute)?.index];
        Some(Cost {
            flops: body.flops.saturating_mul(times),
            transcendentals: body.transcendentals.saturating_mul(times),
            bytes: 0,
            ..body
        })
    };
    let operand = |index| elements(op.operand(index));
    let order = || arrays(op.operand(0)).next()?.dims.pop();
    Some(match op.opcode {
        "dot" | "ragged-dot" | "scaled-dot" => flops(product([2, elements(op.shape), depth(op)?])),
        "convolution" => flops(convolution(instruction, op.operand(0), op.shape)?),
        "reduce" => applied("to_apply", reduced(operand(0), |count| count.saturating_sub(elements(op.shape))))?,
        "reduce-window" => applied("to_apply", window_reductions(op)?)?,
        "select-and-scatter" => {
            let selections = operand(1).saturating_mul(pairings(&window::axes(instruction)?));
            [applied("select", selections)?, applied("scatter", operand(1))?].into_iter().sum()
        }
        "map" => applied("to_apply", elements(op.shape))?,
        "scan" => applied("to_apply", operand(usize::from(op.operands.len() > 1)))?,
        "scatter" => applied("to_apply", operand(op.operands.len() / 2 + 1))?,
        "sort" => {
            let log = operand(0).max(1).checked_next_power_of_two().map_or(64, u64::ilog2);
            flops(operand(0).saturating_mul(log.into()))
        }
        "fft" => {
            let logs = instruction.numbers("fft_length").into_iter().map(|length| u64::from(length.max(1).ilog2()));
            flops(product([8, product(logs), operand(0)]))
        }
        "cholesky" => flops(reduced(operand(0).saturating_mul(order()?), |count| count / 3)),
        "triangular-solve" => flops(product([2, operand(1), order()?])),
        "all-reduce" => flops(all_elements(op.shape)),
        "rng" | "rng-bit-generator" => transcendentals(all_elements(op.shape)),
        "custom-call" => Cost { opaque_calls: 1, ..Cost::default() },
        opcode => match kind(opcode) {
            Some(Kind::Transcendental) => transcendentals(elements(op.shape)),
            Some(Kind::Elementwise) => flops(elements(op.shape)),
            _ => Cost::default(),
        },
    })
}

/// The products that add up to one element of a dot. A fragment may have the shape of only one side.
fn depth(op: &Op) -> Option<u64> {
    ["lhs_contracting_dims", "rhs_contracting_dims"].into_iter().enumerate().find_map(|(side, key)| {
        let dims = arrays(op.operand(side)).next()?.dims;
        let sizes = op.instruction.numbers(key).into_iter().map(|axis| dims.get(axis).copied());
        Some(product(sizes.collect::<Option<Vec<_>>>()?))
    })
}

/// The steps that reduce one window to one element.
fn pairings(window: &[Axis]) -> u64 {
    reduced(product(window.iter().map(|axis| axis.size as u64)), |count| count.saturating_sub(1))
}

fn window_reductions(op: &Op) -> Option<u64> {
    let window = window::axes(op.instruction)?;
    let result = arrays(op.shape).next()?;
    // A window that covers its whole axis from every place has the same result at each, which XLA works out once.
    let covers = |axis: &Axis, length: u64| {
        let reach = i128::from(length) - 1;
        reach > 0 && axis.pad == [reach; 2] && axis.size == 2 * reach + 1
    };
    let wide: Vec<_> =
        window.iter().zip(&result.dims).filter(|(axis, _)| axis.size != 1 || axis.pad != [0; 2]).collect();
    Some(match wide[..] {
        [(axis, &length)] if covers(axis, length) && !op.shape.starts_with('(') => {
            reduced(result.elements(), |count| count / length).saturating_add(length - 1)
        }
        _ => result.elements().saturating_mul(pairings(&window)),
    })
}

pub fn convolution(instruction: Instruction, input: &str, result: &str) -> Option<u64> {
    let [input_labels, _, result_labels] = window::labels(instruction)?;
    let (input, result) = (arrays(input).next()?, arrays(result).next()?);
    let size = |array: &Array, labels: &str, label: char| array.dims.get(labels.find(label)?).copied();
    let groups = |key| instruction.number(key).unwrap_or(1).max(1) as u64;
    let mut factors = vec![
        2,
        size(&input, input_labels, 'f')? / groups("feature_group_count"),
        size(&result, result_labels, 'f')?,
        size(&input, input_labels, 'b')? / groups("batch_group_count"),
    ];
    for (number, axis) in window::axes(instruction)?.iter().enumerate() {
        let label = char::from_digit(number as u32, 10)?;
        factors.push(overlaps(
            axis,
            size(&input, input_labels, label)?.into(),
            size(&result, result_labels, label)?.into(),
        )?);
    }
    Some(product(factors))
}

/// How often an element of the kernel meets one of the input, and not padding or a hole of a dilation.
fn overlaps(axis: &Axis, inputs: i128, outputs: i128) -> Option<u64> {
    let &Axis { size, stride, pad: [pad, _], holes, spread } = axis;
    let (divisor, inverse) = divisor_and_inverse(stride, holes);
    let period = holes / divisor;
    let each = (0..Some(size).filter(|&size| size <= MAX_KERNEL)?).map(|position| {
        // Output `o` reads the dilated input at `o * stride + offset`.
        let offset = position * spread - pad;
        let first = (stride - 1 - offset).div_euclid(stride).max(0);
        let last = ((inputs - 1) * holes - offset).div_euclid(stride).min(outputs - 1);
        // That is a multiple of `holes` at every `period`th output, or at none.
        let start = first + ((-offset / divisor) % period * inverse - first).rem_euclid(period);
        if offset % divisor == 0 && start <= last { (last - start) / period + 1 } else { 0 }
    });
    Some(each.sum::<i128>().try_into().unwrap_or(u64::MAX))
}

/// The greatest common divisor, and an `x` for which `a * x` leaves that divisor modulo `b`.
fn divisor_and_inverse(a: i128, b: i128) -> (i128, i128) {
    let (mut this, mut next) = ((a, 1), (b, 0));
    while next.0 != 0 {
        let times = this.0 / next.0;
        (this, next) = (next, (this.0 - times * next.0, this.1 - times * next.1));
    }
    this
}
