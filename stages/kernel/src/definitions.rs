//! Finds the functions in LLVM IR and in PTX.

use std::ops::Range;

pub struct Definition<'t> {
    pub symbol: &'t str,
    pub lines: Range<usize>,
}

/// In the order of the text.
pub fn definitions(text: &str) -> Vec<Definition<'_>> {
    let (mut all, mut open) = (Vec::new(), None);
    for (number, line) in text.lines().enumerate() {
        if let Some(symbol) = defined(line) {
            open = Some((symbol, number));
        } else if let Some((symbol, start)) = open.take_if(|_| line == "}") {
            all.push(Definition { symbol, lines: start..number + 1 });
        }
    }
    all
}

/// From `define ptr @"add.1"(ptr %0) {` or `.visible .entry add_1(`.
fn defined(line: &str) -> Option<&str> {
    let (_, rest) = if line.starts_with("define ") { line.split_once('@') } else { line.split_once(".entry ") }?;
    Some(rest.split_once('(')?.0.trim_matches('"'))
}
