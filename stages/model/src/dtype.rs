//! Element types.

use std::fmt;

/// A TensorFlow `DataType`, without its reference flag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct DType(i32);

/// By `DataType` number: tfx's short name, TensorFlow's Python and C++ names, and the bytes of one element.
const TYPES: [(&str, &str, &str, usize); 34] = [
    ("?", "unknown", "INVALID", 0),
    ("f32", "float32", "float", 4),
    ("f64", "float64", "double", 8),
    ("i32", "int32", "int32", 4),
    ("u8", "uint8", "uint8", 1),
    ("i16", "int16", "int16", 2),
    ("i8", "int8", "int8", 1),
    ("string", "string", "string", 0),
    ("c64", "complex64", "complex64", 8),
    ("i64", "int64", "int64", 8),
    ("bool", "bool", "bool", 1),
    ("qint8", "qint8", "qint8", 1),
    ("quint8", "quint8", "quint8", 1),
    ("qint32", "qint32", "qint32", 4),
    ("bf16", "bfloat16", "bfloat16", 2),
    ("qint16", "qint16", "qint16", 2),
    ("quint16", "quint16", "quint16", 2),
    ("u16", "uint16", "uint16", 2),
    ("c128", "complex128", "complex128", 16),
    ("f16", "float16", "half", 2),
    ("resource", "resource", "resource", 0),
    ("variant", "variant", "variant", 0),
    ("u32", "uint32", "uint32", 4),
    ("u64", "uint64", "uint64", 8),
    ("f8e5m2", "float8_e5m2", "float8_e5m2", 1),
    ("f8e4m3fn", "float8_e4m3fn", "float8_e4m3fn", 1),
    ("f8e4m3fnuz", "float8_e4m3fnuz", "float8_e4m3fnuz", 1),
    ("f8e4m3b11fnuz", "float8_e4m3b11fnuz", "float8_e4m3b11fnuz", 1),
    ("f8e5m2fnuz", "float8_e5m2fnuz", "float8_e5m2fnuz", 1),
    ("i4", "int4", "int4", 1),
    ("u4", "uint4", "uint4", 1),
    ("i2", "int2", "int2", 1),
    ("u2", "uint2", "uint2", 1),
    ("f4e2m1fn", "float4_e2m1fn", "float4_e2m1fn", 1),
];

const REFERENCE_FLAG: i32 = 100;

impl DType {
    pub const UNKNOWN: Self = Self(0);
    pub const F32: Self = Self(1);
    pub const F64: Self = Self(2);
    pub const I32: Self = Self(3);
    pub const U8: Self = Self(4);
    pub const I16: Self = Self(5);
    pub const I8: Self = Self(6);
    pub const STRING: Self = Self(7);
    pub const C64: Self = Self(8);
    pub const I64: Self = Self(9);
    pub const BOOL: Self = Self(10);
    pub const BF16: Self = Self(14);
    pub const U16: Self = Self(17);
    pub const C128: Self = Self(18);
    pub const F16: Self = Self(19);
    pub const RESOURCE: Self = Self(20);
    pub const VARIANT: Self = Self(21);
    pub const U32: Self = Self(22);
    pub const U64: Self = Self(23);

    pub fn from_proto(number: i32) -> Self {
        let number = if number > REFERENCE_FLAG { number - REFERENCE_FLAG } else { number };
        if (0..TYPES.len() as i32).contains(&number) { Self(number) } else { Self::UNKNOWN }
    }

    /// Takes tfx's, TensorFlow's and XLA's spellings: `i32`, `int32` and `s32`.
    pub fn parse(name: &str) -> Option<Self> {
        let name = match name.strip_prefix('s') {
            Some(bits) if bits.parse::<u8>().is_ok() => &format!("i{bits}"),
            _ if name == "pred" => "bool",
            _ => name,
        };
        let known = |&(short, python, cpp, _): &(&str, &str, &str, usize)| [short, python, cpp].contains(&name);
        TYPES.iter().position(known).filter(|&number| number > 0).map(|number| Self(number as i32))
    }

    pub fn number(self) -> i32 {
        self.0
    }

    pub fn python_name(self) -> &'static str {
        TYPES[self.0 as usize].1
    }

    /// The name in TensorFlow's logs and cluster signatures.
    pub fn cpp_name(self) -> &'static str {
        TYPES[self.0 as usize].2
    }

    /// The bytes of one element, for the types that have a fixed size.
    pub fn size(self) -> Option<usize> {
        Some(TYPES[self.0 as usize].3).filter(|&size| size > 0)
    }

    /// The type of each number in an element, and how many there are: two in a complex one.
    pub fn parts(self) -> (Self, usize) {
        match self {
            Self::C64 => (Self::F32, 2),
            Self::C128 => (Self::F64, 2),
            whole => (whole, 1),
        }
    }

    pub fn is_float(self) -> bool {
        self.python_name().contains("float")
    }

    pub fn is_integer(self) -> bool {
        self.python_name().contains("int")
    }

    pub fn is_unsigned(self) -> bool {
        self.python_name().contains("uint")
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(TYPES[self.0 as usize].0)
    }
}

impl serde::Serialize for DType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.python_name())
    }
}

#[cfg(test)]
mod tests {
    use tfx_proto::tensorflow::DataType;

    use super::*;

    #[test]
    fn the_table_follows_tensorflows_enum() {
        for number in 1..TYPES.len() as i32 {
            let name = DataType::try_from(number).unwrap().as_str_name().to_lowercase();
            assert_eq!(name, format!("dt_{}", DType::from_proto(number).cpp_name()));
        }
        assert!(DataType::try_from(TYPES.len() as i32).is_err());
        assert_eq!(DType::from_proto(DataType::DtHalfRef as i32), DType::F16);
    }

    #[test]
    fn each_spelling_is_understood() {
        assert_eq!(["i32", "s32", "int32"].map(DType::parse), [Some(DType::I32); 3]);
        assert_eq!(["pred", "string", "?"].map(DType::parse), [Some(DType::BOOL), Some(DType::STRING), None]);
    }
}
