//! Totals over a whole model.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use tfx_model::Tally;

use crate::Model;

#[derive(Default, Serialize)]
pub struct Totals<'m> {
    pub ops: BTreeMap<&'m str, usize>,
    /// The number of tensors of each type.
    pub dtypes: BTreeMap<&'static str, usize>,
    pub quantized_tensors: usize,
    /// Those that share their bytes count once.
    pub constants: Tally,
    /// By type.
    pub constant_bytes: BTreeMap<&'static str, u64>,
}

impl<'m> Totals<'m> {
    pub fn of(model: &'m Model) -> Self {
        let (mut totals, mut seen) = (Self::default(), HashSet::new());
        for op in model.subgraphs.iter().flat_map(|subgraph| &subgraph.ops) {
            *totals.ops.entry(&op.code).or_default() += 1;
        }
        for tensor in model.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors) {
            *totals.dtypes.entry(tensor.dtype.0).or_default() += 1;
            totals.quantized_tensors += usize::from(tensor.quantization.is_some());
            if let Some(data) = tensor.data.filter(|&data| seen.insert(data)) {
                totals.constants.tensors += 1;
                totals.constants.elements = totals.constants.elements.saturating_add(tensor.elements());
                totals.constants.bytes += data.bytes;
                *totals.constant_bytes.entry(tensor.dtype.0).or_default() += data.bytes;
            }
        }
        totals
    }
}
