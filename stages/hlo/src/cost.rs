//! Arithmetic and memory traffic, counted as XLA's cost analysis counts them.

use std::iter::Sum;

use crate::scan::field;
use crate::shape::product;
use crate::{Array, Computation, Instruction, Module, arrays, size_of};

const TRANSCENDENTAL: &str = "acos acosh asin asinh atan2 atanh cbrt cosh cosine erf exponential exponential-minus-one log log-plus-one logistic power rng rng-bit-generator rsqrt sine sinh sqrt tan tanh";
const ELEMENTWISE: &str = "abs add and bitcast-convert ceil clamp compare complex convert count-leading-zeros divide floor imag is-finite maximum minimum mulhi multiply negate not or popcnt real reduce-precision remainder round-nearest-afz round-nearest-even select shift-left shift-right-arithmetic shift-right-logical sign stochastic-convert subtract xor";

/// Past this many positions of a kernel, its overlap with the padding is not worked out.
const MAX_KERNEL: i128 = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Cost {
    pub flops: u64,
    pub transcendentals: u64,
    /// Read and written.
    pub bytes: u64,
    /// The custom calls whose arithmetic is not in `flops`.
    pub opaque_calls: u64,
}

pub struct Costs<'m> {
    module: &'m Module,
    /// By computation.
    totals: Vec<Cost>,
}

impl Cost {
    pub fn times(self, count: u64) -> Self {
        let [flops, transcendentals, bytes, opaque_calls] =
            [self.flops, self.transcendentals, self.bytes, self.opaque_calls].map(|each| each.saturating_mul(count));
        Self { flops, transcendentals, bytes, opaque_calls }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |a, b| Self {
            flops: a.flops.saturating_add(b.flops),
            transcendentals: a.transcendentals.saturating_add(b.transcendentals),
            bytes: a.bytes.saturating_add(b.bytes),
            opaque_calls: a.opaque_calls.saturating_add(b.opaque_calls),
        })
    }
}

impl<'m> Costs<'m> {
    pub fn of(module: &'m Module) -> Self {
        Self::over(module, module.bottom_up())
    }

    fn over(module: &'m Module, bottom_up: Vec<Computation<'m>>) -> Self {
        let mut costs = Self { module, totals: vec![Cost::default(); module.computations().len()] };
        for computation in bottom_up {
            costs.totals[computation.index] =
                computation.instructions().map(|instruction| costs.instruction(instruction)).sum();
        }
        costs
    }

    /// Of one instruction, with no look at what it does not call.
    pub fn of_one(module: &'m Module, instruction: Instruction<'m>) -> Cost {
        let callees = instruction.callees().map(|(_, callee)| callee.index);
        Self::over(module, module.bottom_up_from(callees)).instruction(instruction)
    }

    pub fn total(&self) -> Cost {
        self.module.entry().map_or(Cost::default(), |entry| self.totals[entry.index])
    }

