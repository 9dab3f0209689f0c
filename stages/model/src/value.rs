//! Concrete tensors.

use std::fmt;

use half::{bf16, f16};
use itertools::Itertools;
use tfx_proto::tensorflow::TensorProto;

use crate::{DType, Shape};

/// The elements that a value shows when it is printed.
const SHOWN: usize = 8;

/// A tensor of fixed-size elements, or its first elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value {
    pub dtype: DType,
    pub dims: Vec<i64>,
    /// Little-endian, in row-major order.
    pub bytes: Vec<u8>,
}

impl Value {
    /// Up to `limit` elements of a tensor whose content is at hand.
    pub fn from_proto(proto: &TensorProto, limit: usize) -> Option<Self> {
        let dtype = DType::from_proto(proto.dtype);
        let size = dtype.size().filter(|_| proto.stored_length == 0)?;
        let shape = proto.tensor_shape.as_ref().map_or(Shape::of(&[]), Shape::from_proto);
        let length = (shape.elements()?.min(limit as u64) as usize).checked_mul(size)?;
        if !proto.tensor_content.is_empty() {
            return Some(Self { dtype, dims: shape.sizes()?, bytes: proto.tensor_content.get(..length)?.to_vec() });
        }
        let narrow = |values: &[i32]| values.iter().flat_map(|v| v.to_le_bytes().into_iter().take(size)).collect();
        let mut bytes: Vec<u8> = match dtype {
            DType::F32 => proto.float_val.iter().flat_map(|v| v.to_le_bytes()).collect(),
            DType::F64 => proto.double_val.iter().flat_map(|v| v.to_le_bytes()).collect(),
            DType::C64 => proto.scomplex_val.iter().flat_map(|v| v.to_le_bytes()).collect(),
            DType::C128 => proto.dcomplex_val.iter().flat_map(|v| v.to_le_bytes()).collect(),
            DType::I64 => proto.int64_val.iter().flat_map(|v| v.to_le_bytes()).collect(),
            DType::U32 => proto.uint32_val.iter().flat_map(|v| v.to_le_bytes()).collect(),
            DType::U64 => proto.uint64_val.iter().flat_map(|v| v.to_le_bytes()).collect(),
            DType::BOOL => proto.bool_val.iter().map(|&v| v.into()).collect(),
            DType::F16 | DType::BF16 => narrow(&proto.half_val),
            _ if dtype.is_float() => proto.float8_val.clone(),
            _ => narrow(&proto.int_val),
        };
        // The last element stands for all that follow it.
        let last = bytes.rchunks_exact(size).next().map_or(vec![0; size], <[u8]>::to_vec);
        bytes.extend(last.iter().cycle().take(length.saturating_sub(bytes.len())));
        bytes.truncate(length);
        Some(Self { dtype, dims: shape.sizes()?, bytes })
    }

