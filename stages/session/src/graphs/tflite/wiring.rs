//! The nodes of one subgraph, and their names: its ops, then the tensors that no op makes, then its outputs.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;
use tfx_ir::text::{elide, printable};
use tfx_tflite::{Model, Op, Signature, Subgraph};

const LONGEST_NAME: usize = 200;

/// A node, and a place among its results.
pub type Source = (usize, usize);

/// What is worked out once for a subgraph.
pub(crate) struct Nodes {
    name: String,
    pub names: Vec<String>,
    /// The tensors of the nodes after the ops, with the inputs first.
    tensors: Vec<usize>,
    inputs: usize,
    /// By tensor, the first op that writes it, and the node that it has to itself. It has at least one of the two.
    written: Vec<Option<Source>>,
    own: Vec<Option<usize>>,
}

#[derive(Clone, Copy)]
pub struct Wiring<'m> {
    pub model: &'m Model,
    pub subgraph: &'m Subgraph,
    all: &'m [Nodes],
    nodes: &'m Nodes,
}

/// What a node is. Each number is a tensor's.
#[derive(Clone, Copy)]
pub enum Part<'m> {
    Op(&'m Op),
    Input(usize),
    /// A constant, a state, or room for an op's own use.
    Held(usize),
    Output(usize),
}

/// The names by which `:fn` and `:node` find the subgraphs. Those in the file can be empty, and can repeat.
pub fn subgraph_names(model: &Model) -> Vec<String> {
    let mut taken = HashSet::new();
    let names = model.subgraphs.iter().enumerate();
    names.map(|(index, subgraph)| unique(&mut taken, &subgraph.name, "subgraph", index)).collect()
}

fn unique(taken: &mut HashSet<String>, wanted: &str, kind: &str, number: usize) -> String {
    let mut name = match wanted {
        "" => format!("{kind}.{number}"),
        _ => elide(&printable(wanted), LONGEST_NAME).into(),
    };
    while !taken.insert(name.clone()) {
        name += &format!(".{number}");
    }
    name
}

impl Nodes {
    pub fn of_all(model: &Model) -> Vec<Self> {
        let signatures: HashMap<_, _> = model.signatures.iter().rev().map(|each| (each.subgraph, each)).collect();
        let named = subgraph_names(model).into_iter().zip(&model.subgraphs).enumerate();
        named.map(|(index, (name, subgraph))| Self::of(name, subgraph, signatures.get(&index).copied())).collect()
    }

    fn of(name: String, subgraph: &Subgraph, signature: Option<&Signature>) -> Self {
        let mut written = vec![None; subgraph.tensors.len()];
        for (node, op) in subgraph.ops.iter().enumerate().rev() {
            op.outputs.iter().enumerate().for_each(|(port, &tensor)| written[tensor] = Some((node, port)));
        }
        let mut names = (0..subgraph.ops.len()).map(|op| printable(&subgraph.op_name(op)).into_owned()).collect_vec();
        let mut taken = names.iter().cloned().collect();
        let mut own = vec![None; subgraph.tensors.len()];
        let mut tensors = subgraph.inputs.iter().copied().unique().collect_vec();
        let inputs = tensors.len();
        let keys = signature.map(|each| [&each.inputs, &each.outputs]).into_iter().flatten();
        let keys =
            keys.map(|ports| ports.iter().map(|(key, tensor)| (*tensor, key)).collect::<HashMap<_, _>>()).collect_vec();
        let port_name = |side: usize, tensor: usize| {
            keys.get(side).and_then(|keys| keys.get(&tensor).copied()).unwrap_or(&subgraph.tensors[tensor].name)
        };
        for &tensor in &tensors {
            own[tensor] = Some(names.len());
            names.push(unique(&mut taken, port_name(0, tensor), "input", tensor));
        }
        for (index, tensor) in subgraph.tensors.iter().enumerate() {
            if written[index].is_none() && own[index].is_none() {
                own[index] = Some(names.len());
                names.push(unique(&mut taken, "", held_kind(tensor), index));
                tensors.push(index);
            }
        }
        for (place, &tensor) in subgraph.outputs.iter().enumerate() {
            names.push(unique(&mut taken, port_name(1, tensor), "output", place));
            tensors.push(tensor);
        }
        Self { name, names, tensors, inputs, written, own }
    }
}

fn held_kind(tensor: &tfx_tflite::Tensor) -> &'static str {
    match () {
        () if tensor.is_variable => "state",
        () if tensor.is_constant() => "const",
        () => "tensor",
    }
}

