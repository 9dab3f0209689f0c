//! The operands of an instruction: names, or instructions that are written in their place.

use rustc_hash::FxHashMap;

use super::Parser;
use crate::Problem;
use crate::module::{InstructionData, Span};
use crate::scan::{trim, until};

/// Operands that nest deeper than this are not read.
const MAX_NESTING: usize = 100;

pub(super) enum Operand {
    Named { name: Span, shape: Span },
    Nested(u32),
}

impl Parser<'_> {
    /// Adds an instruction after those that are nested in it, and gives its index.
    pub(super) fn add(&mut self, instruction: InstructionData, name: Option<Span>, nesting: usize) -> u32 {
        let opcode = &self.text[instruction.opcode.range()];
        let waiting = self.waiting.len();
        if !matches!(opcode, "constant" | "parameter") {
            let outside = (self.bytes, self.at);
            (self.bytes, self.at) = (&self.bytes[..instruction.arguments.1 as usize], instruction.arguments.0 as usize);
            while self.peek().is_some() {
                let operand = self.operand(instruction.line, nesting);
                self.waiting.push(operand);
            }
            (self.bytes, self.at) = outside;
        }
        let index = self.module.instructions.len() as u32;
        let name = name.unwrap_or_else(|| self.module.imply(&format!("{opcode}.anon.{index}")));
        let first = self.operands.len();
        self.operands.extend(self.waiting.drain(waiting..));
        let operands = Span(first as u32, self.operands.len() as u32);
        let computation = self.module.computations.len() as u32;
        self.module.instructions.push(InstructionData { name, operands, computation, ..instruction });
        index
    }

    /// Reads one operand, and the comma after it.
    fn operand(&mut self, line: u32, nesting: usize) -> Operand {
        let start = self.at;
        let shape = self.shape().unwrap_or_default();
        let name = self.word().map(|(name, _)| name);
        let is_tuple_read = self.bytes.get(self.at) == Some(&b'#');
        if let (Ok(name), false) = (name, is_tuple_read) {
            if self.peek().is_none() || self.eat(b',') {
                return Operand::Named { name, shape };
            }
            self.at = start;
            if let Some(nested) = self.operation().ok().filter(|_| nesting < MAX_NESTING)
                && (self.peek().is_none() || self.eat(b','))
            {
                return Operand::Nested(self.add(InstructionData { line, ..nested }, None, nesting + 1));
            }
        }
        let end = until(self.bytes, start, b",").unwrap_or(self.bytes.len());
        self.at = self.bytes.len().min(end + 1);
        let whole = Span(start as u32, (start + trim(&self.text[start..end]).len()) as u32);
        Operand::Named { name: name.ok().filter(|_| is_tuple_read).unwrap_or(whole), shape }
    }

    /// Finds what the operands name, for the instructions from `first` on.
    pub(super) fn find_operands(&mut self, first: u32) {
        let text = self.text;
        let module = &mut self.module;
        let own = &mut module.instructions[first as usize..];
        let names = own.iter().map(|instruction| text.get(instruction.name.range()).unwrap_or_default());
        let by_name: FxHashMap<&str, u32> = names.zip(first..).collect();
        for (instruction, index) in own.iter_mut().zip(first..) {
            let start = module.operands.len() as u32;
            for (place, operand) in self.operands[instruction.operands.range()].iter().enumerate() {
                match *operand {
                    Operand::Nested(found) => module.operands.push(found),
                    Operand::Named { name, shape } => match &text[name.range()] {
                        name if let Some(&found) = by_name.get(name).filter(|_| !name.is_empty()) => {
                            module.operands.push(found);
                        }
                        name => {
                            module.absent.entry(index).or_default().push((place, shape));
                            let message = format!("there is no operand `{name:.80}`");
                            module.problems.push(Problem { line: instruction.line as usize + 1, message });
                        }
                    },
                }
            }
            instruction.operands = Span(start, module.operands.len() as u32);
        }
        self.operands.clear();
    }
}
