//! What a function is run on, for calibration and for the comparison.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_ir::Diagnostic;
use tfx_ir::text::count;
use tfx_model::{Shape, Value};
use tfx_proto::tensorflow::GraphDef;
use tfx_shapes::{Dim, Input, Samples, Subgraph};

use super::frozen::{Fed, constant};

/// How many samples there are when all are random.
const RANDOM: usize = 8;

#[derive(Default)]
pub struct Data {
    pub count: usize,
    /// A constant for each input that has samples, which lie along its first axis. A lone one serves for all runs.
    pub given: GraphDef,
    /// The shape of each other input.
    pub random: BTreeMap<String, Vec<i64>>,
}

impl Data {
    pub fn of(subgraph: &Subgraph, inputs: &[Fed]) -> Result<Self, Diagnostic> {
        let mut data = Self::default();
        let mut first_of_many = None;
        // The samples of one input size the dimensions that it shares with later ones.
        let mut sized: Vec<(&Dim, i64)> = Vec::new();
        let rank = |input: &Input| input.dims.as_ref().map(|dims| dims.len());
        for (input, _) in inputs.iter().sorted_by_key(|(input, _)| Reverse((array_of(input).is_some(), rank(input)))) {
            let (name, dims) = (&input.name, input.dims.iter().flatten());
            let mut shape = subgraph.given_shape(input);
            if let Some((first, size)) = dims.clone().zip(shape.0.iter_mut().flatten()).next() {
                *size = size.or(sized.iter().find(|(dim, _)| *dim == first).map(|(_, size)| *size));
            }
            let Some(array) = array_of(input) else {
                let shared = |dim| sized.iter().find(|(other, _)| *other == dim).map_or(1, |(_, size)| *size);
                let sizes = shape.0.iter().flatten().zip(dims).map(|(size, dim)| size.unwrap_or(shared(dim)));
                data.random.insert(name.clone(), sizes.collect());
                continue;
            };
            let samples = Samples::within(&array.dims, &shape).map_err(|error| format!("input `{name}`: {error}"))?;
            if samples.count > 1 {
                let (other, expected) = *first_of_many.get_or_insert((name, samples.count));
                if samples.count != expected {
                    let counts =
                        format!("`{other}` has {}, and `{name}` has {}", count(expected, "sample"), samples.count);
                    return Err(Diagnostic::from(counts).with_hint("Give each input as many, or only one".into()));
                }
            }
            sized.extend(dims.zip(samples.dims.iter().copied()));
            data.count = data.count.max(samples.count);
            // Rows that fill no whole batch are left out.
            let dims = [&[samples.count as i64], &samples.dims[..]].concat();
            let length = Shape::of(&dims).elements().unwrap_or(0) as usize * array.dtype.size().unwrap_or(0);
            let bytes = array.bytes.get(..length).unwrap_or(&array.bytes).to_vec();
            data.given.node.push(constant(name, &Value { dtype: array.dtype, dims, bytes }));
        }
        if data.count == 0 {
            data.count = RANDOM;
        }
        Ok(data)
    }
}

/// An input of unknown rank has taken its shape from its value.
fn array_of(input: &Input) -> Option<&Value> {
    input.samples.as_deref().or(input.value.as_deref())
}
