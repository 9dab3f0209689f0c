//! Puts in words why one compile could not reuse another.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_ir::text::{count, elide};

use super::arguments::{self, Argument, Change};
use super::call::{Role, Value};
use super::program::{self, Difference};
use super::{Compiled, some};
use crate::DumpedModule;
use crate::shape::without_layouts;

/// How many differences a cause names.
const NAMED: usize = 3;

/// Each has a remedy of its own. Where several apply, the first counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reason {
    Arguments,
    Shape,
    SmallerBatch,
    Dtype,
    WeakType,
    Placement,
    Static,
    Structure,
    Setting,
    Keyword,
    NewFunction,
    Constant,
    Program,
    Same,
    /// The dump lacks the HLO, or it is damaged.
    Unknown,
}

pub struct Cause<'m> {
    pub module: &'m DumpedModule,
    /// The earlier compile that is most like it.
    pub closest: &'m DumpedModule,
    pub reason: Reason,
    /// `shape`, `dtype`, `arguments`, `constant`, `program` or `same`.
    pub kind: &'static str,
    /// What differs, with the most telling first.
    pub details: Vec<String>,
}

impl<'m> Cause<'m> {
    /// JAX's own account of the cache miss, which a recording has.
    pub fn explanation(&self) -> Option<&'m str> {
        self.module.recorded.as_ref()?.explanation.as_deref()
    }

    /// What that account says has changed, on one line.
    pub fn gist(&self) -> Option<String> {
        let mut lines = self.explanation()?.lines().map(str::trim).filter(|line| {
            let is_preamble =
                ["TRACING CACHE MISS", "for ", "all previously seen"].iter().any(|start| line.starts_with(start));
            !is_preamble && !line.contains(" id=")
        });
        let text = lines.join(" ").replace("<class 'jax._src.tree_util.Static'> with pytree metadata ", "");
        // JAX takes any call with another static argument or setting to be closer than one with another type.
        if (Reason::Shape..=Reason::Placement).contains(&self.reason) && !text.starts_with("different input types") {
            return None;
        }
        let mut parts =
            text.split("https://").next()?.split(" * ").map(|part| part.split(", so the ").next().unwrap_or(part));
        let gist = parts.by_ref().take(2).join(" ").replace(": but ", ", but ");
        let more = Some(parts.count()).filter(|&more| more > 0).map(|more| format!(", and {more} more"));
        Some(format!("{}{}", elide(gist.trim_end_matches(':'), 240), more.unwrap_or_default()))
    }

    /// Whether all of the Python call is known, so that no cause in it can have been missed.
    pub fn is_recorded_call(&self) -> bool {
        let has_call = |module: &DumpedModule| module.recorded.as_ref().is_some_and(|recorded| recorded.call.is_some());
        has_call(self.module) && has_call(self.closest)
    }
}

type Detail = (Reason, String);

/// `is_new` says that Python has made the function anew since `old`.
pub fn explain<'m>(old: &Compiled<'m>, new: &Compiled<'m>, is_new: bool) -> Cause<'m> {
    let mut details = in_call(old, new);
    // An optional argument that is given at last comes with its keyword.
    if details.first().is_some_and(|(reason, _)| *reason != Reason::Keyword) {
        details.retain(|(reason, _)| *reason != Reason::Keyword);
    }
    let is_in_arguments = details.first().is_some_and(|(reason, _)| *reason <= Reason::Placement);
    // Other arguments make another program, so there is nothing to learn from that.
    let difference = if is_in_arguments { None } else { new.difference(old) };
    if details.is_empty() {
        details = in_program(old, new, difference.as_ref());
    } else if let Some(Difference::None { hides_values: false }) = difference {
        details.push((Reason::Same, program::same(false).into()));
    }
    if details.len() > NAMED + 1 {
        let more = (details[NAMED].0, format!("{} more differences", details.len() - NAMED));
        details.splice(NAMED.., [more]);
    }
    if is_new {
        details.push((Reason::NewFunction, "the function was defined anew".into()));
    }
    let first = details[0].0;
    let kind = match (first, difference) {
        (Reason::Shape | Reason::SmallerBatch, _) => "shape",
        (Reason::Dtype | Reason::WeakType, _) => "dtype",
        (Reason::Arguments | Reason::Placement, _) => "arguments",
        (_, Some(Difference::None { .. })) => "same",
        (_, Some(Difference::Constants(_))) => "constant",
        _ => "program",
    };
    // A new function is compiled whatever its arguments are.
    let reason = if is_new { Reason::NewFunction } else { first };
    let details = details.into_iter().map(|(_, detail)| detail).collect();
    Cause { module: new.dump, closest: old.dump, reason, kind, details }
}

/// A first size that shrinks is a last batch only if it hardly ever changes: once for training, and once for evaluation.
pub fn name_last_batches(causes: &mut [Cause]) {
    let counts = causes.iter().counts_by(|cause| cause.reason);
    let are_last = !counts.contains_key(&Reason::Shape) && counts.get(&Reason::SmallerBatch) <= Some(&2);
    for cause in causes.iter_mut().filter(|cause| cause.reason == Reason::SmallerBatch) {
        if are_last {
            cause.details[0] += ", as for a smaller last batch";
        } else {
            cause.reason = Reason::Shape;
        }
    }
}

