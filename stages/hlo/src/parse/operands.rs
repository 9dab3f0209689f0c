//! The operands of an instruction: names, or instructions that are written in their place.

use super::Parser;
use crate::Problem;
use crate::module::{InstructionData, Names, Span};
use crate::scan::{trim, until};

/// Operands that nest deeper than this are not read.
const MAX_NESTING: usize = 100;

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Named {
        name: Span,
        shape: Span,
    },
    /// The index of its instruction.
    Found(u32),
}

/// The others hold a literal or a number.
#[inline(always)]
pub(super) fn has_operands(opcode: &[u8]) -> bool {
    !matches!(opcode, b"constant" | b"parameter")
}

impl Parser<'_> {
    /// Adds an instruction after those that are nested in it, and gives its index.
    pub(super) fn add(&mut self, instruction: InstructionData, name: Option<Span>, nesting: usize) -> u32 {
        let (text, opcode) = (self.text, instruction.opcode.range());
        let waiting = self.waiting.len();
        if has_operands(&text.as_bytes()[opcode.clone()]) {
            let outside = (self.bytes, self.at);
            (self.bytes, self.at) = (&self.bytes[..instruction.arguments.1 as usize], instruction.arguments.0 as usize);
            while self.peek().is_some() {
                let operand = self.operand(instruction.line, nesting);
                self.waiting.push(operand);
            }
            (self.bytes, self.at) = outside;
        }
        let index = self.module.instructions.len() as u32;
        let name = name.unwrap_or_else(|| self.module.imply(&format!("{}.anon.{index}", &text[opcode])));
        let first = self.operands.len();
        self.operands.extend_from_slice(&self.waiting[waiting..]);
        self.waiting.truncate(waiting);
        let operands = Span(first as u32, self.operands.len() as u32);
        self.push(InstructionData { name, operands, ..instruction })
    }

    /// Adds an instruction to the open computation, and gives its index.
    #[inline(always)]
    pub(super) fn push(&mut self, instruction: InstructionData) -> u32 {
        let computation = self.module.computations.len() as u32;
        self.module.instructions.push(InstructionData { computation, ..instruction });
        self.module.instructions.len() as u32 - 1
    }

    /// Reads one operand, and the comma after it.
    #[inline(always)]
    fn operand(&mut self, line: u32, nesting: usize) -> Operand {
        let start = self.at;
        let shape = if self.bytes[start] == b'%' { self.since(start) } else { self.shape().unwrap_or_default() };
        let name = self.word();
        let is_tuple_read = self.bytes.get(self.at) == Some(&b'#');
        self.module.has_tuple_reads |= is_tuple_read;
        if let (Ok(name), false) = (name, is_tuple_read) {
            if self.peek().is_none() || self.eat(b',') {
                return Operand::Named { name, shape };
            }
            self.at = start;
            if let Some(nested) = self.operation().ok().filter(|_| nesting < MAX_NESTING)
                && (self.peek().is_none() || self.eat(b','))
            {
                return Operand::Found(self.add(InstructionData { line, ..nested }, None, nesting + 1));
            }
        }
        let end = until(self.bytes, start, b",").unwrap_or(self.bytes.len());
        self.at = self.bytes.len().min(end + 1);
        let whole = Span(start as u32, (start + trim(&self.text[start..end]).len()) as u32);
        Operand::Named { name: name.ok().filter(|_| is_tuple_read).unwrap_or(whole), shape }
    }

    /// Finds what the operands name, for the instructions from `first` on.
    pub(super) fn find_operands(&mut self, first: u32) {
        let (text, module) = (self.text, &mut self.module);
        let end = module.instructions.len() as u32;
        // A name that is only implied is not in the text, so no operand can have it.
        let written = |name: Span| text.as_bytes().get(name.range()).unwrap_or_default();
        let name_of = |index: u32| written(module.instructions[index as usize].name);
        let mut names = Names::with_capacity((end - first) as usize);
        let find = |names: &Names, operand: Operand| match operand {
            Operand::Named { name, .. } if name.1 > name.0 => {
                names.find(written(name), name_of).map_or(operand, Operand::Found)
            }
            _ => operand,
        };
        // An operand is mostly close before its user, and so still in the processor's cache.
        for index in first..end {
            for operand in &mut self.operands[module.instructions[index as usize].operands.range()] {
                *operand = find(&names, *operand);
            }
            names.insert(index, name_of);
        }
        for operand in self.operands.iter_mut().filter(|operand| matches!(operand, Operand::Named { .. })) {
            *operand = find(&names, *operand);
        }
        for (instruction, index) in module.instructions[first as usize..].iter_mut().zip(first..) {
            let start = module.operands.len() as u32;
            for (place, &operand) in self.operands[instruction.operands.range()].iter().enumerate() {
                match operand {
                    Operand::Found(found) => module.operands.push(found),
                    Operand::Named { name, shape } => {
                        module.absent.entry(index).or_default().push((place, shape));
                        let message = format!("there is no operand `{:.80}`", &text[name.range()]);
                        module.problems.push(Problem { line: instruction.line as usize + 1, message });
                    }
                }
            }
            instruction.operands = Span(start, module.operands.len() as u32);
        }
        self.operands.clear();
    }
}
