//! Going to a node, from a command, a key or a link.

use anyhow::Result;
use tfx_ir::NodeNames;
use tfx_layout::Focus;
use tfx_session::Stage;
use tfx_views::Link;

use crate::commands::context::Context;
use crate::view_state::Selected;

/// Selects a node, and unfolds and unhides as far as it takes to show it.
pub fn reveal(context: &mut Context, selected: &Selected) -> Result<()> {
    let mut options = context.view.drawing_options(&context.target(), selected);
    // Without scopes or a focus nothing is hidden, and the graph can be large.
    if selected.graphs.has_scopes() || options.focus != Focus::Whole {
        let (graph, node) = (context.task.need(&selected.drawable())?, selected.node.node);
        if let Some(node) = graph.nodes.get(node) {
            options.reveal(node);
        }
        options.focus = match options.focus {
            Focus::Around(_, depth) => Focus::Around(node, depth),
            focus if graph.within(focus).get(node) == Some(&true) => focus,
            _ => Focus::Whole,
        };
    }
    let selected = selected.clone();
    context.change_view(move |view| {
        view.select(&selected);
        view.set_drawing_options(&selected, options.clone());
        let graph = selected.names().graph;
        if view.text_folds.computations.contains(&graph) {
            view.change_text_folds(|folds| _ = folds.computations.remove(&graph));
        }
    });
    Ok(())
}

pub fn link(stage: Stage, names: &NodeNames) -> Link {
    Link::new("node", [&names.node, &names.graph, stage.name])
}

pub fn link_to_node(model: &tfx_model::Model, function: usize, id: tfx_model::NodeId) -> Link {
    Link::new("node", [model.functions[function].graph[id].name(), model.unambiguous_name(function), Stage::GRAPH.name])
}

pub fn link_to_instruction(stage: Stage, instruction: tfx_hlo::Instruction) -> Link {
    Link::new("node", [instruction.name(), instruction.computation().name(), stage.name])
}

pub fn link_to_op(subgraph: &tfx_session::SubgraphRef, op: usize) -> Link {
    Link::new("node", [&subgraph.subgraph().op_name(op), &subgraph.name, Stage::TFLITE.name])
}
