//! The tables and enums of the format, which `assets/generate.py` writes.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| serde_json::from_str(include_str!("../../../assets/tflite_schema.json")).unwrap_or_default());

#[derive(Default, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
struct Schema {
    enums: HashMap<&'static str, HashMap<i64, &'static str>>,
    tables: HashMap<&'static str, Vec<Field>>,
}

#[derive(Deserialize)]
pub struct Field {
    pub name: &'static str,
    pub slot: u64,
    pub kind: Kind,
    #[serde(default)]
    pub is_list: bool,
    #[serde(rename = "enum")]
    pub enumeration: Option<&'static str>,
    #[serde(default)]
    pub default: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bool,
    Int8,
    Uint8,
    Uint16,
    Int32,
    Uint32,
    Int64,
    Uint64,
    Float32,
    String,
    Table,
}

impl Kind {
    /// A string or a table is held as an offset.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Bool | Self::Int8 | Self::Uint8 => 1,
            Self::Uint16 => 2,
            Self::Int32 | Self::Uint32 | Self::Float32 | Self::String | Self::Table => 4,
            Self::Int64 | Self::Uint64 => 8,
        }
    }

    /// From as many little-endian bytes as it has.
    pub fn integer(self, bytes: &[u8]) -> i64 {
        let is_negative = matches!(self, Self::Int8 | Self::Int32) && bytes.last().is_some_and(|&last| last >= 0x80);
        bytes.iter().rev().fold(-i64::from(is_negative), |number, &byte| number << 8 | i64::from(byte))
    }
}

pub fn fields(table: &str) -> &'static [Field] {
    SCHEMA.tables.get(table).map_or(&[], Vec::as_slice)
}

/// `None` for a value that a later TensorFlow has added.
pub fn name_in(enumeration: &str, value: i64) -> Option<&'static str> {
    SCHEMA.enums.get(enumeration)?.get(&value).copied()
}
