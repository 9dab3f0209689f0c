//! The arguments of a compile, and how those of two compiles differ.

use itertools::Itertools;
use memchr::{memchr, memmem, memrchr};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::shape::tuple_elements;
use crate::{Module, arrays};

/// How an argument with no name begins. No name in Python has a space.
const NUMBERED: &str = "argument ";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Argument {
    pub name: String,
    /// As HLO writes it.
    pub shape: String,
    /// JAX gives a Python number a weak type.
    pub weak: bool,
    /// Its device or its sharding. Empty if the compiler is free to choose.
    pub placement: String,
}

pub enum Change<'a> {
    Altered(&'a Argument, &'a Argument),
    Added(&'a Argument),
    Removed(&'a Argument),
    /// Of arguments that have no names.
    Count(usize, usize),
}

impl Argument {
    pub fn elements(&self) -> Vec<&str> {
        arrays(&self.shape).map(|array| array.element).collect()
    }

    pub fn dims(&self) -> Vec<u64> {
        arrays(&self.shape).flat_map(|array| array.dims).collect()
    }
}

/// JAX gives each parameter its name in Python. TensorFlow gives all the same one, so those go by number.
pub fn read(shapes: &[String], text: Option<&String>) -> Vec<Argument> {
    let module = text.and_then(|text| parameter_lines(text)).map(Module::parse).unwrap_or_default();
    let parameters = module.instructions().filter_map(|each| Some((each.parameter_number()?, each)));
    let parameters: FxHashMap<_, _> = parameters.collect();
    let name = |number| Some(parameters.get(&number)?.metadata("op_name")?.replace('\\', ""));
    let names: Option<Vec<String>> = (0..shapes.len()).map(name).collect();
    let names =
        names.filter(|names| names.iter().all_unique() && !names.iter().any(|name| name == crate::TENSORFLOW_ARGUMENT));
    // A module for a TPU can take all its arguments as one tuple.
    let inner = shapes.iter().exactly_one().ok().filter(|_| names.is_none()).and_then(|shape| tuple_elements(shape));
    let shapes = inner.map_or_else(|| shapes.iter().map(String::as_str).collect_vec(), Iterator::collect);
    let argument = |(number, shape): (usize, &str)| Argument {
        name: names.as_ref().map_or_else(|| format!("{NUMBERED}{number}"), |names| names[number].clone()),
        shape: shape.into(),
        weak: false,
        placement: parameters.get(&number).and_then(|each| each.attribute("sharding")).unwrap_or_default().into(),
    };
    shapes.into_iter().enumerate().map(argument).collect()
}

/// TensorFlow's tensors come first among the parameters, unless it compiled one in. Then no name is certain.
pub fn name_after(inputs: &[Argument], arguments: &mut [Argument]) {
    let fits = |(input, argument): (&Argument, &Argument)| {
        let (traced, sizes) = (input.dims(), argument.dims());
        let is_open_or_equal = |(traced, size): (&u64, &u64)| *traced == 0 || traced == size;
        input.elements() == argument.elements()
            && traced.len() == sizes.len()
            && traced.iter().zip(&sizes).all(is_open_or_equal)
    };
    if inputs.len() <= arguments.len() && inputs.iter().zip(&*arguments).all(fits) {
        inputs.iter().zip(arguments).for_each(|(input, argument)| argument.name.clone_from(&input.name));
    }
}

/// Those of the entry, which are much quicker to parse than the module.
fn parameter_lines(text: &str) -> Option<String> {
    let entry = &text[memmem::rfind(text.as_bytes(), b"\nENTRY ")?..];
    let lines = memmem::find_iter(entry.as_bytes(), " parameter(").map(|at| {
        let start = memrchr(b'\n', &entry.as_bytes()[..at]).unwrap_or(0);
        start..memchr(b'\n', &entry.as_bytes()[at..]).map_or(entry.len(), |length| at + length)
    });
    Some(lines.dedup().map(|line| &entry[line]).collect())
}

pub fn are_named(arguments: &[Argument]) -> bool {
    arguments.first().is_none_or(|first| !first.name.starts_with(NUMBERED))
}

pub fn changes<'a>(old: &'a [Argument], new: &'a [Argument]) -> Vec<Change<'a>> {
    let altered = |old: &'a Argument, new: &'a Argument| {
        let is_same = (&old.shape, old.weak, &old.placement) == (&new.shape, new.weak, &new.placement);
        (!is_same).then_some(Change::Altered(old, new))
    };
    if !are_named(old) || !are_named(new) {
        if old.len() != new.len() {
            return vec![Change::Count(old.len(), new.len())];
        }
        return old.iter().zip(new).filter_map(|(old, new)| altered(old, new)).collect();
    }
    let mut left: FxHashMap<&str, &Argument> = old.iter().map(|each| (each.name.as_str(), each)).collect();
    let changed = new.iter().filter_map(|new| match left.remove(new.name.as_str()) {
        Some(old) => altered(old, new),
        None => Some(Change::Added(new)),
    });
    let mut changes = changed.collect_vec();
    changes.extend(old.iter().filter(|old| left.contains_key(old.name.as_str())).map(Change::Removed));
    changes
}
