//! `:memory`: which step is shown, and how its buffers are grouped.

pub mod page;
mod plot;
mod usage;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;
use tfx_compile::Goal;
use tfx_ir::text::size;
use tfx_session::{Compile, Headroom, Stage, StageText, Target, dump_of};

use self::page::{Grouping, Shown, page};
use self::usage::{PlanOf, Usage};
use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::Report;

const DEFAULT_WIDTH: usize = 76;

pub fn memory(context: &mut Context, call: &Call) -> Result<Report> {
    let shown = asked(context, call, &Grouping::ALL)?;
    let target = context.target();
    let dump = dump_of(context.task, &target, Goal::Compiled)?;
    let lacking = || {
        let name = target.name();
        format!(
            "`{name}` has no buffer assignment. Open the folder that XLA writes with `--xla_dump_to`, which has one"
        )
    };
    let plan = context.task.need(&PlanOf { dump, hlo: StageText::plain(&target, Stage::OPTIMIZED_HLO) })?;
    let plan = plan.with_context(lacking)?;

    let shown = within(shown, plan.memory.schedule.len())?;
    let usage = Usage::at(&plan, shown.step);
    let headroom = headroom(context, &target)?;
    let page = || {
        let mut page = page(&plan, &usage, &shown);
        if let Some((bytes, headroom)) = headroom {
            let warning = headroom.warning().map(|warning| format!(" {warning}.")).unwrap_or_default();
            page.remark(format!("It needs {}{}.{warning}", size(bytes), headroom.verdict()));
        }
        page
    };
    context.report(page, || &usage)
}

/// With the bytes that the program needs, if it is compiled for a card.
fn headroom(context: &Context, target: &Target) -> Result<Option<(u64, Headroom)>> {
    if !target.is_compiled() || target.backend.device().memory_bytes().is_none() {
        return Ok(None);
    }
    let record = context.task.need(&Compile::new(target, Goal::Compiled))?;
    let footprint = record.footprint(context.task);
    Ok(footprint.and_then(|each| each.peak_bytes.zip(Headroom::of(each, &record.device, record.is_tensorflow))))
}

pub fn asked(context: &Context, call: &Call, groupings: &[Grouping]) -> Result<Shown> {
    let (mut by, mut step) = (Grouping::Buffer, None);
    for word in call.arguments {
        match (groupings.iter().find(|by| by.name() == word), word.parse::<usize>()) {
            (Some(named), _) => by = *named,
            (_, Ok(number)) => step = Some(number),
            _ => {
                let names = groupings.iter().map(|by| format!("`{}`", by.name())).join(" or ");
                bail!("`:memory` takes {names}, and the number of a step, not `{word}`")
            }
        }
    }
    let width = context.view.pane_width.unwrap_or(DEFAULT_WIDTH);
    Ok(Shown {
        by,
        step,
        width,
        most_rows: context.most_rows(page::PRINTED_ROWS),
        is_on_screen: context.output == Output::Screen,
    })
}

/// Checks the step against a schedule of so many steps.
pub fn within(shown: Shown, steps: usize) -> Result<Shown> {
    let step = match (shown.step, steps.checked_sub(1)) {
        // A view is shown again after each edit, which can shorten the schedule.
        (Some(step), last) if shown.is_on_screen => last.map(|last| step.min(last)),
        (Some(_), None) => bail!("this dump has no live ranges, so it has no steps. Write `:memory` alone"),
        (Some(step), Some(last)) if step > last => bail!("there is no step {step}. The steps go from 0 to {last}"),
        (step, _) => step,
    };
    Ok(Shown { step, ..shown })
}
