//! How an array divides into samples for an input.

use tfx_model::Shape;

#[derive(Debug, PartialEq, Eq)]
pub struct Samples {
    pub count: usize,
    /// The shape of each.
    pub dims: Vec<i64>,
}

impl Samples {
    /// They lie along an extra first axis, or along the input's own. A lone one may lack the axis of the batch.
    pub fn within(array: &[i64], input: &Shape) -> Result<Self, String> {
        let sizes = input.0.as_deref().unwrap_or_default();
        let (count, dims) = match (array, sizes) {
            ([count, rest @ ..], _) if rest.len() == sizes.len() => (*count, rest.to_vec()),
            // The only axis of a vector is seldom a batch.
            ([_], [None]) => (1, array.to_vec()),
            ([rows, rest @ ..], [batch, others @ ..]) if rest.len() == others.len() => {
                let batch = batch.unwrap_or(1);
                (rows.checked_div(batch).unwrap_or(0), [&[batch], rest].concat())
            }
            _ if array.len() + 1 == sizes.len() => (1, [&[1], array].concat()),
            _ => (1, array.to_vec()),
        };
        let agrees = |(dim, size): (&i64, &Option<i64>)| *dim > 0 && size.is_none_or(|size| size == *dim);
        if count < 1 || dims.len() != sizes.len() || !dims.iter().zip(sizes).all(agrees) {
            return Err(format!(
                "its shape is {input}, and a value of shape {} holds no sample of that",
                Shape::of(array)
            ));
        }
        Ok(Self { count: count as usize, dims })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_holds_one_sample_or_many() {
        let split = |array: &[i64], input: &[i64]| {
            Samples::within(array, &Shape::of(input)).ok().map(|samples| (samples.count, samples.dims))
        };
        assert_eq!(split(&[9, 4], &[-1, 4]), Some((9, vec![1, 4])));
        assert_eq!(split(&[9, 4], &[2, 4]), Some((4, vec![2, 4])));
        assert_eq!(split(&[9, 3, 4], &[-1, 4]), Some((9, vec![3, 4])));
        assert_eq!(split(&[4], &[1, 4]), Some((1, vec![1, 4])));
        assert_eq!(split(&[9], &[-1]), Some((1, vec![9])));
        assert_eq!(split(&[9], &[]), Some((9, vec![])));
        assert_eq!(split(&[], &[]), Some((1, vec![])));
        for array in [&[9, 5][..], &[1, 4], &[0, 4], &[4], &[]] {
            assert_eq!(split(array, &[2, 4]), None);
        }
    }
}
