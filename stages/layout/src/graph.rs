//! What is drawn.

use std::collections::VecDeque;

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub name: String,
    pub nodes: Vec<Node>,
    /// The same nodes with less to read, for a drawing in a window.
    pub brief: Option<Box<Graph>>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Each `/` ends a scope.
    pub name: String,
    pub op: String,
    /// As `copy.3` does, so that its box needs only the name.
    pub name_tells_op: bool,
    pub class: Class,
    pub role: Role,
    pub operands: Vec<Operand>,
    /// A label for each result, such as its type.
    pub results: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub node: usize,
    /// `None` for a control edge.
    pub port: Option<usize>,
}

/// The kinds of op, the most telling first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Boundary,
    Call,
    Product,
    Reduction,
    State,
    #[default]
    Arithmetic,
    Movement,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// Shown by this text inside its users, if it has any.
    Inlined(String),
    /// Shown only on request, as savers and initializers are.
    Unused,
    Absent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Focus {
    #[default]
    Whole,
    /// What a node reads and what reads it, to a depth.
    Around(usize, usize),
    /// The nodes on any path between two.
    Between(usize, usize),
}

impl Graph {
    /// By node.
    pub fn users(&self) -> Vec<Vec<usize>> {
        let mut users = vec![Vec::new(); self.nodes.len()];
        for (user, node) in self.nodes.iter().enumerate() {
            for operand in &node.operands {
                users[operand.node].push(user);
            }
        }
        users
    }

    /// By node, whether `focus` takes it in.
    pub fn within(&self, focus: Focus) -> Vec<bool> {
        let users = if focus == Focus::Whole { Vec::new() } else { self.users() };
        let up = |start, depth| {
            self.reach(start, depth, |node| self.nodes[node].operands.iter().map(|operand| operand.node))
        };
        let down = |start, depth| self.reach(start, depth, |node| users[node].iter().copied());
        match focus {
            Focus::Whole => vec![true; self.nodes.len()],
            Focus::Around(node, depth) => {
                up(node, depth).into_iter().zip(down(node, depth)).map(|(a, b)| a || b).collect()
            }
            Focus::Between(a, b) => {
                let [above_a, below_a, above_b, below_b] =
                    [up(a, usize::MAX), down(a, usize::MAX), up(b, usize::MAX), down(b, usize::MAX)];
                (0..self.nodes.len())
                    .map(|node| below_a[node] && above_b[node] || below_b[node] && above_a[node])
                    .collect()
            }
        }
    }

    fn reach<I: Iterator<Item = usize>>(&self, start: usize, depth: usize, next: impl Fn(usize) -> I) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        let mut pending = VecDeque::from([(start, 0)]);
        while let Some((node, distance)) = pending.pop_front() {
            if reached.get_mut(node).is_some_and(|seen| !std::mem::replace(seen, true)) && distance < depth {
                pending.extend(next(node).map(|next| (next, distance + 1)));
            }
        }
        reached
    }
}
