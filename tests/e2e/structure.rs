//! No file under src/ is part of an import circle.
//!
//! A file imports the file that defines an item which it names. So `mod x;` is no import, and neither is a `pub use`,
//! which only leads those who name the item on to its file.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use itertools::Itertools;
use petgraph::algo::{astar, tarjan_scc};
use petgraph::graph::DiGraph;
use syn::buffer::{Cursor, TokenBuffer};
use syn::visit::{self, Visit};
use syn::{Item, UseTree, Visibility};

type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    file: String,
    parent: Option<usize>,
    children: BTreeMap<String, usize>,
    items: Vec<String>,
    /// What `use` brings in, by its name here.
    bindings: Vec<(String, Segments)>,
    globs: Vec<Segments>,
    /// The paths that its code and its private `use` items name.
    paths: Vec<Segments>,
}

/// Both hold the index of a module: the one that is meant, or the one that defines the item.
#[derive(Clone, Copy)]
enum Target {
    Module(usize),
    Item(usize),
}

/// The modules of a crate. The first is its root.
struct Crate<'a> {
    read: &'a dyn Fn(&str) -> Option<String>,
    modules: Vec<Module>,
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let is_test = |attribute: &syn::Attribute| attribute.parse_args::<syn::Ident>().is_ok_and(|word| word == "test");
    attributes.iter().any(|attribute| attribute.path().is_ident("cfg") && is_test(attribute))
}

fn name_of(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        _ => None,
    }
}

impl Module {
    fn add_use(&mut self, tree: &UseTree, mut path: Segments, is_private: bool) {
        let (last, alias) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(&step.tree, path, is_private);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(tree, path.clone(), is_private));
            }
            UseTree::Glob(_) => return self.globs.push(path),
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if last != "self" {
            path.push(last.to_string());
        }
        self.bindings.push((alias.unwrap_or_else(|| path[path.len() - 1].clone()), path.clone()));
        if is_private {
            self.paths.push(path);
        }
    }

    /// A macro's arguments are mere tokens, among which `a::b` is taken for a path.
    fn add_tokens(&mut self, mut cursor: Cursor) {
        while let Some((_, mut next)) = cursor.token_tree() {
            if let Some((inside, ..)) = cursor.any_group() {
                self.add_tokens(inside);
            }
            let mut path = Vec::new();
            let mut rest = Some(cursor);
            while let Some((word, after)) = rest.and_then(Cursor::ident) {
                path.push(word.to_string());
                next = after;
                rest = after_colon(after).and_then(after_colon);
            }
            if path.len() > 1 {
                self.paths.push(path);
            }
            cursor = next;
        }
    }
}

fn after_colon(cursor: Cursor) -> Option<Cursor> {
    cursor.punct().filter(|(mark, _)| mark.as_char() == ':').map(|(_, after)| after)
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&item.tree, Vec::new(), matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(TokenBuffer::new2(call.tokens.clone()).begin());
    }

    /// `pub(in crate::x)` imports nothing.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

impl<'a> Crate<'a> {
    /// `read` gives a file's text by its path under src/.
    fn new(read: &'a dyn Fn(&str) -> Option<String>) -> Self {
        let mut krate = Self { read, modules: Vec::new() };
        krate.add_file(&["lib.rs".into(), "main.rs".into()], "", None);
        krate
    }

