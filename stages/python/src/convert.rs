//! Converts a function with TensorFlow Lite's own converter, which exists only in Python.

mod frozen;
mod quantize;
mod refusal;
mod samples;

use std::sync::Arc;
use std::{fs, io};

use itertools::Itertools;
use prost::Message;
use serde::Deserialize;
use serde_json::json;
use tfx_ir::Diagnostic;
use tfx_model::{Function, Kind, Model, Source};
use tfx_proto::MAX_MESSAGE_BYTES;
use tfx_shapes::Subgraph;

pub use self::quantize::Quantize;
pub use self::refusal::{Refusal, Refused};
use self::samples::Data;
use crate::{Call, Error, Need, Python, Script, Watcher, request};

const SCRIPT: Script = Script {
    modules: &[
        &[
            ("convert", include_str!("../scripts/convert.py")),
            ("convert_compare", include_str!("../scripts/convert_compare.py")),
            ("convert_frozen", include_str!("../scripts/convert_frozen.py")),
        ],
        request::REPLAY,
    ],
    needs: &[Need::TENSORFLOW],
    reason: "needs a Python with TensorFlow, which has the converter",
};

/// What is to be converted, and how.
pub struct Conversion<'a> {
    pub model: &'a Model,
    pub function: &'a Function,
    /// Made with its values as samples.
    pub subgraph: &'a Subgraph,
    pub quantize: Quantize,
    /// Whether to run both the function and the file.
    pub compares: bool,
}

pub struct Converted {
    pub file: Arc<Source>,
    /// The version of TensorFlow.
    pub converter: String,
    /// Those of the function's variables and constants.
    pub weight_bytes: u64,
    /// How many it was run on, which is none unless it was calibrated or compared.
    pub samples: usize,
    /// The inputs whose samples were random.
    pub random: Vec<String>,
    pub comparison: Comparison,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Comparison {
    pub outputs: Vec<Gap>,
    /// Why there are no outputs.
    pub failure: Option<String>,
    /// Why the interpreter's default delegate was left out.
    pub without_xnnpack: Option<String>,
}

/// How far an output of the file is from the function's, over all samples.
#[derive(Deserialize)]
pub struct Gap {
    pub name: String,
    /// The largest for any element. `None` if the two differ in shape, by a NaN or an infinity, or in a string.
    pub difference: Option<f64>,
    /// The norm of the differences over that of the function's own values, if that is not zero.
    pub relative_error: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Made { converter: String, weight_bytes: u64, comparison: Comparison },
    Refused(Refusal),
}

impl Python {
    /// The function is run only for int8, and for a comparison.
    pub fn convert(&self, conversion: &Conversion, watcher: Watcher) -> Result<Result<Converted, Refusal>, Diagnostic> {
        let &Conversion { model, function, subgraph, quantize, compares } = conversion;
        let subject = format!("the TensorFlow Lite form of `{}`", function.name);
        let (library, inputs) = frozen::library(model, function, subgraph)?;
        let runs = compares || quantize == Quantize::Int8;
        let data = if runs { Data::of(subgraph, &inputs)? } else { Data::default() };
        let is_own = function.kind == Kind::Signature && model.traced.is_none() && model.gradient.is_none();
        let arguments = json!({
            "key": if is_own { &function.name } else { "serving_default" },
            "inputs": inputs.iter().map(|(input, node)| (&input.name, node)).collect_vec(),
            "outputs": subgraph.outputs.iter().map(|output| &output.name).collect_vec(),
            "quantize": quantize,
            "count": data.count,
            "random": data.random,
            "compares": compares,
        });
        let spooled = |bytes: Vec<u8>| match bytes.len() as u64 {
            ..MAX_MESSAGE_BYTES => Source::of_bytes(&bytes).map_err(|error| format!("{subject} {error}")),
            _ => Err(format!("{subject} cannot be made: its weights or samples are past the limit of 2 GiB")),
        };
        let (library, samples) = (spooled(library.encode_to_vec())?, spooled(data.given.encode_to_vec())?);
        let files = &[("function.pb", &library), ("samples.pb", &samples)];
        let outcome = self.run(&Call { script: &SCRIPT, arguments, files, sources: &[] }, watcher, |folder, value| {
            Ok::<_, Error>(match serde_json::from_value(value).map_err(io::Error::from)? {
                Answer::Made { converter, weight_bytes, comparison } => {
                    // A copy, since the cache can drop its own at any time.
                    let file = Source::of_bytes(&fs::read(folder.join("model.tflite"))?).map_err(io::Error::other)?;
                    let (samples, random) = (data.count, data.random.keys().cloned().collect());
                    Ok(Converted { file: Arc::new(file), converter, weight_bytes, samples, random, comparison })
                }
                Answer::Refused(refusal) => Err(refusal),
            })
        });
        let open_dims = subgraph.bindings.iter().filter(|(_, binding)| binding.assumed);
        let open_dims = open_dims.map(|(name, _)| name.clone()).collect();
        Ok(outcome.map_err(|error| error.in_making(&subject))?.map_err(|refusal| Refusal { open_dims, ..refusal }))
    }
}
