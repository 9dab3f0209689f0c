//! Strings and lookup tables.

use super::op::{Op, Outcome, broadcast, common, one};
use super::{Patterns, Rules};
use crate::{Dim, TensorInfo};

pub const PATTERNS: Patterns = &[
    (
        "AsString DecodeBase64 DecodeCompressed DecodeJSONExample EncodeBase64 RegexFullMatch RegexReplace StaticRegexFullMatch
        StaticRegexReplace StringLength StringLower StringStrip StringToHashBucket StringToHashBucketFast
        StringToHashBucketStrong StringToNumber StringUpper UnicodeScript UnicodeTranscode",
        "[*s] -> [*s]",
    ),
    ("StringSplit StringSplitV2", "-> [n,2] [n] [2]"),
    ("StringNGrams", "_ [s] -> [?] [s]"),
    ("DecodeRaw DecodePaddedRaw", "[*s] -> [*s,?]"),
    ("Fingerprint", "[n,*r] -> [n,8]"),
    ("HashTable MutableDenseHashTable MutableHashTable MutableHashTableOfTensors", "-> [2]"),
    ("LookupTableSize LookupTableSizeV2 StringFormat", "-> []"),
    ("LookupTableExport LookupTableExportV2", "-> _"),
];

pub const RULES: Rules = &[
    ("Substr", |op| one(broadcast(&op.dims(0)?, &op.dims(1)?)?)),
    ("StringJoin", |op| {
        let is_scalar = |input: &&&TensorInfo| input.shape.as_ref().is_some_and(Vec::is_empty);
        let others: Vec<&TensorInfo> = op.inputs.iter().filter(|input| !is_scalar(input)).copied().collect();
        Ok(vec![if others.is_empty() { TensorInfo::scalar() } else { TensorInfo::shaped(common(others)?) }])
    }),
    ("UnicodeDecode UnicodeDecodeWithOffsets", |op| {
        let strings = op.shape(0).map_or(Dim::UNKNOWN, |dims| dims.iter().product());
        Ok(vec![TensorInfo::of([strings + 1]), TensorInfo::of([op.run_time("characters")])])
    }),
    ("UnicodeEncode", |op| one([op.dim(1, 0) - 1])),
    ("AnonymousHashTable AnonymousMutableHashTable HashTableV2 MutableHashTableV2", |_| {
        Ok(vec![table(TensorInfo::scalar())])
    }),
    ("AnonymousMutableHashTableOfTensors MutableHashTableOfTensorsV2", |op| {
        Ok(op.stated("value_shape").into_iter().map(table).collect())
    }),
    ("AnonymousMutableDenseHashTable MutableDenseHashTableV2", |op| {
        Ok(vec![TensorInfo::handle([vec![op.info(0).like()], op.stated("value_shape")].concat())])
    }),
    ("LookupTableFind LookupTableFindV2", find),
];

/// A handle holds a key and a value.
fn table(value: TensorInfo) -> TensorInfo {
    TensorInfo::handle(vec![TensorInfo::scalar(), value])
}

fn find(op: &Op) -> Outcome {
    let keys = op.dims(1)?;
    let (key_rank, value) = match op.info(0).parts() {
        [key, value] => (key.shape.as_ref().map(Vec::len), value.shape.clone()),
        _ => (None, None),
    };
    let outer = key_rank.and_then(|rank| keys.get(..keys.len().checked_sub(rank)?));
    Ok(vec![TensorInfo::shaped(outer.zip(value).map(|(outer, value)| [outer, &value].concat()))])
}
