//! The shapes of a function, and of all that it calls.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tfx_model::{Model, NodeId, Tensor};

use crate::trace::{Cause, Hop, Place, Trace};
use crate::walk::{Frame, Walker};
use crate::{Dim, TensorInfo};

/// Operands that do not fit a node's op.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub function: usize,
    pub node: NodeId,
    pub message: String,
    pub operands: Vec<(Tensor, TensorInfo)>,
    /// The sizes that clash.
    pub dims: Vec<Dim>,
}

#[derive(Debug, Default)]
pub struct Inference {
    /// By function, node and port. For a function with several calls, what holds in all of them.
    infos: FxHashMap<usize, Vec<Vec<TensorInfo>>>,
    /// Those of each function's first call.
    arguments: FxHashMap<usize, Vec<TensorInfo>>,
    mismatches: BTreeMap<(usize, NodeId), Mismatch>,
    /// Whether calls and loops multiplied past all reason, so that some were left unknown.
    pub gave_up: bool,
    pub trace: Trace,
}

impl Inference {
    pub fn new(model: &Model, function: usize, inputs: Vec<(Tensor, TensorInfo)>) -> Self {
        let mut walker = Walker::new(model);
        let mut inference = Self::default();
        let root = walker.root(function, inputs);
        inference.absorb(&mut walker, root);
        // A dataset's function, say, is named but not called.
        let named = model.functions[function].iter().flat_map(|(_, node)| node.callees());
        for callee in model.reachable(named).into_iter().filter_map(|callee| model.library_index(&callee.name)) {
            if !inference.infos.contains_key(&callee) {
                let frame = walker.root(callee, Vec::new());
                inference.absorb(&mut walker, frame);
            }
        }
        Self { gave_up: walker.is_over_budget(), trace: walker.trace, ..inference }
    }

    fn absorb(&mut self, walker: &mut Walker, frame: Frame) {
        let Frame { function, infos, calls, mismatches, .. } = frame;
        match self.infos.get_mut(&function) {
            None => {
                let inputs = walker.model.functions[function].inputs.iter().map(|input| input.tensor);
                let arguments =
                    inputs.map(|input| infos[input.node.index()].get(input.port).cloned().unwrap_or_default());
                self.arguments.insert(function, arguments.collect());
                self.infos.insert(function, infos);
            }
            Some(known) => {
                for (node, (known, new)) in known.iter_mut().zip(infos).enumerate() {
                    for (port, (known, new)) in known.iter_mut().zip(new).enumerate().filter(|(_, (a, b))| *a != b) {
                        *known = known.join(&new);
                        let place = Place { function, tensor: Tensor { node: NodeId::new(node), port } };
                        walker.settle(known, place, 0, Cause::Varies);
                    }
                }
            }
        }
        for (node, mismatch) in mismatches {
            self.mismatches.entry((function, node)).or_insert(mismatch);
        }
        for callee in calls.into_values().flatten() {
            self.absorb(walker, callee);
        }
    }

    pub fn info(&self, Place { function, tensor }: Place) -> &TensorInfo {
        static UNKNOWN: TensorInfo = TensorInfo::UNKNOWN;
        let outputs = self.infos.get(&function).and_then(|nodes| nodes.get(tensor.node.index()));
        outputs.and_then(|outputs| outputs.get(tensor.port)).unwrap_or(&UNKNOWN)
    }

    pub fn mismatches(&self) -> impl Iterator<Item = &Mismatch> {
        self.mismatches.values()
    }

    pub fn mismatch(&self, function: usize, node: NodeId) -> Option<&Mismatch> {
        self.mismatches.get(&(function, node))
    }

    /// What `function` is first called with.
    pub fn arguments(&self, function: usize) -> Option<&[TensorInfo]> {
        self.arguments.get(&function).map(Vec::as_slice)
    }

    /// The way back from one size of a tensor, or with no axis, from its unknown rank.
    pub fn why(&self, place: Place, axis: Option<usize>) -> Vec<Hop<'_>> {
        let info = self.info(place);
        self.trace.hops(axis.map_or(info.unranked, |axis| info.shape.as_ref()?.get(axis)?.from[0]))
    }
}
