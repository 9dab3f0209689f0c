//! What a function is run on, for calibration and for the comparison.

use std::collections::BTreeMap;

use tfx_ir::Diagnostic;
use tfx_ir::text::count;
use tfx_model::{Shape, Value};
use tfx_proto::tensorflow::GraphDef;
use tfx_shapes::{Samples, Subgraph};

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
        for (input, _) in inputs {
            let name = &input.name;
            let shape = subgraph.given_shape(input);
            let Some(array) = input.samples.as_ref().or(input.value.as_ref()) else {
                let sizes = shape.0.iter().flatten().map(|size| size.unwrap_or(1));
                data.random.insert(name.clone(), sizes.collect());
                continue;
            };
            let samples = Samples::within(&array.dims, &shape).map_err(|error| format!("input `{name}`: {error}"))?;
            if samples.count > 1 {
                let (other, expected) = *first_of_many.get_or_insert((name, samples.count));
                if samples.count != expected {
                    let counts = format!("`{other}` has {}, and `{name}` has {}", count(expected, "sample"), samples.count);
                    return Err(Diagnostic::from(counts).with_hint("Give each input as many, or only one".into()));
                }
            }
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