    /// Reads one element from each word.
    pub fn parse(dtype: DType, dims: Vec<i64>, words: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, String> {
        let mut bytes = Vec::new();
        for word in words {
            let word = word.as_ref();
            bytes.extend(parse_element(dtype, word).ok_or_else(|| format!("`{word}` is no value of type {dtype}"))?);
        }
        Ok(Self { dtype, dims, bytes })
    }

    pub fn to_proto(&self) -> TensorProto {
        TensorProto {
            dtype: self.dtype.number(),
            tensor_shape: Some(Shape::of(&self.dims).to_proto()),
            tensor_content: self.bytes.clone(),
            ..TensorProto::default()
        }
    }

    fn elements(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.bytes.chunks_exact(self.dtype.size().unwrap_or(1))
    }

    pub fn is_whole(&self) -> bool {
        Shape::of(&self.dims).elements() == Some(self.elements().len() as u64)
    }

    /// All elements of an integer or boolean tensor.
    pub fn integers(&self) -> Option<Vec<i64>> {
        let applies = self.is_whole() && (self.dtype.is_integer() || self.dtype == DType::BOOL);
        applies.then(|| self.elements().map(|bytes| integer(self.dtype, bytes).try_into().ok()).collect())?
    }

    /// All elements of a tensor of 16, 32 or 64-bit floats.
    pub fn floats(&self) -> Option<Vec<f64>> {
        self.is_whole().then(|| self.elements().map(|bytes| float(self.dtype, bytes)).collect())?
    }

    /// The same, and of a complex tensor the two parts of each element.
    pub fn floats_and_parts(&self) -> Option<Vec<f64>> {
        let (part, _) = self.dtype.parts();
        let size = part.size().filter(|&size| size > 0 && self.is_whole())?;
        self.bytes.chunks(size).map(|bytes| float(part, bytes)).collect()
    }

    /// Each element as text that [`Value::parse`] reads back.
    pub fn words(&self) -> impl Iterator<Item = String> {
        self.elements().map(|bytes| match (self.dtype, float(self.dtype, bytes)) {
            (DType::F64, Some(number)) => format!("{number:?}"),
            (_, Some(number)) => format!("{:?}", number as f32),
            (DType::BOOL, _) => (bytes != [0]).to_string(),
            (dtype, _) if dtype.is_integer() => integer(dtype, bytes).to_string(),
            _ => format!("0x{:02x}", bytes.iter().rev().format("")),
        })
    }
}

fn integer(dtype: DType, bytes: &[u8]) -> i128 {
    let negative = !dtype.is_unsigned() && bytes.last().is_some_and(|byte| byte & 0x80 != 0);
    bytes.iter().rev().fold(-i128::from(negative), |high, &byte| high << 8 | i128::from(byte))
}

fn float(dtype: DType, bytes: &[u8]) -> Option<f64> {
    match dtype {
        DType::F16 => Some(f16::from_le_bytes(bytes.try_into().ok()?).into()),
        DType::BF16 => Some(bf16::from_le_bytes(bytes.try_into().ok()?).into()),
        DType::F32 => Some(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        DType::F64 => Some(f64::from_le_bytes(bytes.try_into().ok()?)),
        _ => None,
    }
}

fn parse_element(dtype: DType, word: &str) -> Option<Vec<u8>> {
    Some(match dtype {
        DType::F16 => f16::from_f64(word.parse().ok()?).to_le_bytes().into(),
        DType::BF16 => bf16::from_f64(word.parse().ok()?).to_le_bytes().into(),
        DType::F32 => word.parse::<f32>().ok()?.to_le_bytes().into(),
        DType::F64 => word.parse::<f64>().ok()?.to_le_bytes().into(),
        DType::BOOL => match word.to_lowercase().as_str() {
            "true" | "1" => vec![1],
            "false" | "0" => vec![0],
            _ => return None,
        },
        _ if dtype.is_integer() => {
            let number: i128 = word.parse().ok()?;
            let bytes = number.to_le_bytes()[..dtype.size()?].to_vec();
            (integer(dtype, &bytes) == number).then_some(bytes)?
        }
        _ => return None,
    })
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shown = self.words().take(SHOWN).join(", ");
        match Shape::of(&self.dims).elements() {
            _ if self.dims.is_empty() => f.write_str(&shown),
            Some(count) if count <= SHOWN as u64 && self.is_whole() => write!(f, "[{shown}]"),
            _ => write!(f, "[{shown}, …]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_element_fills_the_tensor() {
        let shape = Some(Shape::of(&[2, 2]).to_proto());
        let proto =
            TensorProto { dtype: DType::I16.number(), tensor_shape: shape, int_val: vec![7, -2], ..Default::default() };
        assert_eq!(Value::from_proto(&proto, 100).unwrap().integers().unwrap(), [7, -2, -2, -2]);
        assert_eq!(Value::from_proto(&proto, 3).unwrap().to_string(), "[7, -2, -2, …]");
    }

    #[test]
    fn a_word_must_fit_its_type() {
        let parse = |dtype, word| Value::parse(dtype, vec![], [word]).map(|value| value.bytes);
        assert_eq!(parse(DType::U8, "255"), Ok(vec![255]));
        assert_eq!(parse(DType::F16, "1.0"), Ok(vec![0x00, 0x3c]));
        for (dtype, word) in [(DType::U8, "256"), (DType::U8, "-1"), (DType::I8, "128"), (DType::I32, "1.5")] {
            assert!(parse(dtype, word).is_err(), "{word} as {dtype}");
        }
    }
}
