//! The shapes that HLO text may leave out, worked out as XLA's parser works them out.

use std::fmt;

use itertools::Itertools;

use crate::opcode::{Kind, kind};
use crate::scan::numbers;
use crate::shape::tuple_elements;
use crate::{Instruction, Module, Problem, arrays, window};

/// The size of a dimension, or its bound if it is dynamic.
#[derive(Clone, Copy)]
struct Dim {
    size: u64,
    is_dynamic: bool,
}

#[derive(Clone)]
struct Shape<'m> {
    element: &'m str,
    dims: Vec<Dim>,
    layout: String,
}

impl From<u64> for Dim {
    fn from(size: u64) -> Self {
        Self { size, is_dynamic: false }
    }
}

impl fmt::Display for Shape<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let dim = |dim: &Dim| format!("{}{}", if dim.is_dynamic { "<=" } else { "" }, dim.size);
        write!(out, "{}[{}]", self.element, self.dims.iter().map(dim).join(","))?;
        if self.layout.is_empty() { Ok(()) } else { write!(out, "{{{}}}", self.layout) }
    }
}

impl<'m> Shape<'m> {
    /// `None` for a tuple, and for an array whose sizes are not known.
    fn of(text: &'m str) -> Option<Self> {
        let array = arrays(text).next().filter(|array| !text.starts_with('(') && !array.is_unbounded)?;
        let written = text.split(['[', ']']).nth(1)?.split(',').chain(std::iter::repeat(""));
        let dims = array.dims.iter().zip(written).map(|(&size, dim)| Dim { size, is_dynamic: dim.contains("<=") });
        Some(Self { element: array.element, dims: dims.collect(), layout: array.layout.into() })
    }

    fn with_dims(&self, dims: impl IntoIterator<Item = Dim>) -> Self {
        Self { element: self.element, dims: dims.into_iter().collect(), layout: String::new() }
    }

    fn with_element(self, element: &'m str) -> Self {
        Self { element, ..self }
    }

    /// In an elementwise op, a scalar or a size of 1 stands for what the other operand has.
    fn spread_over(mut self, other: &Self) -> Self {
        if self.dims.is_empty() {
            return other.clone().with_element(self.element);
        }
        for (own, other) in self.dims.iter_mut().zip(&other.dims).filter(|(own, _)| own.size == 1) {
            *own = *other;
        }
        self
    }

    fn dims_at(&self, axes: &[usize]) -> Option<Vec<Dim>> {
        axes.iter().map(|&axis| self.dims.get(axis).copied()).collect()
    }

    fn dims_besides(&self, axes: &[usize]) -> Vec<Dim> {
        self.dims.iter().enumerate().filter(|(axis, _)| !axes.contains(axis)).map(|(_, &dim)| dim).collect()
    }
}

pub fn fill_shapes(module: &mut Module) {
    if module.instructions.iter().all(|instruction| !instruction.shape.range().is_empty()) {
        return;
    }
    let all = module.bottom_up().into_iter().flat_map(|computation| computation.instructions());
    for index in all.filter(|each| each.shape().is_empty()).map(|each| each.index).collect_vec() {
        let shape = module.instruction(index).and_then(shape_of).unwrap_or_default();
        let span = module.imply(&shape);
        module.instructions[index].shape = span;
        if span.range().is_empty() {
            let line = module.instructions[index].line as usize + 1;
            module
                .problems
                .push(Problem { line, message: "the shape is not written, and cannot be worked out".into() });
        }
    }
}

fn tuple(shapes: impl IntoIterator<Item = impl fmt::Display>) -> String {
    format!("({})", shapes.into_iter().join(", "))
}

fn one_or_tuple(shapes: Vec<impl fmt::Display>) -> String {
    if let [only] = &shapes[..] { only.to_string() } else { tuple(shapes) }
}

/// The type of a result whose operands differ in precision.
fn wider<'m>(left: &'m str, right: &'m str) -> &'m str {
    let rank = |element: &str| {
        let bits = element.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u32>().ok());
        // `bf16` has the greater range.
        (element.starts_with(['f', 'b', 'c']), bits, element == "bf16", element.starts_with('s'))
    };
    if rank(right) > rank(left) { right } else { left }
}

