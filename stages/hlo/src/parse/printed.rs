//! A short way through an instruction that is written just as XLA prints it, which nearly all are.
//!
//! It expects each space and bracket, and so never looks for comments or damage. At the first surprise it leaves the
//! whole instruction to the rest of the parser, which would give the same for each that is read here.

use super::Parser;
use super::operands::{Operand, has_operands};
use crate::module::{InstructionData, Span};
use crate::scan::{Bytes, NAME, count_line_ends, past_piece};

const NUMBERS: Bytes<2> = Bytes::of([*b"09", *b",,"]);
/// What the braces of most attributes hold, besides strings.
const FIELDS: Bytes<5> = Bytes::of([*b"_z", *b"09", *b"==", *b"  ", *b",,"]);
const QUOTED: Bytes<3> = Bytes::all_but([*b"\"\"", *b"\\\\", *b"\n\n"]);

struct Cursor<'t> {
    text: &'t [u8],
    at: usize,
}

impl Parser<'_> {
    /// Whether the next item was such an instruction, in an open computation. If not, nothing has changed.
    #[inline(never)]
    pub(super) fn printed_instruction(&mut self) -> bool {
        let (attributes, operands) = (self.module.attributes.len(), self.operands.len());
        let is_read = self.open.is_some() && self.read_printed().is_some();
        if !is_read {
            self.module.attributes.truncate(attributes);
            self.operands.truncate(operands);
        }
        is_read
    }

    #[inline(always)]
    fn read_printed(&mut self) -> Option<()> {
        let mut line = Cursor { text: self.reach(), at: self.at };
        let is_root = line.eat(b"ROOT ");
        let name = line.name()?;
        line.expect(b" = ")?;
        let shape = line.shape()?;
        let opcode = line.word()?;

        let first_operand = self.operands.len() as u32;
        let arguments =
            if has_operands(&line.text[opcode.range()]) { line.operands(&mut self.operands)? } else { line.literal()? };
        let operands = Span(first_operand, self.operands.len() as u32);

        let first_attribute = self.module.attributes.len() as u32;
        while line.eat(b", ") {
            self.module.attributes.push(line.attribute()?);
        }
        let attributes = Span(first_attribute, self.module.attributes.len() as u32);
        line.end()?;

        let read = InstructionData { name, shape, opcode, arguments, attributes, operands, ..Default::default() };
        let start = std::mem::replace(&mut self.at, line.at);
        let line = if self.counted.0 == start { self.counted.1 } else { self.line_of(start) };
        self.counted = (self.at, line + 1);
        let index = self.push(InstructionData { line, ..read });
        self.note_calls_and_root(index, attributes, is_root);
        Some(())
    }
}

