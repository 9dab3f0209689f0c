//! Reads HLO text of any age, whole or in part. New opcodes and attributes survive, and it goes on after damage.

mod callees;
mod operands;
mod parts;
mod printed;
mod tokens;

use std::sync::Arc;

use self::callees::{Call, call_key};
use self::operands::Operand;
use crate::module::{ComputationData, InstructionData, List, Span, TABLES};
use crate::{Module, Problem, infer, threads};

/// A thread takes as long to start as some tens of kilobytes take to read.
const BYTES_FOR_A_THREAD: usize = 1 << 20;
/// What is read of a part this long stays in the processor's cache until it is added to the module.
const BYTES_FOR_A_PART: usize = 1 << 16;

type Parsed<T> = Result<T, &'static str>;

#[derive(Default)]
struct Parser<'t> {
    text: &'t str,
    /// Of the text, up to the end of the part that is being read.
    bytes: &'t [u8],
    at: usize,
    /// An offset, and the line that it is on.
    counted: (usize, u32),
    module: Module,
    /// The computation whose `}` is still to come.
    open: Option<ComputationData>,
    /// The operands of its instructions.
    operands: Vec<Operand>,
    /// Those of the instructions that are still being read, which nest.
    waiting: Vec<Operand>,
    root: Option<u32>,
    entry: Option<usize>,
    /// The attributes that name or hold computations, which are looked at last.
    calls: List<Call>,
    /// How many attributes the text that is being read lies inside.
    depth: u8,
    unread_lines: usize,
}

impl Module {
    /// Text past 4 GiB is left unread.
    pub fn parse(text: impl Into<Arc<String>>) -> Self {
        let text: Arc<String> = text.into();
        Self::parse_in_parts(&text, threads::count_for(text.len(), BYTES_FOR_A_THREAD), BYTES_FOR_A_PART)
    }

    fn parse_in_parts(shared: &Arc<String>, threads: usize, part_length: usize) -> Self {
        let mut parser = Parser::new(shared);
        let text = parser.text;
        parser.reserve(text.len());
        if threads > 1 {
            parser.items_in_parts(shared, threads, part_length);
        }
        parser.items(text.len());
        if text.len() < shared.len() {
            parser.unread(text.len(), "the text is longer than 4 GiB");
        }
        if parser.is_in_named_computation() {
            parser.report(text.len().saturating_sub(1), "the text ends inside a computation");
        }
        parser.close();
        parser.module.is_entry_marked = parser.entry.is_some();
        parser.module.entry = parser.entry.unwrap_or(parser.module.computations.len().saturating_sub(1));
        parser.read_inline_computations();
        parser.find_callees();
        let mut module = parser.module;
        infer::fill_shapes(&mut module);
        module.problems.sort_by_key(|problem| problem.line);
        module
    }
}

impl<'t> Parser<'t> {
    fn new(shared: &'t Arc<String>) -> Self {
        let text = &shared[..shared.floor_char_boundary(u32::MAX as usize)];
        let module = Module { text: shared.clone(), ..Module::default() };
        Self { text, bytes: text.as_bytes(), module, ..Self::default() }
    }

    /// For this much text. A list that grew would be copied to fresh pages, and room that is not used costs nothing.
    fn reserve(&mut self, bytes: usize) {
        const SHORT_LINE: usize = 64;
        // The allocator grows a longer list in place.
        const MOST: usize = 1 << 19;
        let lines = (bytes / SHORT_LINE).min(MOST);
        self.module.operands.reserve(lines);
        self.module.attributes.reserve(lines);
        self.module.instructions.reserve(lines);
    }

    #[cold]
    fn report(&mut self, offset: usize, message: &str) {
        let line = self.line_of(offset) as usize + 1;
        self.module.problems.push(Problem { line, message: message.into() });
    }

    /// Reports text that is not HLO.
    #[cold]
    fn unread(&mut self, offset: usize, message: &str) {
        self.report(offset, message);
        self.unread_lines += 1;
        if self.module.unread.is_none() {
            self.module.unread = self.module.problems.last().cloned();
        }
    }

