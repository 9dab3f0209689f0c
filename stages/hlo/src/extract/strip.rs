//! Takes out of attributes what could identify a program.

use crate::arrays;
use crate::scan::past_piece;

/// A constant with more elements may hold weights. XLA's own text draws the line here too.
const SHORT_CONSTANT: u64 = 10;

/// XLA picks the kernel of a custom fusion by the string that follows this.
const KERNEL_NAME: &str = r#""custom_fusion_config":{"name":"#;

/// `text` is a shape, or a literal with its shapes.
pub(super) fn may_hold_weights(text: &str) -> bool {
    arrays(text).any(|array| array.elements() > SHORT_CONSTANT)
}

/// A `backend_config` with XLA's own settings, which the kernel needs, and with every other string empty.
/// `None` if it is not JSON.
pub(super) fn settings_only(config: &str) -> Option<String> {
    let (mut kept, mut rest) = (String::new(), Some(config).filter(|config| config.starts_with('{'))?);
    while let Some(start) = rest.find('"') {
        let end = past_piece(rest.as_bytes(), start)?;
        let string = &rest[start + 1..end - 1];
        kept += &rest[..start];
        let is_key = rest[end..].trim_start().starts_with(':');
        // Such as `"128"` or `"UNROLL_NONE"`, and kinds such as `"__triton_gemm"`.
        let is_setting = string.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'Z' | b'_' | b'-'))
            || kept.ends_with(r#""kind":"#) && string.starts_with("__")
            || kept.ends_with(KERNEL_NAME);
        kept += if is_key || is_setting { &rest[start..end] } else { r#""""# };
        rest = &rest[end..];
    }
    Some(kept + rest)
}
