//! `:diff`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;
use ratatui::text::Line;
use serde_json::{Value, json};
use tfx_compile::Goal;
use tfx_hlo::{Artifact, Diff, DumpedModule, Module, Pipeline};
use tfx_views::text::{count, size, table};
use tfx_views::{diff as diff_view, theme};

use crate::commands::Call;
use crate::places::expand_home;
use crate::report::{Page, Reply, Report};
use crate::session::{Opened, Session};
use crate::stage::Stage;

/// The page has no more lines of one diff than this.
const LINES: usize = 5000;

/// One stage of one compile.
#[derive(Clone)]
pub struct Side {
    pub label: String,
    pub dump: DumpedModule,
    /// `None` is the latest that both sides have.
    pub stage: Option<Stage>,
}

pub fn diff(session: &mut Session, call: &Call) -> Result<Reply> {
    let stage = Some(session.stage.drawn()).filter(|&stage| stage != Stage::Graph && session.is_stage_chosen);
    let Some(other) = call.first() else { return Ok(against_last(session, stage)) };
    if let Ok(first) = other.parse::<Stage>() {
        let second = call
            .arguments
            .get(1)
            .map_or(Ok(session.hlo_stage()), |name| name.parse())
            .map_err(|error| anyhow!(error))?;
        return Ok(with_current(session, move |session, side| {
            report(
                session,
                vec![[first, second].map(|stage| Side {
                    label: stage.name().into(),
                    stage: Some(stage.drawn()),
                    ..side.clone()
                })],
            )
        }));
    }
    let path = expand_home(other);
    if !path.exists()
        && let Some(reply) = session.compile_elsewhere(other)?
    {
        return Ok(against(session, stage, other.into(), reply));
    }
    let opened = Opened::read(&path, &Default::default())?;
    match (&session.dump, &opened.dump) {
        (Some(ours), Some(theirs)) if !session.is_function_chosen && !session.is_compiled_here() => {
            let side = |module: Option<&DumpedModule>| Side {
                label: module.map_or("nothing", |module| &module.name).into(),
                dump: module.cloned().unwrap_or_default(),
                stage,
            };
            report(
                session,
                ours.pairs(theirs)
                    .into_iter()
                    .map(|pair| [pair[0].map(|at| &ours.modules[at]), pair[1].map(|at| &theirs.modules[at])].map(side))
                    .collect(),
            )
            .map(Reply::Done)
        }
        _ => {
            let work = session.compile_counterpart(&opened)?;
            Ok(against(session, stage, other.into(), work))
        }
    }
}

fn with_current(session: &Session, mut then: impl FnMut(&mut Session, Side) -> Result<Report> + 'static) -> Reply {
    Reply::while_unchanged(session, None, move |session| {
        let Some(compilation) = session.dumped(Goal::Compiled)? else { return Ok(None) };
        then(session, Side { label: session.name(), dump: compilation.dump, stage: None }).map(Some)
    })
}

fn against_last(session: &Session, stage: Option<Stage>) -> Reply {
    with_current(session, move |session, side| {
        let earlier = match (session.stored(), &session.dump) {
            (Some(stored), Some(dump)) if !session.is_compiled_here() => dump.modules[..session.function_index()]
                .iter()
                .rfind(|module| module.function() == stored.function())
                .map(|module| (module.name.clone(), module.clone())),
            _ => {
                let timed =
                    session.compiles.history.iter().enumerate().rev().filter(|(_, record)| {
                        record.goal == Goal::Compiled && record.function == session.function().name
                    });
                let mut made = timed.filter_map(|(index, record)| {
                    Some((format!("compile #{}", index + 1), record.outcome.as_ref().ok()?.dump.clone()))
                });
                made.find(|(_, dump)| dump.folder() != side.dump.folder())
            }
        };
        let (label, dump) = earlier.context(
            "this function has no other compile yet. Change a flag, a shape or the file, or name another: `:diff PATH`",
        )?;
        report(session, vec![[Side { label, dump, stage }, Side { label: "now".into(), stage, ..side }]])
    })
}

/// Waits for the current function, and then for `work`, which gives the other side.
fn against(session: &Session, stage: Option<Stage>, label: String, work: crate::session::Work) -> Reply {
    let mut next = Some((label, work));
    Reply::once(
        session,
        |session| session.dumped(Goal::Compiled).map_err(Into::into),
        move |session, ours| {
            let (label, work) = next.take().context("the comparison was started twice")?;
            let name = label.parse::<tfx_compile::Device>().ok().map(|_| session.device().to_string());
            Ok(session.inquire("compiling the other side", work, move |session, theirs| {
                report(
                    session,
                    vec![[
                        Side { label: name.clone().unwrap_or(session.name()), dump: ours.dump.clone(), stage },
                        Side { label: label.clone(), dump: theirs.dump, stage },
                    ]],
                )
            }))
        },
    )
}

