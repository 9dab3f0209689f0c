//! How one save of a model differs from the last.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_proto::tensorflow::AttrValue;
use tfx_proto::tensorflow::attr_value::Value;

use crate::{Function, Kind, Model, Node};

/// Attributes that differ between exports of one model, and that the compiler does not read.
pub const RENUMBERED_ATTRS: [&str; 2] = ["_user_specified_name", "_gradient_op_type"];

/// Names of functions and of nodes. The contents of large tensors are not compared.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    pub functions_added: Vec<String>,
    pub functions_removed: Vec<String>,
    pub nodes_changed: Vec<String>,
    pub nodes_added: Vec<String>,
    pub nodes_removed: Vec<String>,
}

/// For each function of `old`, its index in `new`. Renumbered ones pair up in the order of their numbers.
pub fn counterparts(old: &Model, new: &Model) -> Vec<Option<usize>> {
    fn families(model: &Model) -> FxHashMap<(u8, &str), Vec<usize>> {
        let mut families: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (index, function) in
            model.functions.iter().enumerate().sorted_by_key(|(_, function)| (function.name.len(), &function.name))
        {
            let name = if function.kind == Kind::Library { Function::stem(&function.name) } else { &function.name };
            families.entry((function.kind as u8, name)).or_default().push(index);
        }
        families
    }
    let mut pairs = vec![None; old.functions.len()];
    let new_families = families(new);
    for (family, members) in families(old) {
        for (old, &new) in members.into_iter().zip(new_families.get(&family).into_iter().flatten()) {
            pairs[old] = Some(new);
        }
    }
    pairs
}

impl Changes {
    pub fn between(old: &Model, new: &Model) -> Self {
        let mut changes = Self::default();
        let mut is_new = vec![true; new.functions.len()];
        for (before, index) in old.functions.iter().zip(counterparts(old, new)) {
            let Some(index) = index else {
                changes.functions_removed.push(before.name.clone());
                continue;
            };
            is_new[index] = false;
            // A signature's nodes are those of `main`.
            if before.kind != Kind::Signature {
                changes.compare(before, &new.functions[index]);
            }
        }
        changes.functions_added = new
            .functions
            .iter()
            .zip(is_new)
            .filter(|(_, is_new)| *is_new)
            .map(|(function, _)| function.name.clone())
            .collect();
        changes
    }

    fn compare(&mut self, before: &Function, after: &Function) {
        for (_, node) in after.iter() {
            match before.graph.find(node.name()) {
                None => self.nodes_added.push(node.name().into()),
                Some(id) if !is_same(&before.graph[id], node) => self.nodes_changed.push(node.name().into()),
                Some(_) => {}
            }
        }
        self.nodes_removed.extend(
            before.iter().map(|(_, node)| node.name()).filter(|name| after.graph.find(name).is_none()).map(Into::into),
        );
    }
}

fn is_same(one: &Node, other: &Node) -> bool {
    let attrs = |node: &Node| -> Vec<(String, AttrValue)> {
        let kept = node.def.attr.iter().filter(|(name, _)| !RENUMBERED_ATTRS.contains(&name.as_str()));
        kept.map(|(name, attr)| (name.clone(), comparable(attr.clone()))).collect()
    };
    Function::stem(one.op()) == Function::stem(other.op())
        && one.def.input == other.def.input
        && attrs(one) == attrs(other)
}

fn comparable(mut attr: AttrValue) -> AttrValue {
    let functions = match &mut attr.value {
        Some(Value::Func(function)) => std::slice::from_mut(&mut **function),
        Some(Value::List(list)) => list.func.as_mut_slice(),
        Some(Value::Tensor(tensor)) => {
            tensor.stored_offset = 0;
            &mut []
        }
        _ => &mut [],
    };
    for function in functions.iter_mut() {
        function.name = Function::stem(&function.name).into();
    }
    attr
}
