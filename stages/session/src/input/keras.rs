//! A Keras file, which the user's Python turns into a TensorFlow model.

use tfx_ir::Versioned;
use tfx_model::KerasFile;
use tfx_python::Watcher;

use crate::input::tensorflow::TensorFlowInput;
use crate::input::{Input, ReadOptions};
use crate::origin::Origin;
use crate::store::{Result, Task};

pub(crate) fn trace(task: &Task, origin: &Origin, file: &KerasFile, options: &ReadOptions) -> Result<Input> {
    let report = &|step: &str| task.set_label(format!("opening {} ({step})", origin.short_name()));
    let watcher = Watcher { cancelled: task.cancelled(), report };
    let model = options.python.open_keras(file, &options.trust, &options.model, watcher);
    Ok(Input::TensorFlow(TensorFlowInput::new(Versioned::new(model.map_err(|error| error.about(origin))?))))
}
