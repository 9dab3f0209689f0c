//! A TensorFlow Lite model, whose units are its subgraphs.

use tfx_ir::Versioned;
use tfx_model::did_you_mean;
use tfx_tflite::Model;

use crate::graphs::tflite::changes::TfliteChanges;
use crate::graphs::tflite::wiring::subgraph_names;
use crate::input::unit::{Group, Unit, describe_changes};

pub struct TfliteInput {
    pub model: Versioned<Model>,
    pub(crate) units: Vec<Unit>,
    pub(crate) groups: Vec<Group>,
}

impl TfliteInput {
    pub(crate) fn new(model: Versioned<Model>) -> Self {
        let units = model.subgraphs.iter().zip(subgraph_names(&model)).map(|(subgraph, name)| Unit {
            name: name.clone(),
            short_name: name.clone(),
            unambiguous_name: name.clone(),
            lasting_name: name,
            kind: "subgraph",
            nodes: Some(subgraph.ops.len()),
            is_small: false,
            detail: String::new(),
        });
        Self { units: units.collect(), groups: Group::all(&vec![None; model.subgraphs.len()]), model }
    }

    /// A signature's key stands for its subgraph.
    pub(crate) fn find(&self, name: &str) -> Result<usize, String> {
        let by_key = || Some(self.model.signatures.iter().find(|signature| signature.key == name)?.subgraph);
        let as_in_the_file = || self.model.subgraphs.iter().position(|subgraph| subgraph.name == name);
        self.units.iter().position(|unit| unit.name == name).or_else(by_key).or_else(as_in_the_file).ok_or_else(|| {
            format!(
                "there is no subgraph `{name}`. {}",
                did_you_mean(name, self.units.iter().map(|unit| unit.name.as_str()))
            )
        })
    }

    pub(crate) fn counterparts(&self, old: &Self) -> Vec<Option<usize>> {
        old.units.iter().map(|unit| self.find(&unit.name).ok()).collect()
    }

    pub(crate) fn changes_since(&self, old: &Self) -> String {
        let changes = TfliteChanges::in_structure([&old.model, &self.model]);
        let ops = |kind| {
            let of_kind = changes.nodes.iter().filter(|change| change.kind == kind);
            of_kind.filter_map(|change| change.new.clone().or(change.old.clone())).collect()
        };
        let described = describe_changes([
            (&ops("changed"), "op", "changed"),
            (&ops("added"), "op", "added"),
            (&ops("removed"), "op", "removed"),
            (&changes.subgraphs_added, "subgraph", "added"),
            (&changes.subgraphs_removed, "subgraph", "removed"),
        ]);
        described.unwrap_or("the same ops, though weights may differ".into())
    }
}
