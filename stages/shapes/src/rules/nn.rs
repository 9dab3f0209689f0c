//! Layers: convolutions, pooling, normalization, losses and recurrent cells, and their gradients.

use itertools::Itertools;

use super::op::{Known, Op, Outcome, Result, Stop, divide, equal, one, unknown};
use super::{Patterns, Rules};
use crate::tensor_info::Dims;
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    (
        "BatchNormWithGlobalNormalization Dilation2DBackpropInput FractionalMaxPoolGrad LogSoftmax LRN LRNGrad MaxPool3DGrad
        MaxPoolGrad MaxPoolGradV2 MaxPoolGradWithArgmax Softmax DataFormatDimMap DataFormatVecPermute",
        "[*s] -> [*s]",
    ),
    (
        "Conv3DBackpropFilter Dilation2DBackpropFilter MaxPool3DGradGrad MaxPoolGradGrad MaxPoolGradGradV2",
        "_ [*s] -> [*s]",
    ),
    ("AvgPool3DGrad AvgPoolGrad FractionalAvgPoolGrad", "{*s} -> [*s]"),
    ("Conv2DBackpropFilter DepthwiseConv2dNativeBackpropFilter", "_ {h,w,i,o} -> [h,w,i,o]"),
    ("Conv3DBackpropFilterV2", "_ {d,h,w,i,o} -> [d,h,w,i,o]"),
    ("Conv3DBackpropInputV2", "{a,b,c,d,e} -> [a,b,c,d,e]"),
    ("DepthwiseConv2dNativeBackpropInput", "{a,b,c,d} -> [a,b,c,d]"),
    ("BatchNormWithGlobalNormalizationGrad", "[*s] [c] -> [*s] [c] [c] [c] [c]"),
    ("FractionalAvgPool FractionalMaxPool", "[n,?,?,c] -> [n,?,?,c] [?] [?]"),
    ("SparseSoftmaxCrossEntropyWithLogits", "[b,c] [b] -> [b] [b,c]"),
    ("CTCLoss CTCLossV2", "[t,b,c] -> [b] [t,b,c]"),
    ("CTCGreedyDecoder", "[?,b,?] -> [n,2] [n] [2] [b,1]"),
    (
        "AllCandidateSampler FixedUnigramCandidateSampler LearnedUnigramCandidateSampler LogUniformCandidateSampler
        ThreadUnsafeUnigramCandidateSampler UniformCandidateSampler",
        "[b,?] -> [@num_sampled] [b,@num_true] [@num_sampled]",
    ),
    ("ComputeAccidentalHits", "-> [n]"),
    ("LSTMBlockCell", "[b,?] [b,c] -> [b,c]"),
    ("LSTMBlockCellGrad", "[b,?] [b,c] _ [?,g] -> [b,c] [b,g] [c] [c] [c]"),
    ("BlockLSTM BlockLSTMV2", "_ [t,b,?] [b,c] -> [t,b,c]"),
    ("BlockLSTMGrad BlockLSTMGradV2", "_ [*x] [*c] [*h] [*w] [*p] _ _ [*b] -> [*x] [*c] [*h] [*w] [*p] [*p] [*p] [*b]"),
    ("GRUBlockCell", "[b,?] [b,c] -> [b,c]"),
    ("GRUBlockCellGrad", "[*x] [b,c] [?,g] -> [*x] [b,c] [b,c] [b,g]"),
    ("CudnnRNNBackprop CudnnRNNBackpropV2 CudnnRNNBackpropV3", "[*x] [*h] [*c] [*p] -> [*x] [*h] [*c] [*p]"),
];

