//! The parser's steps through the text: words, shapes and values.

use memchr::memchr;

use super::{Parsed, Parser};
use crate::module::Span;
use crate::scan::{NAME, count_line_ends, past_comment, past_piece, past_space, until};

/// After this many unread lines nothing spans lines, so that each further one costs no more than its own length.
pub(super) const UNREAD_LINES: usize = 20;

const NOT_CLOSED: &str = "a bracket or a quote is not closed";

impl<'t> Parser<'t> {
    #[inline]
    pub(super) fn line_of(&mut self, offset: usize) -> u32 {
        let (from, line) = self.counted;
        let between = &self.text.as_bytes()[from.min(offset)..from.max(offset)];
        let passed = count_line_ends(between);
        self.counted = (offset, if offset < from { line - passed } else { line + passed });
        self.counted.1
    }

    pub(super) fn line_end(&self, from: usize) -> usize {
        memchr(b'\n', &self.bytes[from..]).map_or(self.bytes.len(), |length| from + length)
    }

    /// The next byte that is no space and in no comment.
    #[inline(always)]
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                b' ' | b'\n' => self.at += 1,
                ..b' ' | b'#' | b'/' => return self.peek_past_comments(),
                byte => return Some(byte),
            }
        }
    }

    #[cold]
    fn peek_past_comments(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                byte if byte.is_ascii_whitespace() => self.at += 1,
                b'#' => self.at = self.line_end(self.at),
                b'/' if let Some(end) = past_comment(self.bytes, self.at) => {
                    if self.bytes[self.at + 1] == b'*' && !self.bytes[self.at + 2..end].ends_with(b"*/") {
                        self.unread(self.at, "a comment is not closed");
                    }
                    self.at = end;
                }
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    #[inline]
    fn word_at(&self, start: usize) -> &'t [u8] {
        &self.bytes[start..NAME.past(self.bytes, start)]
    }

    /// `name`, `%name` or `name:`.
    #[inline(always)]
    pub(super) fn word(&mut self) -> Parsed<Span> {
        self.eat(b'%');
        let start = self.at;
        self.at = NAME.past(self.bytes, start);
        let span = self.since(start);
        self.at += usize::from(self.bytes.get(self.at) == Some(&b':'));
        if span.0 == span.1 { Err("a name is missing") } else { Ok(span) }
    }

    pub(super) fn since(&self, start: usize) -> Span {
        Span(start as u32, self.at as u32)
    }

    #[inline(always)]
    pub(super) fn reach(&self) -> &'t [u8] {
        if self.unread_lines < UNREAD_LINES { self.bytes } else { &self.bytes[..self.line_end(self.at)] }
    }

    #[inline(always)]
    pub(super) fn pass(&mut self, stops: &[u8]) -> Parsed<Span> {
        let start = self.at;
        self.at = until(self.reach(), start, stops).ok_or(NOT_CLOSED)?;
        Ok(Span(start as u32, (start + self.bytes[start..self.at].trim_ascii_end().len()) as u32))
    }

    #[inline(always)]
    pub(super) fn piece(&mut self) -> Parsed<Span> {
        let start = self.at;
        self.at = past_piece(self.reach(), start).ok_or(NOT_CLOSED)?;
        Ok(self.since(start))
    }

    /// What lies between the bracket that was just passed and `closing`.
    #[inline(always)]
    pub(super) fn enclosed(&mut self, closing: u8) -> Parsed<Span> {
        let inside = self.pass(b"")?;
        if self.eat(closing) { Ok(inside) } else { Err("a bracket is not closed") }
    }

    /// An attribute's value. It may hold spaces, as `f32[2] {1, 2}` does, and the next item may follow on its line.
    #[inline]
    pub(super) fn value(&mut self) -> Parsed<Span> {
        if matches!(self.peek(), None | Some(b',' | b')' | b']' | b'}')) {
            return Err("an attribute has no value");
        }
        let start = self.at;
        loop {
            self.piece()?;
            let next = past_space(self.bytes, self.at);
            let is_joined = next == self.at && !matches!(self.bytes[next - 1], b'}' | b'"' | b'\'');
            let goes_on = match self.bytes[next..] {
                [] | [b',' | b')' | b']' | b'}' | b'#', ..] => false,
                [b'{', ..] | [b'<', b'=', ..] => true,
                _ if is_joined => true,
                _ if self.bytes[self.at..next].contains(&b'\n') => false,
                [b'0'..=b'9' | b'-' | b'(' | b'[', ..] => true,
                _ => {
                    matches!(self.word_at(next), b"true" | b"false" | b"inf" | b"nan")
                        || self.bytes[next..].starts_with(b"T(")
                }
            };
            if !goes_on {
                return Ok(self.since(start));
            }
            self.at = next;
        }
    }

    /// Empty if no shape is here.
    pub(super) fn shape(&mut self) -> Parsed<Span> {
        self.peek();
        let start = self.at;
        let element = self.word_at(start);
        self.at = past_space(self.bytes, start + element.len());
        match self.bytes.get(self.at) {
            Some(b'(') if matches!(element, b"" | b"b") => self.piece()?,
            Some(b'[') if !element.is_empty() => {
                let dims = self.piece()?;
                let brace = past_space(self.bytes, self.at);
                let is_layout = self.bytes.get(brace) == Some(&b'{')
                    && matches!(self.bytes.get(past_space(self.bytes, brace + 1)), Some(b'0'..=b'9' | b':' | b'}'));
                if is_layout {
                    self.at = brace;
                    self.piece()?
                } else {
                    dims
                }
            }
            _ => {
                self.at = start;
                Span::default()
            }
        };
        Ok(self.since(start))
    }
}
