//! The ways in which the converter can quantize.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantize {
    #[default]
    None,
    Dynamic,
    Float16,
    Int8,
}

impl Quantize {
    pub const ALL: [Self; 4] = [Self::None, Self::Dynamic, Self::Float16, Self::Int8];

    pub fn description(self) -> &'static str {
        match self {
            Self::None => "no quantization",
            Self::Dynamic => "int8 weights",
            Self::Float16 => "float16 weights",
            Self::Int8 => "int8 weights and activations",
        }
    }
}

impl fmt::Display for Quantize {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Quantize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|way| way.to_string() == text);
        found.ok_or_else(|| format!("`{text}` is no quantization. Write none, dynamic, float16 or int8"))
    }
}
