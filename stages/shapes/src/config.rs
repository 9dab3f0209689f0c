//! The feeds and fetches of a tfcompile config.

use std::path::Path;

use tfx_model::{DType, Shape, read_small_file};
use tfx_proto::tensorflow::TensorShapeProto;
use tfx_proto::tensorflow::tf2xla::{Config, TensorId};
use tfx_proto::text;

use crate::{Dim, Settings, Spec};

impl Settings {
    pub fn from_config(path: &Path) -> Result<Self, String> {
        let unreadable = |cause: String| format!("{} cannot be read as a tfcompile config: {cause}", path.display());
        let bytes = read_small_file(path).map_err(|error| unreadable(error.to_string()))?;
        let parsed = text::parse::<Config>("tensorflow.tf2xla.Config", &encoding_rs::UTF_8.decode(&bytes).0);
        let parsed = parsed.map_err(|error| unreadable(error.to_string()))?;
        if let Some(field) = parsed.unknown_fields.first() {
            return Err(unreadable(format!("there is no field `{field}`")));
        }
        let Config { feed, fetch, variable } = parsed.message;
        let name = |id: Option<TensorId>| match id.unwrap_or_default() {
            TensorId { node_name, output_index: 0 } => node_name,
            TensorId { node_name, output_index } => format!("{node_name}:{output_index}"),
        };
        let feeds = feed.into_iter().map(|feed| (name(feed.id), spec(feed.r#type, feed.shape)));
        let variables =
            variable.into_iter().map(|variable| (variable.node_name, spec(variable.r#type, variable.shape)));
        let outputs = fetch.into_iter().map(|fetch| name(fetch.id)).collect();
        Ok(Self { inputs: feeds.chain(variables).collect(), outputs, ..Self::default() })
    }
}

/// No shape means a scalar.
fn spec(dtype: i32, shape: Option<TensorShapeProto>) -> Spec {
    let sizes = Shape::from_proto(&shape.unwrap_or_default()).0.unwrap_or_default();
    let dtype = Some(DType::from_proto(dtype)).filter(|&dtype| dtype != DType::UNKNOWN);
    Spec { dtype, dims: sizes.into_iter().map(|size| size.map_or(Dim::UNKNOWN, Dim::from)).collect() }
}