fn shape_of(instruction: Instruction) -> Option<String> {
    let operands = instruction.operand_shapes();
    if operands.contains(&"") {
        return None;
    }
    let operand = |index: usize| Shape::of(operands.get(index)?);
    let result_of = |key| Some(instruction.callee(key)?.root()?.shape()).filter(|shape| !shape.is_empty());
    // A reduction's results have the types that its computation gives.
    let reduced = |dims: Vec<Dim>| {
        let each = arrays(result_of("to_apply")?).map(|scalar| Shape {
            element: scalar.element,
            dims: dims.clone(),
            layout: String::new(),
        });
        Some(one_or_tuple(each.collect()))
    };
    let axes = instruction.numbers("dimensions");
    Some(match instruction.opcode() {
        "tuple" => tuple(&operands),
        "get-tuple-element" => tuple_elements(operands.first()?)?.nth(instruction.number("index")?)?.into(),
        "after-all" => "token[]".into(),
        "partition-id" | "replica-id" => "u32[]".into(),
        "get-dimension-size" => "s32[]".into(),
        "call" => result_of("to_apply")?.into(),
        "conditional" => instruction.callees().next()?.1.root()?.shape().into(),
        "add-dependency"
        | "batch-norm-inference"
        | "cholesky"
        | "copy"
        | "domain"
        | "opt-barrier"
        | "reverse"
        | "select-and-scatter"
        | "while" => (*operands.first()?).into(),
        "triangular-solve" => (*operands.get(1)?).into(),
        "sort" => one_or_tuple(operands),
        "scatter" => one_or_tuple(operands[..operands.len() / 2].into()),
        "batch-norm-training" | "batch-norm-grad" => {
            let input = operand(0)?;
            let features = input.with_dims(input.dims_at(&[instruction.number("feature_index")?])?);
            tuple([&input, &features, &features])
        }
        "topk" => {
            let mut values = operand(0)?;
            *values.dims.last_mut()? = (instruction.number("k")? as u64).into();
            values.layout.clear();
            tuple([values.clone(), values.with_element("s32")])
        }
        "map" => reduced(operand(0)?.dims)?,
        "reduce" => reduced(operand(0)?.dims_besides(&axes))?,
        "reduce-window" => {
            let places = window::axes(instruction)?.into_iter().zip(operand(0)?.dims);
            reduced(
                places.map(|(axis, dim)| Some(Dim { size: axis.places(dim.size)?, ..dim })).collect::<Option<_>>()?,
            )?
        }
        "scan" => {
            let (step, axis) = (result_of("to_apply")?, *axes.first()?);
            let length = *operand(0)?.dims.get(axis)?;
            let steps = tuple_elements(step).map_or(vec![step], Iterator::collect);
            let outputs = steps.len().saturating_sub(instruction.number("num_carries")?);
            let each = steps.iter().enumerate().map(|(index, &step)| {
                if index >= outputs {
                    return Some(step.to_owned());
                }
                let step = Shape::of(step)?;
                let (before, after) = step.dims.split_at_checked(axis)?;
                Some(step.with_dims([before, &[length], after].concat()).to_string())
            });
            let mut each = each.collect::<Option<Vec<_>>>()?;
            if step.starts_with('(') { tuple(each) } else { each.pop()? }
        }
        _ => array_of(instruction, operands.into_iter().map(Shape::of).collect::<Option<_>>()?, &axes)?.to_string(),
    })
}

