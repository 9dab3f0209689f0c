//! A cluster signature: the key under which TensorFlow caches an executable.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use tfx_model::{DType, Shape, Value};

use crate::digest;

/// The elements of a constant that the text form shows.
const SHOWN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Constant,
    Parameter,
    Resource,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Argument {
    pub name: String,
    pub role: Role,
    pub dtype: DType,
    pub shape: Vec<i64>,
    /// A constant's value.
    #[serde(serialize_with = "as_text")]
    pub value: Option<Arc<Value>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub function: String,
    /// Constants, then parameters, then resources. A function that is compiled as a call keeps its own order.
    pub arguments: Vec<Argument>,
}

impl Argument {
    pub fn brief(&self) -> String {
        match &self.value {
            Some(value) => format!("{}={value}", self.name),
            None => format!("{}: {}{}", self.name, self.dtype, Shape::of(&self.shape)),
        }
    }

    fn changes_from(&self, old: &Self) -> Vec<String> {
        let text = |value: &Option<Arc<Value>>| value.as_ref().map_or("a run-time value".into(), ToString::to_string);
        let dtype = (old.dtype != self.dtype).then(|| format!("{} -> {}", old.dtype, self.dtype));
        let shape: Vec<String> = match old.shape.len() == self.shape.len() {
            true => {
                let changed = old.shape.iter().zip(&self.shape).enumerate().filter(|(_, (old, new))| old != new);
                changed.map(|(axis, (old, new))| format!("dim {axis}, {old} -> {new}")).collect()
            }
            false => vec![format!("shape, {} -> {}", Shape::of(&old.shape), Shape::of(&self.shape))],
        };
        let value = (old.value != self.value).then(|| format!("value, {} -> {}", text(&old.value), text(&self.value)));
        dtype.into_iter().chain(shape).chain(value).map(|change| format!("{}: {change}", self.name)).collect()
    }

    pub fn bytes(&self) -> Option<u64> {
        // An empty string tensor is all zeros, in 24 bytes an element.
        let size = if self.dtype == DType::STRING { 24 } else { self.dtype.size()? };
        Shape::of(&self.shape).elements()?.checked_mul(size as u64).filter(|&bytes| bytes <= i64::MAX as u64)
    }
}

impl Signature {
    /// Equal just when the signatures are, which the text form is not: that cuts a long constant short.
    pub fn key(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        digest::add(&mut hasher, self.to_string().as_bytes());
        for argument in &self.arguments {
            digest::add(&mut hasher, argument.value.as_ref().map_or(&[], |value| &value.bytes));
        }
        hasher.finalize().to_string()
    }

    /// Such as `x: dim 0, 8 -> 16`.
    pub fn changes_from(&self, old: &Self) -> Vec<String> {
        let mut before: BTreeMap<&str, &Argument> =
            old.arguments.iter().map(|argument| (argument.name.as_str(), argument)).collect();
        let each = self.arguments.iter().flat_map(|argument| match before.remove(argument.name.as_str()) {
            Some(old) => argument.changes_from(old),
            None => vec![format!("{}: added", argument.name)],
        });
        let mut changes = each.collect_vec();
        changes.extend(before.keys().map(|name| format!("{name}: removed")));
        changes
    }

    /// What differs between compiles, on one line: the inputs, and a count of the variables.
    pub fn brief(&self) -> String {
        if self.arguments.is_empty() {
            return self.function.clone();
        }
        let (variables, inputs): (Vec<_>, Vec<_>) =
            self.arguments.iter().partition(|argument| argument.role == Role::Resource);
        let inputs = inputs.iter().map(|input| input.brief());
        let variables = match variables.len() {
            0 => None,
            1 => Some("1 variable".into()),
            count => Some(format!("{count} variables")),
        };
        format!("{}({})", self.function, inputs.chain(variables).join(", "))
    }
}

/// TensorFlow's own text form.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.function)?;
        for argument in &self.arguments {
            let dtype = argument.dtype.cpp_name();
            let shape = Shape::of(&argument.shape);
            match &argument.value {
                None => write!(f, ",{dtype} {shape}")?,
                Some(value) => {
                    let more = if shape.elements() > Some(SHOWN as u64) { "..." } else { "" };
                    write!(
                        f,
                        "; Tensor<type: {dtype} shape: {shape} values: {}{more}>",
                        value.words().take(SHOWN).format(" ")
                    )?;
                }
            }
        }
        Ok(())
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Constant => "constant",
            Self::Parameter => "parameter",
            Self::Resource => "resource",
        })
    }
}

fn as_text<S: serde::Serializer>(value: &Option<Arc<Value>>, serializer: S) -> Result<S::Ok, S::Error> {
    serde::Serialize::serialize(&value.as_ref().map(ToString::to_string), serializer)
}
