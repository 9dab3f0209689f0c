//! What `:fit` reports.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_ir::Wording;
use tfx_ir::text::{count, size};
use tfx_search::fit::{Bound, LARGEST, Search, Trial};
use tfx_session::Headroom;
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::context::Context;
use crate::commands::report::Report;

pub struct Answer<'a> {
    pub dim: &'a str,
    pub size: Option<i64>,
    pub bound: Bound,
    pub search: &'a Search,
    /// At that size.
    pub headroom: Option<Headroom>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
struct FitJson<'a> {
    function: &'a str,
    device: String,
    dim: &'a str,
    size: Option<i64>,
    bound: Bound,
    peak_bytes: Option<u64>,
    memory_bytes: u64,
    #[serde(flatten)]
    headroom: Option<Headroom>,
    compiles: usize,
    trials: &'a [Trial],
    notes: &'a [String],
}

impl Answer<'_> {
    pub fn report(&self, context: &Context) -> Result<Report> {
        let json = || FitJson {
            function: &context.choices.unit().short_name,
            device: context.choices.backend.device().to_string(),
            dim: self.dim,
            size: self.size,
            bound: self.bound,
            peak_bytes: self.size.and_then(|_| self.search.largest_fit()?.peak_bytes),
            memory_bytes: self.search.memory_bytes,
            headroom: self.headroom,
            compiles: self.search.trials.len(),
            trials: &self.search.trials,
            notes: &self.notes,
        };
        Ok(context.report(|| self.page(context), json)?.finding_if(self.size.is_none() || self.bound == Bound::Error))
    }

    fn page(&self, context: &Context) -> Page {
        let Search { trials, memory_bytes, .. } = self.search;
        let row = |trial: &Trial| {
            let gap = trial.peak_bytes.map(|peak| size(peak.abs_diff(*memory_bytes)));
            let verdict = match gap {
                Some(gap) if trial.fits => format!("fits, with {gap} to spare"),
                Some(gap) => format!("{gap} over"),
                None => "does not compile".into(),
            };
            [trial.size.to_string(), trial.peak_bytes.map(size).unwrap_or_default(), verdict]
        };
        let heading = [self.dim, "memory", ""].map(String::from);
        let rows = trials.iter().sorted_by_key(|trial| -trial.size).map(row);
        let mut lines =
            table([('>', theme::ACCENT), ('>', theme::PLAIN), ('<', theme::PLAIN)], [heading].into_iter().chain(rows));
        lines[0].style = theme::FAINT;
        let (name, device) = (&context.choices.unit().short_name, context.choices.backend.device());
        let mut page = Page::new("Fit");
        page.section(format!("{name} on {device}"), vec![Line::styled(format!("  {}", self.verdict()), theme::STRONG)]);
        page.section(count(trials.len(), "compile"), lines);
        let notes = self.notes.iter().map(|note| format!("Note: {note}."));
        for remark in self.next_step(context).into_iter().chain(self.jax_share(context)).chain(notes) {
            page.remark(remark);
        }
        page
    }

    fn verdict(&self) -> String {
        let (dim, memory) = (self.dim, size(self.search.memory_bytes));
        let Some(found) = self.size else {
            return match self.bound {
                Bound::Unknown => format!("The memory is the same at each `{dim}` that was tried."),
                _ => format!("Not even {dim}={} fits in {memory}.", self.search.sizes.least),
            };
        };
        let next = found + self.search.sizes.step;
        match self.bound {
            Bound::Error => format!("{dim}={found} fits in {memory}, and {dim}={next} does not compile."),
            Bound::Range if next > LARGEST => format!("{dim}={found} fits in {memory}, and tfx tries no larger size."),
            Bound::Range => format!("{dim}={found} fits in {memory}, and the program allows no more."),
            Bound::Memory | Bound::Unknown => format!("{dim}={found} fits in {memory}, and {dim}={next} does not."),
        }
    }

    fn next_step(&self, context: &Context) -> Option<String> {
        let dim = self.dim;
        match (self.size, self.bound) {
            (_, Bound::Error) => {
                let Trial { size, error, .. } = self.search.first_misfit()?;
                Some(format!("At {dim}={size}, {}", error.as_ref()?))
            }
            (_, Bound::Unknown) => {
                Some(format!("Name a function whose shapes depend on `{dim}`, with {}.", context.option("fn", "NAME")))
            }
            (None, _) => Some("`:memory` shows what fills it.".into()),
            _ => None,
        }
    }

    fn jax_share(&self, context: &Context) -> Option<String> {
        let (headroom, dim) = (self.headroom?, self.dim);
        let (warning, share) = (headroom.warning()?, headroom.jax_bytes());
        let within = self.search.estimate(share, self.search.sizes.least, self.size?);
        if within == self.search.sizes.least {
            return Some(warning + ".");
        }
        let memory = format!("{}MB", share / 1_000_000);
        let typed = match context.wording() {
            Wording::Flags => format!("--memory {memory}"),
            Wording::Commands => format!(":fit {dim} {memory}"),
        };
        Some(format!("{warning}. Without that, an estimate is {dim}={within}, and `{typed}` finds the exact size."))
    }
}
