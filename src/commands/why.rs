//! `:why`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use ratatui::text::{Line, Span};
use serde::Serialize;
use tfx_ir::text::count;
use tfx_ir::{Suggestion, Wording};
use tfx_session::{Analysis, AnalysisOf};
use tfx_shapes::{Cause, Dim, Hop, Part, Place};
use tfx_views::{Page, theme};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

#[derive(Serialize)]
struct WhyJson<'a> {
    function: &'a str,
    shape: Option<&'a [Dim]>,
    dims: Vec<TraceJson<'a>>,
}

#[derive(Serialize)]
struct TraceJson<'a> {
    axis: Option<usize>,
    size: Option<&'a Dim>,
    steps: Vec<StepJson<'a>>,
}

#[derive(Serialize)]
struct StepJson<'a> {
    function: &'a str,
    node: &'a str,
    size: &'a Dim,
    source: bool,
    reason: String,
}

pub fn why(context: &mut Context, call: &Call) -> Result<Report> {
    let analysis = context.task.need(&AnalysisOf(context.function(call.name)?))?;
    let (index, tensor) = analysis.find_tensor(call.required(), call.get(1))?;
    let function = &analysis.model.functions[index];
    ensure!(tensor.port < function.graph[tensor.node].outputs.len(), "`{}` has no results", call.required());
    let info = analysis.info(index, tensor);
    let mut page = Page::new("Why");
    let op = function.graph[tensor.node].op();
    let heading = format!("{} = {info}", function.graph.tensor_name(tensor));
    page.section(heading, vec![Line::styled(format!("  {op}, in {}", function.name), theme::FAINT)]);

    let axes = info.shape.as_ref().map_or(vec![None], |dims| (0..dims.len()).map(Some).collect_vec());
    let mut traces = Vec::new();
    for axis in axes {
        let hops = analysis.inference.why(Place { function: index, tensor }, axis);
        let size = axis.and_then(|axis| info.shape.as_ref()?.get(axis));
        let heading =
            axis.zip(size).map_or("The rank is unknown".into(), |(axis, size)| format!("dim {axis} = {size}"));
        page.section(heading, hops.iter().flat_map(|hop| lines(&analysis, hop, index, context.wording())).collect());
        let steps = hops.iter().map(|hop| {
            let function = &analysis.model.functions[hop.step.place.function];
            StepJson {
                function: &function.name,
                node: function.graph[hop.step.place.tensor.node].name(),
                size: &hop.step.dim,
                source: hop.is_source,
                reason: reason(&analysis, hop, Wording::Flags),
            }
        });
        traces.push(TraceJson { axis, size, steps: steps.collect() });
    }
    context.report(|| page, || WhyJson { function: &function.name, shape: info.shape.as_deref(), dims: traces })
}

fn lines(analysis: &Analysis, hop: &Hop, here: usize, wording: Wording) -> Vec<Line<'static>> {
    let indent = "  ".repeat(1 + hop.depth.min(8));
    let passed = (hop.skipped > 0)
        .then(|| Line::styled(format!("{indent}passed on by {}", count(hop.skipped, "node")), theme::FAINT));
    let is_lost = hop.is_source && !hop.step.dim.is_known();
    let step = Line::from_iter([
        Span::styled(format!("{indent}{} ", hop.step.dim), theme::ACCENT),
        Span::raw(format!("is {}", analysis.describe_step(hop.step, here))),
        Span::styled(
            format!(": {}", reason(analysis, hop, wording)),
            if is_lost { theme::WARNING } else { theme::FAINT },
        ),
    ]);
    passed.into_iter().chain([step]).collect()
}

fn reason(analysis: &Analysis, hop: &Hop, wording: Wording) -> String {
    let Place { function, tensor } = hop.step.place;
    let op = analysis.model.functions[function].graph[tensor.node].op();
    let mismatch = analysis.inference.mismatch(function, tensor.node);
    let option = |name| Suggestion::option(name, "").worded(wording);
    match (hop.step.cause, hop.step.dim.is_known(), mismatch) {
        _ if !hop.is_source => format!("computed by {op}"),
        (Cause::Stored, ..) => "as the file stores it, not inferred".into(),
        (Cause::Input, true, _) => "as declared or given".into(),
        (_, true, _) => format!("set by {op}"),
        (.., Some(mismatch)) => format!("lost to a mismatch: {}", analysis.explain(mismatch)),
        (Cause::Input, ..) if hop.step.part == Part::Rank => {
            format!("the file does not give it. {} does", option("input"))
        }
        (Cause::Input, ..) => format!("it depends on an input's value. {} gives one", option("value")),
        (Cause::NoRule, ..) => format!("lost, since tfx has no rule for {op}"),
        (Cause::TooDeep, ..) => "lost, since calls nest too deep to follow this one".into(),
        (Cause::Varies, ..) => "lost, since it differs between branches, turns of a loop or calls".into(),
        _ => format!("lost, since what is known of the operands of {op} does not settle it"),
    }
}
