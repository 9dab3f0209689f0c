//! How two TensorFlow Lite models differ, op by op. Names are not compared, but for those of signatures.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use tfx_hlo::Row;
use tfx_tflite::{Model, Quantization, Stored, Tensor, Value};

use super::text;
use super::wiring::{Nodes, Part, Wiring};

/// After this, the rest of two long subgraphs with little in common counts as replaced.
const MATCHING_TIME: Duration = Duration::from_secs(2);

const PIECE: u64 = 1 << 20;

#[derive(Default)]
pub struct TfliteChanges {
    pub nodes: Vec<TfliteChange>,
    pub subgraphs_added: Vec<String>,
    pub subgraphs_removed: Vec<String>,
    pub signatures_differ: bool,
    /// The changed lines of the listing.
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct TfliteChange {
    pub function: String,
    pub old: Option<String>,
    pub new: Option<String>,
    /// `added`, `removed`, `changed`, or `weights` if only bytes that the listing leaves out differ.
    pub kind: &'static str,
}

/// Tells whether a range of the old file has the same bytes as one of the new.
type SameBytes<'a, E> = &'a mut dyn FnMut([Stored; 2]) -> Result<bool, E>;

impl TfliteChanges {
    /// This reads no weights, since the old file may have been overwritten.
    pub(crate) fn in_structure(models: [&Model; 2]) -> Self {
        let Ok(changes) = Self::between::<std::convert::Infallible>(models, &mut |_| Ok(true));
        changes
    }

