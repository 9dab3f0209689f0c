//! Hashes a plan by its content, so that neither a new export's names nor an edit under an old name mislead the cache.

use blake3::{Hash, Hasher};
use prost::Message;
use rustc_hash::FxHashMap;
use tfx_model::{Model, RENUMBERED_ATTRS};
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::{AttrValue, FunctionDef, NodeDef};

use crate::{Error, Plan};

pub fn of(plan: &Plan) -> Result<Hash, Error> {
    let mut digests = Digests { model: &plan.model, known: FxHashMap::default() };
    let header = FunctionDef { node_def: Vec::new(), ..plan.entry.clone() };
    let mut hasher = Hasher::new();
    add(&mut hasher, digests.function(header, &mut plan.entry.node_def.iter())?.as_bytes());
    add(&mut hasher, plan.signature.key().as_bytes());
    if plan.as_call {
        add(&mut hasher, b"as a call");
    }
    Ok(hasher.finalize())
}

/// With the length in front, so that no two lists of parts give the same bytes.
pub fn add(hasher: &mut Hasher, part: &[u8]) {
    hasher.update(&part.len().to_le_bytes()).update(part);
}

struct Digests<'m> {
    model: &'m Model,
    known: FxHashMap<&'m str, Hash>,
}

impl Digests<'_> {
    fn function(&mut self, mut header: FunctionDef, nodes: &mut dyn Iterator<Item = &NodeDef>) -> Result<Hash, Error> {
        if let Some(signature) = &mut header.signature {
            signature.name.clear();
        }
        let mut hasher = Hasher::new();
        add(&mut hasher, &header.encode_to_vec());
        for node in nodes {
            add(&mut hasher, self.callee(&node.op)?.as_bytes());
            add(&mut hasher, node.name.as_bytes());
            add(&mut hasher, node.device.as_bytes());
            add(&mut hasher, node.input.join(",").as_bytes());
            for (name, attr) in node.attr.iter().filter(|(name, _)| !RENUMBERED_ATTRS.contains(&name.as_str())) {
                add(&mut hasher, name.as_bytes());
                add(&mut hasher, &self.attr(attr)?);
            }
            add(&mut hasher, b"");
        }
        Ok(hasher.finalize())
    }

    fn attr(&mut self, attr: &AttrValue) -> Result<Vec<u8>, Error> {
        let functions = match &attr.value {
            Some(Value::Tensor(tensor)) => {
                return Ok(self.model.stored_bytes(tensor)?.unwrap_or_else(|| attr.encode_to_vec()));
            }
            Some(Value::Func(function)) => vec![(**function).clone()],
            Some(Value::List(list)) if !list.func.is_empty() => list.func.clone(),
            _ => return Ok(attr.encode_to_vec()),
        };
        let mut bytes = Vec::new();
        for mut function in functions {
            function.name = self.callee(&function.name)?;
            bytes.extend(function.encode_length_delimited_to_vec());
        }
        Ok(bytes)
    }

    /// The digest of the library function `name`. Any other name stands for itself.
    fn callee(&mut self, name: &str) -> Result<String, Error> {
        let Some(function) = self.model.library_function(name) else { return Ok(name.into()) };
        if !self.known.contains_key(name) {
            let mut nodes = function.iter().map(|(_, node)| &node.def);
            let digest = self.function(function.header.clone().unwrap_or_default(), &mut nodes)?;
            self.known.insert(&function.name, digest);
        }
        Ok(self.known[name].to_string())
    }
}
