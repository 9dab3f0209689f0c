//! A command's page in the stage pane, where it stays, scrolls, and is made again when what it is about changes.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tfx_ir::Diagnostic;
use tfx_session::{Key, Result, Task};
use tfx_views::{Link, Page};

use crate::commands::context::{Context, Output, State, as_diagnostic};
use crate::commands::line;
use crate::commands::report::Body;

#[derive(Clone)]
pub struct ReportPage {
    pub command: Link,
    pub state: State,
}

/// By what such a command can read of the state.
impl Hash for ReportPage {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let State { choices, view } = &self.state;
        let (target, input) = (choices.target(), choices.input());
        let has_ended = input.recording().map(|recording| recording.ending().is_some());
        (self.command.command, &self.command.arguments, input.units().len(), has_ended).hash(hasher);
        (view.stage(&target).hlo_stage(), target, &view.measured, &view.op_times, view.pane_width).hash(hasher);
    }
}

impl Key for ReportPage {
    type Value = Arc<Page>;

    fn label(&self) -> String {
        format!("running :{}", self.command.command)
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let mut context = Context::detached(task, self.state.clone(), Output::Screen);
        match line::call(&mut context, self.command.command, &self.command.arguments).map_err(as_diagnostic)?.body {
            Body::Page(page) => Ok(page),
            Body::Note(text) | Body::Warning(text) => Ok(Arc::new(Page { lines: vec![text.into()], ..Page::new("") })),
            _ => Err(Diagnostic::from(format!("`:{}` has nothing to show", self.command.command))),
        }
    }
}
