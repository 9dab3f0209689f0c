//! What an instruction tells of itself, read from its text when it is asked for.

use super::{CALLS, Computation, Instruction, InstructionData, Module, TABLES};
use crate::scan::{field, is_elided, numbers, split, trim, unbraced, until};
use crate::shape::tuple_elements;

impl<'m> Instruction<'m> {
    #[inline]
    pub(super) fn data(self) -> &'m InstructionData {
        &self.module.instructions[self.index]
    }

    #[inline]
    pub fn name(self) -> &'m str {
        self.module.at(self.data().name)
    }

    pub fn module(self) -> &'m Module {
        self.module
    }

    #[inline]
    pub fn shape(self) -> &'m str {
        self.module.at(self.data().shape)
    }

    #[inline]
    pub fn opcode(self) -> &'m str {
        self.module.at(self.data().opcode)
    }

    /// What is between its parentheses: operands, a literal, or a parameter's number.
    pub fn arguments(self) -> &'m str {
        self.module.at(self.data().arguments)
    }

    pub fn line(self) -> usize {
        self.data().line as usize
    }

    #[inline]
    pub fn computation(self) -> Computation<'m> {
        Computation { module: self.module, index: self.data().computation as usize }
    }

    /// Within its computation.
    pub fn position(self) -> usize {
        self.index - self.computation().data().instructions.0 as usize
    }

    /// Whether it is a constant whose values the text leaves out.
    pub fn is_elided_constant(self) -> bool {
        self.opcode() == "constant" && is_elided(self.arguments())
    }

    pub fn is_root(self) -> bool {
        self.position() == self.computation().data().root as usize
    }

    pub fn parameter_number(self) -> Option<usize> {
        (self.opcode() == "parameter").then(|| trim(self.arguments()).parse().ok())?
    }

    pub fn operands(self) -> impl ExactSizeIterator<Item = Self> + Clone {
        self.module.operands[self.data().operands.range()]
            .iter()
            .map(move |&index| Self { index: index as usize, ..self })
    }

    /// By operand, the indices of a tuple read that is written into it, such as `#0`.
    pub fn tuple_reads(self) -> impl Iterator<Item = &'m str> {
        let mut written = self.has_tuple_reads().then(|| split(self.arguments(), b','));
        std::iter::repeat_with(move || {
            let operand = written.as_mut().and_then(Iterator::next).unwrap_or_default();
            operand.find('#').map_or("", |at| &operand[at..])
        })
    }

    fn has_tuple_reads(self) -> bool {
        self.module.has_tuple_reads && self.operands().len() > 0 && self.arguments().contains('#')
    }

    /// Whether the shapes of its operands are just those of the instructions that it names.
    pub(crate) fn takes_whole_operands(self) -> bool {
        !self.has_tuple_reads() && !self.module.absent.contains_key(&(self.index as u32))
    }

    /// With those of the operands that a fragment lacks. A shape that the text does not give is empty.
    pub fn operand_shapes(self) -> Vec<&'m str> {
        let mut shapes: Vec<_> = self.operands().map(Self::shape).collect();
        let absent = self.module.absent.get(&(self.index as u32)).map_or(&[][..], Vec::as_slice);
        for &(place, _) in absent {
            shapes.insert(place, "");
        }
        for (shape, read) in shapes.iter_mut().zip(self.tuple_reads()).filter(|(_, read)| !read.is_empty()) {
            let element = |shape: &'m str, index: &str| tuple_elements(shape)?.nth(index.parse().ok()?);
            *shape = read.split('#').skip(1).try_fold(*shape, element).unwrap_or_default();
        }
        for &(place, written) in absent {
            shapes[place] = self.module.at(written);
        }
        shapes
    }

    pub fn operand_shape(self, index: usize) -> &'m str {
        self.operand_shapes().get(index).copied().unwrap_or_default()
    }

    pub fn control_predecessors(self) -> impl Iterator<Item = Self> {
        let names = split(unbraced(self.attribute("control-predecessors").unwrap_or_default()), b',');
        // They lie close before it.
        let before = move || {
            self.computation().instructions().take(self.position()).rev().chain(self.computation().instructions())
        };
        names.filter_map(move |name| before().find(|other| other.name() == name.trim_start_matches('%')))
    }

    pub fn users(self) -> impl Iterator<Item = Self> {
        self.computation().instructions().filter(move |user| user.operands().any(|operand| operand.index == self.index))
    }

    pub fn attributes(self) -> impl Iterator<Item = (&'m str, &'m str)> + Clone {
        self.module.pairs(self.data().attributes)
    }

    /// Those that bear on what it computes, and name nothing.
    pub fn settings(self) -> impl Iterator<Item = (&'m str, &'m str)> {
        self.attributes().filter(|(key, _)| {
            !CALLS.contains(key) && !["metadata", "control-predecessors", "origin", "statistics"].contains(key)
        })
    }

    pub fn attribute(self, key: &str) -> Option<&'m str> {
        self.attributes().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    /// An attribute such as `{0,1}`.
    pub fn numbers(self, key: &str) -> Vec<usize> {
        numbers(self.attribute(key).unwrap_or_default())
    }

    /// An attribute such as `1`.
    pub(crate) fn number(self, key: &str) -> Option<usize> {
        self.attribute(key)?.parse().ok()
    }

    /// A field of `metadata`, such as `op_name`.
    pub fn metadata(self, key: &str) -> Option<&'m str> {
        field(self.attribute("metadata")?, key).filter(|value| !value.is_empty())
    }

    /// On one line, with no metadata.
    pub fn text(self) -> String {
        let root = if self.is_root() { "ROOT " } else { "" };
        let attributes =
            self.attributes().filter(|(key, _)| *key != "metadata").map(|(key, value)| format!(", {key}={value}"));
        let text = format!(
            "{root}%{} = {} {}({}){}",
            self.name(),
            self.shape(),
            self.opcode(),
            self.arguments(),
            attributes.collect::<String>()
        );
        text.replace(['\n', '\r'], " ")
    }
}

/// The text as XLA prints it when told to leave metadata out.
pub fn without_metadata(text: &str) -> String {
    let mut stripped = String::with_capacity(text.len());
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if TABLES.contains(&line) {
            lines.find(|line| line.is_empty());
            continue;
        }
        let mut separator = "";
        let mut rest = line;
        loop {
            let end = until(rest.as_bytes(), 0, b",").filter(|&end| rest[end..].starts_with(',')).unwrap_or(rest.len());
            if !rest.starts_with(" metadata={") {
                stripped.extend([separator, &rest[..end]]);
            }
            let Some(next) = rest.get(end + 1..) else { break };
            separator = ",";
            rest = next;
        }
        stripped.push('\n');
    }
    stripped
}