/// The best account of the arguments that both have. That of the HLO can differ where the calls do not, as under `vmap`.
fn argument_lists<'c>(old: &'c Compiled, new: &'c Compiled) -> (&'c [Argument], &'c [Argument]) {
    let has_equal_values = || old.call().map(|call| &call.values) == new.call().map(|call| &call.values);
    match old.called_with().zip(new.called_with()) {
        Some((old, new)) if old != new || !has_equal_values() => (old, new),
        _ if old.shapes.is_none() || new.shapes.is_none() => (&[], &[]),
        _ => (old.arguments(), new.arguments()),
    }
}

/// How far apart the calls of two compiles are. Other arguments altogether are furthest, since they hide the rest.
pub fn distance(old: &Compiled, new: &Compiled) -> (bool, usize, usize) {
    let details = in_call(old, new);
    let has_other_arguments = details.iter().any(|(reason, _)| *reason == Reason::Arguments);
    let (old, new) = argument_lists(old, new);
    let respects = arguments::changes(old, new).into_iter().map(|change| match change {
        Change::Altered(old, new) => Alteration::new(old, new).respects(),
        _ => 1,
    });
    (has_other_arguments, details.len(), respects.max().unwrap_or(1))
}

/// What differs in how the two were called. A change that many arguments share counts once.
fn in_call(old: &Compiled, new: &Compiled) -> Vec<Detail> {
    let (before, now) = argument_lists(old, new);
    let mut details = in_arguments(before, now);
    if let Some((old, new)) = old.call().zip(new.call()) {
        let has_other_arguments = details.iter().any(|(reason, _)| *reason == Reason::Arguments);
        let values = in_values(&old.values, &new.values).into_iter();
        details.extend(values.filter(|(reason, _)| *reason != Reason::Structure || !has_other_arguments));
    }
    details.sort_by_key(|(reason, _)| *reason);
    details
}

fn in_arguments(old: &[Argument], new: &[Argument]) -> Vec<Detail> {
    let (mut details, mut added, mut removed, mut altered) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for change in arguments::changes(old, new) {
        match change {
            Change::Altered(old, new) => altered.push((Alteration::new(old, new), old, new)),
            Change::Added(new) => added.push(new.name.as_str()),
            Change::Removed(old) => removed.push(old.name.as_str()),
            Change::Count(old, new) => {
                details.push((Reason::Arguments, format!("{} -> {new}", count(old, "argument"))))
            }
        }
    }
    for (names, one, many) in [
        (added, "is a new argument", "are new arguments"),
        (removed, "is no longer an argument", "are no longer arguments"),
    ] {
        let words = if names.len() == 1 { one } else { many };
        details.extend((!names.is_empty()).then(|| (Reason::Arguments, format!("{} {words}", some(&names, NAMED)))));
    }

    let mut groups = altered.iter().into_group_map_by(|(alteration, ..)| alteration);
    let is_alone = groups.len() == 1;
    for (alteration, old, new) in &altered {
        let Some(group) = groups.remove(alteration) else { continue };
        let others = group[1..].iter().map(|(.., new)| new.name.as_str()).collect_vec();
        let likewise = if others.is_empty() { String::new() } else { format!(", and likewise {}", some(&others, 2)) };
        let change = format!("{}: {} -> {}{likewise}", new.name, alteration.show(old), alteration.show(new));
        let is_batch = is_alone && group.iter().all(|(_, old, new)| is_smaller_batch(old, new));
        details.push((if is_batch { Reason::SmallerBatch } else { alteration.reason() }, change));
    }
    details
}

fn is_smaller_batch(old: &Argument, new: &Argument) -> bool {
    let (old, new) = (old.dims(), new.dims());
    old.split_first().zip(new.split_first()).is_some_and(|(old, new)| new.0 < old.0 && old.1 == new.1)
}

/// How an argument changed. It is equal for two that changed in one way, such as by a batch size.
#[derive(PartialEq, Eq, Hash)]
struct Alteration<'a> {
    /// Each pair of an old and a new size. If the rank changed, the whole of both.
    sizes: Vec<(Vec<u64>, Vec<u64>)>,
    elements: Option<(Vec<&'a str>, Vec<&'a str>)>,
    weak: Option<(bool, bool)>,
    is_moved: bool,
    /// Nothing else in its shape differs.
    is_layout: bool,
}

impl<'a> Alteration<'a> {
    fn new(old: &'a Argument, new: &'a Argument) -> Self {
        fn changed<T: PartialEq>(old: T, new: T) -> Option<(T, T)> {
            (old != new).then_some((old, new))
        }
        let sizes = match (old.dims(), new.dims()) {
            (old, new) if old.len() != new.len() => vec![(old, new)],
            (old, new) => old.iter().zip(&new).filter_map(|(old, new)| changed(vec![*old], vec![*new])).collect(),
        };
        let elements = changed(old.elements(), new.elements());
        Self {
            is_layout: sizes.is_empty() && elements.is_none() && old.shape != new.shape,
            sizes: sizes.into_iter().sorted().dedup().collect(),
            elements,
            weak: changed(old.weak, new.weak),
            is_moved: old.placement != new.placement,
        }
    }

