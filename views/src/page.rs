//! A report as styled lines, some of which lead to a node or a pass.

use std::collections::BTreeMap;

use ratatui::text::Line;

use crate::theme;

pub struct Page {
    pub title: String,
    pub lines: Vec<Line<'static>>,
    /// By line.
    pub links: BTreeMap<usize, Link>,
    /// What keys do while it is a view in the terminal UI.
    pub actions: Vec<(PageKey, Link)>,
}

/// Each of these runs the page's command again, with other arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKey {
    Sort,
    Group,
    Left,
    Right,
}

/// The command that Enter runs on a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Link {
    pub command: &'static str,
    pub arguments: Vec<String>,
}

impl Link {
    pub fn new<const N: usize>(command: &'static str, arguments: [&str; N]) -> Self {
        Self { command, arguments: arguments.map(Into::into).into() }
    }
}

impl Page {
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), lines: Vec::new(), links: BTreeMap::new(), actions: Vec::new() }
    }

    /// Adds a heading and its lines, unless there are no lines.
    pub fn section(&mut self, heading: impl Into<String>, lines: Vec<Line<'static>>) {
        if !lines.is_empty() {
            self.leave_a_gap();
            self.lines.push(Line::styled(heading.into(), theme::STRONG));
            self.lines.extend(lines);
        }
    }

    pub fn linked_section(&mut self, heading: impl Into<String>, lines: Vec<(Line<'static>, Option<Link>)>) {
        let (lines, links): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
        self.section(heading, lines);
        let numbers = self.lines.len() - links.len()..;
        self.links.extend(numbers.zip(links).filter_map(|(line, link)| Some((line, link?))));
    }

    /// Adds a faint paragraph, such as a summary.
    pub fn remark(&mut self, text: impl Into<String>) {
        self.leave_a_gap();
        self.lines.push(Line::styled(text.into(), theme::FAINT));
    }

    fn leave_a_gap(&mut self) {
        if !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
    }
}
