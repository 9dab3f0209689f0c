//! What the user says of a function's inputs and outputs.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use tfx_model::DType;

use crate::{Dim, InputValue, MAX_RANK};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// By an input's name, or by an inner tensor's.
    pub inputs: BTreeMap<String, Spec>,
    pub values: BTreeMap<String, InputValue>,
    /// Inner tensors that become inputs, with whatever shape the file states.
    pub cuts: Vec<String>,
    /// Empty for the function's own outputs.
    pub outputs: Vec<String>,
    /// Whether a value holds any number of samples for its input, and so does not set that input's shape.
    pub values_are_samples: bool,
}

/// A shape as it is typed: `8,128`, `batch,128` or `f32[8,128]`.
#[derive(Clone, Debug)]
pub struct Spec {
    pub dtype: Option<DType>,
    /// One that is unknown stays as the file has it.
    pub dims: Vec<Dim>,
}

impl FromStr for Spec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (dtype, dims) = match text.strip_suffix([']', ')']).and_then(|text| text.split_once(['[', '('])) {
            Some(("", dims)) => (None, dims),
            Some((dtype, dims)) => (Some(parse_dtype(dtype)?), dims),
            None => (None, text),
        };
        let dims: Vec<_> = dims.trim().split_terminator(',').map(parse_size).try_collect()?;
        if dims.len() > MAX_RANK {
            return Err(format!("a shape has at most {MAX_RANK} dimensions"));
        }
        Ok(Self { dtype, dims })
    }
}

fn parse_dtype(name: &str) -> Result<DType, String> {
    DType::parse(name.trim()).ok_or_else(|| format!("`{name}` is no element type. Write one such as f32, i32 or bool"))
}

fn parse_size(word: &str) -> Result<Dim, String> {
    match word.trim() {
        "?" | "-1" | "None" => Ok(Dim::UNKNOWN),
        name if is_dim_name(name) => Ok(Dim::symbol(name)),
        number => match number.parse::<i64>() {
            Ok(size @ 0..) => Ok(size.into()),
            _ => Err(format!("`{number}` is no size. Write a shape such as 8,128 or batch,128 or f32[8,128]")),
        },
    }
}

fn is_dim_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_') && word.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The size in `--dim NAME=SIZE`.
pub fn parse_dim(text: &str) -> Result<i64, String> {
    let size = text.trim().parse().ok().filter(|&size| size >= 0);
    size.ok_or_else(|| format!("`{text}` is no size. Write a whole number"))
}

impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}[{}]", self.dtype.iter().format(""), self.dims.iter().format(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shapes_are_read_as_people_write_them() {
        for (typed, meant) in [
            ("8,128", "[8,128]"),
            ("", "[]"),
            ("float32[]", "f32[]"),
            ("s32[batch, 3]", "i32[batch,3]"),
            ("(None, 224, -1)", "[?,224,?]"),
            ("(5,)", "[5]"),
        ] {
            assert_eq!(typed.parse::<Spec>().unwrap().to_string(), meant);
        }
        for typed in ["8x128", "-2", "1,,2", "f33[1]", "1.5", "[1", "99999999999999999999"] {
            assert!(typed.parse::<Spec>().is_err(), "{typed}");
        }
    }
}
