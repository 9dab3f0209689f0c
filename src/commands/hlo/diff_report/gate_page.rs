//! The page of a diff that has budgets: each verdict, and the lines that grew.

use itertools::Itertools;
use ratatui::text::Line;
use tfx_ir::text::{beginning, count};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use super::gate::{Check, Verdict};
use super::page::{Form, from_to, line_name};
use super::totals::Figure;

const LISTED: usize = 5;

impl Check<'_> {
    fn row(&self) -> [String; 3] {
        let text = |figure| self.figure.text(figure);
        let figures = match (&self.reason, self.old, self.new) {
            (Some(reason), ..) => reason.clone(),
            (_, Some(old), Some(new)) => from_to([old, new], text),
            (_, _, new) => new.map(|new| format!("{}, with no old figure", text(new))).unwrap_or_default(),
        };
        let verdict = ["passed", "UNKNOWN", "EXCEEDED"][self.verdict as usize];
        [verdict.into(), format!("{}={}", self.figure.name(), self.limit), figures]
    }

    fn list_lines(&self, page: &mut Page, form: &Form) {
        let (name, text) = (self.figure.name(), |figure| self.figure.text(figure));
        let Some(lines) = &self.lines else {
            return page.remark("Lines seem to have moved, and a side lacks its source. Compare two recordings.");
        };
        if self.figure == Figure::Peak && lines.is_empty() && self.old.is_some() && self.new > self.old {
            return page.remark("No line holds more at the peak. `:memory` shows the arguments and constants.");
        }
        let most = if form.is_whole { usize::MAX } else { LISTED };
        let rows = lines.iter().take(most).map(|each| {
            let place = line_name(each.scope.as_deref(), each.file.as_deref(), each.line, each.old_line);
            let code = beginning(if each.scope.is_none() { &each.code } else { "" }, 44);
            [format!("+{}", text(each.new.saturating_sub(each.old))), place, code.to_string()]
        });
        let mut rows = table([('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::FAINT)], rows);
        let more = lines.len() - rows.len();
        rows.extend((more > 0).then(|| Line::styled(format!("  and {more} more"), theme::FAINT)));
        if !rows.is_empty() {
            page.section(format!("Where `{name}` grew"), rows);
        }
    }
}

/// `pairs` has the heading and the checks of each pair of modules.
pub fn page(pairs: &[(String, &[Check])], form: &Form, compile_option: &str) -> Page {
    let mut page = Page::new("Budgets");
    let is_quiet = |checks: &[Check]| checks.iter().all(|each| each.verdict == Verdict::Passed && each.old == each.new);
    let (quiet, shown): (Vec<_>, Vec<_>) = pairs.iter().partition(|(_, checks)| pairs.len() > 1 && is_quiet(checks));
    for (heading, checks) in shown {
        let mut rows = table([('<', theme::PLAIN); 3], checks.iter().map(Check::row));
        for (row, check) in rows.iter_mut().zip(*checks) {
            row.style = [theme::PLAIN, theme::WARNING, theme::ERROR][check.verdict as usize];
        }
        page.section(heading.clone(), rows);
        let exceeded = checks.iter().filter(|each| each.verdict == Verdict::Exceeded);
        exceeded.unique_by(|each| each.figure.name()).for_each(|each| each.list_lines(&mut page, form));
    }
    if !quiet.is_empty() {
        page.remark(format!("{} passed with no change in these figures.", count(quiet.len(), "module")));
    }
    let all = || pairs.iter().flat_map(|(_, checks)| *checks);
    if all().any(|each| each.unoptimized) {
        page.remark(format!(
            "Note: this is HLO from before optimization, and XLA's passes can change its figures. With {compile_option} \
             and no stage, the budgets are for what runs."
        ));
    }
    let with = |verdict| all().filter(|each| each.verdict == verdict).count();
    page.remark(match (with(Verdict::Exceeded), with(Verdict::Unknown)) {
        (0, 0) => "Every budget is kept.".into(),
        (0, unknown) => format!("{} could not be checked.", count(unknown, "budget")),
        (exceeded, _) => format!("{} exceeded. Without `--max`, the diff shows the HLO.", count(exceeded, "budget")),
    });
    page
}
