//! A module: its text, and where each computation and instruction lies in it.

mod instruction;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

pub use self::instruction::without_metadata;
use crate::scan::unbraced;

/// Bytes of the text, or entries of a list. Text is limited to 4 GiB.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span(pub u32, pub u32);

#[derive(Clone, Debug, Default)]
pub(crate) struct InstructionData {
    pub name: Span,
    pub shape: Span,
    pub opcode: Span,
    pub arguments: Span,
    pub attributes: Span,
    pub operands: Span,
    pub computation: u32,
    pub line: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ComputationData {
    pub name: Span,
    pub instructions: Span,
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
    pub problems: Vec<Problem>,
    pub(crate) name: Span,
    /// The header's entries of `attributes`.
    pub(crate) header: Span,
    pub(crate) entry: usize,
    pub(crate) computations: Vec<ComputationData>,
    pub(crate) instructions: Vec<InstructionData>,
    pub(crate) attributes: Vec<[Span; 2]>,
    pub(crate) operands: Vec<u32>,
    /// The rows of `FileNames`, `FunctionNames`, `FileLocations` and `StackFrames`.
    pub(crate) tables: [Vec<Span>; 4],
    pub(crate) by_name: FxHashMap<String, usize>,
    pub(crate) callers: OnceLock<Vec<Vec<usize>>>,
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

/// The attributes that name computations.
const CALLS: [&str; 11] = [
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

impl Span {
    pub fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }
}

impl Module {
    pub(crate) fn at(&self, span: Span) -> &str {
        self.text.get(span.range()).unwrap_or_default()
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

    /// The first reason why figures about it would be wrong.
    pub fn damage(&self) -> Option<Problem> {
        let dangling = |instruction: Instruction| {
            let calls = instruction.attributes().filter(|(key, _)| CALLS.contains(key));
            let mut names = calls.flat_map(|(_, names)| unbraced(names).split(',')).map(str::trim);
            let name = names.find(|name| !name.is_empty() && self.find_computation(name).is_none())?;
            Some(Problem { line: instruction.line() + 1, message: format!("there is no computation `{name:.80}`") })
        };
        let empty =
            || self.instructions.is_empty().then(|| Problem { line: 1, message: "it has no instructions".into() });
        self.problems.first().cloned().or_else(empty).or_else(|| self.instructions().find_map(dangling))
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
        self.computation(*self.by_name.get(name.trim_start_matches('%'))?)
    }

    /// Of several with one name, the one nearest the entry.
    pub fn find(&self, name: &str) -> Option<Instruction<'_>> {
        self.instructions().rfind(|instruction| instruction.name() == name.trim_start_matches('%'))
    }

    /// The instruction that starts on a line, which counts from 0.
    pub fn on_line(&self, line: usize) -> Option<Instruction<'_>> {
        let index = self.instructions.partition_point(|instruction| (instruction.line as usize) < line);
        self.instruction(index).filter(|instruction| instruction.line() == line)
    }

    /// The computation that a line is part of.
    pub fn around_line(&self, line: usize) -> Option<Computation<'_>> {
        let index = self.computations.partition_point(|computation| computation.lines.1 as usize <= line);
        self.computation(index).filter(|computation| computation.lines().contains(&line))
    }

    /// Each computation after those that it calls.
    pub fn bottom_up(&self) -> Vec<Computation<'_>> {
        self.bottom_up_from(0..self.computations.len())
    }

    pub(crate) fn bottom_up_from(&self, starts: impl Iterator<Item = usize>) -> Vec<Computation<'_>> {
        post_order(starts, self.computations.len(), |index| {
            let callees = Computation { module: self, index }.instructions().flat_map(Instruction::callees);
            callees.map(|(_, callee)| callee.index).collect()
        })
        .into_iter()
        .map(|index| Computation { module: self, index })
        .collect()
    }

    fn row(&self, table: usize, id: &str) -> Option<&str> {
        Some(self.at(*self.tables[table].get(id.parse::<usize>().ok()?.checked_sub(1)?)?).trim_matches('"'))
    }
}

/// What `starts` lead to, each after what it leads to, with no recursion.
pub(crate) fn post_order(
    starts: impl Iterator<Item = usize>,
    count: usize,
    next: impl Fn(usize) -> Vec<usize>,
) -> Vec<usize> {
    let mut order = Vec::with_capacity(count);
    let mut is_seen = vec![false; count];
    for start in starts {
        let mut pending = vec![(start, false)];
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

    pub fn callers(self) -> impl Iterator<Item = Instruction<'m>> {
        let callers = self.module.callers.get_or_init(|| {
            let mut callers = vec![Vec::new(); self.module.computations.len()];
            for caller in self.module.instructions() {
                for (_, callee) in caller.callees() {
                    callers[callee.index].push(caller.index);
                }
            }
            callers
        });
        callers[self.index].iter().map(move |&index| Instruction { module: self.module, index })
    }

    /// The fusion whose body this is.
    pub fn fusion(self) -> Option<Instruction<'m>> {
        self.callers().find(|caller| caller.opcode() == "fusion")
    }
}
