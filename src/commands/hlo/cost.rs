//! `:cost`.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use itertools::Itertools;
use ratatui::text::Line;
use serde_json::json;
use tfx_hlo::{Cost, Costs, Instruction, Module};
use tfx_views::text::{bar, count, elide, size, table};
use tfx_views::theme;

use super::magnitude;
use crate::commands::Call;
use crate::report::{Link, Page, Reply, Report};
use crate::session::Session;

pub const WORDS: [&str; 6] = ["instruction", "opcode", "op", "line", "flops", "bytes"];

/// The page has no more rows than this. The JSON has all.
const LISTED: usize = 40;

pub fn cost(session: &mut Session, call: &Call) -> Result<Reply> {
    let (mut by, mut order) = (WORDS[0], WORDS[4]);
    for word in call.arguments {
        match WORDS.iter().position(|known| known == word) {
            Some(index @ ..4) => by = WORDS[index],
            Some(index) => order = WORDS[index],
            None => {
                bail!("`:cost` groups by instruction, opcode, op or line, and sorts by flops or bytes, not `{word}`")
            }
        }
    }
    Ok(Reply::while_unchanged(session, None, move |session| {
        let Some(module) = session.module()? else { return Ok(None) };
        if let Some(problem) = module.damage() {
            bail!("the cost would be wrong, since line {} is not read: {}", problem.line, problem.message);
        }
        Ok(Some(report(session, &module, by, order)))
    }))
}

pub fn flops(cost: Cost) -> String {
    match (cost.opaque_calls, cost.flops) {
        (0, flops) => magnitude(flops),
        (_, 0) => "unknown".into(),
        (_, flops) => format!("{} + ?", magnitude(flops)),
    }
}

fn report(session: &Session, module: &Module, by: &str, order: &str) -> Report {
    let costs = Costs::of(module);
    let key = |(each, _): &(Instruction, Cost)| match by {
        "instruction" => each.name().to_owned(),
        "opcode" => each.opcode().into(),
        "op" => each.metadata("op_name").map_or("(no source op)".into(), tfx_model::without_calls),
        _ => each.source().map_or("(no source line)".into(), |source| source.to_string()),
    };
    let measure = |cost: &Cost| if order == "bytes" { cost.bytes } else { cost.flops };
    let groups = costs
        .parts(by != "instruction")
        .into_iter()
        .filter(|(_, cost)| *cost != Cost::default())
        .into_group_map_by(key);
    let rows = groups.into_iter().filter_map(|(name, parts)| {
        let dearest = parts.iter().max_by_key(|(_, cost)| measure(cost))?.0;
        Some((name, parts.iter().map(|(_, cost)| *cost).sum::<Cost>(), parts.len(), dearest))
    });
    let rows = rows
        .sorted_by_cached_key(|(name, cost, ..)| {
            (Reverse((measure(cost), cost.opaque_calls, cost.bytes)), name.clone())
        })
        .collect_vec();

    let total = costs.total();
    let cells = rows.iter().take(LISTED).map(|(name, cost, number, dearest)| {
        let detail = if by == "instruction" { elide(dearest.shape(), 26).into() } else { format!("×{number}") };
        [
            flops(*cost),
            size(cost.bytes),
            bar(measure(cost) as f64 / measure(&total).max(1) as f64, 8),
            elide(name, 48).into(),
            detail,
        ]
    });
    let heading = ["FLOPs", "bytes", "", by, ""].map(String::from);
    let mut lines = table(
        [('>', theme::PLAIN), ('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN), ('<', theme::FAINT)],
        [heading].into_iter().chain(cells),
    );
    lines[0].style = theme::FAINT;
    let links = [None].into_iter().chain(rows.iter().map(|(.., dearest)| Some(Link::instruction(*dearest))));
    let mut lines = lines.into_iter().zip(links).collect_vec();
    lines.extend((rows.len() > LISTED).then(|| {
        (Line::styled(format!("  and {} more, which --json lists", rows.len() - LISTED), theme::FAINT), None)
    }));
    let mut page = Page::new("Cost");
    let stage = session.hlo_stage();
    page.linked_section(
        format!(
            "{stage}: {} FLOPs, {} transcendentals, {} read and written",
            flops(total),
            magnitude(total.transcendentals),
            size(total.bytes)
        ),
        lines,
    );
    let opaque = (total.opaque_calls > 0)
        .then(|| format!("The arithmetic of {} is unknown. ", count(total.opaque_calls as usize, "custom call")));
    page.close(format!(
        "{}A loop's body counts once. `:cost opcode`, `op` or `line` groups, and `bytes` sorts.",
        opaque.unwrap_or_default()
    ));
    let rows = rows.iter().map(|(name, cost, number, _)| {
        let mut json = json!(cost);
        (json["name"], json["instructions"]) = (json!(name), json!(number));
        json
    });
    Report::page(page, json!({ "stage": stage.name(), "by": by, "total": total, "rows": rows.collect_vec() }))
}
