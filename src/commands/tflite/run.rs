//! `:run`.

use anyhow::Result;
use itertools::Itertools;
use tfx_compile::{Argument, LitePlan, Trial};
use tfx_ir::text::elide;
use tfx_ir::{Diagnostic, Versioned};
use tfx_model::some_of;
use tfx_session::{SubgraphRef, lite_plan};
use tfx_shapes::Settings;

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::run::{self, LONGEST_HEADING, Outcome};

pub fn run(context: &mut Context, _: &Call, subgraph: &SubgraphRef) -> Result<Report> {
    let trial = trial(context, subgraph)?;
    let mut inputs = trial.plan.inputs.iter().map(|input| Argument { value: None, ..input.argument.clone() }.brief());
    let heading =
        format!("{}({}) in LiteRT, on one CPU thread", subgraph.name, elide(&inputs.join(", "), LONGEST_HEADING));
    let quantized = Some(trial.plan.quantized()).filter(|names| !names.is_empty());
    let raw = quantized.map(|names| format!("the values of {} are the quantized integers, not scaled", some_of(names)));
    let (random, assumed) = (trial.random.clone(), trial.plan.assumed());
    let (measured, without_xnnpack) =
        context.engine().ask(context.task, |compiler, progress| compiler.measure_lite(trial, progress))?;
    let has_values = context.target().function().is_some_and(|function| !function.settings().values.is_empty());
    let unused =
        (has_values && !random.is_empty()).then(|| "a value that holds several samples is only for calibration".into());
    let notes = without_xnnpack.as_deref().map(no_xnnpack).into_iter().chain(raw).chain(unused).collect();
    let outcome = Outcome { heading, random, assumed, notes, measured, is_function: false };
    run::report(context, &outcome)
}

/// What comes before any run of a subgraph.
pub(super) fn trial(context: &Context, subgraph: &SubgraphRef) -> Result<Trial<LitePlan>> {
    run::begin(context)?;
    // What a function's inputs hold for calibration can be many samples, which do not fit one call.
    let of_function = context.target().function().map(|function| {
        let settings = Settings { values: function.settings().values, ..Settings::default() };
        lite_plan(&SubgraphRef { settings: Some(Versioned::new(settings)), ..subgraph.clone() })
    });
    let plan = of_function.and_then(Result::ok).map_or_else(|| lite_plan(subgraph), Ok)?;
    Ok(Trial::of_lite(plan).map_err(Diagnostic::from)?)
}

pub(super) fn no_xnnpack(cause: &str) -> String {
    format!("XNNPACK, which LiteRT uses by default, did not run the model: {cause}")
}