impl Cursor<'_> {
    #[inline(always)]
    fn next(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    fn since(&self, start: usize) -> Span {
        Span(start as u32, self.at as u32)
    }

    #[inline(always)]
    fn eat<const LENGTH: usize>(&mut self, bytes: &[u8; LENGTH]) -> bool {
        let is_there = self.text.get(self.at..self.at + LENGTH) == Some(bytes);
        if is_there {
            self.at += LENGTH;
        }
        is_there
    }

    #[inline(always)]
    fn expect<const LENGTH: usize>(&mut self, bytes: &[u8; LENGTH]) -> Option<()> {
        self.eat(bytes).then_some(())
    }

    /// It does not start with a dot, as `...` would.
    #[inline(always)]
    fn word(&mut self) -> Option<Span> {
        let start = self.at;
        self.at = NAME.past(self.text, start);
        (self.at > start && self.text[start] != b'.').then(|| self.since(start))
    }

    #[inline(always)]
    fn name(&mut self) -> Option<Span> {
        self.eat(b"%");
        self.word()
    }

    /// One that ends on its line.
    #[inline(always)]
    fn piece(&mut self) -> Option<Span> {
        let start = self.at;
        self.at = past_piece(self.text, start)?;
        (count_line_ends(&self.text[start..self.at]) == 0).then(|| self.since(start))
    }

    /// Such as `{0,1}` or `{op_name="a" source_line=7}`, with no escape and no other bracket.
    #[inline(always)]
    fn flat_braces(&mut self) -> Option<Span> {
        let start = self.at;
        self.expect(b"{")?;
        loop {
            self.at = FIELDS.past(self.text, self.at);
            if self.eat(b"}") {
                return Some(self.since(start));
            }
            self.expect(b"\"")?;
            self.at = QUOTED.past(self.text, self.at);
            self.expect(b"\"")?;
        }
    }

    /// Such as `f32[8,4]{1,0}` or a tuple, and the space after it.
    #[inline(always)]
    fn shape(&mut self) -> Option<Span> {
        let start = self.at;
        if self.next()? == b'(' {
            self.piece()?;
        } else {
            self.word()?;
            self.expect(b"[")?;
            self.at = NUMBERS.past(self.text, self.at);
            self.expect(b"]")?;
            self.layout()?;
        }
        let shape = self.since(start);
        self.expect(b" ").map(|()| shape)
    }

    #[inline(always)]
    fn layout(&mut self) -> Option<()> {
        let start = self.at;
        if self.eat(b"{") {
            self.next().filter(|byte| matches!(byte, b'0'..=b'9' | b':' | b'}'))?;
            self.at = NUMBERS.past(self.text, self.at);
            if !self.eat(b"}") {
                // It has tiles, or a memory space.
                self.at = start;
                self.piece()?;
            }
        }
        Some(())
    }

    /// What is between the parentheses of a constant or a parameter.
    #[inline(always)]
    fn literal(&mut self) -> Option<Span> {
        self.expect(b"(")?;
        let literal = if self.next()? == b'{' { self.piece()? } else { self.word()? };
        self.expect(b")").map(|()| literal)
    }

    /// Adds them to `operands`, and gives what is between the parentheses.
    #[inline(always)]
    fn operands(&mut self, operands: &mut Vec<Operand>) -> Option<Span> {
        self.expect(b"(")?;
        let start = self.at;
        while self.next()? != b')' {
            if self.at > start {
                self.expect(b", ")?;
            }
            if self.eat(b"/*index=") {
                self.at = NUMBERS.past(self.text, self.at);
                self.expect(b"*/")?;
            }
            operands.push(self.operand()?);
        }
        let inside = self.since(start);
        self.expect(b")").map(|()| inside)
    }

    /// An older XLA writes its shape before it.
    #[inline(always)]
    fn operand(&mut self) -> Option<Operand> {
        let start = self.at;
        let no_shape = self.since(start);
        if let Some(name) = self.name().filter(|_| self.next() != Some(b'[')) {
            return Some(Operand::Named { name, shape: no_shape });
        }
        self.at = start;
        let shape = self.shape()?;
        Some(Operand::Named { name: self.name()?, shape })
    }

    #[inline(always)]
    fn attribute(&mut self) -> Option<[Span; 2]> {
        let key = self.word()?;
        self.expect(b"=")?;
        let start = self.at;
        if let Some(value) = self.flat_braces() {
            return Some([key, value]);
        }
        self.at = start;
        self.next().filter(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'{' | b'"' | b'%'))?;
        Some([key, self.piece()?])
    }

    /// Goes to the item on the next line, which must be nothing that could continue this one.
    #[inline(always)]
    fn end(&mut self) -> Option<()> {
        self.expect(b"\n")?;
        self.eat(b"  ");
        self.next().filter(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'%' | b'}')).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use itertools::Itertools;

    use super::super::parts::tests::contents;
    use super::*;
    use crate::Module;

    const PRINTED: [&str; 9] = [
        r#"%x = f32[8,4]{1,0} parameter(0), metadata={op_name="jit(f)/a[b]" source_line=10}"#,
        r#"y.1 = f32[] constant(-1.5e-05), metadata={op_name="say \"no\""}"#,
        "%z = s32[2]{0:T(128)S(1)} constant({1, 2})",
        "%t = (f32[8,4]{1,0}, /*index=1*/f32[]) tuple(%x, /*index=1*/%y.1)",
        "%old = f32[8,4]{1,0} add(f32[8,4]{1,0} %x, f32[] %y.1), control-predecessors={%z, %t}",
        "i = u32[] replica-id()",
        r#"%call = f32[] custom-call(i, x), custom_call_target="f", backend_config={"a":["1"]}"#,
        "%c = f32[8,4]{1,0} convolution(%x, %x), window={size=3x3 pad=1_1x1_1}, dim_labels=bf_io->bf",
        "ROOT %r = f32[4]{0} reduce(%x, %y.1), dimensions={0}, to_apply=%main",
    ];

    fn computation() -> String {
        format!("%main {{\n  {}\n}}\n", PRINTED.join("\n  "))
    }

    #[test]
    fn each_form_that_xla_prints_takes_the_short_way() {
        let text = Arc::new(computation());
        let mut parser = Parser::new(&text);
        parser.items(1);
        for line in PRINTED {
            assert!(parser.printed_instruction(), "{line}");
        }
    }

    #[test]
    fn the_short_way_gives_what_the_long_one_does() {
        let mut rng = fastrand::Rng::with_seed(30);
        let edits = r#"(|)|[|]|{|}|"|'|\|/|/*|*/|//|#|,|, | |%|=|:|.|...|<=|0|b|é|ROOT |ENTRY |HloModule |abs(x)|"#;
        let edits = edits.split('|').chain(["\n", "\n  ", "\t", "\n, a=b", ", calls={\n  p = f32[] abs(p)\n}"]);
        let edits = edits.collect_vec();
        for round in 0..6000 {
            let mut text = computation();
            for _ in 0..round % 3 {
                let start = text.floor_char_boundary(rng.usize(..text.len()));
                let end = text.floor_char_boundary(start + [0, 0, 1, 5][rng.usize(..4)]);
                text.replace_range(start..end, edits[rng.usize(..edits.len())]);
            }
            // XLA prints no tab, so one before each `=` bars the short way and moves nothing.
            let [short, long] = [text.clone(), text.replace(" = ", "\t= ")].map(|text| contents(Module::parse(text)));
            assert_eq!(short.replace("\\t=", " ="), long.replace("\\t=", " ="), "{text}");
        }
    }
}