pub const RULES: Rules = &[
    ("Conv2D DepthwiseConv2dNative QuantizedConv2D _FusedConv2D _FusedDepthwiseConv2dNative", |op| convolve(op, 2)),
    ("Conv3D _FusedConv3D", |op| convolve(op, 3)),
    ("Conv2DBackpropInput", |op| match op.sizes(0) {
        Ok(sizes) if sizes.len() == 2 => one(Layout::of(op, 2)?.compose(op.dim(2, 0), sizes, Dim::UNKNOWN)),
        sizes => one(sizes.unwrap_or(unknown(4))),
    }),
    ("AvgPool MaxPool MaxPoolV2 MaxPoolWithArgmax", |op| pool(op, 2)),
    ("QuantizedAvgPool QuantizedMaxPool", |op| Ok([pool(op, 2)?, vec![TensorInfo::scalar()]].concat())),
    ("AvgPool3D MaxPool3D", |op| pool(op, 3)),
    ("Dilation2D", |op| {
        let [batch, height, width, channels] = op.ranked(0)?;
        let [rows, columns, _] = op.ranked(1)?;
        one([batch, slide(op, 1, &height, &rows)?, slide(op, 2, &width, &columns)?, channels])
    }),
    ("ExtractImagePatches", |op| {
        let ([batch, height, width, channels], &[_, rows, columns, _]) = (op.ranked(0)?, op.ints("ksizes")) else {
            return Err(Stop::Unknown);
        };
        one([
            batch,
            slide(op, 1, &height, &rows.into())?,
            slide(op, 2, &width, &columns.into())?,
            channels * rows * columns,
        ])
    }),
    ("BiasAdd BiasAddV1", |op| {
        let mut dims = op.dims(0)?;
        let [bias] = op.ranked(1)?;
        let axis = channel_axis(op, dims.len())?;
        dims[axis] = equal(&dims[axis], &bias)?;
        one(dims)
    }),
    ("BiasAddGrad", |op| {
        one([op.shape(0).map_or(Ok(Dim::UNKNOWN), |dims| Ok(op.dim(0, channel_axis(op, dims.len())?)))?])
    }),
    ("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx", |op| {
        let (dims, channels) = normalized(op, 1)?;
        // What the reserves hold is up to the kernel.
        let each = TensorInfo::of([channels]);
        Ok([vec![TensorInfo::of(dims)], vec![each; 4], vec![TensorInfo::UNKNOWN]].concat())
    }),
    ("FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3", |op| {
        let (dims, channels) = normalized(op, 2)?;
        Ok(vec![TensorInfo::of(dims), TensorInfo::of([&channels]), TensorInfo::of([channels]), TensorInfo::of([0])])
    }),
    ("SoftmaxCrossEntropyWithLogits", |op| {
        let [logits, labels] = [0, 1].map(|index| op.dims(index).unwrap_or(unknown(2)));
        let [batch, classes] = super::op::broadcast(&logits, &labels)?.try_into().ok().known()?;
        Ok(vec![TensorInfo::of([&batch]), TensorInfo::of([batch, classes])])
    }),
    ("CudnnRNN CudnnRNNV2 CudnnRNNV3", |op| {
        let [first, second, _] = op.ranked(0)?;
        let state = op.ranked::<3>(1)?;
        let width = &state[2] * if op.text("direction") == "bidirectional" { 2 } else { 1 };
        let cell = if op.text("rnn_mode") == "lstm" { TensorInfo::of(op.ranked::<3>(2)?) } else { TensorInfo::UNKNOWN };
        Ok(vec![TensorInfo::of([first, second, width]), TensorInfo::of(state), cell, TensorInfo::UNKNOWN])
    }),
    ("DepthToSpace SpaceToDepth", |op| {
        let layout = Layout::of(op, 2)?;
        let block = Dim::from(op.int("block_size")?);
        let (batch, space, channels) = layout.parts(op.with_rank(0, 4)?);
        one(match op.name() {
            "DepthToSpace" => layout.compose(
                batch,
                space.iter().map(|size| size * &block).collect(),
                divide(&channels, &block * &block)?,
            ),
            _ => layout.compose(
                batch,
                space.iter().map(|size| divide(size, &block)).try_collect()?,
                channels * &block * &block,
            ),
        })
    }),
    ("BatchToSpace BatchToSpaceND SpaceToBatch SpaceToBatchND", blocks),
];

/// Where the channels are among the axes of an image or a volume.
struct Layout {
    channels_first: bool,
    spatial_rank: usize,
}

impl Layout {
    fn of(op: &Op, spatial_rank: usize) -> Result<Self> {
        let format = op.text("data_format");
        (!format.contains("VECT")).then_some(Self { channels_first: format.starts_with("NC"), spatial_rank }).known()
    }

    fn spatial_axes(&self) -> std::ops::Range<usize> {
        let first = 1 + usize::from(self.channels_first);
        first..first + self.spatial_rank
    }

    /// `dims` must have the layout's rank.
    fn parts(&self, dims: Dims) -> (Dim, Dims, Dim) {
        let channels = if self.channels_first { 1 } else { self.spatial_rank + 1 };
        (dims[0].clone(), dims[self.spatial_axes()].to_vec(), dims[channels].clone())
    }

    fn compose(&self, batch: Dim, mut space: Dims, channels: Dim) -> Dims {
        space.insert(if self.channels_first { 0 } else { space.len() }, channels);
        space.insert(0, batch);
        space
    }
}

