//! The shapes of a function, and of all that it calls.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tfx_model::{Model, NodeId, Tensor};

use crate::trace::{Cause, Hop, Place, Trace};
use crate::walk::{Call, Frame, Walker};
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
    /// Whether calls and loops multiplied past all reason, so that less is known of some than could be.
    pub gave_up: bool,
    pub trace: Trace,
}

impl Inference {
    pub fn new(model: &Model, function: usize, inputs: Vec<(Tensor, TensorInfo)>) -> Self {
        let mut walker = Walker::new(model);
        let mut inference = Self::default();
        let mut seen = FxHashSet::default();
        let mut run = |inference: &mut Self, function, inputs| {
            let frame = Rc::new(walker.root(function, inputs));
            inference.absorb(&mut walker, &mut seen, Call { frame, is_taken: true });
        };
        run(&mut inference, function, inputs);
        // A dataset's function, say, is named but not called.
        let named = model.functions[function].iter().flat_map(|(_, node)| node.callees());
        for callee in model.reachable(named).into_iter().filter_map(|callee| model.library_index(&callee.name)) {
            if !inference.infos.contains_key(&callee) {
                run(&mut inference, callee, Vec::new());
            }
        }
        Self { gave_up: walker.gave_up, trace: walker.trace, ..inference }
    }

    fn absorb(&mut self, walker: &mut Walker, seen: &mut FxHashSet<(usize, bool)>, Call { frame, is_taken }: Call) {
        if !seen.insert((frame.serial, is_taken)) {
            return;
        }
        let Frame { function, infos, calls, mismatches, .. } = Rc::unwrap_or_clone(frame);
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
        for (node, mismatch) in mismatches.into_iter().filter(|_| is_taken) {
            self.mismatches.entry((function, node)).or_insert(mismatch);
        }
        for call in calls.into_values().flatten() {
            self.absorb(walker, seen, Call { is_taken: is_taken && call.is_taken, ..call });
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
