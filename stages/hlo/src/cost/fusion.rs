//! The bytes of a fusion, which reads only the slices that it takes, and writes only what it updates in place.

use itertools::Itertools;

use super::traffic::{shallow_size, sum};
use crate::shape::tuple_elements;
use crate::{Computation, Instruction, arrays, size_of};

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
    user: Instruction<'m>,
    place: usize,
    /// Such as `#0`, if it takes only that element.
    tuple_read: &'m str,
}

struct Body<'a, 'm> {
    /// By the position of what is used.
    uses: Vec<Vec<Use<'m>>>,
    /// By computation, for the fusions inside this one.
    inner: &'a [Option<Traffic>],
}

impl Traffic {
    pub fn of(computation: Computation, inner: &[Option<Traffic>]) -> Self {
        let mut body = Body { uses: vec![Vec::new(); computation.instructions().len()], inner };
        for user in computation.instructions() {
            for (place, (operand, tuple_read)) in user.operands().zip(user.tuple_reads()).enumerate() {
                body.uses[operand.position()].push(Use { user, place, tuple_read });
            }
        }
        let parameters = computation.parameters().sorted_by_key(|(number, _)| *number);
        let reads = parameters.map(|(_, each)| body.read_of_leaves(each, each.shape(), "", 0)).collect_vec();
        // A single number is part of the code.
        let is_stored =
            |each: &Instruction| each.opcode() == "constant" && arrays(each.shape()).any(|array| array.elements() > 1);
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
    /// Of each array in `shape`, which is that of the element of `value` at `path`.
    fn read_of_leaves(&self, value: Instruction<'m>, shape: &str, path: &str, depth: usize) -> u64 {
        let uses = &self.uses[value.position()];
        let Some(elements) = tuple_elements(shape) else {
            return match uses.iter().copied().filter(|each| each.tuple_read == path).collect_vec() {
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
        let inside = self.inner[body.index].as_ref().and_then(|inner| inner.reads.get(place)).copied().unwrap_or(0);
        let first = body.root().and_then(|root| root.operands().next());
        let is_direct = first.is_none_or(|first| first.parameter_number() == Some(place));
        let mut is_shared = false;
        let by_user = self.uses[fusion.position()].chunk_by(|a, b| a.user.index == b.user.index).map(|uses| {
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