fn channel_axis(op: &Op, rank: usize) -> Result<usize> {
    super::op::axis(if op.text("data_format").starts_with("NC") { 1 } else { -1 }, rank)
}

/// How many places a window takes along one axis.
fn slide(op: &Op, axis: usize, size: &Dim, window: &Dim) -> Result<Dim> {
    let stride = match op.name() {
        "MaxPoolV2" => op.values(2).ok().and_then(|strides| strides.get(axis).cloned()),
        _ => op.ints("strides").get(axis).map(|&stride| stride.into()),
    };
    let stride = stride.unwrap_or_default();
    let dilation = op.ints("dilations").get(axis).or(op.ints("rates").get(axis)).copied().unwrap_or(1);
    let padded = match op.text("padding") {
        "SAME" => return Ok(size.ceil_div(stride)),
        "EXPLICIT" => size + op.ints("explicit_paddings").iter().skip(2 * axis).take(2).copied().sum::<Dim>(),
        _ => size.clone(),
    };
    let reach = (window - 1) * dilation + 1;
    match (&padded - &reach + &stride).floor_div(stride) {
        places if places.is_at_most(-1) => {
            Err(Stop::Clash(format!("a window of {reach} does not fit the size {padded}"), vec![reach, padded]))
        }
        places => Ok(places),
    }
}

fn convolve(op: &Op, spatial_rank: usize) -> Outcome {
    let layout = Layout::of(op, spatial_rank)?;
    let rank = op.shape(0).map_or(0, <[_]>::len).max(spatial_rank + 2);
    let mut outer = op.with_rank(0, rank)?;
    let (batch, space, channels) = layout.parts(outer.split_off(rank - spatial_rank - 2));
    let filter = op.with_rank(1, spatial_rank + 2)?;
    let taken = &filter[spatial_rank];
    let made = &filter[spatial_rank + 1];
    let channels = match op.name() {
        "DepthwiseConv2dNative" | "_FusedDepthwiseConv2dNative" => equal(&channels, taken)? * made,
        _ => divide(&channels, taken).map(|_groups| made.clone())?,
    };
    let space = itertools::izip!(layout.spatial_axes(), &space, &filter)
        .map(|(axis, size, window)| slide(op, axis, size, window));
    Ok(vec![
        TensorInfo::of([outer, layout.compose(batch, space.try_collect()?, channels)].concat()),
        TensorInfo::scalar(),
    ])
}

fn pool(op: &Op, spatial_rank: usize) -> Outcome {
    // A vectorized layout has one more axis.
    Layout::of(op, spatial_rank)?;
    let windows = match op.name() {
        "MaxPoolV2" => op.values(1).unwrap_or(unknown(4)),
        _ => op.ints("ksize").iter().map(|&window| window.into()).collect(),
    };
    let dims = op.with_rank(0, spatial_rank + 2)?;
    let each = dims.iter().enumerate().map(|(axis, size)| match axis {
        0 => Ok(size.clone()),
        _ => slide(op, axis, size, windows.get(axis).known()?),
    });
    one(each.collect::<Result<Dims>>()?)
}

/// The shape of operand 0, and its channels, of which operand `scale` has one each.
fn normalized(op: &Op, scale: usize) -> Result<(Dims, Dim)> {
    let mut dims = op.with_rank(0, op.text("data_format").len())?;
    let axis = channel_axis(op, dims.len())?;
    let [channels] = op.ranked(scale)?;
    dims[axis] = equal(&dims[axis], &channels)?;
    Ok((dims.clone(), dims[axis].clone()))
}

fn blocks(op: &Op) -> Outcome {
    let (blocks, margins_at) = match op.int("block_size") {
        Ok(block) => (vec![Dim::from(block); 2], 1),
        Err(_) => (op.values(1)?, 2),
    };
    let mut dims = op.dims(0)?;
    let margins = op.values(margins_at).unwrap_or(unknown(2 * blocks.len()));
    let (batch, space) = dims.split_first_mut().known()?;
    let to_batch = op.name().starts_with("Space");
    let count = blocks.iter().product::<Dim>();
    *batch = if to_batch { &*batch * count } else { divide(batch, count)? };
    for (size, block, (before, after)) in itertools::izip!(space, &blocks, margins.iter().tuples()) {
        *size = if to_batch { divide(&(&*size + before + after), block)? } else { &*size * block - before - after };
    }
    one(dims)
}
