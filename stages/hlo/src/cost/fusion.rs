//! The bytes of a fusion, which reads only the slices that it takes, and writes only what it updates in place.

use itertools::Itertools;
use smallvec::SmallVec;

use super::traffic::{shallow_size, sum};
use crate::shape::{elements, tuple_elements};
use crate::{Computation, Instruction, arrays, size_of, threads};

/// Tuples that nest deeper than this are taken as read whole.
const MAX_DEPTH: usize = 32;

#[derive(Clone)]
pub struct Traffic {
    pub bytes: u64,
    /// What it reads of each parameter, in order.
    reads: Vec<u64>,
}

/// An instruction takes a value as one of its operands.
#[derive(Clone, Copy)]
struct Use<'m> {
    /// The index of the value.
    used: usize,
    user: Instruction<'m>,
    place: usize,
    /// Such as `#0`, if it takes only that element.
    tuple_read: &'m str,
}

struct Body<'a, 'm> {
    /// In the order of what is used, and then of the users.
    uses: Vec<Use<'m>>,
    /// By computation, for the fusions inside this one.
    inner: &'a [Option<Traffic>],
}

impl Traffic {
    /// By each of a module's `count` computations, for those of `bottom_up` that are a fusion's body.
    pub fn of_all(bottom_up: &[Computation], count: usize) -> Vec<Option<Self>> {
        let bodies = bottom_up.iter().copied().filter(|each| each.fusion().is_some());
        let holds_fusions = |body: &Computation| body.calls().any(|each| each.opcode() == "fusion");
        let (outer, innermost): (Vec<_>, Vec<_>) = bodies.partition(holds_fusions);
        let (mut of_innermost, mut all) = (vec![None; innermost.len()], vec![None; count]);
        threads::fill(&mut of_innermost, |index, slot| *slot = Some(Self::of(innermost[index], &[])));
        for (body, traffic) in innermost.iter().zip(of_innermost) {
            all[body.index] = traffic;
        }
        for body in outer {
            all[body.index] = Some(Self::of(body, &all));
        }
        all
    }

    fn of(computation: Computation, inner: &[Option<Traffic>]) -> Self {
        let mut body = Body { uses: Vec::with_capacity(2 * computation.instructions().len()), inner };
        for user in computation.instructions() {
            for (place, (operand, tuple_read)) in user.operands().zip(user.tuple_reads()).enumerate() {
                if matches!(operand.opcode(), "parameter" | "get-tuple-element" | "fusion") {
                    body.uses.push(Use { used: operand.index, user, place, tuple_read });
                }
            }
        }
        body.uses.sort_by_key(|each| each.used);
        let parameters = computation.parameters().sorted_by_key(|(number, _)| *number);
        let reads = parameters.map(|(_, each)| body.read_of_leaves(each, each.shape(), "", 0)).collect_vec();
        // A single number is part of the code.
        let is_long = |shape: &str| match shape.starts_with('(') {
            true => arrays(shape).any(|array| array.elements() > 1),
            false => elements(shape) > 1,
        };
        let is_stored = |each: &Instruction| each.opcode() == "constant" && is_long(each.shape());
        let constants = computation.instructions().filter(is_stored).map(|each| size_of(each.shape()));
        let written = computation.root().map_or(0, written);
        Self { bytes: sum(reads.iter().copied().chain(constants).chain([written])), reads }
    }
}

fn written(root: Instruction) -> u64 {
    let of = |each: Instruction, shape| {
        size_of(if each.opcode() == "dynamic-update-slice" { each.operand_shape(1) } else { shape })
    };
    let shapes = root.operand_shapes();
    if root.opcode() == "tuple" && shapes.len() == root.operands().len() {
        sum(root.operands().zip(shapes).map(|(each, shape)| of(each, shape)))
    } else {
        of(root, root.shape())
    }
}

impl<'m> Body<'_, 'm> {
    fn uses_of(&self, value: Instruction) -> &[Use<'m>] {
        let from_first = &self.uses[self.uses.partition_point(|each| each.used < value.index)..];
        &from_first[..from_first.partition_point(|each| each.used == value.index)]
    }

    /// Of each array in `shape`, which is that of the element of `value` at `path`.
    fn read_of_leaves(&self, value: Instruction<'m>, shape: &str, path: &str, depth: usize) -> u64 {
        let uses = self.uses_of(value);
        let Some(elements) = tuple_elements(shape) else {
            return match uses.iter().copied().filter(|each| each.tuple_read == path).collect::<SmallVec<[_; 4]>>() {
                // XLA charges the tuple's pointers for an element that nothing takes out of it.
                taken if taken.is_empty() && !path.is_empty() => self.read(value.shape(), uses),
                taken => self.read(shape, &taken),
            };
        };
        if depth > MAX_DEPTH {
            return size_of(shape);
        }
        let getters = uses.iter().filter(|each| each.user.opcode() == "get-tuple-element" && each.tuple_read == path);
        let getters = getters.filter_map(|each| Some((each.user.number("index")?, each.user))).into_group_map();
        sum(elements.enumerate().map(|(index, element)| match getters.get(&index) {
            Some(getters) => self.read_of_leaves(getters[0], element, "", depth + 1),
            None => self.read_of_leaves(value, element, &format!("{path}#{index}"), depth + 1),
        }))
    }

    fn read(&self, shape: &str, uses: &[Use<'m>]) -> u64 {
        let whole = shallow_size(shape);
        let mut is_shared = false;
        let by_user = uses.chunk_by(|a, b| a.user.index == b.user.index).map(|uses| match uses[0].user.opcode() {
            "fusion" => sum(uses.iter().map(|&each| self.read_by_fusion(each))),
            "broadcast" | "reshape" => whole,
            _ => part_taken(uses[0]).unwrap_or_else(|| once(&mut is_shared, whole)),
        });
        sum(by_user)
    }

    /// If the inner fusion's root takes the value directly, slices of that fusion count as slices of the value.
    fn read_by_fusion(&self, Use { user: fusion, place, .. }: Use<'m>) -> u64 {
        let Some(body) = fusion.callee("calls") else { return 0 };
        let inside =
            self.inner.get(body.index).and_then(|inner| inner.as_ref()?.reads.get(place)).copied().unwrap_or(0);
        let first = body.root().and_then(|root| root.operands().next());
        let is_direct = first.is_none_or(|first| first.parameter_number() == Some(place));
        let mut is_shared = false;
        let by_user = self.uses_of(fusion).chunk_by(|a, b| a.user.index == b.user.index).map(|uses| {
            match (is_direct, part_taken(uses[0]), uses[0].user.opcode()) {
                (true, Some(part), _) => part,
                (true, _, "dynamic-slice" | "dynamic-update-slice") => {
                    once(&mut is_shared, shallow_size(fusion.shape()))
                }
                _ => once(&mut is_shared, inside),
            }
        });
        sum(by_user)
    }
}

/// `None` if it takes the whole.
fn part_taken(Use { user, place, .. }: Use) -> Option<u64> {
    match (user.opcode(), place) {
        ("slice" | "dynamic-slice", 0) => Some(size_of(user.shape())),
        ("dynamic-update-slice", 0) => Some(0),
        _ => None,
    }
}

/// The users that take a whole value share one read of it.
fn once(is_shared: &mut bool, bytes: u64) -> u64 {
    if std::mem::replace(is_shared, true) { 0 } else { bytes }
}
