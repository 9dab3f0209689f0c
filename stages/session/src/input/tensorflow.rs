//! A TensorFlow model, whose units are its functions.

use std::sync::Arc;

use itertools::Itertools;
use tfx_ir::Versioned;
use tfx_model::{Changes, Function, Kind, Model};

use crate::input::unit::{Group, Unit, describe_changes};

pub struct TensorFlowInput {
    /// As the file has it, and then any gradient.
    pub model: Versioned<Model>,
    clusters: Option<Clusters>,
    pub(crate) units: Vec<Unit>,
    pub(crate) groups: Vec<Group>,
}

/// The auto-clusters of one function, which are units too.
struct Clusters {
    /// The file's functions at their own indices, and then the clusters.
    model: Versioned<Model>,
    /// The function that they were made from.
    source: usize,
}

impl TensorFlowInput {
    pub(crate) fn new(model: Versioned<Model>) -> Self {
        Self::with(model, None)
    }

    pub(crate) fn with_clusters(&self, clustered: Arc<Model>, source: usize) -> Self {
        Self::with(self.model.clone(), Some(Clusters { model: clustered.into(), source }))
    }

    fn with(model: Versioned<Model>, clusters: Option<Clusters>) -> Self {
        let all = clusters.as_ref().map_or(&model, |clusters| &clusters.model);
        let units = all.functions.iter().enumerate().map(|(index, function)| Unit {
            name: function.name.clone(),
            short_name: function.name.clone(),
            is_small: false,
            detail: String::new(),
            unambiguous_name: all.unambiguous_name(index).into(),
            lasting_name: Function::stem(&function.name).into(),
            kind: kind_name(function.kind),
            nodes: Some(function.node_count()),
        });
        let headings = all.functions.iter().enumerate().map(|(index, function)| match function.kind {
            _ if index >= model.functions.len() => Some("clusters"),
            _ if model.gradient.as_ref().is_some_and(|gradient| gradient.index == index) => Some("gradient"),
            Kind::Signature => Some("signatures"),
            Kind::Library => Some("library"),
            Kind::Graph => None,
        });
        let mut groups = Group::all(&headings.collect_vec());
        let order = [Some("signatures"), None, Some("gradient"), Some("clusters"), Some("library")];
        groups.sort_by_key(|group| order.iter().position(|heading| *heading == group.heading.as_deref()));
        Self { units: units.collect(), groups, model, clusters }
    }

    /// The model that has this unit.
    pub(crate) fn model_of(&self, unit: usize) -> &Versioned<Model> {
        match &self.clusters {
            Some(clusters) if unit >= self.model.functions.len() => &clusters.model,
            _ => &self.model,
        }
    }

    /// The function whose clusters are among the units, if any are.
    pub fn cluster_source(&self) -> Option<usize> {
        self.clusters.as_ref().map(|clusters| clusters.source)
    }

    /// The file's function that a unit is, or was made from.
    pub fn source_of(&self, unit: usize) -> usize {
        self.cluster_source().filter(|_| unit >= self.model.functions.len()).unwrap_or(unit)
    }

    pub(crate) fn find(&self, name: &str) -> Result<usize, String> {
        let found = self.model_of(self.units.len() - 1).find_function(name);
        found
            .map_err(|error| self.model.traced.as_ref().and_then(|traced| traced.tracing.why_no(name)).unwrap_or(error))
    }

    /// Such as `1 node changed (y)`.
    pub(crate) fn changes_since(&self, old: &Self) -> String {
        let changes = Changes::between(&old.model, &self.model);
        let kinds = [
            (&changes.nodes_changed, "node", "changed"),
            (&changes.nodes_added, "node", "added"),
            (&changes.nodes_removed, "node", "removed"),
            (&changes.functions_added, "function", "added"),
            (&changes.functions_removed, "function", "removed"),
        ];
        describe_changes(kinds).unwrap_or("the same nodes, though weights may differ".into())
    }
}

pub(crate) fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Graph => "graph",
        Kind::Signature => "signature",
        Kind::Library => "library",
    }
}
