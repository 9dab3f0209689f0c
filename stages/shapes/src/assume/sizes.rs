//! Raises the assumed sizes from 1 until each op takes its operands.
//!
//! One inference gives every shape in terms of the names. A size is then tried on one node alone, which is cheap.

use std::cell::Cell;
use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_model::{Node, NodeId, Tensor};

use super::Scope;
use crate::input::BATCH;
use crate::rules::{self, Op, Rule, Stop};
use crate::{Dim, Inference, Place, Subgraph, TensorInfo};

/// Each size up to this is tried. A larger one is found only if an op names it.
const LARGEST_TRIED: i64 = 2048;

/// Strides map up to this many sizes to the same result.
const SLACK: i64 = 64;

/// A later node can raise a size past what an earlier one takes.
const PASSES: usize = 3;

/// The search gives up once it has tried this many sizes.
const MOST_TRIES: usize = 30_000;

/// More open sizes than this are left at 1, since each is searched for apart.
const MOST_NAMES: usize = 64;

type Sizes = BTreeMap<String, i64>;

/// For the open dimensions that the file has. Nothing changes if they fit at 1.
pub(super) fn assume(scope: Scope, given: &Subgraph) -> Option<Subgraph> {
    let is_ready = given.inputs.iter().all(|input| input.dims.is_some());
    let is_cut = !given.left_out.pipeline.is_empty();
    (is_ready && !free_sizes(given).is_empty() && (is_cut || scope.clashes(given)))
        .then(|| fit(scope, given.clone()))?
}

/// With the least sizes at which no shapes clash, if there are any. The batch stays as it is.
pub(super) fn fit(scope: Scope, mut subgraph: Subgraph) -> Option<Subgraph> {
    let mut sizes = free_sizes(&subgraph);
    let mut fixed = Vec::new();
    if (1..=MOST_NAMES).contains(&sizes.len()) {
        let search = Search::new(scope, &subgraph, &sizes);
        for _ in 0..PASSES {
            let before = sizes.clone();
            search.raise(&mut sizes);
            if sizes == before {
                break;
            }
        }
        fixed = search.round(&mut sizes);
    }
    for (name, binding) in &mut subgraph.bindings {
        binding.size = sizes.get(name).copied().unwrap_or(binding.size);
    }
    // A size that the ops dictate needs no name, unless the file has left it open.
    let dims = subgraph.inputs.iter_mut().filter(|input| input.assumed.is_some()).flat_map(|input| &mut input.dims);
    for dim in dims.flatten() {
        *dim = dim.substitute(&|name| sizes.get(name).copied().filter(|_| fixed.iter().any(|each| each == name)));
    }
    subgraph.bind();
    (!scope.clashes(&subgraph)).then_some(subgraph)
}

fn free_sizes(subgraph: &Subgraph) -> Sizes {
    let free = subgraph.bindings.iter().filter(|(name, binding)| binding.assumed && *name != BATCH);
    free.map(|(name, binding)| (name.clone(), binding.size)).collect()
}

/// A node whose operands depend on the free sizes.
struct Constraint<'m> {
    id: NodeId,
    node: &'m Node,
    rule: Rule,
    operands: Vec<TensorInfo>,
    names: Vec<String>,
    /// Whether a result is empty at any sizes, as an unused one of a batch norm is.
    is_empty: bool,
}

impl<'m> Constraint<'m> {
    fn new(scope: Scope<'m>, inference: &Inference, (function, id): (usize, NodeId), free: &Sizes) -> Option<Self> {
        let node = &scope.model.functions[function].graph[id];
        let info = |tensor| inference.info(Place { function, tensor });
        let mut operands: Vec<TensorInfo> =
            node.inputs.iter().map(|input| input.map(info).cloned()).collect::<Option<_>>()?;
        let mut names = Vec::new();
        for operand in &mut operands {
            operand.each_dim(&mut |dim| names.extend(dim.symbols().into_iter().map(String::from)));
        }
        let names = names.into_iter().filter(|name| free.contains_key(name)).sorted().dedup().collect_vec();
        let is_empty = (0..node.outputs.len()).any(|port| is_empty(info(Tensor { node: id, port })));
        let rule = rules::find(node.op()).filter(|_| !names.is_empty())?;
        Some(Self { id, node, rule, operands, names, is_empty })
    }

    /// `None` if the op may take its operands, and else the numbers that clash. A name with no size may be anything.
    fn clash(&self, size_of: &dyn Fn(&str) -> Option<i64>) -> Option<Vec<i64>> {
        let mut operands = self.operands.clone();
        for operand in &mut operands {
            operand.each_dim(&mut |dim| *dim = dim.substitute(size_of));
        }
        match self.rule.apply(&Op { node: self.node, inputs: &operands.iter().collect_vec(), call: 0, id: self.id }) {
            Err(Stop::Clash(_, dims)) => Some(dims.iter().filter_map(Dim::number).collect()),
            Ok(results) if !self.is_empty && results.iter().any(is_empty) => Some(Vec::new()),
            _ => None,
        }
    }
}

