//! Makes blocks of a graph's nodes: a scope that is folded, or a node with its constants inlined.

use std::collections::BTreeMap;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

use crate::scopes::{Scopes, enclosing};
use crate::{Class, Focus, Graph, Node, Operand, Role};

const TEXT_WIDTH: usize = 34;
/// In a window narrower than the first, a heading is cut to the second, so that two boxes still fit side by side.
const NARROW: (usize, usize) = (84, 29);
const INLINED_LINES: usize = 2;
/// A tuple's type is as long as the tuple, and would be repeated for each of its readers.
const LONGEST_LABEL: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub focus: Focus,
    pub shows_unused: bool,
    /// Whether each scope is unfolded, where the user has said.
    pub scopes: BTreeMap<String, bool>,
    /// The same for all other scopes. With `None`, their sizes decide.
    pub all_open: Option<bool>,
    /// The columns of the window, if it is drawn for one.
    pub width: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub nodes: Vec<usize>,
    /// Set if it is a folded scope.
    pub scope: Option<String>,
    pub class: Class,
    /// That of its scope or its node, less what nearly all names start with.
    pub name: String,
    pub title: String,
    pub subtitle: String,
    pub notes: Vec<String>,
    /// The blocks that it reads, each with its place among the operands, where their order matters.
    pub order: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    /// The node and port that it carries, and their label. `None` for a control edge.
    pub tensor: Option<(usize, usize, String)>,
}

#[derive(Clone, Debug, Default)]
pub struct Folded {
    pub name: String,
    pub blocks: Vec<Block>,
    pub edges: Vec<Edge>,
    /// By node. An inlined one has the block of a user.
    pub block_of: Vec<Option<usize>>,
    /// The number of unused nodes that are left out.
    pub hidden: usize,
    /// As in its options.
    pub width: Option<usize>,
}

impl Options {
    /// Opens the scopes around a node.
    pub fn reveal(&mut self, node: &Node) {
        self.scopes.extend(enclosing(&node.name).map(|scope| (scope.into(), true)));
        self.shows_unused |= node.role == Role::Unused;
    }
}

impl Folded {
    pub fn new(graph: &Graph, options: &Options) -> Self {
        let graph = graph.brief.as_deref().filter(|_| options.width.is_some()).unwrap_or(graph);
        let nodes = &graph.nodes;
        let within = graph.within(options.focus);
        let shows_unused = options.shows_unused || options.focus != Focus::Whole;
        let is_shown = |node: usize| {
            within[node] && nodes[node].role != Role::Absent && (shows_unused || nodes[node].role != Role::Unused)
        };
        let mut is_inlined = vec![false; nodes.len()];
        for operand in (0..nodes.len()).filter(|&node| is_shown(node)).flat_map(|node| &nodes[node].operands) {
            let is_focus = matches!(options.focus, Focus::Around(node, _) | Focus::Between(node, _) | Focus::Between(_, node) if node == operand.node);
            is_inlined[operand.node] = matches!(nodes[operand.node].role, Role::Inlined(_)) && !is_focus;
        }
        let boxed = (0..nodes.len()).filter(|&node| is_shown(node) && !is_inlined[node]).collect_vec();
        let unfolded = Options { all_open: Some(true), ..Options::default() };
        let is_close_up = matches!(options.focus, Focus::Around(..));
        let scopes = Scopes::new(
            boxed.iter().map(|&node| nodes[node].name.as_str()),
            if is_close_up { &unfolded } else { options },
        );

        let hidden = nodes.iter().filter(|node| node.role == Role::Unused && !shows_unused).count();
        let (name, width) = (graph.name.clone(), options.width);
        let mut folded = Self { name, block_of: vec![None; nodes.len()], hidden, width, ..Self::default() };
        let mut by_scope: FxHashMap<&str, usize> = FxHashMap::default();
        for &node in &boxed {
            let scope = scopes.folded(&nodes[node].name);
            let fresh = folded.blocks.len();
            let block = scope.map_or(fresh, |scope| *by_scope.entry(scope).or_insert(fresh));
            if block == fresh {
                folded.blocks.push(Block { scope: scope.map(Into::into), ..Block::default() });
            }
            folded.blocks[block].nodes.push(node);
            folded.block_of[node] = Some(block);
        }
        folded.edges = folded.edges_of(graph, &boxed);
        folded.inline(graph, &boxed, &is_inlined);
        let shared = shared_scope(boxed.iter().map(|&node| nodes[node].name.as_str()));
        let room = folded.heading_width();
        for block in &mut folded.blocks {
            block.describe(graph, shared, room, &is_inlined, &folded.block_of);
        }
        folded
    }

    pub(crate) fn heading_width(&self) -> usize {
        if self.width.is_some_and(|width| width < NARROW.0) { NARROW.1 } else { TEXT_WIDTH }
    }

