//! How far a result is from a reference's.

use serde::Serialize;
use tfx_model::Value;

use crate::Measured;

/// The element that is furthest from the reference.
#[derive(Clone, Default, Serialize)]
pub struct Gap {
    /// For floats, it is divided by the size of the reference's element, or by a floor.
    pub difference: f64,
    pub output: String,
    /// In row-major order. Only floats have it.
    pub element: Option<Element>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Element {
    pub index: usize,
    pub value: f64,
    pub reference: f64,
}

impl Gap {
    /// An element that is smaller than `floor` is measured by that, so that rounding near 0 does not look large.
    pub fn between(output: &str, value: &Value, reference: &Value, floor: f64) -> Self {
        let gap = |difference, element| Self { difference, output: output.into(), element };
        if value == reference {
            return gap(0.0, None);
        }
        let Some((values, references)) =
            value.floats_and_parts().zip(reference.floats_and_parts()).filter(|_| value.dims == reference.dims)
        else {
            return gap(difference(value, reference).unwrap_or(f64::INFINITY), None);
        };
        let (_, parts) = value.dtype.parts();
        let each = values.into_iter().zip(references).enumerate().map(|(place, (value, reference))| {
            (
                apart(value, reference, reference.abs().max(floor)),
                Some(Element { index: place / parts, value, reference }),
            )
        });
        let (difference, element) = each.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        gap(difference, element)
    }

    /// Of all results, each with its name and its reference. The floor is 1.
    pub fn largest<'a>(results: impl IntoIterator<Item = (&'a String, &'a Value, &'a Value)>) -> Self {
        let gaps = results.into_iter().map(|(name, value, reference)| Self::between(name, value, reference, 1.0));
        gaps.max_by(|a, b| a.difference.total_cmp(&b.difference)).unwrap_or_default()
    }

    /// From plain TensorFlow, if that ran.
    pub fn from_plain(measured: &Measured) -> Option<Self> {
        let results = measured.results.iter().map(|(name, xla, plain)| Some((name, xla, plain.as_ref()?)));
        Some(Self::largest(results.collect::<Option<Vec<_>>>()?))
    }
}

/// The largest for any element, and not relative. `None` if they cannot be compared.
pub fn difference(value: &Value, reference: &Value) -> Option<f64> {
    (value.dims == reference.dims).then_some(())?;
    // A float cannot tell large integers apart.
    if let Some((values, references)) = value.integers().zip(reference.integers()) {
        return Some(values.into_iter().zip(references).map(|(a, b)| a.abs_diff(b)).max().unwrap_or(0) as f64);
    }
    let pairs = value.floats_and_parts()?.into_iter().zip(reference.floats_and_parts()?);
    Some(pairs.map(|(a, b)| apart(a, b, 1.0)).fold(0.0, f64::max))
}

/// In units of `scale`. It is infinite where only one side is a number.
fn apart(value: f64, reference: f64, scale: f64) -> f64 {
    match (value - reference).abs() / scale {
        _ if value == reference || value.is_nan() && reference.is_nan() => 0.0,
        gap if gap.is_nan() => f64::INFINITY,
        gap => gap,
    }
}
