//! The `window` and `dim_labels` of a convolution or a windowed reduction.

use crate::Instruction;
use crate::scan::field;

/// One axis of `window={size=3x3 pad=1_1x1_1}`.
pub struct Axis {
    pub size: i128,
    pub stride: i128,
    /// Before and after.
    pub pad: [i128; 2],
    /// The distance between the input's elements.
    pub holes: i128,
    /// The distance between the kernel's elements.
    pub spread: i128,
}

/// The fields of each axis of `1_2x3_4`. They are small enough for a product of two to fit.
pub fn fields(text: &str) -> Option<Vec<Vec<i128>>> {
    let number = |number: &str| number.parse::<i64>().ok().filter(|size| size.unsigned_abs() < 1 << 48).map(i128::from);
    text.split_terminator('x').map(|axis| axis.split('_').map(number).collect()).collect()
}

pub fn axes(instruction: Instruction) -> Option<Vec<Axis>> {
    let window = instruction.attribute("window").unwrap_or_default();
    let of = |key| fields(field(window, key).unwrap_or_default());
    let [sizes, strides, pads, holes, spreads] =
        [of("size")?, of("stride")?, of("pad")?, of("lhs_dilate")?, of("rhs_dilate")?];
    let axes = sizes.iter().enumerate().map(|(axis, size)| {
        let step = |steps: &[Vec<i128>]| steps.get(axis).map_or(1, |step| step[0].max(1));
        let pad = [0, 1].map(|end| pads.get(axis).and_then(|pad| pad.get(end)).copied().unwrap_or(0));
        Axis { size: size[0].max(0), stride: step(&strides), pad, holes: step(&holes), spread: step(&spreads) }
    });
    Some(axes.collect())
}

/// The labels of the input, the kernel and the result.
pub fn labels(instruction: Instruction<'_>) -> Option<[&str; 3]> {
    let (input, rest) = instruction.attribute("dim_labels")?.split_once('_')?;
    let (kernel, result) = rest.split_once("->")?;
    Some([input, kernel, result])
}

impl Axis {
    /// How many places the window takes on an input of this size.
    pub fn places(&self, inputs: u64) -> Option<u64> {
        let dilated = |size: i128, step: i128| if size == 0 { 0 } else { (size - 1) * step + 1 };
        let room = dilated(inputs.into(), self.holes) + self.pad[0] + self.pad[1] - dilated(self.size, self.spread);
        if room < 0 { Some(0) } else { (room / self.stride + 1).try_into().ok() }
    }
}
