//! A model's bytes by type, and the ways in which it is quantized.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::sum;

use crate::arithmetic::is_one_of;
use crate::{Model, Op, Quantization, Subgraph, Tensor, TensorType};

pub struct Precision {
    /// The largest first, within each role.
    pub shares: Vec<Share>,
    /// Each with the number of ops that work so.
    pub methods: BTreeMap<Method, usize>,
}

/// The tensors that are alike in role, type and quantization. A constant that several share counts once.
#[derive(Serialize)]
pub struct Share {
    pub role: Role,
    pub dtype: TensorType,
    /// Such as `per channel`.
    pub quantized: Option<String>,
    pub tensors: usize,
    /// `None` for a type whose elements have no fixed size.
    pub bytes: Option<u64>,
    /// Whether a size can change, and counts as the file starts with it.
    pub has_open_size: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Any constant.
    Weights,
    /// The scales and zero points of blocks, which are tensors themselves.
    Scales,
    /// What `DEQUANTIZE` and `DENSIFY` make of weights.
    Unpacked,
    Activations,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    /// The op reads quantized activations.
    Integer,
    /// The op takes quantized weights, and gives floats.
    DynamicRange,
    /// The op turns quantized weights into floats.
    WeightOnly,
    /// The op widens weights of half precision.
    Float16,
}

impl Precision {
    pub fn of(model: &Model) -> Self {
        let (mut shares, mut methods, mut seen) = (BTreeMap::new(), BTreeMap::new(), HashSet::new());
        for subgraph in &model.subgraphs {
            let is_weight = weights(subgraph);
            for method in subgraph.ops.iter().filter_map(|op| method(subgraph, op, &is_weight)) {
                *methods.entry(method).or_default() += 1;
            }
            for (tensor, role) in subgraph.tensors.iter().zip(roles(subgraph)) {
                let Some(role) = role.filter(|_| tensor.data.is_none_or(|data| seen.insert(data))) else { continue };
                let (dtype, quantized) = (tensor.dtype, granularity(tensor));
                let empty = Share { role, dtype, quantized, tensors: 0, bytes: None, has_open_size: false };
                let share = shares.entry((role, dtype, empty.quantized.clone())).or_insert(empty);
                let bytes = tensor.data.map(|data| data.bytes).or(tensor.bytes());
                share.tensors += 1;
                share.bytes = share.bytes.into_iter().chain(bytes).reduce(u64::saturating_add);
                share.has_open_size |= tensor.is_dynamic.contains(&true);
            }
        }
        let shares = shares.into_values().sorted_by_key(|share| (share.role, Reverse(share.bytes)));
        Self { shares: shares.collect(), methods }
    }

    pub fn weight_bytes(&self) -> u64 {
        let stored = self.shares.iter().filter(|share| matches!(share.role, Role::Weights | Role::Scales));
        sum(stored.filter_map(|share| share.bytes))
    }
}

fn granularity(tensor: &Tensor) -> Option<String> {
    Some(match tensor.quantization.filter(|_| is_quantized(tensor))? {
        Quantization::PerTensor { .. } => "per tensor".into(),
        Quantization::PerChannel { .. } => "per channel".into(),
        Quantization::PerBlock { block_size, .. } => format!("per block of {block_size}"),
        Quantization::Custom => "custom".into(),
    })
}

/// Calibration can leave a scale on a tensor of floats, where it means nothing.
pub(crate) fn is_quantized(tensor: &Tensor) -> bool {
    tensor.quantization.is_some() && !(tensor.dtype.is_float() && tensor.dtype.bits() >= Some(16))
}

/// By tensor. One that is neither stored nor used has none.
fn roles(subgraph: &Subgraph) -> Vec<Option<Role>> {
    let mut roles = subgraph.tensors.iter().map(|tensor| tensor.is_constant().then_some(Role::Weights)).collect_vec();
    for tensor in &subgraph.tensors {
        if let Some(Quantization::PerBlock { scales, zero_points, .. }) = tensor.quantization {
            zero_points.into_iter().chain([scales]).for_each(|index| roles[index] = Some(Role::Scales));
        }
    }
    for op in &subgraph.ops {
        let source = op.inputs.first().and_then(|input| roles[(*input)?]);
        let unpacks = is_one_of("DEQUANTIZE DENSIFY", op) && matches!(source, Some(Role::Weights | Role::Unpacked));
        for &tensor in &op.outputs {
            roles[tensor].get_or_insert(if unpacks { Role::Unpacked } else { Role::Activations });
        }
    }
    for &tensor in subgraph.ops.iter().flat_map(|op| op.inputs.iter().flatten()).chain(&subgraph.inputs) {
        roles[tensor].get_or_insert(Role::Activations);
    }
    roles
}

/// By tensor, whether it holds weights: a constant, or one that is unpacked, rearranged or looked up.
pub(crate) fn weights(subgraph: &Subgraph) -> Vec<bool> {
    let mut is_weight = subgraph.tensors.iter().map(Tensor::is_constant).collect_vec();
    for op in subgraph.ops.iter().filter(|op| is_one_of("DEQUANTIZE DENSIFY RESHAPE TRANSPOSE GATHER", op)) {
        if op.inputs.first().copied().flatten().is_some_and(|source| is_weight[source]) {
            op.outputs.iter().for_each(|&tensor| is_weight[tensor] = true);
        }
    }
    is_weight
}

fn method(subgraph: &Subgraph, op: &Op, is_weight: &[bool]) -> Option<Method> {
    let reads_quantized = |weights: bool| {
        op.inputs
            .iter()
            .flatten()
            .any(|&tensor| is_weight[tensor] == weights && is_quantized(&subgraph.tensors[tensor]))
    };
    if is_one_of("DEQUANTIZE QUANTIZE", op) {
        let source = (*op.inputs.first()?).filter(|&source| is_weight[source] && is_one_of("DEQUANTIZE", op))?;
        Some(if subgraph.tensors[source].dtype.bits() == Some(16) && !reads_quantized(true) {
            Method::Float16
        } else {
            Method::WeightOnly
        })
    } else if reads_quantized(false) {
        Some(Method::Integer)
    } else {
        (reads_quantized(true) && subgraph.output_of(op, 0)?.dtype.is_float()).then_some(Method::DynamicRange)
    }
}
