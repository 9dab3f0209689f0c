//! Only a run resizes a model, so the figures of its file take no size that the user gives.

use itertools::Itertools;
use ratatui::text::Line;
use tfx_ir::text::elide;
use tfx_session::{SubgraphRef, lite_plan};
use tfx_views::theme;

/// What stands above the figures. It is empty unless the user has given other sizes than the file starts with.
pub fn if_unused(shown: &SubgraphRef) -> Vec<Line<'static>> {
    let (plan, subgraph) = (lite_plan(shown).ok(), shown.subgraph());
    let mut inputs = plan.iter().flat_map(|plan| &plan.inputs).zip(&subgraph.inputs);
    let Some((input, &tensor)) = inputs.find(|(input, _)| input.is_resized) else { return Vec::new() };
    let (name, own) = (elide(&input.argument.name, 16), subgraph.tensors[tensor].shape.iter().join(","));
    let lines = [
        format!("  Your sizes are not used: these figures take `{name}` as [{own}]."),
        "  Convert the model with those sizes to get their figures.".into(),
    ];
    lines.map(|line| Line::styled(line, theme::WARNING)).into()
}
