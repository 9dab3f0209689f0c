//! Opens a Keras file, which only Keras can turn into a graph.

use std::io;
use std::path::PathBuf;

use serde_json::json;
use tfx_model::{Format, KerasFile, Model, OpenOptions};

use crate::{Call, Error, Need, Python, Script, Watcher};

const SCRIPT: Script = Script {
    modules: &[&[
        ("keras_file", include_str!("../scripts/keras_file.py")),
        ("keras_code", include_str!("../scripts/keras_code.py")),
        ("keras_h5", include_str!("../scripts/keras_h5.py")),
        ("keras_load", include_str!("../scripts/keras_load.py")),
        ("keras_patches", include_str!("../scripts/keras_patches.py")),
        ("keras_ports", include_str!("../scripts/keras_ports.py")),
        ("keras_trace", include_str!("../scripts/keras_trace.py")),
        ("meta_graph", include_str!("../scripts/meta_graph.py")),
    ]],
    needs: &[Need::TENSORFLOW, Need { package: "keras", oldest: &[3] }],
    reason: "is a Keras file, which needs a Python with TensorFlow and Keras",
};

/// That of the graph's file and of its checkpoint.
const STEM: &str = "traced";

/// The code that the user lets a file's loading run.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// Whether the code in the file itself may run.
    pub embedded_code: bool,
    /// The absolute paths of Python files that define custom objects.
    pub custom_objects: Vec<PathBuf>,
}

impl Python {
    pub fn open_keras(
        &self,
        file: &KerasFile,
        trust: &Trust,
        options: &OpenOptions,
        watcher: Watcher,
    ) -> Result<Model, Error> {
        if !options.tags.is_empty() {
            return Err(Error::Refused("is a Keras file, which has no tags. Leave `--tags` out".into()));
        }
        // Keras goes by the extension.
        let name = if file.format == Format::Keras { "model.keras" } else { "model.h5" };
        let sources: Vec<_> = trust.custom_objects.iter().map(|path| path.to_string_lossy()).collect();
        let arguments = json!({ "file": name, "stem": STEM, "trust": trust.embedded_code, "custom_objects": sources });
        let call = Call { script: &SCRIPT, arguments, files: &[(name, &file.source)], sources: &trust.custom_objects };
        self.run(&call, watcher, |folder, value| {
            let tracing = serde_json::from_value(value).map_err(io::Error::from)?;
            file.model(&folder.join(STEM), tracing, options).map_err(|error| Error::Refused(error.to_string()))
        })
    }
}
