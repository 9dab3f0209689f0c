//! `:advise`, whose page is also the overview of the terminal UI. Each rule gives findings of one kind.

mod finding;
mod folding;
mod memory;
mod page;
mod recompiles;
mod slow;
mod spots;
mod subject;
mod traffic;

use anyhow::Result;
use serde::Serialize;
use tfx_session::SourceCostsOf;

use self::finding::Finding;
use self::subject::Subject;
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::program_line::LineJson;
use crate::commands::report::Report;

const RULES: [fn(&Subject) -> Vec<Finding>; 6] =
    [slow::lines, traffic::copies, traffic::collectives, memory::donation, memory::constants, folding::folding];

#[derive(Serialize)]
struct AdviceJson<'a> {
    module: &'a str,
    measured: bool,
    findings: Vec<FindingJson<'a>>,
}

#[derive(Serialize)]
struct FindingJson<'a> {
    kind: &'static str,
    message: &'a str,
    cost: String,
    nanos: Option<u64>,
    bytes: Option<u64>,
    #[serde(flatten)]
    line: LineJson<'a>,
    instruction: Option<&'a str>,
    next_step: &'a str,
}

pub fn advise(context: &mut Context, _: &Call) -> Result<Report> {
    let choices = context.choices.clone().on_main_unit(context.task)?;
    let (target, mut view) = (choices.target(), context.view.clone());
    view.measured.take_if(|_| target != context.target());
    let times = view.times(context.task, &target)?;
    let measured = times.clone().filter(|times| !times.is_estimate);
    let costs = context.task.need(&SourceCostsOf { target: target.clone(), times: measured })?;
    let subject = Subject::new(context, &target, &costs)?;

    let mut findings = recompiles::recompiles(context.task, choices.input())?;
    for rule in RULES {
        context.task.check()?;
        findings.extend(rule(&subject));
    }
    findings.sort_by_key(|finding| finding.cost.rank());
    let json = || {
        let each = findings.iter().map(|finding| FindingJson {
            kind: finding.kind,
            message: &finding.message,
            cost: finding.cost.text(),
            nanos: finding.cost.nanos(),
            bytes: finding.cost.bytes(),
            line: (&finding.line).into(),
            instruction: finding.instruction.and_then(|index| Some(costs.module.instruction(index)?.name())),
            next_step: &finding.next_step,
        });
        AdviceJson { module: &choices.unit().name, measured: costs.times.is_some(), findings: each.collect() }
    };
    let page = || page::page(&choices.unit().short_name, &subject, times.as_deref(), &findings, context.pane_width());
    Ok(context.report(page, json)?.finding_if(!findings.is_empty()))
}
