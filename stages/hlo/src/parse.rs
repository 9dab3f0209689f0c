//! Reads HLO text of any age. It knows no opcode and no attribute, so new ones survive, and it goes on after damage.

use std::sync::Arc;

use memchr::{memchr, memchr_iter};
use rustc_hash::FxHashMap;

use crate::module::{ComputationData, InstructionData, Span, TABLES};
use crate::scan::{past_comment, split, until};
use crate::{Module, Problem};

/// After this many problems nothing spans lines, so that each further one costs no more than its line.
const PROBLEMS: usize = 20;

type Parsed<T> = Result<T, &'static str>;

struct Parser<'t> {
    text: &'t str,
    bytes: &'t [u8],
    at: usize,
    /// An offset, and the line that it is on.
    counted: (usize, u32),
    module: Module,
    /// The computation whose `}` is still to come.
    open: Option<ComputationData>,
    root: Option<u32>,
    entry: Option<usize>,
}

impl Module {
    /// Text past 4 GiB is left unread.
    pub fn parse(text: impl Into<Arc<String>>) -> Self {
        let shared: Arc<String> = text.into();
        let text = &shared[..shared.floor_char_boundary(u32::MAX as usize)];
        let module = Self { text: shared.clone(), ..Self::default() };
        let mut parser = Parser {
            text,
            bytes: text.as_bytes(),
            at: 0,
            counted: (0, 0),
            module,
            open: None,
            root: None,
            entry: None,
        };
        while parser.peek().is_some() {
            let start = parser.at;
            let attributes = parser.module.attributes.len();
            if let Err(message) = parser.item() {
                parser.module.attributes.truncate(attributes);
                parser.report(start, message.into());
                parser.at = parser.line_end(start);
            }
        }
        if parser.open.as_ref().is_some_and(|open| open.name.1 > 0) {
            parser.report(text.len().saturating_sub(1), "the text ends inside a computation".into());
        }
        parser.close();
        parser.module.entry = parser.entry.unwrap_or(parser.module.computations.len().saturating_sub(1));
        parser.module.problems.sort_by_key(|problem| problem.line);
        parser.module
    }
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

impl<'t> Parser<'t> {
    fn line_of(&mut self, offset: usize) -> u32 {
        let (from, line) = self.counted;
        let passed = memchr_iter(b'\n', &self.bytes[from.min(offset)..from.max(offset)]).count() as u32;
        self.counted = (offset, if offset < from { line - passed } else { line + passed });
        self.counted.1
    }

    fn line_end(&self, from: usize) -> usize {
        memchr(b'\n', &self.bytes[from..]).map_or(self.bytes.len(), |length| from + length)
    }

    fn report(&mut self, offset: usize, message: String) {
        let line = self.line_of(offset) as usize + 1;
        self.module.problems.push(Problem { line, message });
    }