    /// The computations whose cost is this instruction's: a loop's once, and of several branches the dearest.
    fn bodies(&self, instruction: Instruction<'m>) -> Vec<Computation<'m>> {
        let callees = instruction.callees().map(|(_, callee)| callee);
        match instruction.opcode() {
            "fusion" | "call" | "while" | "async-start" => callees.collect(),
            "conditional" => callees.max_by_key(|branch| self.totals[branch.index].flops).into_iter().collect(),
            _ => Vec::new(),
        }
    }

    /// With all that it calls.
    pub fn instruction(&self, instruction: Instruction<'m>) -> Cost {
        let bodies = self.bodies(instruction);
        let inside: Cost = bodies.iter().map(|body| self.totals[body.index]).sum();
        match instruction.opcode() {
            "fusion" => Cost {
                bytes: bodies.first().map_or_else(|| traffic(instruction), |&body| fused_traffic(body)),
                ..inside
            },
            _ if !bodies.is_empty() => inside,
            _ => Cost { bytes: traffic(instruction), ..self.arithmetic(instruction) },
        }
    }

    /// Costs that add up to the total. With `into_fusions`, a fusion has its bytes, and its body has its arithmetic.
    pub fn parts(&self, into_fusions: bool) -> Vec<(Instruction<'m>, Cost)> {
        let mut calls = vec![0u64; self.totals.len()];
        let mut parts = Vec::new();
        if let Some(entry) = self.module.entry() {
            calls[entry.index] = 1;
        }
        for computation in self.module.bottom_up().into_iter().rev() {
            let count = calls[computation.index];
            let is_fused = computation.fusion().is_some();
            for instruction in computation.instructions().filter(|_| count > 0) {
                let is_fusion = instruction.opcode() == "fusion";
                let mut cost = self.instruction(instruction);
                let bodies = if is_fusion && !into_fusions { Vec::new() } else { self.bodies(instruction) };
                for body in bodies.iter() {
                    calls[body.index] = calls[body.index].saturating_add(count);
                }
                if !bodies.is_empty() {
                    cost = Cost { bytes: if is_fusion { cost.bytes } else { 0 }, ..Cost::default() };
                }
                parts.push((instruction, Cost { bytes: if is_fused { 0 } else { cost.bytes }, ..cost }.times(count)));
            }
        }
        parts
    }

    fn arithmetic(&self, instruction: Instruction<'m>) -> Cost {
        let operand = |index| first_array(instruction.operand_shape(index));
        let result = first_array(instruction.shape());
        let flops = |flops| Cost { flops, ..Cost::default() };
        let applied = |attribute: &str, times: u64| {
            let callee = instruction.callees().find(|(key, _)| *key == attribute);
            callee.map_or(Cost::default(), |(_, callee)| self.totals[callee.index].times(times))
        };
        let window = || product(window(instruction, "size", 1).into_iter().map(|size| size as u64)).saturating_sub(1);
        let log2 = |count: u64| u64::from(count.max(1).checked_next_power_of_two().map_or(64, u64::ilog2));
        match instruction.opcode() {
            "dot" | "ragged-dot" | "scaled-dot" => {
                let left = operand(0);
                let depth = instruction
                    .numbers("lhs_contracting_dims")
                    .into_iter()
                    .filter_map(|axis| left.dims.get(axis).copied());
                flops(product([2, result.elements(), product(depth)]))
            }
            "convolution" => flops(convolution(instruction, &operand(0), &result).unwrap_or(0)),
            "reduce" => applied("to_apply", operand(0).elements().saturating_sub(result.elements())),
            "reduce-window" => applied("to_apply", result.elements().saturating_mul(window())),
            "select-and-scatter" => [
                applied("select", operand(1).elements().saturating_mul(window())),
                applied("scatter", operand(1).elements()),
            ]
            .into_iter()
            .sum(),
            "map" => applied("to_apply", result.elements()),
            "scatter" => applied("to_apply", operand(instruction.operands().len().saturating_sub(1)).elements()),
            "sort" => flops(operand(0).elements().saturating_mul(log2(operand(0).elements()))),
            "fft" => {
                let logs = instruction.numbers("fft_length").into_iter().map(|length| u64::from(length.max(1).ilog2()));
                flops(product([8, product(logs), operand(0).elements()]))
            }
            "cholesky" => {
                flops(operand(0).elements().saturating_mul(operand(0).dims.last().map_or(0, |&size| size)) / 3)
            }
            "triangular-solve" => {
                flops(product([2, operand(1).elements(), operand(0).dims.last().map_or(0, |&size| size)]))
            }
            "all-reduce" | "all-reduce-start" => {
                flops(arrays(instruction.shape()).map(|array| array.elements()).fold(0, u64::saturating_add))
            }
            "custom-call" => Cost { opaque_calls: 1, ..Cost::default() },
            opcode if TRANSCENDENTAL.split(' ').any(|each| each == opcode) => {
                Cost { transcendentals: result.elements(), ..Cost::default() }
            }
            opcode if ELEMENTWISE.split(' ').any(|each| each == opcode) => flops(result.elements()),
            _ => Cost::default(),
        }
    }
}

fn first_array(shape: &str) -> Array<'_> {
    arrays(shape).next().unwrap_or_default()
}

