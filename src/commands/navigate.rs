//! Commands that choose what is looked at.

use anyhow::{Result, anyhow, bail};
use serde_json::json;
use tfx_views::text::{count, table};
use tfx_views::theme;

use super::{Call, clusters, info, settings};
use crate::places::expand_home;
use crate::report::{Body, Page, Reply, Report};
use crate::session::Session;
use crate::stage::Stage;

pub fn open(session: &mut Session, call: &Call) -> Result<Reply> {
    session.open_another(call.first().map_or(session.path.clone(), expand_home))?;
    Ok(Reply::later(|session| {
        let opened = session.opened().transpose()?;
        Ok(opened.map(|message| Report::note(message, session.wants_json.then(|| info::as_json(session)).into())))
    }))
}

pub fn function(session: &mut Session, call: &Call) -> Result<Reply> {
    let Some(name) = call.first() else {
        let rows = session.model.functions.iter().enumerate().map(|(index, function)| {
            let marker = if index == session.function_index() { "*" } else { " " };
            [
                format!("{marker} {}", function.name),
                format!("{:?}", function.kind).to_lowercase(),
                if session.dump.is_some() { String::new() } else { count(function.node_count(), "node") },
            ]
        });
        let lines = table([('<', theme::PLAIN), ('<', theme::FAINT), ('>', theme::FAINT)], rows);
        let json =
            json!({ "function": session.function().name, "functions": info::as_json(session)["functions"].take() });
        return Ok(Report::page(Page { lines, ..Page::new("Functions") }, json).into());
    };
    let found = session.model.find_function(name).map_err(|error| anyhow!(error));
    if found.is_err() && clusters::may_be_one(session, name) {
        let name = name.to_owned();
        return clusters::then(session, move |session, _| {
            session.select_function(session.model.find_function(&name).map_err(|error| anyhow!(error))?);
            settings::standing(session)
        });
    }
    session.select_function(found?);
    session.is_function_chosen = true;
    session.allow_retry();
    settings::confirm(session)
}

pub fn stage(session: &mut Session, call: &Call) -> Result<Reply> {
    let tabs = session.tabs();
    session.is_stage_chosen = true;
    session.stage = match call.first() {
        None => session.stage,
        Some("next") => *tabs.iter().find(|&&tab| tab > session.stage).unwrap_or(&tabs[0]),
        Some("prev") => *tabs.iter().rfind(|&&tab| tab < session.stage).unwrap_or(&tabs[tabs.len() - 1]),
        Some(name) => name.parse().map_err(|error: String| anyhow!(error))?,
    };
    session.allow_retry();
    Ok(stage_report(session, session.stage))
}

pub fn stage_report(session: &Session, stage: Stage) -> Reply {
    Reply::while_unchanged(session, None, move |session| {
        let Some(content) = session.shown(stage)? else { return Ok(None) };
        let mut json = json!({ "function": session.function().name, "stage": stage.name() });
        if !matches!(stage, Stage::Graph | Stage::GraphDot) && session.is_compiled_here() {
            json["engine"] = json!(
                session
                    .compiles
                    .latest()
                    .and_then(|(_, record)| Some(&record.outcome.as_ref().ok()?.engine_version))
                    .or(session.compiles.engine_version.as_ref())
            );
        }
        if stage == Stage::Passes {
            (json["passes"], json["pass"]) =
                (json!(session.steps()?.map(|steps| steps.steps.clone())), json!(session.pass()));
        }
        if let Some((bytes, summary)) = &content.serialized {
            (json["bytes"], json["summary"]) = (json!(bytes.len()), json!(summary));
        }
        Ok(Some(Report { body: Body::Stage(content), json }))
    })
}

pub fn watch(session: &mut Session, call: &Call) -> Result<Reply> {
    let on = match call.first() {
        None => !session.is_watching(),
        Some("on") => true,
        Some("off") => false,
        Some(other) => bail!("`:watch` takes `on` or `off`, not `{other}`"),
    };
    session.set_watching(on)?;
    let message = format!("{} {}", if on { "watching" } else { "no longer watching" }, session.name());
    Ok(Report::note(message, json!({ "watching": on })).into())
}

pub fn quit(_: &mut Session, _: &Call) -> Result<Reply> {
    Ok(Report { body: Body::Quit, json: json!({}) }.into())
}
