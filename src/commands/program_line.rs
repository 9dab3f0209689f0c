//! How a row of a report names an instruction, and the user's line that it comes from.

use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Instruction, arrays};
use tfx_ir::SourceLoc;
use tfx_ir::text::printable;
use tfx_session::file_name;

#[derive(Serialize)]
pub struct LineJson<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
}

impl<'a> From<&'a Option<SourceLoc>> for LineJson<'a> {
    fn from(line: &'a Option<SourceLoc>) -> Self {
        Self { file: line.as_ref().map(|line| line.file.as_str()), line: line.as_ref().map(|line| line.line) }
    }
}

/// Such as `train.py:12`, with no folder.
pub fn short_line(line: &SourceLoc) -> String {
    format!("{}:{}", printable(file_name(&line.file)), line.line)
}

/// Such as `f32[8,128]`. Of a tuple, the largest array.
pub fn main_shape(instruction: Instruction) -> String {
    let largest = arrays(instruction.shape()).max_by_key(|array| array.bytes());
    largest.map(|array| format!("{}[{}]", array.element, array.dims.iter().join(","))).unwrap_or_default()
}
