//! `:pass`, `:split` and `:history`.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde_json::{Value, json};
use tfx_hlo::Pipeline;
use tfx_model::did_you_mean;
use tfx_views::text::elide;
use tfx_views::theme;

use crate::commands::{Call, stage_report};
use crate::report::{Link, Page, Reply, Report};
use crate::session::Session;
use crate::stage::Stage;

pub fn pass(session: &mut Session, call: &Call) -> Result<Reply> {
    let wanted = call.first().map(String::from);
    session.view.sought = call.arguments.get(1).cloned();
    session.allow_retry();
    let chosen = Reply::while_unchanged(session, None, move |session| {
        let Some(steps) = session.content(Stage::Passes)?.and(session.steps()?) else { return Ok(None) };
        let pass = wanted.as_deref().map(|wanted| choose(&steps, session.pass(), wanted)).transpose()?;
        session.set_pass(pass);
        Ok(Some(Report::note("", Value::Null)))
    });
    Ok(chosen.followed_by(stage_report(session, Stage::Passes)))
}

/// A name means its next run.
fn choose(steps: &Pipeline, current: Option<usize>, wanted: &str) -> Result<usize> {
    let later = steps.passes().filter(|&step| Some(step) > current);
    let name = |step: usize| steps.steps[step].pass.as_deref().unwrap_or_default();
    match (wanted, wanted.parse::<usize>()) {
        ("next", _) => later.min().context("that was the last pass"),
        ("prev", _) => steps
            .passes()
            .rfind(|&step| current.is_none_or(|current| step < current))
            .context("that was the first pass"),
        (_, Ok(number)) => steps
            .passes()
            .nth(number.wrapping_sub(1))
            .with_context(|| format!("the passes go from 1 to {}", steps.passes().count())),
        _ => {
            let found = later.chain(steps.passes()).find(|&step| name(step) == wanted);
            found.with_context(|| {
                format!(
                    "no pass `{wanted}` changed this module. {}",
                    did_you_mean(wanted, steps.passes().map(name).unique())
                )
            })
        }
    }
}

pub fn split(session: &mut Session, _: &Call) -> Result<Reply> {
    let columns = crossterm::terminal::size().map_or(160, |(columns, _)| usize::from(columns));
    session.set_split(session.view.split.is_none().then_some(session.view.width.unwrap_or(columns)));
    let message = if session.view.split.is_some() { "diffs are side by side" } else { "diffs are unified" };
    Ok(Report::note(message, json!({ "split": session.view.split.is_some() })).into())
}

pub fn history(session: &mut Session, call: &Call) -> Result<Reply> {
    let name = call.first().context("name an instruction: `:history INSTRUCTION`")?.to_owned();
    Ok(Reply::while_unchanged(session, None, move |session| {
        let Some(steps) = session.steps()? else { return Ok(None) };
        let events = steps.history(&name, &Default::default())?;
        ensure!(!events.is_empty(), "no pass has an instruction `{name}`");
        let mut page = Page::new("History");
        let mut listed = Vec::new();
        for event in &events {
            let step = event.step.map(|step| &steps.steps[step]);
            let (pass, number) = (
                step.and_then(|step| step.pass.as_ref()),
                steps.passes().position(|each| Some(each) == event.step).map(|index| index + 1),
            );
            let heading = pass.zip(number).map_or("there from the start".into(), |(pass, number)| {
                format!("{} by {pass} (pass {number})", event.what)
            });
            let link = number.map(|number| {
                Link::new(
                    "pass",
                    [
                        &number.to_string(),
                        event.text.split(" = ").next().unwrap_or_default().trim_start_matches("ROOT "),
                    ],
                )
            });
            let mut lines = vec![(Line::from(format!("  {}", elide(&event.text, 300))), link)];
            lines.extend(event.inferred.then(|| {
                (
                    Span::styled(
                        "  inferred: it is matched to the one above by structure or source, not by name",
                        theme::WARNING,
                    )
                    .into(),
                    None,
                )
            }));
            page.linked_section(heading, lines);
            listed.push(json!({ "pass": pass, "pipeline": step.map(|step| &step.pipeline), "what": event.what, "inferred": event.inferred, "text": event.text }));
        }
        Ok(Some(Report::page(page, json!({ "instruction": name, "events": listed }))))
    }))
}