    fn is_in_named_computation(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.name.1 > 0)
    }

    /// Those that start before `end`.
    fn items(&mut self, end: usize) {
        while self.peek().is_some() && self.at < end {
            if self.printed_instruction() {
                continue;
            }
            let start = self.at;
            let attributes = self.module.attributes.len();
            if let Err(message) = self.item() {
                self.module.attributes.truncate(attributes);
                self.unread(start, message);
                self.at = self.line_end(start);
            }
        }
    }

    /// Passes the rest of a line that starts with `...`, which people write for what they leave out.
    #[inline(always)]
    fn elision(&mut self) -> bool {
        !self.bytes.get(self.at).is_some_and(|&byte| byte == b'%' || byte.is_ascii_alphabetic()) && self.pass_dots()
    }

    #[cold]
    fn pass_dots(&mut self) -> bool {
        let rest = &self.bytes[self.at..];
        let rest = if matches!(rest, [b'[' | b'(' | b'<', ..]) { &rest[1..] } else { rest };
        let is_there = rest.starts_with(b"...") || rest.starts_with("…".as_bytes());
        if is_there {
            self.report(self.at, "part of the text is left out");
            let end = self.line_end(self.at);
            // The brace of `main { ... }` still ends its computation.
            let line = self.text[self.at..end].trim_ascii_end();
            self.at = if line.ends_with('}') && !line.contains('{') { self.at + line.len() - 1 } else { end };
        }
        is_there
    }

    fn attributes(&mut self) -> Parsed<Span> {
        let first = self.module.attributes.len() as u32;
        while self.eat(b',') {
            self.peek();
            if self.elision() {
                break;
            }
            let key = self.word()?;
            if !self.eat(b'=') {
                return Err("an attribute has no `=`");
            }
            let value = self.value()?;
            self.module.attributes.push([key, value]);
        }
        Ok(Span(first, self.module.attributes.len() as u32))
    }

    #[inline(never)]
    fn item(&mut self) -> Parsed<()> {
        let start = self.at;
        if self.elision() {
            return Ok(());
        }
        if self.depth == 0 && self.eat(b'}') {
            if self.open.is_none() {
                self.report(start, "the start of this computation is left out");
            }
            self.close();
            return self.attributes().map(drop);
        }
        if self.open.is_none() && self.shape().is_ok_and(|shape| shape.1 > shape.0) {
            // XLA takes one instruction with no name as a module.
            self.at = start;
            return self.instruction(start, None, false);
        }
        self.at = start;
        let mut name = self.word()?;
        // A name with a `%` is never a keyword.
        let word = if self.bytes[start] == b'%' { "" } else { &self.text[name.range()] };
        let is_keyword = matches!(word, "ROOT" | "ENTRY" | "HloModule") && self.peek() != Some(b'=');
        if is_keyword && word == "HloModule" {
            self.eat(b'%');
            let name = self.pass(b", \t\n")?;
            self.module.name = Span(name.0, name.1 - u32::from(self.text[name.range()].ends_with(':')));
            self.module.header = self.attributes()?;
            return Ok(());
        }
        if let Some(table) = TABLES.iter().position(|table| self.open.is_none() && *table == word) {
            return self.table(table);
        }
        if is_keyword {
            name = self.word()?;
        }
        if self.eat(b'=') {
            self.instruction(start, Some(name), is_keyword)
        } else {
            self.computation(start, name, is_keyword)
        }
    }

    fn table(&mut self, table: usize) -> Parsed<()> {
        while self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            self.word()?;
            self.peek();
            let row = self.piece()?;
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
        if self.depth > 0 || !self.eat(b'{') {
            return Err("this is neither an instruction nor the start of a computation");
        }
        if self.is_in_named_computation() {
            self.report(start, "the computation before this has no `}`");
        }
        self.close();
        self.entry = self.entry.or(is_entry.then_some(self.module.computations.len()));
        self.begin(start, name);
        Ok(())
    }

    fn begin(&mut self, start: usize, name: Span) {
        let first = self.module.instructions.len() as u32;
        let line = self.line_of(start);
        self.open = Some(ComputationData {
            name,
            instructions: Span(first, first),
            lines: Span(line, line),
            ..Default::default()
        });
    }

    /// A shape if there is one, an opcode, and what is in its parentheses.
    #[inline]
    fn operation(&mut self) -> Parsed<InstructionData> {
        let shape = self.shape()?;
        let opcode = self.word()?;
        if !self.eat(b'(') {
            return Err("the opcode has no `(`");
        }
        Ok(InstructionData { shape, opcode, arguments: self.enclosed(b')')?, ..InstructionData::default() })
    }

    fn instruction(&mut self, start: usize, name: Option<Span>, is_root: bool) -> Parsed<()> {
        let operation = self.operation()?;
        let attributes = self.attributes()?;
        if self.open.is_none() {
            self.begin(start, Span::default());
        }
        let line = self.line_of(start);
        let index = self.add(InstructionData { attributes, line, ..operation }, name, 0);
        self.note_calls_and_root(index, attributes, is_root);
        Ok(())
    }

    #[inline(always)]
    fn note_calls_and_root(&mut self, index: u32, attributes: Span, is_root: bool) {
        for attribute in attributes.0..attributes.1 {
            let key = &self.bytes[self.module.attributes[attribute as usize][0].range()];
            if let Some(key) = call_key(key) {
                self.calls.push(Call { instruction: index, attribute, key, depth: self.depth });
            }
        }
        self.root = is_root.then_some(index).or(self.root);
    }

    fn close(&mut self) {
        let Some(mut computation) = self.open.take() else { return };
        let first = computation.instructions.0;
        let end = self.module.instructions.len() as u32;
        computation.instructions.1 = end;
        computation.root = self.root.take().unwrap_or(end.saturating_sub(1)).saturating_sub(first);
        computation.lines.1 = self.line_of(self.at.saturating_sub(1)) + 1;
        self.find_operands(first);
        self.module.add_computation(computation);
    }
}
