//! Which name scopes are folded.

use rustc_hash::FxHashMap;

use crate::Options;

/// Unless the user says otherwise, scopes unfold while the drawing has no more boxes than this.
const BOXES: usize = 40;

/// Deeper scopes do not fold.
const MAX_DEPTH: usize = 100;

#[derive(Default)]
struct Scope<'a> {
    nodes: usize,
    /// What takes its place when it unfolds.
    parts: usize,
    children: Vec<&'a str>,
    is_open: bool,
}

pub struct Scopes<'a>(FxHashMap<&'a str, Scope<'a>>);

/// The scopes around a name, the outermost first.
pub fn enclosing(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('/').map(|(end, _)| &name[..end]).filter(|scope| !scope.is_empty()).take(MAX_DEPTH)
}

impl<'a> Scopes<'a> {
    pub fn new(names: impl Iterator<Item = &'a str>, options: &Options) -> Self {
        let mut scopes: FxHashMap<&str, Scope> = [("", Scope::default())].into_iter().collect();
        for name in names {
            let mut parent = "";
            for scope in enclosing(name) {
                let entry = scopes.entry(scope).or_default();
                entry.nodes += 1;
                if entry.nodes == 1 {
                    let parent = scopes.entry(parent).or_default();
                    parent.children.push(scope);
                    parent.parts += 1;
                }
                parent = scope;
            }
            scopes.entry(parent).or_default().parts += 1;
            scopes.entry("").or_default().nodes += 1;
        }
        let mut scopes = Self(scopes);
        scopes.unfold(options);
        scopes
    }

    /// A whole level opens or none of it. A scope that is nearly all of the graph opens anyway, or there would be nothing to see.
    fn unfold(&mut self, options: &Options) {
        let total = self.0[""].nodes;
        let mut boxes = 1;
        let mut level = vec![""];
        while !level.is_empty() {
            let is_bare = |name: &&str| self.0[name].parts <= 1 || 5 * self.0[name].nodes > 4 * total;
            let (mut opening, mut rest): (Vec<&str>, Vec<&str>) = level.iter().copied().partition(is_bare);
            if opening.is_empty() && boxes + rest.iter().map(|name| self.0[name].parts - 1).sum::<usize>() <= BOXES {
                opening.append(&mut rest);
            }
            if opening.is_empty() {
                break;
            }
            for name in opening {
                let Some(scope) = self.0.get_mut(name) else { continue };
                scope.is_open = true;
                boxes = boxes + scope.parts - 1;
                rest.append(&mut scope.children);
            }
            level = rest;
        }
        for (name, scope) in &mut self.0 {
            let chosen =
                options.scopes.get(*name).copied().or(options.all_open.map(|all| all || 5 * scope.nodes > 4 * total));
            scope.is_open = scope.nodes == 1 || chosen.unwrap_or(scope.is_open || scope.parts == 1);
        }
    }

    /// The outermost folded scope around a node.
    pub fn folded<'n>(&self, name: &'n str) -> Option<&'n str> {
        enclosing(name).find(|scope| self.0.get(scope).is_some_and(|scope| !scope.is_open))
    }
}
