//! `:colour`.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use tfx_session::{Measure, OVERLAYS, Stage};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::{Body, Report};
use crate::commands::{clusters, draw};
use crate::view_state::Colouring;

/// The colouring that takes no overlay.
const BY_OP: &str = "op";

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    [BY_OP].into_iter().chain(OVERLAYS.iter().map(|overlay| overlay.name)).chain(Measure::ALL.map(Measure::name))
}

/// With no argument, it goes on to the next colouring.
pub fn colour(context: &mut Context, call: &Call) -> Result<Report> {
    let wanted = call.get(0).map_or_else(|| next(context), Ok)?;
    if let Some(measure) = Measure::ALL.into_iter().find(|measure| measure.name() == wanted) {
        return paint_by(context, measure);
    }
    let colouring = match OVERLAYS.iter().find(|overlay| overlay.name == wanted) {
        Some(kind) => {
            if kind.names_units {
                clusters::add_as_functions(context, call.name)?;
            }
            let overlay = Arc::new((kind.produce)(context.task, &context.choices)?);
            context.choose_stage(kind.stage);
            Some(Colouring { kind, overlay })
        }
        None if wanted == BY_OP => None,
        None => bail!("`:colour` takes one of `{}`, not `{wanted}`", names().join("`, `")),
    };
    context.change_view(move |view| {
        view.colouring.clone_from(&colouring);
        view.measure = None;
    });
    if context.output == Output::Screen && !context.view.is_drawn(context.stage()) && wanted == BY_OP {
        return Ok(Body::InPane.into());
    }
    let selected = context.selection()?;
    draw::redraw(context, &selected, |_, _| Ok(()))
}

/// Shows the partitions of the delegate that has just been chosen.
pub fn by_partition(context: &mut Context, call: &Call) -> Result<Report> {
    colour(context, &Call { arguments: &["partition".into()], ..*call })
}

/// HLO goes through its figures, and a graph through its overlays.
fn next<'a>(context: &Context) -> Result<&'a str> {
    let (base, has_hlo) = (context.stage().base_stage(), context.choices.input().as_hlo().is_some());
    let is_tflite = base == Stage::TFLITE || context.target().subgraph().is_some();
    if (context.output == Output::Screen || has_hlo) && !is_tflite && ![Stage::GRAPH, Stage::GRAPPLER].contains(&base) {
        // With none chosen, time shows by itself wherever it was measured.
        let after = context.view.measure.map_or(Measure::Flops as usize, |measure| measure as usize + 1);
        for measure in Measure::ALL.into_iter().skip(after) {
            if painted_stage(context, measure)?.is_some() {
                return Ok(measure.name());
            }
        }
        return Ok(BY_OP);
    }
    let current = context.view.colouring.as_ref().map_or(BY_OP, |colouring| colouring.kind.name);
    let own = OVERLAYS.iter().filter(|overlay| (overlay.stage == Stage::TFLITE) == is_tflite);
    let all = [BY_OP].into_iter().chain(own.map(|overlay| overlay.name));
    Ok(all.skip_while(|name| *name != current).nth(1).unwrap_or(BY_OP))
}

/// The current stage if it has the figure, or else the optimized HLO. `None` if the figure is not known.
fn painted_stage(context: &Context, measure: Measure) -> Result<Option<Stage>> {
    let (target, current, mut view) = (context.target(), context.stage(), context.view.clone());
    view.measure = Some(measure);
    if view.amounts(context.task, &target, current)?.is_some() {
        return Ok(Some(current));
    }
    let amounts = view.amounts(context.task, &target, Stage::OPTIMIZED_HLO)?;
    Ok(amounts.map(|_| if current == Stage::SOURCE { current } else { Stage::OPTIMIZED_HLO }))
}

fn paint_by(context: &mut Context, measure: Measure) -> Result<Report> {
    ensure!(
        context.target().subgraph().is_none(),
        "`{}` paints HLO. `:colour partition` shows the devices",
        measure.name()
    );
    let Some(stage) = painted_stage(context, measure)? else {
        match measure {
            Measure::Time => bail!("no times are known yet. `:profile` measures them"),
            _ => bail!("`{}` has no buffer assignment. `:device cpu` compiles it", context.target().name()),
        }
    };
    context.change_view(move |view| view.measure = Some(measure));
    if stage != context.stage() {
        context.choose_stage(stage);
    }
    if context.output == Output::Screen {
        return Ok(Body::InPane.into());
    }
    let selected = context.selection()?;
    draw::redraw(context, &selected, |_, _| Ok(()))
}
