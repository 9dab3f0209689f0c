//! `:colour`.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;
use tfx_session::OVERLAYS;

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::{clusters, draw};
use crate::view_state::Colouring;

/// The colouring that takes no overlay.
const BY_OP: &str = "op";

pub fn names() -> impl Iterator<Item = &'static str> + Clone {
    [BY_OP].into_iter().chain(OVERLAYS.iter().map(|overlay| overlay.name))
}

/// With no argument, it goes on to the next colouring.
pub fn colour(context: &mut Context, call: &Call) -> Result<Report> {
    let current = context.view.colouring.as_ref().map_or(BY_OP, |colouring| colouring.kind.name);
    let next = names().skip_while(|name| *name != current).nth(1).unwrap_or(BY_OP);
    let wanted = call.get(0).unwrap_or(next);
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
    context.change_view(move |view| view.colouring.clone_from(&colouring));
    let selected = context.selection()?;
    draw::redraw(context, &selected, |_, _| Ok(()))
}
