//! The table of overlays: what the drawing can be coloured by.

use std::collections::HashMap;

use itertools::Itertools;
use tfx_ir::{NodeRef, Overlay};
use tfx_model::{NodeId, without_calls};

use crate::analysis::{Analysis, AnalysisOf};
use crate::blockers::BlockersOf;
use crate::choices::Choices;
use crate::clusters::ClustersOf;
use crate::delegates;
use crate::stages::stage::Stage;
use crate::store::{Result, Task};

pub struct OverlayDef {
    pub name: &'static str,
    /// The stage whose nodes it paints.
    pub stage: Stage,
    /// Whether each label marks a fault, and not a group.
    pub marks_faults: bool,
    /// Whether its labels are the names of units, which the user can then choose.
    pub names_units: bool,
    /// What follows `: ` in a label has no room in a box, so it stands under the drawing.
    pub produce: fn(&Task, &Choices) -> Result<Overlay<String>>,
}

pub static OVERLAYS: [OverlayDef; 3] = [
    OverlayDef { name: "cluster", stage: Stage::GRAPH, marks_faults: false, names_units: true, produce: clusters },
    OverlayDef { name: "blocker", stage: Stage::GRAPH, marks_faults: true, names_units: false, produce: blockers },
    OverlayDef {
        name: "partition",
        stage: Stage::TFLITE,
        marks_faults: false,
        names_units: false,
        produce: delegates::overlay,
    },
];

type Labels = HashMap<(usize, NodeId), String>;

fn blockers(task: &Task, choices: &Choices) -> Result<Overlay<String>> {
    let (_, function) = choices.tensorflow("colouring by blocker")?;
    let findings = task.need(&BlockersOf { function: function.clone(), engine: choices.backend.engine.clone() })?;
    let labels = findings.blockers.iter().map(|blocker| ((blocker.function, blocker.node), "blocker".into()));
    Ok(with_callers(&*task.need(&AnalysisOf(function))?, labels.collect()))
}

fn clusters(task: &Task, choices: &Choices) -> Result<Overlay<String>> {
    let (_, function) = choices.tensorflow("colouring by cluster")?;
    let engine = choices.backend.engine.clone();
    let clustering =
        task.need(&ClustersOf { function: function.clone(), min_size: choices.min_cluster_size, engine })?;
    let marked = clustering.marked.main().iter().filter_map(|(_, node)| Some((own_name(node.name()), node.cluster()?)));
    let marked: HashMap<String, &str> = marked.collect();
    let analysis = task.need(&AnalysisOf(function))?;
    let mut labels = Labels::new();
    for &function in &analysis.scope {
        for (id, node) in analysis.model.functions[function].iter() {
            if let Some(&cluster) = marked.get(&own_name(node.name())) {
                labels.insert((function, id), cluster.into());
            }
        }
    }
    Ok(with_callers(&analysis, labels))
}

/// A node's name in its own function. Inlining puts a body's nodes under a scope such as `while/body/_11`.
fn own_name(name: &str) -> String {
    let is_numbered = |part: &&str| part.strip_prefix('_').is_some_and(|number| number.parse::<u64>().is_ok());
    let own = name.rsplit('/').take_while(|part| !is_numbered(part)).collect_vec();
    without_calls(&own.into_iter().rev().join("/"))
}

/// Gives each call the label of what is inside it.
fn with_callers(analysis: &Analysis, mut labels: Labels) -> Overlay<String> {
    let model = &analysis.model;
    let by_label = labels.iter().sorted_by_key(|(_, label)| *label);
    let mut inside: HashMap<usize, String> =
        by_label.map(|((function, _), label)| (*function, label.clone())).collect();
    for &function in analysis.scope.iter().rev() {
        for (id, node) in model.functions[function].iter() {
            let label = node.callees().find_map(|callee| inside.get(&model.library_index(callee)?)).cloned();
            if let Some(label) = label {
                inside.entry(function).or_insert_with(|| label.clone());
                labels.entry((function, id)).or_insert(label);
            }
        }
    }
    let version = analysis.version();
    let values = labels.into_iter().map(|((graph, id), label)| (NodeRef { version, graph, node: id.index() }, label));
    Overlay::new(version, values)
}
