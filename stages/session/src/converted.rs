//! What TensorFlow Lite's converter makes of a function.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tfx_ir::{Diagnostic, Kind, Versioned};
use tfx_python::{Conversion, Python, Quantize, Refusal, Watcher};

use crate::analysis::subgraph;
use crate::input::tflite::TfliteInput;
use crate::store::{Key, Result, Task};
use crate::target::{Backend, FunctionRef, SubgraphRef, Target};

pub struct Converted {
    pub facts: tfx_python::Converted,
    pub main: SubgraphRef,
}

/// A refusal is kept like any result.
type Outcome = Arc<std::result::Result<Converted, Refusal>>;

/// `None` for a target that is no TensorFlow function.
pub(crate) fn converted(task: &Task, target: &Target) -> Result<Option<SubgraphRef>> {
    let Some(function) = target.function() else { return Ok(None) };
    match &*conversion_of(task, function, &target.backend, false)? {
        Ok(converted) => Ok(Some(converted.main.clone())),
        Err(refusal) => Err(refusal.explain(target.name())),
    }
}

/// This runs the function if it `compares`, or if the user has chosen int8.
pub fn conversion_of(task: &Task, function: &FunctionRef, backend: &Backend, compares: bool) -> Result<Outcome> {
    let (function, python) = (FunctionRef { may_have_samples: true, ..function.clone() }, backend.python.clone());
    task.need(&Convert { function, quantize: backend.quantize.unwrap_or_default(), compares, python })
}

#[derive(Clone)]
struct Convert {
    function: FunctionRef,
    quantize: Quantize,
    compares: bool,
    python: Python,
}

/// The Python is the same for as long as tfx runs.
impl Hash for Convert {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (&self.function, self.quantize, self.compares).hash(hasher);
    }
}

impl Key for Convert {
    type Value = Outcome;
    const KEPT: usize = 8;

    fn label(&self) -> String {
        "converting to TensorFlow Lite".into()
    }

    fn produce(&self, task: &Task) -> Result<Outcome> {
        let Self { function, quantize, compares, python } = self;
        let conversion = Conversion {
            model: &function.model,
            function: function.function(),
            subgraph: &subgraph(function, true)?,
            quantize: *quantize,
            compares: *compares,
        };
        let report = &|step: &str| task.set_label(format!("{} ({step})", self.label()));
        let facts = match python.convert(&conversion, Watcher { cancelled: task.cancelled(), report })? {
            Ok(facts) => facts,
            Err(refusal) => return Ok(Arc::new(Err(refusal))),
        };
        let model = tfx_tflite::Model::read(&facts.file)
            .map_err(|error| Diagnostic::new(Kind::Failure, format!("the converter's file {error}")))?;
        let TfliteInput { model, units, .. } = TfliteInput::new(Versioned::new(model));
        let main =
            SubgraphRef { model, index: 0, name: units[0].name.clone(), settings: None, dims: Versioned::default() };
        Ok(Arc::new(Ok(Converted { facts, main })))
    }
}
