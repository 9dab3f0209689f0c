//! Whether a flag has changed a program's results.

use tfx_compile::{Gap, difference};
use tfx_model::Value;

use super::contest::median;

/// The baseline's results.
pub struct Reference {
    /// Each with the median size of its elements.
    results: Vec<(Value, f64)>,
    tolerance: f64,
}

pub struct Comparison {
    /// The largest for any element. It is infinite where there is no number for it.
    pub difference: f64,
    pub is_within_tolerance: bool,
}

impl Reference {
    pub fn new(results: Vec<Value>, tolerance: f64) -> Self {
        let typical = |value: &Value| {
            median(value.floats_and_parts()?.into_iter().filter(|number| number.is_normal()).map(f64::abs).collect())
        };
        let results = results.into_iter().map(|value| (typical(&value).unwrap_or(0.0), value));
        Self { results: results.map(|(typical, value)| (value, typical)).collect(), tolerance }
    }

    pub fn compare(&self, results: &[Value]) -> Comparison {
        let mut all = Comparison { difference: 0.0, is_within_tolerance: results.len() == self.results.len() };
        for ((expected, typical), got) in self.results.iter().zip(results) {
            if (&expected.dims, &expected.bytes) != (&got.dims, &got.bytes) {
                let gap = difference(expected, got).unwrap_or(f64::INFINITY);
                all.difference = all.difference.max(gap);
                all.is_within_tolerance &= gap.is_finite() && self.is_rounding(expected, *typical, got);
            }
        }
        all.is_within_tolerance |= self.tolerance.is_infinite();
        all
    }

    /// An element near 0 is measured by the typical one. By the largest, a mask of -1e9 would excuse anything.
    fn is_rounding(&self, expected: &Value, typical: f64, got: &Value) -> bool {
        let gap = Gap::between("", got, expected, typical);
        gap.element.is_some() && gap.difference <= self.tolerance
    }
}

#[cfg(test)]
mod tests {
    use tfx_model::DType;

    use super::*;

    #[test]
    fn rounding_passes_and_no_large_element_hides_a_change() {
        let passes = |dtype, expected: &str, got: &str| {
            let value = |text: &str| Value::parse(dtype, vec![4], text.split(' ')).unwrap();
            Reference::new(vec![value(expected)], 1e-4).compare(&[value(got)]).is_within_tolerance
        };
        assert!(passes(DType::F32, "0 1 2 -1e9", "1e-6 1.00001 2 -1e9"));
        assert!(!passes(DType::F32, "0 1 2 -1e9", "0 1.01 2 -1e9"));
        assert!(!passes(DType::F32, "0 1 2 inf", "0 1 2 3"));
        assert!(!passes(DType::I32, "0 1 2 1000000", "0 1 2 1000001"));
    }

    #[test]
    fn complex_results_are_compared_by_their_parts() {
        let value = |imaginary: f32| Value {
            dtype: DType::C64,
            dims: vec![1],
            bytes: [1.0, imaginary].map(f32::to_le_bytes).concat(),
        };
        let compare = |imaginary| Reference::new(vec![value(2.0)], 1e-4).compare(&[value(imaginary)]);
        assert!(compare(2.00001).is_within_tolerance);
        assert_eq!((compare(2.5).difference, compare(2.5).is_within_tolerance), (0.5, false));
    }
}
