//! The options of a built-in op, which the schema describes.

use std::fmt;

use itertools::Itertools;

use crate::Stored;
use crate::error::Result;
use crate::flatbuffer::Table;
use crate::schema::{self, Field, Kind};

/// In the order of the schema, with defaults filled in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options(pub Vec<(&'static str, Value)>);

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Integer(i64),
    Float(f32),
    /// A string, or the name of an enum's value.
    Text(String),
    List(Vec<Value>),
    /// Such as the FlexBuffer of a composite's attributes.
    Bytes(Stored),
}

impl Options {
    pub(crate) fn read(table: Table) -> Result<Self> {
        let value = |field: &Field| match field.kind {
            Kind::String => table.text(field.name).map(Value::Text),
            Kind::Uint8 if field.is_list => table.stored(field.name).map(Value::Bytes),
            _ if field.is_list => {
                Ok(Value::List(table.integers(field.name)?.into_iter().map(|each| scalar(field, each)).collect()))
            }
            Kind::Float32 => table.float(field.name).map(Value::Float),
            _ => Ok(scalar(field, table.integer(field.name)?)),
        };
        table.fields.iter().map(|field| Ok((field.name, value(field)?))).try_collect().map(Self)
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    pub fn integer(&self, name: &str) -> Option<i64> {
        if let Value::Integer(number) = self.get(name)? { Some(*number) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        if let Value::Text(text) = self.get(name)? { Some(text) } else { None }
    }

    pub fn is_set(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }
}

fn scalar(field: &Field, number: i64) -> Value {
    match (field.kind, field.enumeration.and_then(|enumeration| schema::name_in(enumeration, number))) {
        (_, Some(name)) => Value::Text(name.into()),
        (Kind::Bool, _) => Value::Bool(number != 0),
        (Kind::Float32, _) => Value::Float(f32::from_bits(number as u32)),
        _ => Value::Integer(number),
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Integer(number) => number.fmt(f),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Text(text) => text.fmt(f),
            Self::List(values) => write!(f, "[{}]", values.iter().format(",")),
            Self::Bytes(stored) => write!(f, "({} bytes)", stored.bytes),
        }
    }
}
