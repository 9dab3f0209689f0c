//! What a command gives back. A front end draws it, prints it, or prints its JSON.

use std::sync::Arc;

use tfx_ir::{Diagnostic, Versioned};
use tfx_session::Content;
use tfx_views::{Link, Page};

#[derive(Clone)]
pub struct Report {
    pub body: Body,
    /// Made only under `--json`, where it is printed in place of the body.
    pub json: Option<Arc<String>>,
    /// Whether it reports something wrong with the program, so that a script is to exit with 1.
    pub is_finding: bool,
    /// What the command fails with, once this has been printed.
    pub failure: Option<Diagnostic>,
}

#[derive(Clone)]
pub enum Body {
    Nothing,
    /// A line that confirms what was done.
    Note(String),
    Warning(String),
    Page(Arc<Page>),
    /// The text of a stage.
    Text(Versioned<Content>),
    /// A stage as an export would hold it.
    Bytes(Versioned<Content>),
    /// The terminal UI has the result in its stage pane.
    InPane,
    /// The terminal UI is to show the page of this command in its stage pane.
    View(Link),
    Quit {
        at_once: bool,
    },
}

impl From<Body> for Report {
    fn from(body: Body) -> Self {
        Self { body, json: None, is_finding: false, failure: None }
    }
}

impl Report {
    pub fn finding_if(self, is_finding: bool) -> Self {
        Self { is_finding, ..self }
    }
}