fn report(session: &Session, pairs: Vec<[Side; 2]>) -> Result<Report> {
    let mut page = Page::new("Diff");
    let modules: Vec<Value> = pairs.iter().map(|pair| compare(session, &mut page, pair)).try_collect()?;
    let differing = modules.iter().filter(|module| module["equal"] == false).collect_vec();
    page.is_finding = !differing.is_empty();
    let elided: u64 = modules.iter().filter_map(|module| module["elided_constants"].as_u64()).sum();
    let verdict = match (differing.len(), modules.len()) {
        (0, _) => "They are the same, but for names and metadata.".into(),
        (_, 1) => "They differ.".into(),
        (differing, all) => format!("{differing} of {all} modules differ."),
    };
    let elided = (elided > 0).then(|| {
        format!(" The text leaves out the values of {}, which were not compared.", count(elided as usize, "constant"))
    });
    page.close(verdict + &elided.unwrap_or_default());
    let mut json = differing.first().copied().or(modules.first()).cloned().unwrap_or_default();
    (json["equal"], json["modules"]) = (json!(differing.is_empty()), json!(modules));
    Ok(Report::page(page, json))
}

fn compare(session: &Session, page: &mut Page, sides @ [old, new]: &[Side; 2]) -> Result<Value> {
    let heading = format!("{} → {}", old.label, new.label);
    if sides.iter().any(|side| side.dump.name.is_empty()) {
        page.section(heading, vec!["  Only one side has this module.".into()]);
        return Ok(json!({ "old": old.label, "new": new.label, "equal": false, "first_divergence": null }));
    }
    let has_both = |artifact: &Artifact| sides.iter().all(|side| side.dump.has(*artifact));
    if let Ok(lacking) = sides.iter().filter(|side| !side.dump.has(Artifact::OptimizedText)).exactly_one()
        && lacking.stage.is_none()
        && has_both(&Artifact::Text)
        && lacking.dump.folder().is_some()
    {
        anyhow::bail!("`{}` has no optimized HLO on one side. `--stage hlo` compares what both have", lacking.label);
    }
    let latest = |side: &Side| {
        [Artifact::OptimizedText, Artifact::Text]
            .into_iter()
            .find(has_both)
            .unwrap_or(if side.dump.has(Artifact::Text) { Artifact::Text } else { Artifact::OptimizedText })
    };
    let artifacts = sides.each_ref().map(|side| {
        side.stage.map_or(latest(side), |stage| {
            if stage == Stage::OptimizedHlo { Artifact::OptimizedText } else { Artifact::Text }
        })
    });
    let read = |side: &Side, artifact| {
        Ok::<_, anyhow::Error>(Module::parse(
            side.dump.text(artifact)?.with_context(|| format!("`{}` has no such stage of HLO", side.label))?,
        ))
    };
    let (before, after) = (read(old, artifacts[0])?, read(new, artifacts[1])?);
    if let Some((side, problem)) =
        [(old, &before), (new, &after)].into_iter().find_map(|(side, module)| Some((side, module.damage()?)))
    {
        anyhow::bail!(
            "`{}` cannot be compared, since line {} is not read: {}",
            side.label,
            side.dump.first_line + problem.line,
            problem.message
        );
    }
    let diff = Diff::new(&before, &after, false);
    let is_optimized = artifacts == [Artifact::OptimizedText; 2];
    let memory = old.dump.peak_bytes().zip(new.dump.peak_bytes()).filter(|_| is_optimized);
    let steps = (is_optimized && !diff.equal && sides.iter().all(|side| side.dump.has_passes()))
        .then(|| [old, new].map(|side| Pipeline::of(&side.dump, &Default::default())));
    let steps = steps.map(|[old, new]| old.and_then(|old| Ok((old, new?)))).transpose()?;
    let parted = steps.as_ref().map(|(old, new)| old.first_divergence(new, &Default::default())).transpose()?.flatten();
    let parted = parted.map(|step| step.and_then(|step| step.pass.as_deref()).unwrap_or("before_optimizations"));

    if !diff.equal {
        let counts = |counts: &BTreeMap<String, [usize; 2]>| {
            counts.iter().map(|(name, [old, new])| format!("{name} {old} → {new}")).join(", ")
        };
        let facts = [
            ("first differs at", parted.unwrap_or_default().into()),
            ("instructions", format!("{} → {}", diff.instructions[0], diff.instructions[1])),
            ("opcodes", counts(&diff.opcodes)),
            ("fusions", counts(&diff.fusions)),
            (
                "layouts",
                if diff.layouts_changed > 0 { format!("{} changed", diff.layouts_changed) } else { String::new() },
            ),
            ("memory", memory.map(|(old, new)| format!("{} → {}", size(old), size(new))).unwrap_or_default()),
        ];
        page.section(
            heading,
            table(
                [('<', theme::FAINT), ('<', theme::PLAIN)],
                facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| [name.into(), fact]),
            ),
        );
        let text = diff.text(session.view.split);
        let owned = |line: &str| {
            diff_view::highlight(line)
                .spans
                .into_iter()
                .map(|span| ratatui::text::Span::styled(span.content.into_owned(), span.style))
                .collect::<Line>()
        };
        page.lines.extend(text.lines().take(LINES).map(owned));
        page.lines.extend(
            text.lines()
                .nth(LINES)
                .map(|_| Line::styled(format!("The diff goes on past {LINES} lines."), theme::FAINT)),
        );
    }
    let mut json = json!(diff);
    json["optimized"] = json!(artifacts.map(|artifact| artifact == Artifact::OptimizedText));
    (json["old"], json["new"], json["first_divergence"], json["peak_bytes"]) =
        (json!(old.label), json!(new.label), json!(parted), json!(memory));
    Ok(json)
}