impl<'m> Wiring<'m> {
    pub(crate) fn new(model: &'m Model, all: &'m [Nodes], index: usize) -> Self {
        Self { model, subgraph: &model.subgraphs[index], all, nodes: &all[index] }
    }

    pub(super) fn other(self, index: usize) -> Self {
        Self::new(self.model, self.all, index)
    }

    pub fn name(self) -> &'m str {
        &self.nodes.name
    }

    pub fn nodes(self) -> Range<usize> {
        0..self.nodes.names.len()
    }

    pub fn inputs(self) -> Range<usize> {
        self.subgraph.ops.len()..self.subgraph.ops.len() + self.nodes.inputs
    }

    pub fn outputs(self) -> Range<usize> {
        self.nodes().end - self.subgraph.outputs.len()..self.nodes().end
    }

    /// The nodes that have a line in the listing, in its order.
    pub fn listed(self) -> impl Iterator<Item = usize> + use<> {
        self.inputs().chain(0..self.subgraph.ops.len()).chain(self.outputs())
    }

    pub fn name_of(self, node: usize) -> &'m str {
        &self.nodes.names[node]
    }

    pub fn part(self, node: usize) -> Part<'m> {
        match self.subgraph.ops.get(node) {
            Some(op) => Part::Op(op),
            None if self.inputs().contains(&node) => Part::Input(self.results(node)[0]),
            None if self.outputs().contains(&node) => Part::Output(self.results(node)[0]),
            None => Part::Held(self.results(node)[0]),
        }
    }

    /// Such as `CONV_2D` or `input`.
    pub fn kind(self, node: usize) -> &'m str {
        match self.part(node) {
            Part::Op(op) => &op.code,
            Part::Input(_) => "input",
            Part::Held(tensor) => held_kind(&self.subgraph.tensors[tensor]),
            Part::Output(_) => "output",
        }
    }

    /// The tensors that it writes, or the one that it stands for.
    pub fn results(self, node: usize) -> &'m [usize] {
        let ops = &self.subgraph.ops;
        ops.get(node).map_or_else(|| std::slice::from_ref(&self.nodes.tensors[node - ops.len()]), |op| &op.outputs)
    }

    pub(super) fn types(self, node: usize) -> String {
        let results = self.results(node);
        let types = results.iter().map(|&tensor| self.subgraph.tensors[tensor].type_text()).join(", ");
        if results.len() == 1 { types } else { format!("({types})") }
    }

    /// Where a node gets a tensor from. An op can overwrite an input.
    pub fn source(self, tensor: usize, reader: usize) -> Source {
        let (written, own) = (self.nodes.written[tensor], self.nodes.own[tensor].map(|node| (node, 0)));
        written.filter(|(writer, _)| *writer < reader).or(own).or(written).unwrap_or_default()
    }

    /// Such as `split.2:1`.
    pub fn source_name(self, (node, port): Source) -> String {
        if port == 0 { self.name_of(node).into() } else { format!("{}:{port}", self.name_of(node)) }
    }

    /// The tensors that it reads. An optional one that is left out is `None`.
    pub(super) fn reads(self, node: usize) -> Vec<Option<usize>> {
        match self.part(node) {
            Part::Op(op) => op.inputs.clone(),
            Part::Output(tensor) => vec![Some(tensor)],
            Part::Input(_) | Part::Held(_) => Vec::new(),
        }
    }

    pub(super) fn operands(self, node: usize) -> Vec<Source> {
        self.reads(node).into_iter().flatten().map(|tensor| self.source(tensor, node)).collect()
    }

    pub(super) fn users(self, node: usize) -> Vec<usize> {
        self.listed().filter(|&user| self.operands(user).iter().any(|(source, _)| *source == node)).collect()
    }

    /// By its own name, by an op's number, or by a tensor's name.
    pub(super) fn find(self, name: &str) -> Option<usize> {
        let named = |name: &str| self.nodes.names.iter().position(|own| own == name);
        let by_number = || name.trim_start_matches('#').parse().ok().filter(|&op| op < self.subgraph.ops.len());
        let by_tensor = |is_it: &dyn Fn(&str) -> bool| {
            Some(self.source(self.subgraph.tensors.iter().position(|tensor| is_it(&tensor.name))?, 0).0)
        };
        let found = named(name).or_else(by_number).or_else(|| by_tensor(&|own| own == name));
        let found = found.or_else(|| named(&name.to_lowercase())).or_else(|| named(name.rsplit_once(':')?.0));
        found.or_else(|| by_tensor(&|own| own.split(';').any(|part| part == name)))
    }
}