    pub fn in_full(task: &crate::store::Task, models: [&Model; 2]) -> crate::store::Result<Self> {
        let mut known = HashMap::new();
        Self::between(models, &mut |both: [Stored; 2]| {
            if let Some(&is_same) = known.get(&both) {
                return Ok(is_same);
            }
            let mut is_same = both[0].bytes == both[1].bytes;
            for start in (0..both[0].bytes).step_by(PIECE as usize) {
                task.check()?;
                let read = |side: usize| {
                    let Stored { offset, bytes } = both[side];
                    let piece = models[side].bytes(Stored { offset: offset + start, bytes: PIECE.min(bytes - start) });
                    piece.map_err(|error| format!("{} {error}", models[side].source.path.display()))
                };
                is_same = is_same && read(0)? == read(1)?;
            }
            known.insert(both, is_same);
            Ok(is_same)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
            && self.subgraphs_added.is_empty()
            && self.subgraphs_removed.is_empty()
            && !self.signatures_differ
    }

    fn between<E>(models: [&Model; 2], same_bytes: SameBytes<E>) -> Result<Self, E> {
        let nodes = models.map(Nodes::of_all);
        let wiring = |side: usize, index| Wiring::new(models[side], &nodes[side], index);
        let names = [0, 1].map(|side| (0..nodes[side].len()).map(|index| wiring(side, index).name()).collect_vec());
        let [old, new] = models.map(signatures);
        let mut changes = Self { signatures_differ: old != new, ..Self::default() };
        let deadline = Instant::now() + MATCHING_TIME;
        for pair in paired(&names, &names.each_ref().map(|names| vec![(); names.len()]), deadline) {
            match pair {
                [Some(old), Some(new)] => changes.compare([wiring(0, old), wiring(1, new)], same_bytes, deadline)?,
                [old, new] => {
                    changes.subgraphs_removed.extend(old.map(|old| names[0][old].into()));
                    changes.subgraphs_added.extend(new.map(|new| names[1][new].into()));
                }
            }
        }
        Ok(changes)
    }

    fn compare<E>(&mut self, sides: [Wiring; 2], same_bytes: SameBytes<E>, deadline: Instant) -> Result<(), E> {
        let listed = sides.map(|side| side.listed().collect_vec());
        let keys = [0, 1].map(|side| listed[side].iter().map(|&node| key(sides[side], node)).collect_vec());
        let kinds = [0, 1].map(|side| listed[side].iter().map(|&node| sides[side].kind(node)).collect_vec());
        let places = paired(&keys, &kinds, deadline);
        let nodes_at = |places: [Option<usize>; 2]| [0, 1].map(|side| Some(listed[side][places[side]?]));
        let partners: HashMap<usize, usize> =
            places.iter().map(|&pair| nodes_at(pair)).filter_map(|[old, new]| old.zip(new)).collect();
        let mut heading = Some(Row::Heading(sides[1].name().into()));
        for &pair in &places {
            let nodes = nodes_at(pair);
            let kind = match (nodes, pair) {
                ([Some(old), Some(new)], [Some(before), Some(after)]) => {
                    if keys[0][before] != keys[1][after] || is_rewired(sides, [old, new], &partners) {
                        "changed"
                    } else {
                        let mut both = stored(sides[0], old).into_iter().zip(stored(sides[1], new));
                        if both.try_fold(true, |so_far, both| Ok(so_far && same_bytes(both.into())?))? {
                            continue;
                        }
                        "weights"
                    }
                }
                ([Some(_), _], _) => "removed",
                _ => "added",
            };
            let [old, new] = [0, 1].map(|side| Some(sides[side].name_of(nodes[side]?).into()));
            self.nodes.push(TfliteChange { function: sides[1].name().into(), old, new, kind });
            let [old, new] = [0, 1].map(|side| Some(text::line(sides[side], nodes[side]?)));
            let remark = if kind == "weights" { "  # other weights" } else { "" };
            self.rows.extend(heading.take().into_iter().chain([Row::Changed(old, new.map(|new| new + remark))]));
        }
        Ok(())
    }
}

/// What a caller of the model sees.
fn signatures(model: &Model) -> Vec<(&String, [Vec<&String>; 2])> {
    let each = model.signatures.iter().map(|each| {
        (&each.key, [&each.inputs, &each.outputs].map(|ports| ports.iter().map(|(name, _)| name).sorted().collect()))
    });
    each.sorted().collect()
}

/// Pairs up places in two lists: those with equal keys and, in between, those of one kind.
fn paired<K, L>(keys: &[Vec<K>; 2], kinds: &[Vec<L>; 2], deadline: Instant) -> Vec<[Option<usize>; 2]>
where
    K: Ord + std::hash::Hash,
    L: Ord + std::hash::Hash,
{
    let mut pairs = Vec::new();
    for step in capture_diff_slices_deadline(Algorithm::Myers, &keys[0], &keys[1], Some(deadline)) {
        let (old, new) = (step.old_range(), step.new_range());
        for inner in capture_diff_slices_deadline(
            Algorithm::Myers,
            &kinds[0][old.clone()],
            &kinds[1][new.clone()],
            Some(deadline),
        ) {
            let olds = inner.old_range().map(|place| Some(old.start + place));
            let news = inner.new_range().map(|place| Some(new.start + place));
            match inner.tag() {
                DiffTag::Equal => pairs.extend(olds.zip(news).map(<[_; 2]>::from)),
                _ => pairs.extend(olds.map(|old| [old, None]).chain(news.map(|new| [None, new]))),
            }
        }
    }
    pairs
}

/// All of a node that is held in memory, but for names and for where its operands come from.
fn key(wiring: Wiring, node: usize) -> String {
    let describe = |tensor: &Tensor| {
        let quantization = tensor.quantization.map(|quantization| match quantization {
            Quantization::PerChannel { axis, .. } => format!("axis {axis}"),
            Quantization::PerBlock { block_size, zero_points, .. } => {
                format!("block {block_size} {}", zero_points.is_some())
            }
            other => format!("{other:?}"),
        });
        let flags = [tensor.is_constant(), tensor.is_variable, tensor.is_sparse];
        format!("{} {quantization:?} {flags:?}", tensor.type_text())
    };
    let tensors = &wiring.subgraph.tensors;
    let reads = wiring.reads(node).into_iter().map(|read| read.map(|tensor| describe(&tensors[tensor]))).collect_vec();
    let results = wiring.results(node).iter().map(|&tensor| describe(&tensors[tensor])).join(",");
    let options = wiring
        .subgraph
        .ops
        .get(node)
        .map(|op| (op.version, op.custom_options.bytes, op.options.0.iter().map(|(_, value)| value).join(",")));
    format!("{} {reads:?} {results} {options:?}", wiring.kind(node))
}

/// Whether it reads from another node than before. One that has gone is a change already.
fn is_rewired(sides: [Wiring; 2], [old, new]: [usize; 2], partners: &HashMap<usize, usize>) -> bool {
    let mut operands = sides[0].operands(old).into_iter().zip(sides[1].operands(new));
    operands.any(|((before, port), after)| partners.get(&before).is_some_and(|&partner| (partner, port) != after))
}

/// The bytes in the file that belong to a node: its constants, their scales, and its options.
fn stored(wiring: Wiring, node: usize) -> Vec<Stored> {
    let tensors = &wiring.subgraph.tensors;
    let of_tensor = |index: usize| {
        let data = |index: usize| tensors[index].data.unwrap_or_default();
        match tensors[index].quantization {
            Some(Quantization::PerChannel { scales, zero_points, .. }) => vec![data(index), scales, zero_points],
            Some(Quantization::PerBlock { scales, zero_points, .. }) => {
                [index, scales].into_iter().chain(zero_points).map(data).collect()
            }
            _ => vec![data(index)],
        }
    };
    let own = wiring.reads(node).into_iter().flatten().chain(wiring.results(node).iter().copied());
    let mut all = own.flat_map(of_tensor).collect_vec();
    if let Part::Op(op) = wiring.part(node) {
        let options = op
            .options
            .0
            .iter()
            .filter_map(|(_, value)| if let Value::Bytes(stored) = value { Some(*stored) } else { None });
        all.extend(options.chain([op.custom_options]));
    }
    all
}
