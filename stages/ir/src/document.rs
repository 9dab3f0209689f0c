//! A text that is read by line number.

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;

/// The language of a text, which decides how it is coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grammar {
    Graph,
    Hlo,
    Dot,
    Mlir,
    Assembly,
    Python,
    /// A line of the user's program, after its figures and a divider.
    Source,
    /// The same for a line that is no code.
    SourceProse,
    Diff,
    Plain,
}

#[derive(Debug)]
pub struct Document {
    pub grammar: Grammar,
    text: Arc<String>,
    starts: Vec<usize>,
    /// The lines, in order, that are in another language.
    exceptions: Option<(Grammar, Vec<usize>)>,
}

/// Text to look for. It ignores ASCII case unless it has a capital.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query(pub String);

impl Document {
    pub fn new(grammar: Grammar, text: impl Into<Arc<String>>) -> Self {
        let text = text.into();
        let after_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|index| index + 1);
        let starts = [0].into_iter().chain(after_breaks).filter(|&start| start < text.len()).collect();
        Self { grammar, text, starts, exceptions: None }
    }

    /// `lines` is in order.
    pub fn with_lines_in(self, grammar: Grammar, lines: Vec<usize>) -> Self {
        Self { exceptions: Some((grammar, lines)), ..self }
    }

    pub fn grammar_of(&self, line: usize) -> Grammar {
        let exception = self.exceptions.as_ref().filter(|(_, lines)| lines.binary_search(&line).is_ok());
        exception.map_or(self.grammar, |(grammar, _)| *grammar)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn line_count(&self) -> usize {
        self.starts.len()
    }

    /// Empty past the end.
    pub fn line(&self, index: usize) -> &str {
        let start_of = |index: usize| self.starts.get(index).copied().unwrap_or(self.text.len());
        self.text[start_of(index)..start_of(index.saturating_add(1))].trim_end_matches('\n')
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        (0..self.line_count()).map(|index| self.line(index))
    }

    /// The numbers of the lines that match.
    pub fn search(&self, query: &Query) -> Vec<usize> {
        let Some(finder) = query.finder() else { return Vec::new() };
        let (mut lines, mut from) = (Vec::new(), 0);
        while let Some(found) = finder.find(&self.text[from..]) {
            let line = lines.last().copied().unwrap_or(0);
            let line =
                line + self.starts[line..].iter().take_while(|&&start| start <= from + found.start()).count() - 1;
            lines.push(line);
            from = self.starts.get(line + 1).copied().unwrap_or(self.text.len());
        }
        lines
    }
}

impl Query {
    pub fn matches(&self, text: &str) -> Vec<Range<usize>> {
        self.finder().iter().flat_map(|finder| finder.find_iter(text)).map(|found| found.range()).collect()
    }

    /// A test that is made once, for use on many texts.
    pub fn matcher(&self) -> impl Fn(&str) -> bool + use<> {
        let finder = self.finder();
        move |text| finder.as_ref().is_some_and(|finder| finder.is_match(text))
    }

    fn finder(&self) -> Option<AhoCorasick> {
        let ignores_case = !self.0.contains(char::is_uppercase);
        AhoCorasick::builder().ascii_case_insensitive(ignores_case).build([&self.0]).ok().filter(|_| !self.0.is_empty())
    }
}
