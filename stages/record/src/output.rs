//! A program's output as plain lines. A progress bar rewrites its line, and every other escape code is dropped.

use std::collections::VecDeque;

use anstyle_parse::{Params, Parser, Perform};

const MAX_LINES: usize = 10_000;
const MAX_COLUMNS: usize = 2_000;
const TAB: usize = 8;

#[derive(Default)]
pub struct Output {
    parser: Parser,
    screen: Screen,
}

#[derive(Default)]
struct Screen {
    ended: VecDeque<String>,
    /// How many lines came before those.
    dropped: usize,
    current: Vec<char>,
    column: usize,
}

impl Output {
    pub fn take_in(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.parser.advance(&mut self.screen, byte));
    }

    /// The numbers of the lines that are kept. The last one may still change.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.screen.dropped..self.ended_lines() + usize::from(!self.screen.current.is_empty())
    }

    /// How many lines have had their line break.
    pub fn ended_lines(&self) -> usize {
        self.screen.dropped + self.screen.ended.len()
    }

    pub fn line(&self, number: usize) -> String {
        match number.checked_sub(self.screen.dropped).and_then(|index| self.screen.ended.get(index)) {
            Some(line) => line.clone(),
            None if number == self.ended_lines() => self.screen.current.iter().collect(),
            None => String::new(),
        }
    }
}

impl Perform for Screen {
    fn print(&mut self, c: char) {
        if self.column < MAX_COLUMNS && !c.is_control() {
            self.current.resize(self.current.len().max(self.column + 1), ' ');
            self.current[self.column] = c;
            self.column += 1;
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => {
                self.ended.push_back(self.current.drain(..).collect::<String>().trim_end().into());
                self.column = 0;
                if self.ended.len() > MAX_LINES {
                    self.ended.pop_front();
                    self.dropped += 1;
                }
            }
            b'\r' => self.column = 0,
            b'\x08' => self.column = self.column.saturating_sub(1),
            b'\t' => self.column = (self.column + 1).next_multiple_of(TAB).min(MAX_COLUMNS),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        match (action, params.iter().flatten().next()) {
            (b'K', None | Some(0)) => self.current.truncate(self.column),
            (b'K', Some(2)) => self.current.clear(),
            (b'G', column) => self.column = column.map_or(0, |column| column.saturating_sub(1).into()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(pieces: &[&[u8]]) -> Vec<String> {
        let mut output = Output::default();
        pieces.iter().for_each(|piece| output.take_in(piece));
        output.range().map(|number| output.line(number)).collect()
    }

    #[test]
    fn a_progress_bar_keeps_its_last_state() {
        assert_eq!(lines(&[b"1/4 slow\x08\x08\r\x1b[K2/4\r\n", b"10%\r99%"]), ["2/4", "99%"]);
    }

    #[test]
    fn escape_codes_are_dropped_even_when_a_read_cuts_them() {
        let pieces: [&[u8]; 3] = [b"\x1b[2J\x1b[?1049l\x1b]0;title\x07a\x1b[3", b"1mb\xc3", b"\xa9\x07\tc\n"];
        assert_eq!(lines(&pieces), ["ab\u{e9}     c"]);
    }

    #[test]
    fn endless_output_keeps_its_last_lines() {
        let text: String = (0..MAX_LINES + 5).map(|number| format!("{number}\n")).collect();
        let kept = lines(&[text.as_bytes(), "x".repeat(3 * MAX_COLUMNS).as_bytes()]);
        assert_eq!((kept[0].as_str(), kept.len(), kept[MAX_LINES].len()), ("5", MAX_LINES + 1, MAX_COLUMNS));
    }
}