/// For the ops that take arrays and give one.
fn array_of<'m>(instruction: Instruction<'m>, operands: Vec<Shape<'m>>, axes: &[usize]) -> Option<Shape<'m>> {
    let mut first = operands.first()?.clone();
    let widest = wider(first.element, operands.get(1).unwrap_or(&first).element);
    let real = match first.element {
        "c64" => "f32",
        "c128" => "f64",
        other => other,
    };
    let complex = if real == "f64" { "c128" } else { "c64" };
    let spread = || operands.iter().fold(operands[0].clone(), Shape::spread_over);
    Some(match instruction.opcode() {
        "compare" | "is-finite" => spread().with_element("pred"),
        "abs" | "real" | "imag" => first.with_element(real),
        "complex" => spread().with_element(complex),
        "clamp" => operands.get(1)?.clone(),
        "select" => spread().with_element(wider(operands.get(1)?.element, operands.get(2)?.element)),
        // With no shape, its attribute holds the new sizes.
        "broadcast" => first.with_dims(axes.iter().map(|&size| (size as u64).into()).chain(first.dims.clone())),
        "transpose" => {
            // XLA picks the layout in which no element moves.
            let order = if first.layout.is_empty() {
                (0..axes.len()).rev().collect()
            } else {
                numbers::<usize>(first.layout.split(':').next()?)
            };
            let order = order.iter().map(|old| axes.iter().position(|axis| axis == old)).collect::<Option<Vec<_>>>()?;
            Shape { layout: order.iter().join(","), ..first.with_dims(first.dims_at(axes)?) }
        }
        "concatenate" => {
            let axis = *axes.first()?;
            let size = operands.iter().try_fold(0u64, |sum, each| sum.checked_add(each.dims.get(axis)?.size))?;
            first.dims[axis] = Dim { size, is_dynamic: operands.iter().any(|each| each.dims[axis].is_dynamic) };
            first.with_dims(first.dims.clone()).with_element(operands.iter().map(|each| each.element).reduce(wider)?)
        }
        "set-dimension-size" => {
            first.dims.get_mut(*axes.first()?)?.is_dynamic = true;
            first
        }
        "pad" => {
            let pads = window::fields(instruction.attribute("padding")?)?;
            let dims = first.dims.iter().zip(pads).map(|(dim, pad)| {
                let between = i128::from(dim.size.saturating_sub(1)) * pad.get(2).unwrap_or(&0);
                Some(Dim { size: (i128::from(dim.size) + pad[0] + pad.get(1)? + between).try_into().ok()?, ..*dim })
            });
            first.with_dims(dims.collect::<Option<Vec<_>>>()?).with_element(widest)
        }
        "fft" => {
            let length = *instruction.numbers("fft_length").last()? as u64;
            let (size, element) = match instruction.attribute("fft_type")?.to_ascii_uppercase().as_str() {
                "RFFT" => (if length == 0 { 0 } else { length / 2 + 1 }, complex),
                "IRFFT" => (length, real),
                _ => return Some(first),
            };
            first.dims.last_mut()?.size = size;
            first.with_element(element)
        }
        "dot" | "ragged-dot" | "scaled-dot" => dot(instruction, &first, operands.get(1)?)?.with_element(widest),
        "convolution" => convolution(instruction, &first, operands.get(1)?)?.with_element(widest),
        "gather" => gather(instruction, &first, operands.get(1)?)?,
        "convert" | "bitcast-convert" | "stochastic-convert" => return None,
        opcode if matches!(kind(opcode), Some(Kind::Elementwise | Kind::Transcendental)) => {
            spread().with_element(widest)
        }
        _ => return None,
    })
}

fn dot<'m>(instruction: Instruction, left: &Shape<'m>, right: &Shape) -> Option<Shape<'m>> {
    let axes = |keys: &[&str]| keys.iter().flat_map(|key| instruction.numbers(key)).collect_vec();
    // A ragged dot that contracts its ragged dimension has a result for each group.
    let is_by_group = axes(&["lhs_ragged_dims"]).iter().any(|axis| axes(&["lhs_contracting_dims"]).contains(axis));
    let groups = if is_by_group { vec![*Shape::of(instruction.operand_shape(2))?.dims.last()?] } else { Vec::new() };
    let parts = [
        groups,
        left.dims_at(&axes(&["lhs_batch_dims"]))?,
        left.dims_besides(&axes(&["lhs_batch_dims", "lhs_contracting_dims"])),
        right.dims_besides(&axes(&["rhs_batch_dims", "rhs_contracting_dims", "rhs_group_dims"])),
    ];
    Some(left.with_dims(parts.concat()))
}

fn convolution<'m>(instruction: Instruction, input: &Shape<'m>, kernel: &Shape) -> Option<Shape<'m>> {
    let [input_labels, kernel_labels, result_labels] = window::labels(instruction)?;
    let window = window::axes(instruction)?;
    let groups = instruction.number("batch_group_count").unwrap_or(1).max(1) as u64;
    let dims = result_labels.chars().map(|label| {
        if label == 'f' {
            return kernel.dims.get(kernel_labels.find('o')?).copied();
        }
        let dim = *input.dims.get(input_labels.find(label)?)?;
        let size = if label == 'b' {
            dim.size / groups
        } else {
            window.get(label.to_digit(10)? as usize)?.places(dim.size)?
        };
        Some(Dim { size, ..dim })
    });
    Some(input.with_dims(dims.collect::<Option<Vec<_>>>()?))
}

fn gather<'m>(instruction: Instruction, table: &Shape<'m>, indices: &Shape) -> Option<Shape<'m>> {
    let slice = table.with_dims(instruction.numbers("slice_sizes").into_iter().map(|size| (size as u64).into()));
    let dropped = [instruction.numbers("collapsed_slice_dims"), instruction.numbers("operand_batching_dims")].concat();
    let mut offsets = slice.dims_besides(&dropped).into_iter();
    let mut batches = indices.dims_besides(&[instruction.number("index_vector_dim")?]).into_iter();
    let offset_axes = instruction.numbers("offset_dims");
    let dims = (0..offsets.len() + batches.len())
        .map(|axis| if offset_axes.contains(&axis) { offsets.next() } else { batches.next() });
    Some(table.with_dims(dims.collect::<Option<Vec<_>>>()?))
}
