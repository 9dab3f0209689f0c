//! Which computations each instruction calls, and which instructions call each computation.

use super::{Computation, Instruction, Module};

/// The attributes that name computations.
pub(crate) const CALLS: [&str; 11] = [
    "calls",
    "to_apply",
    "body",
    "condition",
    "select",
    "scatter",
    "true_computation",
    "false_computation",
    "branch_computations",
    "called_computations",
    "comparator",
];

/// An instruction names a computation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub caller: u32,
    /// `None` if the text lacks it.
    pub callee: Option<u32>,
    /// Indexes `CALLS`.
    pub key: u8,
}

#[derive(Debug)]
pub(crate) struct CallGraph {
    /// Each callee with one of its callers, in order.
    callers: Vec<(u32, u32)>,
    /// By computation, where its part of `callers` starts.
    starts: Vec<u32>,
    /// By computation, the fusion whose body it is.
    fusions: Vec<Option<u32>>,
    bottom_up: Vec<usize>,
}

impl CallGraph {
    fn of(module: &Module) -> Self {
        let count = module.computations.len();
        let mut callers: Vec<_> = module.links.iter().filter_map(|link| Some((link.callee?, link.caller))).collect();
        callers.sort_unstable();
        let (mut starts, mut fusions) = (vec![0; count], vec![None; count]);
        for (place, &(callee, caller)) in callers.iter().enumerate().rev() {
            starts[callee as usize] = place as u32;
            if matches!(Instruction { module, index: caller as usize }.opcode(), "fusion" | "fusion-start") {
                fusions[callee as usize] = Some(caller);
            }
        }
        Self { callers, starts, fusions, bottom_up: module.callees_first(0..count) }
    }
}

impl Module {
    fn call_graph(&self) -> &CallGraph {
        self.call_graph.get_or_init(|| CallGraph::of(self))
    }

    /// Each computation after those that it calls.
    pub fn bottom_up(&self) -> Vec<Computation<'_>> {
        self.call_graph().bottom_up.iter().map(|&index| Computation { module: self, index }).collect()
    }

    pub(crate) fn bottom_up_from(&self, starts: impl Iterator<Item = usize>) -> Vec<Computation<'_>> {
        self.callees_first(starts).into_iter().map(|index| Computation { module: self, index }).collect()
    }

    fn callees_first(&self, starts: impl Iterator<Item = usize>) -> Vec<usize> {
        post_order(starts, self.computations.len(), |index| {
            Computation { module: self, index }.links().iter().filter_map(|link| Some(link.callee? as usize))
        })
    }
}

/// What `starts` lead to, each after what it leads to, with no recursion.
pub(crate) fn post_order<Next: IntoIterator<Item = usize, IntoIter: DoubleEndedIterator>>(
    starts: impl Iterator<Item = usize>,
    count: usize,
    next: impl Fn(usize) -> Next,
) -> Vec<usize> {
    let (mut order, mut pending) = (Vec::new(), Vec::new());
    let mut is_seen = vec![false; count];
    for start in starts {
        pending.push((start, false));
        while let Some((index, is_leaving)) = pending.pop() {
            if is_leaving {
                order.push(index);
            } else if !std::mem::replace(&mut is_seen[index], true) {
                pending.push((index, true));
                pending.extend(next(index).into_iter().rev().map(|index| (index, false)));
            }
        }
    }
    order
}

impl<'m> Computation<'m> {
    fn links(self) -> &'m [Link] {
        &self.module.links[self.data().links.range()]
    }

    /// Those of its instructions that name a computation.
    pub(crate) fn calls(self) -> impl Iterator<Item = Instruction<'m>> {
        let by_caller = self.links().chunk_by(|a, b| a.caller == b.caller);
        by_caller.map(move |links| Instruction { module: self.module, index: links[0].caller as usize })
    }

    pub fn callers(self) -> impl Iterator<Item = Instruction<'m>> {
        let graph = self.module.call_graph();
        let from_start = graph.callers[graph.starts[self.index] as usize..].iter();
        let own = from_start.take_while(move |(callee, _)| *callee as usize == self.index);
        own.map(move |&(_, caller)| Instruction { module: self.module, index: caller as usize })
    }

    /// The fusion whose body this is.
    pub fn fusion(self) -> Option<Instruction<'m>> {
        self.module.instruction(self.module.call_graph().fusions[self.index]? as usize)
    }
}

impl<'m> Instruction<'m> {
    fn links(self) -> impl Iterator<Item = &'m Link> {
        let from_first = self.module.links[self.data().first_link as usize..].iter();
        from_first.take_while(move |link| link.caller as usize == self.index)
    }

    /// Each with the attribute that names it.
    pub fn callees(self) -> impl Iterator<Item = (&'m str, Computation<'m>)> {
        self.links().filter_map(move |link| {
            Some((CALLS[usize::from(link.key)], self.module.computation(link.callee? as usize)?))
        })
    }

    pub(crate) fn callee(self, key: &str) -> Option<Computation<'m>> {
        self.callees().find(|(named_by, _)| *named_by == key).map(|(_, callee)| callee)
    }

    /// Whether it names a computation that the text does not have.
    pub(crate) fn lacks_a_callee(self) -> bool {
        self.links().any(|link| link.callee.is_none())
    }

    /// The outermost fusion that holds it, or else itself.
    pub fn outside_fusions(self) -> Self {
        std::iter::successors(Some(self), |inner| inner.computation().fusion())
            .take(tfx_proto::MAX_DEPTH)
            .last()
            .unwrap_or(self)
    }
}
