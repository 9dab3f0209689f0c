//! HLO and MLIR without what a reader seldom needs.

use itertools::Itertools;

use crate::arrays;
use crate::scan::{past_piece, until};

/// These say where an instruction came from, or hold settings of the back end.
const HIDDEN: [&str; 4] = ["metadata=", "backend_config=", "frontend_attributes=", "parameter_replication="];

/// One line of HLO with no metadata, no row-major layouts and no comments that count operands.
pub fn compact_line(line: &str) -> String {
    let (bytes, mut at) = (line.as_bytes(), 0);
    let mut compact = String::with_capacity(line.len());
    while at < bytes.len() {
        let rest = &line[at..];
        let (end, is_kept) = match bytes[at] {
            b',' if HIDDEN.iter().any(|name| rest[1..].trim_start().starts_with(name)) => {
                (until(bytes, at + 1, b",").unwrap_or(bytes.len()), false)
            }
            b'/' if rest.starts_with("/*index=") => (rest.find("*/").map_or(bytes.len(), |end| at + end + 2), false),
            b'{' if compact.ends_with(']')
                && let Some(end) = rest.find('}') =>
            {
                (at + end + 1, !is_row_major(&rest[1..end]))
            }
            b'"' => (past_piece(bytes, at).unwrap_or(bytes.len()), true),
            _ => (line.ceil_char_boundary(at + 1), true),
        };
        if is_kept {
            compact += &line[at..end];
        }
        at = end;
    }
    compact
}

/// Such as `f32[128,256]`, with no layout. Of a long tuple, the first arrays.
pub fn plain_shape(shape: &str) -> String {
    const SHOWN: usize = 2;
    let mut all = arrays(shape).map(|array| format!("{}[{}]", array.element, array.written_dims.replace(' ', "")));
    let first = all.by_ref().take(SHOWN).join(" ");
    match all.count() {
        0 => first,
        more => format!("{first} +{more}"),
    }
}

fn is_row_major(layout: &str) -> bool {
    layout.rsplit(',').enumerate().all(|(place, axis)| axis.parse() == Ok(place))
}

/// One line of MLIR with no `loc(…)` after its op and arguments, no settings for the runtime, and no large constant.
pub fn compact_mlir(line: &str) -> String {
    const CONSTANT: &str = "dense<";
    const LONGEST_CONSTANT: usize = 200;
    let mut short = String::new();
    let mut rest = line;
    while let Some((before, values)) = rest.split_once(CONSTANT)
        && let Some(end) = memchr::memchr(b'>', values.as_bytes())
    {
        short.extend([before, CONSTANT, if end > LONGEST_CONSTANT { "…" } else { &values[..end] }]);
        rest = &values[end..];
    }
    short += rest;
    let (mut compact, mut rest) = (String::new(), short.as_str());
    while let Some(start) = rest.find(" loc(")
        && let Some(end) = past_piece(rest.as_bytes(), start + " loc".len())
    {
        compact += &rest[..start];
        rest = &rest[end..];
    }
    compact += rest;
    // These would push the name of a call's function off the screen.
    if let Some(start) = compact.find(r#"<{config = "", config_proto = "#)
        && let Some(length) = compact[start..].find(", f = @")
    {
        compact.replace_range(start + "<{".len()..start + length + ", ".len(), "");
    }
    compact.replace(r#" {device = ""}"#, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_shape_keeps_its_open_sizes() {
        assert_eq!(plain_shape("(f32[?, 8]{1,0}, s32[<=4], pred[])"), "f32[?,8] s32[<=4] +1");
    }

    #[test]
    fn only_noise_goes() {
        let line = r#"  %t = (f32[2,3]{1,0}, /*index=1*/f32[2,3]{0,1}, f32[8]{0:T(128)}) custom-call(%é), target="a[1]{0}, metadata=", metadata={op_name="b, c"}, dims={1,0}"#;
        let compact = r#"  %t = (f32[2,3], f32[2,3]{0,1}, f32[8]{0:T(128)}) custom-call(%é), target="a[1]{0}, metadata=", dims={1,0}"#;
        assert_eq!(compact_line(line), compact);
        assert_eq!(compact_mlir(r#"func @f(%a: tensor<f32> loc("x)"(#loc1))) {"#), "func @f(%a: tensor<f32>) {");
        let constants = format!(r#"{{a = dense<1>, b = dense<"0x{}">}} {{device = ""}} loc(#loc)"#, "00".repeat(200));
        assert_eq!(compact_mlir(&constants), "{a = dense<1>, b = dense<…>}");
    }
}
