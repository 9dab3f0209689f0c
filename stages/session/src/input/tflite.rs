//! A TensorFlow Lite model, whose units are its subgraphs.

use itertools::Itertools;
use tfx_ir::Versioned;
use tfx_ir::text::printable;
use tfx_model::did_you_mean;
use tfx_tflite::Model;

use crate::input::unit::{Group, Unit};

pub struct TfliteInput {
    pub model: Versioned<Model>,
    pub(crate) units: Vec<Unit>,
    pub(crate) groups: Vec<Group>,
}

impl TfliteInput {
    pub(crate) fn new(model: Versioned<Model>) -> Self {
        let repeats = model.subgraphs.iter().map(|subgraph| &subgraph.name).counts();
        let units = model.subgraphs.iter().enumerate().map(|(index, subgraph)| {
            let own = printable(&subgraph.name);
            let name =
                if own.is_empty() || repeats[&subgraph.name] > 1 { format!("{own}#{index}") } else { own.into() };
            Unit {
                name: name.clone(),
                short_name: name.clone(),
                unambiguous_name: name.clone(),
                lasting_name: name,
                kind: "subgraph",
                nodes: Some(subgraph.ops.len()),
                is_small: false,
                detail: String::new(),
            }
        });
        Self { units: units.collect(), groups: Group::all(&vec![None; model.subgraphs.len()]), model }
    }

    /// A signature's key stands for its subgraph.
    pub(crate) fn find(&self, name: &str) -> Result<usize, String> {
        let by_key = || Some(self.model.signatures.iter().find(|signature| signature.key == name)?.subgraph);
        self.units.iter().position(|unit| unit.name == name).or_else(by_key).ok_or_else(|| {
            format!(
                "there is no subgraph `{name}`. {}",
                did_you_mean(name, self.units.iter().map(|unit| unit.name.as_str()))
            )
        })
    }

    pub(crate) fn counterparts(&self, old: &Self) -> Vec<Option<usize>> {
        old.units.iter().map(|unit| self.find(&unit.name).ok()).collect()
    }

    pub(crate) fn changes_since(&self, _: &Self) -> String {
        String::new()
    }
}