fn is_empty(info: &TensorInfo) -> bool {
    info.shape.iter().flatten().any(|dim| dim.number().is_some_and(|size| size < 1))
}

struct Search<'m> {
    constraints: Vec<Constraint<'m>>,
    /// The sizes that are not to change.
    others: Sizes,
    tries_left: Cell<usize>,
}

impl<'m> Search<'m> {
    fn new(scope: Scope<'m>, subgraph: &Subgraph, free: &Sizes) -> Self {
        let inference = scope.infer(subgraph);
        let constraints =
            scope.nodes(subgraph).into_iter().filter_map(|at| Constraint::new(scope, &inference, at, free));
        let others = subgraph.bindings.iter().filter(|(name, _)| !free.contains_key(*name));
        let others = others.map(|(name, binding)| (name.clone(), binding.size)).collect();
        Self { constraints: constraints.collect(), others, tries_left: MOST_TRIES.into() }
    }

    /// A name that is not among `sizes` may be anything.
    fn clash(&self, constraint: &Constraint, sizes: &Sizes) -> Option<Vec<i64>> {
        constraint.clash(&|name| sizes.get(name).or(self.others.get(name)).copied())
    }

    fn raise(&self, sizes: &mut Sizes) {
        for constraint in &self.constraints {
            // A node that clashes at every size may be in a branch that is not taken.
            if self.clash(constraint, sizes).is_none() || self.clash(constraint, &Sizes::new()).is_some() {
                continue;
            }
            // A convolution asks one thing of the channels and another of the height, whatever the others are.
            for names in constraint.names.chunks(1) {
                let alone = names.iter().map(|name| (name.clone(), sizes[name])).collect();
                sizes.extend(self.raised(constraint, &alone, names).unwrap_or_default());
            }
            // A flattened image asks for a product, and is most likely square.
            let groups = [&constraint.names[..]].into_iter().chain(constraint.names.rchunks(1)).dedup();
            let is_harmless = |new: &Sizes| {
                self.constraints.iter().all(|each| self.clash(each, new).is_none() || self.clash(each, sizes).is_some())
            };
            let found = groups.filter_map(|names| self.raised(constraint, sizes, names)).find_or_first(is_harmless);
            sizes.extend(found.unwrap_or_default());
        }
    }

    /// With `names` raised together to the least size that ends the clash, if there is a clash and such a size.
    fn raised(&self, constraint: &Constraint, sizes: &Sizes, names: &[String]) -> Option<Sizes> {
        let numbers = self.clash(constraint, sizes)?;
        let quotients = numbers.iter().cartesian_product(&numbers).filter_map(|(a, b)| a.checked_div(*b));
        let large = numbers.iter().copied().chain(quotients).filter(|&size| size > LARGEST_TRIED).sorted();
        let least = names.iter().map(|name| sizes[name]).min()?;
        let mut trial = sizes.clone();
        for size in (least..=LARGEST_TRIED).chain(large) {
            self.tries_left.set(self.tries_left.get().checked_sub(1)?);
            trial.extend(names.iter().map(|name| (name.clone(), size.max(sizes[name]))));
            if self.clash(constraint, &trial).is_none() {
                return Some(trial);
            }
        }
        None
    }

    /// Where only a few sizes fit, such as 25 to 28 before two pools, takes the roundest. Gives the names of these.
    fn round(&self, sizes: &mut Sizes) -> Vec<String> {
        let mut fixed = Vec::new();
        // A height and a width move together.
        let groups = sizes.clone().into_iter().map(|(name, size)| (size, name)).into_group_map();
        for (least, names) in groups.into_iter().filter(|(size, _)| *size > 1).sorted() {
            let fits = |&size: &i64| {
                let size_of = |name: &str| match names.iter().any(|each| each == name) {
                    true => Some(size),
                    false => sizes.get(name).or(self.others.get(name)).copied(),
                };
                self.constraints.iter().all(|constraint| constraint.clash(&size_of).is_none())
            };
            let beyond = least.saturating_add(SLACK);
            if !fits(&beyond) {
                let roundest = (least..beyond).take_while(fits).max_by_key(|size| size.trailing_zeros());
                sizes.extend(names.iter().map(|name| (name.clone(), roundest.unwrap_or(least))));
                fixed.extend(names);
            }
        }
        fixed
    }
}
