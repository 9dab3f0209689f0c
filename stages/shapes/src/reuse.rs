//! Keeps calls that multiply from multiplying the work.
//!
//! At first each call is walked anew, which leaves the fullest trace. Later, calls with equal arguments share a walk.
//! If even those walks are too many, a function is walked with what holds of all its further calls.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_model::{DType, Model};

use crate::trace::{Cause, Origin, Place};
use crate::walk::{Frame, MAX_TURNS, Walker, identity};
use crate::{Content, TensorInfo};

/// The visits after which walks are shared, and those after which arguments are merged: for each node, and to spare.
const SHARED_AFTER: (usize, usize) = (2, 20_000);
const MERGED_AFTER: (usize, usize) = (20, 300_000);

pub struct Reuse {
    nodes: usize,
    /// By the hash of a function and its arguments.
    walks: FxHashMap<u64, Walked>,
    /// By function: what holds of the arguments that were merged, and the number of walks with those.
    merged: FxHashMap<usize, (Vec<TensorInfo>, usize)>,
}

struct Walked {
    frame: Rc<Frame>,
    /// Each size is traced straight to an argument, or to its source inside the call.
    results: Vec<TensorInfo>,
    names: Names,
}

/// What equal arguments may still differ in, numbered in the order in which it first appears.
#[derive(Default)]
struct Names {
    run_time_sizes: FxHashMap<u64, usize>,
    origins: FxHashMap<Origin, usize>,
}

impl Reuse {
    pub fn new(model: &Model) -> Self {
        let nodes = model.functions.iter().map(|function| function.nodes.len()).sum();
        Self { nodes, walks: FxHashMap::default(), merged: FxHashMap::default() }
    }
}

impl Walker<'_> {
    /// The frame and the results of one call.
    pub fn run(&mut self, function: usize, call: u64, mut arguments: Vec<TensorInfo>) -> (Rc<Frame>, Vec<TensorInfo>) {
        if !self.is_past(SHARED_AFTER) {
            return self.run_anew(function, call, arguments);
        }
        let (mut key, mut names) = describe(function, &arguments);
        if self.is_past(MERGED_AFTER) && !self.reuse.walks.contains_key(&key) {
            self.gave_up = true;
            self.merge(function, call, &mut arguments);
            (key, names) = describe(function, &arguments);
        }
        if let Some(walked) = self.reuse.walks.get(&key) {
            return (walked.frame.clone(), walked.results_for(call, &names));
        }
        if let Some((_, walks)) = self.reuse.merged.get_mut(&function) {
            *walks += 1;
        }
        let start = self.trace.len();
        let (frame, results) = self.run_anew(function, call, arguments);
        let mut kept = results.clone();
        kept.iter_mut().for_each(|info| retrace(info, &mut |origin| self.trace.entry(origin, start)));
        self.reuse.walks.insert(key, Walked { frame: frame.clone(), results: kept, names });
        (frame, results)
    }

    fn is_past(&self, (per_node, spare): (usize, usize)) -> bool {
        self.visits > self.reuse.nodes * per_node + spare
    }

    fn run_anew(&mut self, function: usize, call: u64, arguments: Vec<TensorInfo>) -> (Rc<Frame>, Vec<TensorInfo>) {
        let callee = &self.model.functions[function];
        let fed = callee.inputs.iter().zip(arguments).map(|(input, info)| {
            let is_bare_handle = input.dtype == DType::RESOURCE && info.content == Content::Unknown;
            (input.tensor, if is_bare_handle { crate::rules::argument(&callee.graph[input.tensor.node]) } else { info })
        });
        let frame = self.walk(function, call, fed.collect());
        let results = callee.outputs.iter().map(|output| frame.info(output.tensor).clone()).collect();
        (Rc::new(frame), results)
    }

    /// Leaves of `arguments` what they share with those that were merged before.
    fn merge(&mut self, function: usize, call: u64, arguments: &mut Vec<TensorInfo>) {
        let (common, walks) = self.reuse.merged.entry(function).or_insert_with(|| (arguments.clone(), 0));
        for (common, argument) in common.iter_mut().zip(&*arguments) {
            *common = if *walks < MAX_TURNS { argument.join(common) } else { TensorInfo::UNKNOWN };
        }
        arguments.clone_from(common);
        for (argument, input) in arguments.iter_mut().zip(&self.model.functions[function].inputs) {
            self.settle(argument, Place { function, tensor: input.tensor }, call, Cause::Varies);
        }
    }
}

impl Walked {
    /// A size that only the run of one call tells is not that of another.
    fn results_for(&self, call: u64, names: &Names) -> Vec<TensorInfo> {
        let (sizes, origins) = (in_order(&names.run_time_sizes), in_order(&names.origins));
        let mut rename = |size| self.names.run_time_sizes.get(&size).map_or(identity((call, size)), |&at| sizes[at]);
        let mut results = self.results.clone();
        for info in &mut results {
            info.each_dim(&mut |dim| dim.rename(&mut rename));
            retrace(info, &mut |origin| self.names.origins.get(&origin).map_or(origin, |&at| origins[at]));
        }
        results
    }
}

fn in_order<T: Copy>(numbered: &FxHashMap<T, usize>) -> Vec<T> {
    numbered.iter().sorted_by_key(|(_, number)| **number).map(|(name, _)| *name).collect()
}

fn retrace(info: &mut TensorInfo, to: &mut dyn FnMut(Origin) -> Origin) {
    info.each_dim(&mut |dim| dim.from = [dim.from[0].map(&mut *to), None]);
    info.unranked = info.unranked.map(to);
}

/// A hash that is the same for calls that must give the same results, but for the names.
fn describe(function: usize, arguments: &[TensorInfo]) -> (u64, Names) {
    fn number<T: Eq + Hash>(numbered: &mut FxHashMap<T, usize>, name: T) -> usize {
        let next = numbered.len();
        *numbered.entry(name).or_insert(next)
    }
    let (mut hasher, mut names) = (DefaultHasher::new(), Names::default());
    function.hash(&mut hasher);
    for mut argument in arguments.iter().cloned() {
        hash_kind(&argument, &mut hasher);
        argument.unranked.map(|origin| number(&mut names.origins, origin)).hash(&mut hasher);
        argument.each_dim(&mut |dim| {
            dim.rename(&mut |size| number(&mut names.run_time_sizes, size) as u64);
            (&*dim, dim.from[0].map(|origin| number(&mut names.origins, origin))).hash(&mut hasher);
        });
    }
    (hasher.finish(), names)
}

/// All of `info` but its sizes and integers.
fn hash_kind(info: &TensorInfo, hasher: &mut DefaultHasher) {
    (info.dtype, info.shape.as_ref().map(Vec::len), std::mem::discriminant(&info.content)).hash(hasher);
    let parts = match &info.content {
        Content::Unknown => return,
        Content::Integers(values) => return values.len().hash(hasher),
        Content::Floats(values) => return values.iter().map(|value| value.to_bits()).collect_vec().hash(hasher),
        Content::Handle(parts) => parts.iter().collect_vec(),
        Content::List(list) => list.written.iter().chain([&list.declared]).collect(),
    };
    parts.len().hash(hasher);
    parts.into_iter().for_each(|part| hash_kind(part, hasher));
}
