//! The colours of a diff.

use ratatui::text::{Line, Span};

use crate::theme;

const DIVIDER: &str = " │ ";

pub fn highlight(line: &str) -> Line<'_> {
    let style = |text: &str| match text.trim_start_matches([' ', '│']).chars().next() {
        _ if text.starts_with('-') => theme::ERROR,
        Some('+') => theme::GOOD,
        Some('@' | '▾') => theme::ACCENT,
        Some('#' | '…') => theme::FAINT,
        _ => theme::PLAIN,
    };
    let (left, right) = line.split_at(line.find(DIVIDER).unwrap_or(line.len()));
    Line::from_iter([left, right].map(|side| Span::styled(side, style(side))))
}
