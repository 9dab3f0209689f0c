//! Follows Grappler's log, and keeps the graph after each optimizer as text.

use std::fs;
use std::mem::take;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfx_ir::text::printable;
use tfx_model::{Function, Node, Source, describe_attr};

use crate::log::Grappler;

/// All that Grappler did to a function.
#[derive(Default, Serialize, Deserialize)]
pub struct OptimizerRuns {
    pub runs: Vec<OptimizerRun>,
    pub graphs: Vec<GraphText>,
    /// What TensorFlow said of each optimizer that failed. It goes on without them.
    pub failures: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct OptimizerRun {
    pub optimizer: String,
    /// The library function that it worked on, unless that was the graph itself.
    pub function: Option<String>,
    /// Grappler goes through its optimizers more than once. The first round is 1.
    pub round: usize,
    pub micros: u64,
    /// These index the graphs, and are equal if it changed no node.
    pub before: usize,
    pub after: usize,
}

/// The graph and then each function of its library: its name, and the name and the text of each node.
#[derive(Serialize, Deserialize)]
pub struct GraphText(pub Vec<(String, Vec<(String, String)>)>);

impl GraphText {
    fn read(file: &Path) -> Option<Self> {
        let nodes = |function: &Function| function.iter().map(|(_, node)| (node.name().into(), text(node))).collect();
        let functions = super::open(&Source::open(file).ok()?.into())?.functions;
        Some(Self(functions.iter().map(|function| (function.name.clone(), nodes(function))).collect()))
    }

    /// Those of the graph itself, as Grappler counts them.
    pub fn nodes(&self) -> usize {
        self.0.first().map_or(0, |(_, nodes)| nodes.len())
    }

    /// Optimizers shuffle the nodes, which changes nothing.
    fn is_like(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|graph| graph.0.iter().flat_map(|(_, nodes)| nodes).sorted());
        ours.eq(theirs)
    }
}

fn text(node: &Node) -> String {
    let name = |input: &String| input.strip_suffix(":0").unwrap_or(input).to_owned();
    let (controls, data): (Vec<_>, Vec<_>) = node.def.input.iter().map(name).partition(|name| name.starts_with('^'));
    let operands = data.into_iter().chain(controls.into_iter().sorted()).join(", ");
    let attrs = node.attrs().notable().map(|(name, value)| format!(" {name}={}", describe_attr(value))).join("");
    let shape = if node.op() == "Const" { format!("{} ", node.declared_shape()) } else { String::new() };
    let dtype = node.outputs.first().filter(|_| !shape.is_empty()).map(ToString::to_string).unwrap_or_default();
    printable(&format!("{} = {dtype}{shape}{}({operands}){attrs}", node.name(), node.op())).into()
}

#[derive(Default)]
pub struct Follower {
    /// Whether it reads each optimizer's dump. If not, it only notes the last dump.
    reads_steps: bool,
    pub runs: OptimizerRuns,
    /// The file of the result.
    pub result: Option<PathBuf>,
    /// Set once each optimizer has run, if the steps are read.
    pub is_done: bool,
    /// The name of the graph itself, and of what is being optimized.
    items: Option<(String, String)>,
    round: usize,
    /// The graph that the next optimizer starts from.
    current: Option<usize>,
    /// Those that have run since the last dump.
    pending: Vec<(String, u64)>,
}

impl Follower {
    pub fn new(reads_steps: bool) -> Self {
        Self { reads_steps, ..Self::default() }
    }

    pub fn follow(&mut self, entry: Grappler) {
        match entry {
            Grappler::Result(file) => self.result = Some(file),
            _ if !self.reads_steps => {}
            Grappler::Item(name) => {
                let first = self.items.take().map_or_else(|| name.clone(), |(first, _)| first);
                self.items = Some((first, name));
                self.current = None;
                self.pending.clear();
            }
            Grappler::Round(round) => self.round = round.saturating_add(1),
            Grappler::Ran(optimizer, micros) => self.pending.push((optimizer, micros)),
            Grappler::Failed(message) => self.runs.failures.push(printable(&message).into()),
            Grappler::Dumped(file) => {
                self.read(&file);
                // Each holds all of the model's constants.
                let _ = fs::remove_file(file);
            }
            Grappler::End => self.is_done = true,
        }
    }

    /// An optimizer whose name is too long for a file's has no dump of its own, so it takes the next.
    fn read(&mut self, file: &Path) {
        if self.current.is_some() && self.pending.is_empty() {
            return;
        }
        let Some(graph) = GraphText::read(file) else { return };
        let graphs = &mut self.runs.graphs;
        let after = self.current.filter(|&before| graphs[before].is_like(&graph)).unwrap_or_else(|| {
            graphs.push(graph);
            graphs.len() - 1
        });
        let pending = take(&mut self.pending);
        let Some(before) = self.current.replace(after) else { return };
        self.runs.runs.push(OptimizerRun {
            optimizer: pending.iter().map(|(name, _)| name).join(" or "),
            function: self.items.as_ref().filter(|(first, item)| first != item).map(|(_, item)| printable(item).into()),
            round: self.round,
            micros: tfx_hlo::sum(pending.iter().map(|(_, micros)| *micros)),
            before,
            after,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vast_numbers_in_the_log_do_not_overflow() {
        let (folder, mut follower) = (tempfile::tempdir().unwrap(), Follower::new(true));
        let ran = || Grappler::Ran("loop".into(), u64::MAX);
        for entries in [vec![], vec![Grappler::Round(usize::MAX), ran(), ran()]] {
            let dump = folder.path().join("dump");
            fs::write(&dump, "node { name: 'a' op: 'NoOp' }").unwrap();
            entries.into_iter().chain([Grappler::Dumped(dump)]).for_each(|entry| follower.follow(entry));
        }
        assert_eq!((follower.runs.runs[0].round, follower.runs.runs[0].micros), (usize::MAX, u64::MAX));
    }
}
