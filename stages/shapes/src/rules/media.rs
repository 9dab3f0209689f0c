//! Images and sound.

use super::op::{Known, Op, Outcome, one, unknown};
use super::{Patterns, Rules};
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    (
        "ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ResizeNearestNeighborGrad ScaleAndTranslate",
        "[n,?,?,c] {h,w} -> [n,h,w,c]",
    ),
    ("ResizeBicubicGrad ResizeBilinearGrad ScaleAndTranslateGrad", "_ [*s] -> [*s]"),
    ("QuantizedResizeBilinear", "[n,?,?,c] {h,w} -> [n,h,w,c] [] []"),
    ("ImageProjectiveTransformV2 ImageProjectiveTransformV3", "[n,?,?,c] _ {h,w} -> [n,h,w,c]"),
    ("CropAndResize", "[?,?,?,c] [n,4] [n] {h,w} -> [n,h,w,c]"),
    ("CropAndResizeGradImage", "_ _ _ {n,h,w,c} -> [n,h,w,c]"),
    ("CropAndResizeGradBoxes", "_ _ [*s] -> [*s]"),
    ("ExtractGlimpse ExtractGlimpseV2", "[n,?,?,c] {h,w} -> [n,h,w,c]"),
    (
        "AdjustContrastv2 AdjustHue AdjustSaturation DrawBoundingBoxes DrawBoundingBoxesV2 HSVToRGB RGBToHSV
        FFT FFT2D FFT3D IFFT IFFT2D IFFT3D",
        "[*s] -> [*s]",
    ),
    ("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionWithOverlaps", "-> [?]"),
    ("CombinedNonMaxSuppression", "[b,?,?,4] -> [b,n,4] [b,n] [b,n] [b]"),
    (
        "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2 StatelessSampleDistortedBoundingBox",
        "-> [3] [3] [1,1,4]",
    ),
    ("DecodeGif", "-> [?,?,?,3]"),
    ("ExtractJpegShape", "-> [3]"),
    ("EncodeJpeg EncodeJpegVariableQuality EncodeWav", "-> []"),
    ("EncodePng", "[*b,?,?,?] -> [*b]"),
    ("DecodeWav", "-> [@desired_samples,@desired_channels] []"),
    ("Mfcc", "[c,t,?] -> [c,t,@dct_coefficient_count]"),
    ("IRFFT", "[*b,?] {n} -> [*b,n]"),
    ("IRFFT2D", "[*b,?,?] {m,n} -> [*b,m,n]"),
    ("IRFFT3D", "[*b,?,?,?] {l,m,n} -> [*b,l,m,n]"),
];

pub const RULES: Rules = &[
    ("DecodeAndCropJpeg DecodeBmp DecodeJpeg DecodePng", decode_image),
    ("DecodeImage", |op| if op.flag("expand_animations") { Ok(Vec::new()) } else { decode_image(op) }),
    ("NonMaxSuppressionV4 NonMaxSuppressionV5", |op| {
        let chosen =
            TensorInfo::of([if op.flag("pad_to_max_output_size") { op.value(2) } else { op.run_time("chosen") }]);
        Ok([vec![chosen; op.node.outputs.len().saturating_sub(1)], vec![TensorInfo::scalar()]].concat())
    }),
    ("RFFT RFFT2D RFFT3D", |op| {
        let rank = op.name().chars().find_map(|c| c.to_digit(10)).unwrap_or(1) as usize;
        let dims = op.dims(0)?;
        let mut lengths = op.sizes(1).unwrap_or(unknown(rank));
        let last = lengths.last_mut().known()?;
        *last = last.floor_div(2) + 1;
        one([&dims[..dims.len().checked_sub(rank).known()?], &lengths].concat())
    }),
    ("AudioSpectrogram", |op| {
        let [samples, channels] = op.ranked(0)?;
        let window = op.int("window_size")?;
        let bins = u32::try_from(window).ok().and_then(u32::checked_next_power_of_two).known()? / 2 + 1;
        one([channels, ((samples - window).floor_div(op.int("stride")?) + 1).max(0), i64::from(bins).into()])
    }),
];

fn decode_image(op: &Op) -> Outcome {
    one([
        Dim::UNKNOWN,
        Dim::UNKNOWN,
        op.int("channels").ok().filter(|&channels| channels > 0).map_or(Dim::UNKNOWN, Dim::from),
    ])
}