    fn edges_of(&self, graph: &Graph, boxed: &[usize]) -> Vec<Edge> {
        let links =
            boxed.iter().flat_map(|&user| graph.nodes[user].operands.iter().map(move |operand| (operand, user)));
        let links = links.filter_map(|(&Operand { node, port }, user)| {
            Some((self.block_of[node]?, self.block_of[user]?, port.map(|port| (node, port))))
        });
        let label = |(node, port): (usize, usize)| {
            (node, port, graph.nodes[node].results.get(port).map(|label| bounded(label)).unwrap_or_default())
        };
        links
            .filter(|(from, to, _)| from != to)
            .unique()
            .map(|(from, to, tensor)| Edge { from, to, tensor: tensor.map(label) })
            .collect()
    }

    fn inline(&mut self, graph: &Graph, boxed: &[usize], is_inlined: &[bool]) {
        let mut users = boxed.iter().rev().copied().collect_vec();
        while let Some(user) = users.pop() {
            for operand in graph.nodes[user].operands.iter().filter(|operand| is_inlined[operand.node]) {
                if self.block_of[operand.node].is_none() {
                    self.block_of[operand.node] = self.block_of[user];
                    users.push(operand.node);
                }
            }
        }
    }
}

impl Block {
    fn describe(&mut self, graph: &Graph, shared: &str, room: usize, is_inlined: &[bool], block_of: &[Option<usize>]) {
        let nodes = || self.nodes.iter().map(|&node| &graph.nodes[node]);
        let Some(first) = nodes().next() else { return };
        let name = self.scope.as_ref().unwrap_or(&first.name);
        self.name = name.strip_prefix(shared).unwrap_or(name).to_owned();
        self.class = nodes().map(|node| node.class).min().unwrap_or_default();
        if self.scope.is_some() {
            let ops = nodes().sorted_by_key(|node| node.class).map(|node| node.op.as_str()).unique();
            let mut note = format!("{} nodes:", self.nodes.len());
            for op in ops {
                if note.width() + op.width() < TEXT_WIDTH {
                    note += &format!(" {op}");
                }
            }
            self.title = format!("▸ {}", end_of(&self.name, TEXT_WIDTH - 2));
            self.notes = vec![note];
            return;
        }
        // A name such as `dense/MatMul` need not say its op again.
        let name = &self.name;
        let name = name.strip_suffix(&first.op).filter(|rest| rest.is_empty() || rest.ends_with('/')).unwrap_or(name);
        if first.name_tells_op {
            self.title = end_of(&first.name, room);
        } else {
            self.title = start_of(&first.op, room - 8);
            self.subtitle = end_of(name, room - self.title.width() - 2);
        }
        let data = || first.operands.iter().filter(|operand| operand.port.is_some());
        let wired = data()
            .enumerate()
            .filter(|(_, operand)| !is_inlined[operand.node])
            .filter_map(|(index, operand)| Some((block_of[operand.node]?, index)));
        let commutes =
            ["add", "mul", "max", "min", "merge"].iter().any(|start| first.op.to_lowercase().starts_with(start));
        self.order = Some(wired.collect_vec())
            .filter(|order| {
                !commutes && (2..10).contains(&order.len()) && order.iter().map(|(block, _)| block).all_unique()
            })
            .unwrap_or_default();
        // A dot holds the place of a wire that comes after something inlined.
        let texts = data().map(|operand| match &graph.nodes[operand.node].role {
            Role::Inlined(text) if is_inlined[operand.node] => Some(bounded(text)),
            _ => None,
        });
        let is_mixed = !commutes && texts.clone().skip_while(Option::is_none).any(|text| text.is_none());
        let texts = texts.filter_map(|text| text.or_else(|| is_mixed.then(|| "•".into())));
        let lines =
            texts.coalesce(
                |a, b| if a.width() + b.width() + 4 <= TEXT_WIDTH { Ok(format!("{a}, {b}")) } else { Err((a, b)) },
            );
        let mut lines = lines.take(INLINED_LINES + 1).collect_vec();
        if lines.len() > INLINED_LINES {
            lines.truncate(INLINED_LINES);
            lines[INLINED_LINES - 1] += ", …";
        }
        self.notes = lines.iter().map(|line| format!("◂ {}", start_of(line, TEXT_WIDTH - 2))).collect();
    }

    pub fn text_width(&self) -> usize {
        let heading = self.title.width() + if self.subtitle.is_empty() { 0 } else { 2 + self.subtitle.width() };
        self.notes.iter().map(|note| note.width()).fold(heading, usize::max)
    }
}

/// The deepest scope that holds nearly all the names, with its `/`.
fn shared_scope<'a>(names: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    let total = names.clone().count();
    let middle = names.clone().nth(total / 2).unwrap_or_default();
    let prefixes = enclosing(middle).map(|scope| &middle[..=scope.len()]);
    prefixes
        .take_while(|prefix| 4 * names.clone().filter(|name| name.starts_with(prefix)).count() > 3 * total && total > 8)
        .last()
        .unwrap_or_default()
}

fn bounded(text: &str) -> String {
    let end = text.floor_char_boundary(LONGEST_LABEL);
    if end == text.len() { text.into() } else { format!("{}…", &text[..end]) }
}

pub fn start_of(text: &str, width: usize) -> String {
    if text.width() <= width { text.into() } else { format!("{}…", text.unicode_truncate(width - 1).0) }
}

pub fn end_of(text: &str, width: usize) -> String {
    if text.width() <= width { text.into() } else { format!("…{}", text.unicode_truncate_start(width - 1).0) }
}
