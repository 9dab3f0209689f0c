//! A diff as text, unified or side by side.

use itertools::{EitherOrBoth, Itertools};
use tfx_ir::text::DIFF_DIVIDER;

use super::{Diff, Row};

const WRAPPED_ROWS: usize = 6;

impl Diff {
    /// Side by side if `split` gives the width of the whole.
    pub fn text(&self, split: Option<usize>) -> String {
        let half = split.map(|width| (width.saturating_sub(DIFF_DIVIDER.len()) / 2).max(12));
        let marked = |mark: char, text: &Option<String>| text.as_ref().map(|text| format!("{mark} {text}"));
        let mut lines = Vec::new();
        for row in &self.rows {
            let sides = match row {
                Row::Heading(name) => {
                    lines.extend([String::new(), format!("@@ {name}")]);
                    continue;
                }
                Row::Gap => [Some("  …".into()), Some("  …".into())],
                Row::Same(text) => [Some(format!("  {text}")), Some(format!("  {text}"))],
                Row::Changed(old, new) => [marked('-', old), marked('+', new)],
            };
            match half {
                Some(half) => {
                    let most = if let Row::Changed(..) = row { WRAPPED_ROWS } else { 1 };
                    let [left, right] = sides.map(|side| wrapped(&side.unwrap_or_default(), half, most));
                    let pairs = left.into_iter().zip_longest(right).map(EitherOrBoth::or_default);
                    lines.extend(
                        pairs.map(|(left, right)| format!("{left:half$}{DIFF_DIVIDER}{right}").trim_end().into()),
                    );
                }
                None => lines.extend(sides.into_iter().flatten().take(if let Row::Changed(..) = row { 2 } else { 1 })),
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

/// In at most `most` rows, each led by the line's mark.
fn wrapped(line: &str, width: usize, most: usize) -> Vec<String> {
    let mut rest = line.chars().peekable();
    let mut lead = String::new();
    let mut rows = Vec::<String>::new();
    while rest.peek().is_some() && rows.len() < most {
        rows.push(lead.chars().chain(rest.by_ref()).take(width).collect());
        lead = format!("{line:.1}   ");
    }
    if let (Some(last), Some(_)) = (rows.last_mut(), rest.next()) {
        last.pop();
        last.push('…');
    }
    rows
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn side_by_side_wraps_a_change_and_cuts_its_context() {
        let rows =
            [Row::Same("%a = f32[] parameter(0)".into()), Row::Changed(None, Some("%b = f32[] copy(%a)".into()))];
        let expected =
            ["  %a = f32[] p… │   %a = f32[] p…", "                │ + %b = f32[] co", "                │ +   py(%a)"];
        let diff = Diff { rows: rows.into(), ..Diff::default() };
        assert_eq!(diff.text(Some(35)).lines().collect_vec(), expected);
    }
}