    fn respects(&self) -> usize {
        let others = [self.elements.is_some() || self.weak.is_some(), self.is_moved || self.is_layout];
        self.sizes.len() + others.into_iter().filter(|differs| *differs).count()
    }

    fn reason(&self) -> Reason {
        match self {
            _ if !self.sizes.is_empty() => Reason::Shape,
            Self { elements: Some(_), .. } => Reason::Dtype,
            Self { weak: Some(_), .. } => Reason::WeakType,
            _ => Reason::Placement,
        }
    }

    /// One side of it, with no more than it takes to see the change.
    fn show(&self, argument: &Argument) -> String {
        let shape = if self.is_layout { argument.shape.clone() } else { without_layouts(&argument.shape) };
        let weak = (self.weak.is_some() && argument.weak).then_some("weak");
        let placement = if argument.placement.is_empty() { "on any device" } else { &argument.placement };
        let parts = [weak, Some(&elide(&shape, 80)), self.is_moved.then_some(&elide(placement, 80))]
            .map(|part| part.map(String::from));
        parts.into_iter().flatten().join(" ")
    }
}

fn in_values(old: &[Value], new: &[Value]) -> Vec<Detail> {
    let mut left: FxHashMap<_, _> = old.iter().map(|value| ((value.role, &value.name), value)).collect();
    let mut pairs = new.iter().map(|value| (value, left.remove(&(value.role, &value.name)), Some(value))).collect_vec();
    let gone = old.iter().filter(|value| left.contains_key(&(value.role, &value.name)));
    pairs.extend(gone.map(|value| (value, Some(value), None)));
    let detail = |(Value { role, name, .. }, old, new): (&Value, Option<&Value>, Option<&Value>)| {
        let [before, now] = [old, new].map(|value| value.map_or("its default", |value| &value.text));
        let change = from_to(before, now);
        match role {
            Role::Static => (Reason::Static, format!("static argument {name}: {change}")),
            Role::Python => (Reason::Static, format!("Python argument {name}: {change}")),
            Role::Setting => (Reason::Setting, format!("{name}: {change}")),
            Role::Structure => (Reason::Structure, format!("{name} has another structure, or another static field")),
            Role::Keyword if new.is_some() => (Reason::Keyword, format!("{name} is now passed by keyword")),
            Role::Keyword => (Reason::Keyword, format!("{name} is no longer passed by keyword")),
        }
    };
    pairs.into_iter().filter(|(_, old, new)| old != new).map(detail).collect()
}

/// Of two long texts, such as those of a configuration, only the field in which they first differ.
fn from_to(old: &str, new: &str) -> String {
    const SHORT: usize = 40;
    fn fields(text: &str) -> impl Iterator<Item = &str> {
        text.split(", ").map(|field| field.trim_end_matches([')', '}', ']']))
    }
    if old == new {
        return format!("another {}", elide(new, SHORT));
    }
    let field = fields(old).zip(fields(new)).find(|(old, new)| old != new);
    let (old, new) = field.filter(|_| old.len().max(new.len()) > SHORT).unwrap_or((old, new));
    format!("{} -> {}", elide(old, SHORT), elide(new, SHORT))
}

/// It has at least one.
fn in_program(old: &Compiled, new: &Compiled, difference: Option<&Difference>) -> Vec<Detail> {
    match difference {
        None => vec![(Reason::Unknown, "the dump lacks the whole HLO of one of the two, so tfx cannot tell".into())],
        Some(Difference::Other(how)) => vec![(Reason::Program, format!("another program: {how}"))],
        Some(Difference::Constants(changed)) => {
            let detail = |(change, used_at): &(String, Option<&tfx_ir::SourceLoc>)| {
                let place =
                    used_at.map(|at| format!(" at {}:{}", at.file.rsplit('/').next().unwrap_or_default(), at.line));
                (Reason::Constant, format!("{change}{}", place.unwrap_or_default()))
            };
            changed.iter().map(detail).collect()
        }
        Some(Difference::None { hides_values }) => {
            let weak = with_weak_types(old).zip(with_weak_types(new)).map(|(old, new)| in_arguments(&old, &new));
            let same = || vec![(Reason::Same, program::same(*hides_values).into())];
            weak.filter(|details| !details.is_empty()).unwrap_or_else(same)
        }
    }
}

fn with_weak_types(compiled: &Compiled) -> Option<Vec<Argument>> {
    let weak = compiled.program()?.weak_arguments.as_ref()?;
    let marked = |(number, argument): (usize, &Argument)| Argument {
        weak: weak.binary_search(&number).is_ok(),
        ..argument.clone()
    };
    Some(compiled.arguments().iter().enumerate().map(marked).collect())
}
