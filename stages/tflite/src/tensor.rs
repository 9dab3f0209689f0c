//! A tensor, its type and its quantization.

use std::fmt;

use itertools::Itertools;

/// Bytes that stay in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stored {
    pub offset: u64,
    pub bytes: u64,
}

/// As the schema names it, such as `FLOAT32`. One that is newer than tfx is `UNKNOWN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct TensorType(pub &'static str);

#[derive(Clone, Debug)]
pub struct Tensor {
    /// It can be empty, and can repeat.
    pub name: String,
    pub dtype: TensorType,
    /// A size that can change has the value that the runtime starts with, which is mostly 1.
    pub shape: Vec<u64>,
    /// By dimension, whether its size can change.
    pub is_dynamic: Vec<bool>,
    /// A constant's value. Tensors can share one.
    pub data: Option<Stored>,
    /// Whether its value is in another file.
    pub is_external: bool,
    /// Whether it keeps a state between runs, as an LSTM's does.
    pub is_variable: bool,
    pub is_sparse: bool,
    pub quantization: Option<Quantization>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantization {
    PerTensor {
        scale: f32,
        zero_point: i64,
    },
    /// `scales` has an `f32` for each channel, and `zero_points` an `i64` for each or for all. `axis` can pass the rank.
    PerChannel {
        axis: i64,
        scales: Stored,
        zero_points: Stored,
    },
    /// The scales and the zero points are other tensors of the subgraph.
    PerBlock {
        block_size: i64,
        scales: usize,
        zero_points: Option<usize>,
    },
    Custom,
}

impl TensorType {
    /// `None` for a type whose elements have no fixed size.
    pub fn bits(self) -> Option<u64> {
        let digits = self.0.trim_start_matches(char::is_alphabetic).split('_').next()?;
        if self.0 == "BOOL" { Some(8) } else { digits.parse().ok() }
    }

    pub fn is_float(self) -> bool {
        self.0.contains("FLOAT")
    }
}

/// As tfx writes the types of TensorFlow, such as `f32`.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const STARTS: [(&str, &str); 5] =
            [("FLOAT", "f"), ("BFLOAT", "bf"), ("INT", "i"), ("UINT", "u"), ("COMPLEX", "c")];
        let short = STARTS.iter().find_map(|(long, short)| Some(format!("{short}{}", self.0.strip_prefix(long)?)));
        f.pad(&short.unwrap_or(self.0.into()).to_lowercase().replace('_', ""))
    }
}

impl Tensor {
    pub fn elements(&self) -> u64 {
        self.shape.iter().fold(1, |product, &size| product.saturating_mul(size))
    }

    /// Of its elements when they are dense, with those of under a byte packed.
    pub fn bytes(&self) -> Option<u64> {
        Some(self.elements().saturating_mul(self.dtype.bits()?).div_ceil(8))
    }

    pub fn is_constant(&self) -> bool {
        self.data.is_some() || self.is_external
    }

    /// Such as `f32[?,224,224,3]`.
    pub fn type_text(&self) -> String {
        let size = |(size, &is_dynamic): (&u64, _)| if is_dynamic { "?".into() } else { size.to_string() };
        format!("{}[{}]", self.dtype, self.shape.iter().zip(&self.is_dynamic).map(size).join(","))
    }
}
