//! Input pipelines, parsing, files and summaries.

use std::iter::repeat_n;

use itertools::Itertools;

use super::op::{Known, Op, Outcome, unknown};
use super::{Patterns, Rules};
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    (
        "AnonymousIterator AnonymousIteratorV2 AnonymousIteratorV3 BatchDataset BatchDatasetV2 CacheDataset CacheDatasetV2
        ConcatenateDataset DirectedInterleaveDataset DummyMemoryCache DummySeedGenerator FilterDataset FlatMapDataset
        GeneratorDataset InterleaveDataset Iterator IteratorFromStringHandle IteratorFromStringHandleV2
        IteratorGetNextAsOptional IteratorToStringHandle IteratorV2 MapAndBatchDataset MapDataset ModelDataset
        OneShotIterator OptimizeDataset OptimizeDatasetV2 OptionsDataset PaddedBatchDataset PaddedBatchDatasetV2
        ParallelInterleaveDatasetV4 ParallelMapDataset ParallelMapDatasetV2 PrefetchDataset RangeDataset RepeatDataset
        SerializeIterator ShardDataset ShuffleDataset ShuffleDatasetV2 ShuffleDatasetV3 SkipDataset TFRecordDataset
        TFRecordDatasetV2 TakeDataset TensorDataset TensorSliceDataset TextLineDataset UnbatchDataset ZipDataset
        AudioSummary AudioSummaryV2 HistogramSummary ImageSummary MergeSummary ScalarSummary SummaryWriter TensorSummary
        TensorSummaryV2 FixedLengthRecordReaderV2 IdentityReaderV2 QueueIsClosedV2 QueueSize QueueSizeV2 ReadFile ReaderRead
        ReaderReadV2 SerializeTensor ShardedFilename ShardedFilespec TFRecordReaderV2 TextLineReaderV2 WholeFileReaderV2",
        "-> []",
    ),
    ("FixedLengthRecordReader IdentityReader TFRecordReader TextLineReader WholeFileReader", "-> [2]"),
    ("MatchingFiles ReaderReadUpTo ReaderReadUpToV2", "-> [n]"),
    ("DecodeCSV", "[*s] -> [*s]"),
    ("EagerPyFunc ParseTensor PyFunc PyFuncStateless Restore RestoreSlice RestoreV2", "-> _"),
];

pub const RULES: Rules = &[
    (
        "DatasetToSingleElement IteratorGetNext IteratorGetNextSync OptionalGetValue",
        |op| Ok(op.stated("output_shapes")),
    ),
    ("InfeedDequeue", |op| Ok(op.stated("shape"))),
    ("InfeedDequeueTuple", |op| Ok(op.stated("shapes"))),
    ("FIFOQueueV2 PaddingFIFOQueueV2 RandomShuffleQueueV2", |op| Ok(vec![queue(op)])),
    ("FIFOQueue PaddingFIFOQueue RandomShuffleQueue", |op| Ok(vec![TensorInfo::of([2]).holding(queue(op).content)])),
    ("QueueDequeue QueueDequeueV2", |op| Ok(op.info(0).parts().to_vec())),
    ("QueueDequeueMany QueueDequeueManyV2", |op| Ok(batches(Some(&[op.value(1)]), op.info(0).parts()))),
    ("QueueDequeueUpTo QueueDequeueUpToV2", |op| Ok(batches(Some(&[op.run_time("count")]), op.info(0).parts()))),
    ("ParseExample ParseExampleV2 ParseSingleExample", parse_example),
];

fn queue(op: &Op) -> TensorInfo {
    let dtypes = op.node.attrs().dtypes("component_types").unwrap_or_default();
    TensorInfo::handle(
        op.stated("shapes").into_iter().zip(dtypes).map(|(part, dtype)| TensorInfo { dtype, ..part }).collect(),
    )
}

fn batches(batch: Option<&[Dim]>, parts: &[TensorInfo]) -> Vec<TensorInfo> {
    let batched = |part: &TensorInfo| {
        TensorInfo::shaped(batch.zip(part.shape.as_deref()).map(|(batch, dims)| [batch, dims].concat()))
    };
    parts.iter().map(batched).collect()
}

/// Its results are the sparse features' indices, values and shapes, the dense features, and the ragged ones' values and splits.
fn parse_example(op: &Op) -> Outcome {
    let batch = match op.name() {
        "ParseExample" => Some(op.with_rank(0, 1)?),
        _ => op.dims(0).ok(),
    };
    let count = |attr| op.node.attrs().dtypes(attr).map(|dtypes| dtypes.len());
    let sparse = count("sparse_types").known()?;
    let ragged = count("ragged_value_types").unwrap_or(0);
    let rank = batch.as_ref().map_or(Dim::UNKNOWN, |batch| (batch.len() as i64 + 1).into());
    let counts = (0..sparse).map(|feature| op.run_time(&feature.to_string())).collect_vec();
    let dense_shape = batch
        .as_ref()
        .map_or(TensorInfo::of(unknown(1)), |batch| TensorInfo::vector([batch.clone(), unknown(1)].concat()));
    let splits = batch.as_ref().and_then(|batch| batch.first()).map_or(Dim::UNKNOWN, |rows| rows + 1);
    let results = itertools::chain!(
        counts.iter().map(|count| TensorInfo::of([count, &rank])),
        counts.iter().map(|count| TensorInfo::of([count])),
        repeat_n(dense_shape, sparse),
        batches(batch.as_deref(), &op.stated("dense_shapes")),
        repeat_n(TensorInfo::of(unknown(1)), ragged),
        repeat_n(TensorInfo::of([splits]), ragged),
    );
    Ok(results.collect())
}
