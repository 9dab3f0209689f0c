//! A value as a file of NumPy's.

use itertools::Itertools;

use crate::{DType, Value};

impl Value {
    /// NumPy has no bfloat16, so that becomes float32, which holds each such number exactly.
    pub fn to_npy(&self) -> Vec<u8> {
        let is_widened = self.dtype.python_name() == "bfloat16";
        let kind = match self.dtype {
            DType::BOOL => 'b',
            DType::C64 | DType::C128 => 'c',
            dtype if dtype.is_unsigned() => 'u',
            dtype if dtype.is_integer() => 'i',
            _ => 'f',
        };
        let width = if is_widened { 4 } else { self.dtype.size().unwrap_or(1) };
        let dims = self.dims.iter().map(|size| format!("{size},")).join(" ");
        let header = format!("{{'descr': '<{kind}{width}', 'fortran_order': False, 'shape': ({dims})}}");
        // Version 2 has 12 bytes before its header, and the elements start at a multiple of 64.
        let length = (12 + header.len() + 1).next_multiple_of(64) - 12;
        let mut file = b"\x93NUMPY\x02\x00".to_vec();
        file.extend((length as u32).to_le_bytes());
        file.extend(format!("{header:<0$}\n", length - 1).bytes());
        match is_widened {
            true => file.extend(self.bytes.iter().tuples().flat_map(|(&low, &high)| [0, 0, low, high])),
            false => file.extend(&self.bytes),
        }
        file
    }
}