fn traffic(instruction: Instruction) -> u64 {
    let result = || size_of(instruction.shape());
    match instruction.opcode() {
        "parameter" | "constant" | "get-tuple-element" | "tuple" | "bitcast" | "after-all" | "opt-barrier" => 0,
        "slice" | "dynamic-slice" | "gather" => result().saturating_mul(2),
        "dynamic-update-slice" => size_of(instruction.operand_shape(1)).saturating_mul(2),
        _ if instruction.arguments().contains('#') => (0..instruction.operands().len())
            .map(|index| size_of(instruction.operand_shape(index)))
            .fold(result(), u64::saturating_add),
        _ => instruction.operands().map(|operand| size_of(operand.shape())).fold(result(), u64::saturating_add),
    }
}

/// A fusion reads only the slices that it takes of an operand, and writes only what it updates in place.
fn fused_traffic(body: Computation) -> u64 {
    let updated = |update: Instruction| size_of(update.operand_shape(1));
    let is_update = |each: &Instruction| each.opcode() == "dynamic-update-slice";
    let mut read = vec![0u64; body.instructions().len()];
    for user in body.instructions() {
        for (index, operand) in user.operands().enumerate().filter(|(_, operand)| operand.opcode() == "parameter") {
            let whole = size_of(operand.shape());
            let taken = match (user.opcode(), index) {
                ("slice" | "dynamic-slice", 0) => size_of(user.shape()),
                ("dynamic-update-slice", 0) => 0,
                _ => whole,
            };
            read[operand.position()] = read[operand.position()].saturating_add(taken).min(whole);
        }
    }
    let written = |each: Instruction| Some(each).filter(is_update).map_or_else(|| size_of(each.shape()), updated);
    let results = body.root().into_iter().flat_map(|root| match root.opcode() {
        "tuple" => root.operands().collect(),
        _ => vec![root],
    });
    read.into_iter().chain(results.map(written)).fold(0, u64::saturating_add)
}

/// A field of `window={size=3x3 pad=1_1x1_1}` for each axis. Of a pair, this is the first.
fn window(instruction: Instruction, key: &str, default: i128) -> Vec<i128> {
    let text = instruction.attribute("window").and_then(|window| field(window, key)).unwrap_or_default();
    text.split_terminator('x')
        .map(|axis| axis.split('_').next().and_then(|number| number.parse::<i32>().ok()).map_or(default, i128::from))
        .collect()
}

/// Products with padding, or with the holes of a dilation, do not count.
fn convolution(instruction: Instruction, input: &Array, result: &Array) -> Option<u64> {
    let (input_labels, rest) = instruction.attribute("dim_labels")?.split_once('_')?;
    let (_, result_labels) = rest.split_once("->")?;
    let size = |array: &Array, labels: &str, label: char| array.dims.get(labels.find(label)?).copied();
    let groups = |key| instruction.attribute(key).and_then(|count| count.parse().ok()).unwrap_or(1u64).max(1);
    let mut factors = vec![
        2,
        size(input, input_labels, 'f')? / groups("feature_group_count"),
        size(result, result_labels, 'f')?,
        size(input, input_labels, 'b')? / groups("batch_group_count"),
    ];
    for (axis, kernel) in window(instruction, "size", 1).into_iter().enumerate() {
        let label = char::from_digit(axis as u32, 10)?;
        let inputs = i128::from(size(input, input_labels, label)?);
        let outputs = i128::from(size(result, result_labels, label)?);
        let get = |key, default| window(instruction, key, default).get(axis).copied().unwrap_or(default);
        let stride = get("stride", 1).max(1);
        let pad = get("pad", 0);
        let holes = get("lhs_dilate", 1).max(1);
        let spread = get("rhs_dilate", 1);
        let valid = (0..kernel.min(MAX_KERNEL)).map(|position| {
            // Output `o` reads the dilated input at `o * stride + offset`.
            let offset = position * spread - pad;
            let first = (stride - 1 - offset).div_euclid(stride).max(0);
            let last = ((inputs - 1) * holes - offset).div_euclid(stride).min(outputs - 1);
            let starts =
                (first..=last).take(holes.min(256) as usize).filter(|output| (output * stride + offset) % holes == 0);
            starts.map(|start| (last - start) / holes + 1).sum::<i128>()
        });
        factors.push(valid.sum::<i128>().try_into().ok()?);
    }
    Some(product(factors))
}
