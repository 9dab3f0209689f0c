//! All of an op's options as text: those of the schema, those in a FlexBuffer, and a Flex op's NodeDef.

use prost::Message;
use tfx_model::describe_attr;
use tfx_proto::tensorflow::NodeDef;

use crate::flexbuffer::{self, Flexible};
use crate::{Model, Op, Stored, Value};

/// Larger options are a delegate's compiled program, and stay in the file.
pub(crate) const MOST_DECODED: u64 = 1 << 20;

pub struct Attribute {
    pub name: String,
    pub value: String,
    /// Whether it is worth a place in a listing.
    pub is_notable: bool,
}

impl Model {
    pub fn attributes(&self, op: &Op) -> Vec<Attribute> {
        let mut all = Vec::new();
        for (name, value) in &op.options.0 {
            match value {
                Value::Bytes(stored) => all.extend(self.decoded(op, name, *stored)),
                _ => all.push(Attribute {
                    name: (*name).into(),
                    value: value.to_string(),
                    is_notable: says_much(name, value),
                }),
            }
        }
        all.extend(self.decoded(op, "custom_options", op.custom_options));
        all
    }

    /// Bytes in a format of the op's own are only counted.
    fn decoded(&self, op: &Op, name: &str, stored: Stored) -> Vec<Attribute> {
        let bytes = (1..=MOST_DECODED).contains(&stored.bytes).then(|| self.bytes(stored).ok()).flatten();
        let pairs = match bytes.as_deref().and_then(flexbuffer::read) {
            Some(Flexible::Map(pairs)) => {
                pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
            }
            Some(Flexible::List(parts)) if let Some(node) = op.flex_op().and_then(|_| node_def(&parts)) => {
                node.attr.iter().map(|(name, value)| (name.clone(), describe_attr(value))).collect()
            }
            _ if stored.bytes == 0 => Vec::new(),
            _ => vec![(name.into(), Value::Bytes(stored).to_string())],
        };
        let attribute = |(key, value): (String, String)| Attribute {
            is_notable: !key.starts_with('_'),
            // A composite can have an attribute with the name of one of its options, such as `name`.
            name: if key != name && op.options.get(&key).is_some() { format!("{name}.{key}") } else { key },
            value,
        };
        pairs.into_iter().map(attribute).collect()
    }
}

/// A Flex op has its name, and then its NodeDef.
fn node_def(parts: &[Flexible]) -> Option<NodeDef> {
    let [_, Flexible::Text(bytes)] = parts else { return None };
    NodeDef::decode(*bytes).ok()
}

fn says_much(name: &str, value: &Value) -> bool {
    match value {
        _ if name.contains("subgraph") || ["pot_scale_int16", "composite_attributes_format"].contains(&name) => false,
        Value::Bool(flag) => *flag,
        Value::Integer(1) => !["stride_", "dilation_", "depth_multiplier"].iter().any(|start| name.starts_with(start)),
        Value::Integer(0) => !name.ends_with("_mask") && !["batch_dims", "version"].contains(&name),
        Value::Text(text) if name == "quantized_bias_type" => text != "FLOAT32",
        Value::Text(text) => !["", "NONE", "DEFAULT"].contains(&text.as_str()),
        Value::List(values) => !values.is_empty(),
        _ => true,
    }
}
