//! Refuses calls that TensorFlow could never finish inlining.

use rustc_hash::FxHashMap;
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{Model, Node};
use tfx_proto::MAX_DEPTH;

use crate::Error;

/// A compile takes several kB for each node.
const MOST_MILLIONS_OF_NODES: u64 = 5;

/// What some nodes come to, once each call among them is replaced by its function.
#[derive(Clone, Copy, Default)]
struct Inlined {
    depth: usize,
    added_nodes: u64,
}

pub fn check_limits<'m>(model: &'m Model, nodes: impl Iterator<Item = &'m Node>) -> Result<(), Error> {
    let inlined = inline(model, &mut { nodes }, MAX_DEPTH, &mut FxHashMap::default())?;
    if inlined.added_nodes <= MOST_MILLIONS_OF_NODES * 1_000_000 {
        return Ok(());
    }
    let message = format!("its calls multiply past the limit of {MOST_MILLIONS_OF_NODES} million nodes");
    let hint = Hint::new("{} compiles one of the inner functions", [Suggestion::option("fn", "NAME")]);
    Err(Error::BadInput(Diagnostic::from(message).with_hint(hint)))
}

/// `room` is how much deeper the calls may go. `known` has what one call of each function comes to.
fn inline<'m>(
    model: &'m Model,
    nodes: &mut dyn Iterator<Item = &'m Node>,
    room: usize,
    known: &mut FxHashMap<&'m str, Inlined>,
) -> Result<Inlined, Error> {
    let mut all = Inlined::default();
    for function in nodes.flat_map(Node::callees).filter_map(|name| model.library_function(name)) {
        let name = function.name.as_str();
        let call = match known.get(name) {
            Some(&call) if call.depth <= room => call,
            None if room > 0 => {
                let body = inline(model, &mut function.iter().map(|(_, node)| node), room - 1, known)?;
                let added_nodes = body.added_nodes.saturating_add(function.node_count() as u64);
                *known.entry(name).or_insert(Inlined { depth: body.depth + 1, added_nodes })
            }
            _ => {
                let message = format!("`{name}` calls itself, or calls nest past the limit of {MAX_DEPTH}");
                return Err(Error::BadInput(message.into()));
            }
        };
        all.depth = all.depth.max(call.depth);
        all.added_nodes = all.added_nodes.saturating_add(call.added_nodes);
    }
    Ok(all)
}
