//! MLIR text whose lines lead to the other stages, whole or in the form that the terminal UI starts with.

use std::sync::Arc;

use tfx_hlo::{MlirOps, compact_mlir};
use tfx_ir::{Grammar, Provenance, Versioned};
use tfx_model::without_calls;

use crate::content::{Content, Lines};
use crate::store::{Key, Result, Task};

impl Content {
    pub(crate) fn mlir(text: impl Into<Arc<String>>) -> Self {
        let text = text.into();
        let ops = Arc::new(MlirOps::read(&text, without_calls));
        Self { lines: Lines::Mlir { ops, whole_lines: None }, ..Self::text(Grammar::Mlir, text) }
    }

    fn ops(&self) -> Option<&Arc<MlirOps>> {
        match &self.lines {
            Lines::Mlir { ops, .. } => Some(ops),
            _ => None,
        }
    }

    /// Where the op on a line came from. An op is no node of its stage's base, whose nodes can take a compile.
    pub fn provenance_on(&self, line: usize) -> Option<Provenance> {
        self.ops()?.provenance(self.whole_line(line))
    }

    /// The line of the op that stands for what was selected elsewhere.
    pub fn line_from<'p>(&self, provenance: impl FnOnce() -> Option<&'p Provenance>) -> Option<usize> {
        Some(self.shown_line(self.ops()?.line_of(provenance()?)?))
    }

    /// Where a reader of MLIR starts, if that is not the top.
    pub fn late_main(&self) -> Option<usize> {
        Some(self.shown_line(self.ops()?.late_main?))
    }
}

/// MLIR without the locations of its ops, and without the values of its large constants.
#[derive(Clone, Hash)]
pub struct WithoutLocations(pub Versioned<Content>);

impl Key for WithoutLocations {
    type Value = Versioned<Content>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "folding the text".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let Some(ops) = self.0.ops().cloned() else { return Ok(self.0.clone()) };
        let (mut text, mut whole_lines) = (String::new(), Vec::new());
        for (number, line) in self.0.document.lines().enumerate().filter(|(_, line)| !line.starts_with("#loc")) {
            task.check()?;
            text.extend([&compact_mlir(line), "\n"]);
            whole_lines.push(number);
        }
        let lines = Lines::Mlir { ops, whole_lines: Some(whole_lines) };
        Ok(Versioned::new(Content { lines, ..Content::text(Grammar::Mlir, text) }))
    }
}
