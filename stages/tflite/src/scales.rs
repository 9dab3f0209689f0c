//! A tensor's quantization, with its lists read from the file.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;
use tfx_model::ReadError;

use crate::schema::Kind;
use crate::{Model, Quantization, Subgraph, Tensor};

#[derive(Debug, Serialize)]
#[serde(tag = "per", rename_all = "lowercase")]
pub enum Scales {
    Tensor {
        scale: f32,
        zero_point: i64,
    },
    Channel {
        axis: i64,
        scales: Vec<f32>,
        zero_points: Vec<i64>,
    },
    /// With the indices of the tensors that hold the scales and the zero points.
    Block {
        block_size: i64,
        scales_tensor: usize,
        zero_points_tensor: Option<usize>,
        #[serde(skip)]
        scales_type: String,
    },
    Custom,
}

impl Model {
    pub fn scales(&self, subgraph: &Subgraph, tensor: &Tensor) -> Result<Option<Scales>, ReadError> {
        let Some(quantization) = tensor.quantization else { return Ok(None) };
        Ok(Some(match quantization {
            Quantization::PerTensor { scale, zero_point } => Scales::Tensor { scale, zero_point },
            Quantization::PerChannel { axis, scales, zero_points } => Scales::Channel {
                axis,
                scales: self.bytes(scales)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
                zero_points: self.bytes(zero_points)?.chunks_exact(8).map(|bytes| Kind::Int64.integer(bytes)).collect(),
            },
            Quantization::PerBlock { block_size, scales, zero_points } => Scales::Block {
                block_size,
                scales_tensor: scales,
                zero_points_tensor: zero_points,
                scales_type: subgraph.tensors[scales].type_text(),
            },
            Quantization::Custom => Scales::Custom,
        }))
    }
}

impl fmt::Display for Scales {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tensor { scale, zero_point } => write!(f, "scale {scale:?}, zero point {zero_point}"),
            Self::Channel { axis, scales, zero_points } => {
                let (count, scales, zero_points) = (scales.len(), range(scales), range(zero_points));
                write!(f, "per channel, {count} on axis {axis}: scale {scales}, zero point {zero_points}")
            }
            Self::Block { block_size, scales_tensor, zero_points_tensor, scales_type } => {
                write!(f, "per block of {block_size}: scales {scales_type} in const.{scales_tensor}, ")?;
                match zero_points_tensor {
                    Some(tensor) => write!(f, "zero points in const.{tensor}"),
                    None => f.write_str("zero point 0"),
                }
            }
            Self::Custom => f.write_str("quantized in a format of its own"),
        }
    }
}

fn range<T: fmt::Debug + PartialOrd>(numbers: &[T]) -> String {
    match numbers.iter().minmax().into_option() {
        None => "0".into(),
        Some((least, most)) if least == most => format!("{least:?}"),
        Some((least, most)) => format!("{least:?} to {most:?}"),
    }
}