    /// The next byte that is no space and in no comment.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                byte if byte.is_ascii_whitespace() => self.at += 1,
                b'#' => self.at = self.line_end(self.at),
                b'/' if let Some(end) = past_comment(self.bytes, self.at) => self.at = end,
                byte => return Some(byte),
            }
        }
    }

    fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    fn word(&mut self) -> Parsed<(Span, &'t str)> {
        self.eat(b'%');
        let start = self.at;
        self.at += self.bytes[start..].iter().take_while(|&&byte| is_name(byte)).count();
        if self.at > start { Ok((self.since(start), &self.text[start..self.at])) } else { Err("a name is missing") }
    }

    fn since(&self, start: usize) -> Span {
        Span(start as u32, self.at as u32)
    }

    fn pass(&mut self, stops: &[u8]) -> Parsed<Span> {
        let end = if self.module.problems.len() < PROBLEMS { self.bytes.len() } else { self.line_end(self.at) };
        let start = self.at;
        self.at = until(&self.bytes[..end], start, stops).ok_or("a bracket or a quote is not closed")?;
        Ok(Span(start as u32, (start + self.text[start..self.at].trim_ascii_end().len()) as u32))
    }

    /// What lies between the bracket that was just passed and `closing`.
    fn enclosed(&mut self, closing: u8) -> Parsed<Span> {
        let inside = self.pass(b"")?;
        if self.eat(closing) { Ok(inside) } else { Err("a bracket is not closed") }
    }

    fn attributes(&mut self) -> Parsed<Span> {
        let first = self.module.attributes.len() as u32;
        while self.eat(b',') {
            let (key, _) = self.word()?;
            if !self.eat(b'=') {
                return Err("an attribute has no `=`");
            }
            self.peek();
            let value = self.pass(b",\n")?;
            self.module.attributes.push([key, value]);
        }
        Ok(Span(first, self.module.attributes.len() as u32))
    }

    fn item(&mut self) -> Parsed<()> {
        let start = self.at;
        if self.open.is_some() && self.eat(b'}') {
            self.close();
            return self.attributes().map(drop);
        }
        let (mut name, word) = self.word()?;
        let is_keyword = matches!(word, "ROOT" | "ENTRY" | "HloModule") && self.peek() != Some(b'=');
        if is_keyword && word == "HloModule" {
            self.peek();
            self.module.name = self.pass(b", \n")?;
            self.module.header = self.attributes()?;
            return Ok(());
        }
        if let Some(table) = TABLES.iter().position(|table| *table == word && self.open.is_none()) {
            return self.table(table);
        }
        if is_keyword {
            (name, _) = self.word()?;
        }
        if self.eat(b'=') {
            self.instruction(start, name, is_keyword)
        } else {
            self.computation(start, name, is_keyword)
        }
    }

    fn table(&mut self, table: usize) -> Parsed<()> {
        while self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            self.word()?;
            self.peek();
            let row = self.pass(b"\n")?;
            self.module.tables[table].push(row);
        }
        Ok(())
    }

    fn computation(&mut self, start: usize, name: Span, is_entry: bool) -> Parsed<()> {
        if self.eat(b'(') {
            self.enclosed(b')')?;
            if self.eat(b'-') && self.eat(b'>') {
                self.shape()?;
            }
        }
        if !self.eat(b'{') {
            return Err("this is neither an instruction nor the start of a computation");
        }
        if self.open.as_ref().is_some_and(|open| open.name.1 > 0) {
            self.report(start, "the computation before this has no `}`".into());
        }
        self.close();
        self.entry = self.entry.or(is_entry.then_some(self.module.computations.len()));
        self.begin(start, name);
        Ok(())
    }

    fn begin(&mut self, start: usize, name: Span) {
        let first = self.module.instructions.len() as u32;
        let line = self.line_of(start);
        self.open = Some(ComputationData { name, instructions: Span(first, first), root: 0, lines: Span(line, line) });
    }

    fn shape(&mut self) -> Parsed<Span> {
        self.peek();
        let start = self.at;
        if self.bytes[start..].starts_with(b"b(") {
            self.at += 1;
        }
        if self.eat(b'(') {
            return self.enclosed(b')').map(|_| self.since(start));
        }
        self.word()?;
        if !self.eat(b'[') {
            // XLA infers the shape of some ops.
            self.at = start;
            return Ok(self.since(start));
        }
        self.enclosed(b']')?;
        let rest = self.bytes[self.at..].trim_ascii_start();
        if rest.first() == Some(&b'{')
            && matches!(rest[1..].trim_ascii_start().first(), Some(b'0'..=b'9' | b':' | b'}'))
            && self.eat(b'{')
        {
            self.enclosed(b'}')?;
        }
        Ok(self.since(start))
    }

    fn instruction(&mut self, start: usize, name: Span, is_root: bool) -> Parsed<()> {
        let shape = self.shape()?;
        let (opcode, _) = self.word()?;
        if !self.eat(b'(') {
            return Err("the opcode has no `(`");
        }
        let arguments = self.enclosed(b')')?;
        let attributes = self.attributes()?;
        if self.open.is_none() {
            self.begin(start, Span::default());
        }
        self.root = is_root.then_some(self.module.instructions.len() as u32).or(self.root);
        let computation = self.module.computations.len() as u32;
        let line = self.line_of(start);
        self.module.instructions.push(InstructionData {
            name,
            shape,
            opcode,
            arguments,
            attributes,
            operands: Span::default(),
            computation,
            line,
        });
        Ok(())
    }

    /// Ends the open computation, and finds what its operands name.
    fn close(&mut self) {
        let Some(mut computation) = self.open.take() else { return };
        let text = self.text;
        let first = computation.instructions.0;
        let end = self.module.instructions.len() as u32;
        computation.instructions.1 = end;
        computation.root = self.root.take().unwrap_or(end.saturating_sub(1)).saturating_sub(first);
        computation.lines.1 = self.line_of(self.at.saturating_sub(1)) + 1;
        let Module { instructions, operands, problems, .. } = &mut self.module;
        let own = &mut instructions[first as usize..];
        let by_name: FxHashMap<&str, u32> =
            own.iter().map(|instruction| &text[instruction.name.range()]).zip(first..).collect();
        for instruction in
            own.iter_mut().filter(|instruction| !matches!(&text[instruction.opcode.range()], "constant" | "parameter"))
        {
            instruction.operands.0 = operands.len() as u32;
            for operand in split(&text[instruction.arguments.range()], b',') {
                let name = operand
                    .bytes()
                    .rposition(|byte| !is_name(byte) && byte != b'#')
                    .and_then(|at| operand.get(at + 1..))
                    .unwrap_or(operand);
                let name = name.split('#').next().unwrap_or(name);
                match by_name.get(name) {
                    Some(&index) => operands.push(index),
                    None => problems.push(Problem {
                        line: instruction.line as usize + 1,
                        message: format!("there is no operand `{name:.80}`"),
                    }),
                }
            }
            instruction.operands.1 = operands.len() as u32;
        }
        self.module.by_name.insert(text[computation.name.range()].into(), self.module.computations.len());
        self.module.computations.push(computation);
    }
}
