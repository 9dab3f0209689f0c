//! A module: its text, and where each computation and instruction lies in it.

mod calls;
pub(crate) mod frames;
mod instruction;
mod list;
mod names;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use self::calls::CallGraph;
pub(crate) use self::calls::{CALLS, Link, post_order};
pub use self::frames::users_files;
pub use self::instruction::without_metadata;
pub(crate) use self::list::List;
pub(crate) use self::names::Names;

/// Bytes of the text and then of `Module::implied`, or entries of a list. Text is limited to 4 GiB.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span(pub u32, pub u32);

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct InstructionData {
    pub name: Span,
    pub shape: Span,
    pub opcode: Span,
    pub arguments: Span,
    pub attributes: Span,
    pub operands: Span,
    /// The first of its entries of `Module::links`, if it has any.
    pub first_link: u32,
    pub computation: u32,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ComputationData {
    pub name: Span,
    pub instructions: Span,
    pub links: Span,
    pub root: u32,
    pub lines: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Problem {
    /// From 1.
    pub line: usize,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Module {
    pub text: Arc<String>,
    /// What is not read, and what the text refers to but lacks.
    pub problems: Vec<Problem>,
    pub(crate) unread: Option<Problem>,
    /// The names and shapes that the text leaves to the reader.
    pub(crate) implied: String,
    pub(crate) name: Span,
    /// The header's entries of `attributes`.
    pub(crate) header: Span,
    pub(crate) entry: usize,
    pub(crate) is_entry_marked: bool,
    pub(crate) computations: List<ComputationData>,
    pub(crate) instructions: List<InstructionData>,
    pub(crate) attributes: List<[Span; 2]>,
    pub(crate) operands: List<u32>,
    /// By instruction, the operands that the text lacks: the place of each, and the shape that is written beside it.
    pub(crate) absent: FxHashMap<u32, Vec<(usize, Span)>>,
    /// Whether any operand takes an element of a tuple, as `x#0` does.
    pub(crate) has_tuple_reads: bool,
    /// How many computations, and how many of their instructions, are written inside an attribute. They come last.
    pub(crate) inline: (usize, usize),
    /// Those instructions by their line.
    pub(crate) inline_lines: FxHashMap<u32, usize>,
    /// The rows of `FileNames`, `FunctionNames`, `FileLocations` and `StackFrames`.
    pub(crate) tables: [Vec<Span>; 4],
    /// Of the computations.
    pub(crate) names: Names,
    /// In the order of their callers.
    pub(crate) links: Vec<Link>,
    pub(crate) call_graph: OnceLock<CallGraph>,
}

#[derive(Clone, Copy)]
pub struct Computation<'m> {
    module: &'m Module,
    pub index: usize,
}

#[derive(Clone, Copy)]
pub struct Instruction<'m> {
    module: &'m Module,
    /// Among all the module's.
    pub index: usize,
}

pub(crate) const TABLES: [&str; 4] = ["FileNames", "FunctionNames", "FileLocations", "StackFrames"];

impl Span {
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

impl Module {
    #[inline]
    pub(crate) fn at(&self, span: Span) -> &str {
        match (span.0 as usize).checked_sub(self.text.len()) {
            None => self.text.get(span.range()),
            Some(start) => self.implied.get(start..start + span.range().len()),
        }
        .unwrap_or_default()
    }

    /// Keeps a text that the module does not spell out. The span is empty if there is no room.
    pub(crate) fn imply(&mut self, text: &str) -> Span {
        let start = self.text.len() + self.implied.len();
        // Each tuple of two tuples doubles the length of a shape.
        let has_room = self.implied.len() + text.len() < (1 << 24) + 16 * self.text.len();
        let Some(end) = u32::try_from(start + text.len()).ok().filter(|_| has_room) else { return Span::default() };
        self.implied.push_str(text);
        Span(start as u32, end)
    }

    /// Of two with one name, the later is found.
    pub(crate) fn add_computation(&mut self, computation: ComputationData) {
        let mut names = std::mem::take(&mut self.names);
        self.computations.push(computation);
        let name_of = |index: u32| self.at(self.computations[index as usize].name).as_bytes();
        names.insert(self.computations.len() as u32 - 1, name_of);
        self.names = names;
    }

    fn pairs(&self, entries: Span) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.attributes[entries.range()].iter().map(|&[key, value]| (self.at(key), self.at(value)))
    }

    pub fn name(&self) -> &str {
        self.at(self.name)
    }

    pub fn header(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs(self.header)
    }

    pub(crate) fn header_field(&self, key: &str) -> Option<&str> {
        self.header().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// The first reason why figures about it would be wrong.
    pub fn damage(&self) -> Option<Problem> {
        self.problems.first().cloned().or_else(|| self.unread())
    }

    /// The first line that is not HLO. A fragment has problems, since it lacks things, but it has no such line.
    pub fn unread(&self) -> Option<Problem> {
        let empty =
            || self.instructions.is_empty().then(|| Problem { line: 1, message: "it has no instructions".into() });
        self.unread.clone().or_else(empty)
    }

    /// How many devices each run it.
    pub fn device_count(&self) -> u64 {
        let counts = self.header().filter(|(key, _)| matches!(*key, "num_partitions" | "replica_count"));
        counts.filter_map(|(_, count)| count.parse().ok()).fold(1, u64::saturating_mul)
    }

    pub fn is_scheduled(&self) -> bool {
        self.header().any(|pair| pair == ("is_scheduled", "true"))
    }

    pub fn computations(&self) -> impl ExactSizeIterator<Item = Computation<'_>> + DoubleEndedIterator + Clone {
        (0..self.computations.len()).map(|index| Computation { module: self, index })
    }

    pub fn instructions(&self) -> impl ExactSizeIterator<Item = Instruction<'_>> + DoubleEndedIterator + Clone {
        (0..self.instructions.len()).map(|index| Instruction { module: self, index })
    }

    pub fn computation(&self, index: usize) -> Option<Computation<'_>> {
        (index < self.computations.len()).then_some(Computation { module: self, index })
    }

    pub fn instruction(&self, index: usize) -> Option<Instruction<'_>> {
        (index < self.instructions.len()).then_some(Instruction { module: self, index })
    }

    /// The one that is marked so, or else the last.
    pub fn entry(&self) -> Option<Computation<'_>> {
        self.computation(self.entry)
    }

    pub fn find_computation(&self, name: &str) -> Option<Computation<'_>> {
        let name_of = |index: u32| self.at(self.computations[index as usize].name).as_bytes();
        self.computation(
            self.names.find(name.trim_start_matches('%').trim_end_matches(':').as_bytes(), name_of)? as usize
        )
    }

    /// Of several with one name, the one nearest the entry.
    pub fn find(&self, name: &str) -> Option<Instruction<'_>> {
        let outer = self.instructions.len() - self.inline.1;
        let mut all = self.instructions().take(outer).rev().chain(self.instructions().skip(outer));
        all.find(|instruction| instruction.name() == name.trim_start_matches('%'))
    }

    /// By instruction, whether it is in one of `computations`, and another of them has an instruction of its name.
    pub fn namesakes(&self, computations: &[Computation]) -> Vec<bool> {
        let mut has_namesake = vec![false; self.instructions.len()];
        let name_of = |index: u32| self.at(self.instructions[index as usize].name).as_bytes();
        // The names of the largest need no table, since nothing comes after them.
        let largest = computations.iter().max_by_key(|each| each.instructions().len());
        let others = computations.iter().filter(|each| largest.is_some_and(|largest| largest.index != each.index));
        let mut names = Names::with_capacity(others.clone().map(|each| each.instructions().len()).sum());
        let mut mark = |index: usize, other: Option<u32>| {
            if let Some(other) = other {
                (has_namesake[index], has_namesake[other as usize]) = (true, true);
            }
        };
        for each in others.flat_map(|each| each.instructions()) {
            mark(each.index, names.insert(each.index as u32, name_of));
        }
        for each in largest.into_iter().flat_map(|each| each.instructions()) {
            mark(each.index, names.find(each.name().as_bytes(), name_of));
        }
        has_namesake
    }

    /// The instruction that starts on a line, which counts from 0.
    pub fn on_line(&self, line: usize) -> Option<Instruction<'_>> {
        let outer = &self.instructions[..self.instructions.len() - self.inline.1];
        let first = outer.partition_point(|instruction| (instruction.line as usize) < line);
        // An instruction that is written as an operand comes before the one that the line names.
        let mut here = (first..outer.len()).take_while(|&index| outer[index].line as usize == line);
        let named = here.clone().find(|&index| (outer[index].name.0 as usize) < self.text.len());
        self.instruction(named.or_else(|| here.next()).or_else(|| self.inline_lines.get(&(line as u32)).copied())?)
    }

    /// The computation that a line is part of.
    pub fn around_line(&self, line: usize) -> Option<Computation<'_>> {
        let outer = &self.computations[..self.computations.len() - self.inline.0];
        let index = outer.partition_point(|computation| computation.lines.1 as usize <= line);
        self.computation(index).filter(|computation| computation.lines().contains(&line))
    }
}

impl<'m> Computation<'m> {
    fn data(self) -> &'m ComputationData {
        &self.module.computations[self.index]
    }

    pub fn name(self) -> &'m str {
        self.module.at(self.data().name)
    }

    pub fn lines(self) -> Range<usize> {
        self.data().lines.range()
    }

    pub fn instructions(self) -> impl ExactSizeIterator<Item = Instruction<'m>> + DoubleEndedIterator + Clone {
        self.data().instructions.range().map(move |index| Instruction { module: self.module, index })
    }

    pub fn get(self, position: usize) -> Option<Instruction<'m>> {
        self.data().instructions.range().nth(position).and_then(|index| self.module.instruction(index))
    }

    pub fn root(self) -> Option<Instruction<'m>> {
        self.get(self.data().root as usize)
    }

    pub fn parameters(self) -> impl Iterator<Item = (usize, Instruction<'m>)> {
        self.instructions().filter_map(|instruction| Some((instruction.parameter_number()?, instruction)))
    }
}
