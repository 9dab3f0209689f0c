//! The keys of the inspector's page, and of the line that lists a function's inputs.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use tfx_ir::Versioned;
use tfx_ir::text::printable;
use tfx_layout::Graph;
use tfx_session::{Content, FunctionRef, GraphsOf, Key, Result, Stage, SubgraphOf, Target, Task};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::settings::inputs_line;
use crate::commands::{inspect, source};
use crate::view_state::Selected;

#[derive(Clone, Hash)]
pub enum Inspection {
    Node(Target, Selected),
    FoldedScope(Versioned<Graph>, String),
    /// A line of the text of the stage `source`.
    SourceLine(Versioned<Content>, usize),
    /// The function or the module itself.
    Whole(Target),
}

impl Key for Inspection {
    type Value = Arc<Page>;

    fn label(&self) -> String {
        "inspecting".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        Ok(Arc::new(match self {
            Self::Node(target, selected) => inspect::node_page(task, target, selected)?,
            Self::FoldedScope(graph, scope) => scope_page(graph, scope),
            Self::SourceLine(content, line) => {
                content.listing().map_or(Page::new("Inspect"), |listing| source::line_page(listing, *line))
            }
            // A glance at the inspector is not to start a compile.
            Self::Whole(target) if target.is_compiled() && target.function().is_none() => Page::new("Inspect"),
            Self::Whole(target) => {
                inspect::page(task.need(&GraphsOf::new(target, Stage::default_for(target)))?.details(None))
            }
        }))
    }
}

fn scope_page(graph: &Graph, scope: &str) -> Page {
    let inside = graph.nodes.iter().filter(|node| is_inside(&node.name, scope));
    let ops = inside.map(|node| &node.op).counts().into_iter().sorted_by_key(|&(op, count)| (Reverse(count), op));
    let rows = ops.map(|(op, count)| [count.to_string(), op.clone()]);
    let mut page = Page::new("Inspect");
    page.section(format!("▸ {scope}"), table([('>', theme::FAINT), ('<', theme::PLAIN)], rows));
    page.remark("Enter unfolds it.");
    page
}

pub fn is_inside(name: &str, scope: &str) -> bool {
    name.strip_prefix(scope).is_some_and(|rest| rest.starts_with('/'))
}

#[derive(Clone, Hash)]
pub struct InputsLine(pub FunctionRef);

impl Key for InputsLine {
    type Value = Arc<str>;

    fn label(&self) -> String {
        "listing the inputs".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        Ok(printable(&inputs_line(&*task.need(&SubgraphOf(self.0.clone()))?)).into())
    }
}
