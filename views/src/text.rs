//! Bars, tables and wrapped lines.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tfx_ir::text::printable;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A bar of `width` cells, filled to `fraction` in eighths of a cell.
pub fn bar(fraction: f64, width: usize) -> String {
    let eighths = (fraction.clamp(0.0, 1.0) * width as f64 * 8.0).round() as usize;
    let partial = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
    format!("{:width$}", "█".repeat(eighths / 8) + partial)
}

/// Rows in aligned columns, each column with its style. A `>` in `layout` aligns one to the right.
pub fn table<const N: usize>(
    layout: [(char, Style); N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<Line<'static>> {
    const WIDEST: usize = 48;
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| printable(&cell).into_owned())).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width().min(WIDEST)).max().unwrap_or(0));
    let line = |row: [String; N]| {
        let last = row.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
        let cells = row.into_iter().enumerate().take(last + 1).filter(|(column, _)| widths[*column] > 0).map(
            |(column, cell)| {
                let padding = " ".repeat(widths[column].saturating_sub(cell.width()));
                match layout[column] {
                    ('>', style) => Span::styled(format!("  {padding}{cell}"), style),
                    (_, style) if column == last => Span::styled(format!("  {cell}"), style),
                    (_, style) => Span::styled(format!("  {cell}{padding}"), style),
                }
            },
        );
        Line::from_iter(cells)
    };
    rows.into_iter().map(line).collect()
}

/// Breaks a line to fit `width`, at spaces where it can. The rest of an indented line is indented further.
pub fn wrap(line: &Line, width: usize) -> Vec<Line<'static>> {
    /// No screen shows more of one span, and wrapping megabytes would hold up a frame.
    const LONGEST_SPAN: usize = 16_384;
    let indent = line.spans.first().map_or(0, |span| span.content.len() - span.content.trim_start_matches(' ').len());
    let hang = if (1..width / 4).contains(&indent) { indent + 2 } else { 0 };
    let (mut lines, mut current, mut used) = (Vec::new(), Line::default(), 0);
    for span in &line.spans {
        let style = line.style.patch(span.style);
        let mut piece = String::new();
        for word in printable(&span.content[..span.content.floor_char_boundary(LONGEST_SPAN)]).split_inclusive(' ') {
            let fits_a_line = word.trim_end().width() + hang <= width;
            let mut breaks = used > hang && fits_a_line && used + word.trim_end().width() > width;
            for c in word.chars() {
                if breaks || c != ' ' && used > 0 && used + c.width().unwrap_or(0) > width {
                    current.push_span(Span::styled(std::mem::take(&mut piece), style));
                    lines.push(std::mem::replace(&mut current, " ".repeat(hang).into()));
                    used = hang;
                    breaks = false;
                }
                piece.push(c);
                used += c.width().unwrap_or(0);
            }
        }
        current.push_span(Span::styled(piece, style));
    }
    lines.push(current);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_breaks_at_spaces_and_inside_a_word_that_is_too_long() {
        let lines = wrap(&Line::from("one two three_is_too_long"), 8);
        assert_eq!(lines.iter().map(Line::to_string).collect::<Vec<_>>(), ["one two ", "three_is", "_too_lon", "g"]);
    }
}