    fn add_file(&mut self, names: &[String], folder: &str, parent: Option<usize>) -> usize {
        let found = names.iter().find_map(|name| Some((name, (self.read)(name)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("there is none of {names:?}"));
        self.add_module(file, &syn::parse_file(&text).unwrap().items, folder, parent)
    }

    fn add_module(&mut self, file: &str, items: &[Item], folder: &str, parent: Option<usize>) -> usize {
        let index = self.modules.len();
        self.modules.push(Module { file: file.into(), parent, ..Module::default() });
        for item in items {
            match item {
                Item::Mod(child) if is_for_tests(&child.attrs) => {}
                Item::Mod(child) => {
                    let stem = format!("{folder}{}", child.ident);
                    let (folder, names) = (format!("{stem}/"), [format!("{stem}.rs"), format!("{stem}/mod.rs")]);
                    let added = match &child.content {
                        Some((_, items)) => self.add_module(file, items, &folder, Some(index)),
                        None => self.add_file(&names, &folder, Some(index)),
                    };
                    self.modules[index].children.insert(child.ident.to_string(), added);
                }
                _ => {
                    self.modules[index].items.extend(name_of(item).map(ToString::to_string));
                    self.modules[index].visit_item(item);
                }
            }
        }
        index
    }

    /// All that `path` can mean in `from`, since a module and a function may share a name. Other crates give nothing.
    fn resolve(&self, from: usize, path: &[String], trail: &mut Vec<(usize, String)>) -> Vec<Target> {
        let mut targets = vec![Target::Module(from)];
        for name in path {
            // After a type comes one of its own items, which changes nothing.
            if let Some(&Target::Module(module)) = targets.iter().find(|target| matches!(target, Target::Module(_))) {
                targets = self.look_up(module, name, trail);
            }
        }
        targets
    }

    /// `trail` has the look-ups that are under way, since globs can lead back to each other.
    fn look_up(&self, index: usize, name: &str, trail: &mut Vec<(usize, String)>) -> Vec<Target> {
        let module = &self.modules[index];
        match name {
            "crate" => return vec![Target::Module(0)],
            "self" => return vec![Target::Module(index)],
            "super" => return module.parent.map(Target::Module).into_iter().collect(),
            _ => {}
        }
        let mut targets = Vec::from_iter(module.children.get(name).copied().map(Target::Module));
        if module.items.iter().any(|item| item == name) {
            targets.push(Target::Item(index));
        }
        if trail.contains(&(index, name.into())) {
            return targets;
        }
        trail.push((index, name.into()));
        for (_, path) in module.bindings.iter().filter(|(bound, _)| bound == name) {
            targets.extend(self.resolve(index, path, trail));
        }
        if targets.is_empty() {
            for glob in &module.globs {
                let found = self.resolve(index, glob, trail);
                if let Some(&Target::Module(source)) = found.iter().find(|each| matches!(each, Target::Module(_))) {
                    targets.extend(self.look_up(source, name, trail));
                }
            }
        }
        trail.pop();
        targets
    }

    /// By importing and imported file, the first path that joins them.
    fn imports(&self) -> BTreeMap<(&str, &str), String> {
        let mut imports = BTreeMap::new();
        for (index, module) in self.modules.iter().enumerate() {
            for path in &module.paths {
                for target in self.resolve(index, path, &mut Vec::new()) {
                    if let Target::Item(owner) = target
                        && self.modules[owner].file != module.file
                    {
                        let files = (module.file.as_str(), self.modules[owner].file.as_str());
                        imports.entry(files).or_insert_with(|| path.join("::"));
                    }
                }
            }
        }
        imports
    }

    /// For each set of files that import each other: the files, and one of their shortest circles.
    fn circles(&self) -> Vec<String> {
        let (imports, mut graph) = (self.imports(), DiGraph::new());
        let files = self.modules.iter().map(|module| module.file.as_str()).unique();
        let nodes: BTreeMap<_, _> = files.map(|file| (file, graph.add_node(file))).collect();
        graph.extend_with_edges(imports.keys().map(|(from, to)| (nodes[from], nodes[to], ())));
        let describe = |tangle: Vec<_>| {
            let edges = tangle.iter().flat_map(|&from| graph.neighbors(from).map(move |to| (from, to)));
            let ways_back = edges.filter_map(|(from, to)| astar(&graph, to, |node| node == from, |_| 1, |_| 0));
            let (_, circle) = ways_back.min().unwrap();
            let steps = circle.iter().chain(&circle[..1]).map(|&node| graph[node]).tuple_windows();
            let steps = steps.map(|(from, to)| format!("\n  {from} imports {to}, for `{}`", imports[&(from, to)]));
            format!("{}:{}", tangle.iter().map(|&node| graph[node]).sorted().join(" "), steps.format(""))
        };
        tarjan_scc(&graph).into_iter().filter(|tangle| tangle.len() > 1).map(describe).collect()
    }
}

#[test]
fn no_file_is_part_of_an_import_circle() {
    let read = |file: &str| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(file)).ok();
    let krate = Crate::new(&read);
    assert!(krate.imports().len() > 20);
    let circles = krate.circles();
    assert!(circles.is_empty(), "these files import each other:\n{}", circles.join("\n"));
}

#[test]
fn the_checker_finds_a_circle_however_it_is_written() {
    // `a/inner.rs` imports `b.rs`. The text of `b.rs` decides whether that makes a circle.
    let circles = |b: &str| {
        let files = BTreeMap::from([
            ("lib.rs", "mod a; mod b;"),
            ("a/mod.rs", "mod inner; mod leaf; pub use self::inner::{Inner, inner}; pub use leaf::*; pub struct Own;"),
            ("a/inner.rs", "use super::Own; use crate::b::B; pub struct Inner; pub fn inner() {}"),
            ("a/leaf.rs", "pub struct Leaf;"),
        ]);
        let read = |file: &str| match file {
            "b.rs" => Some(format!("pub struct B; {b}")),
            _ => files.get(file).map(ToString::to_string),
        };
        Crate::new(&read).circles()
    };
    for b in [
        "use crate::a::Inner;",
        "use crate::a::{Leaf, inner as other};",
        "fn f() { super::a::Inner::new(); }",
        "fn f() { use crate::a::Inner; }",
        "use crate::a::{self}; fn f(_: Vec<a::Inner>) {}",
        "use crate::a::*; fn f(_: Inner) {}",
        "fn f() { println!(\"{}\", (crate::a::inner())); }",
        "mod nested { use super::super::a::Inner; }",
    ] {
        let found = circles(b);
        assert!(found.len() == 1 && found[0].starts_with("a/inner.rs b.rs:"), "{b}: {found:?}");
        assert!(found[0].contains("a/inner.rs imports b.rs, for `crate::b::B`"), "{found:?}");
    }
    for b in ["use crate::a::{Leaf, Own};", "use other::a::Inner;", "#[cfg(test)] mod tests { use crate::a::Inner; }"] {
        assert_eq!(circles(b), [""; 0], "{b}");
    }
}
