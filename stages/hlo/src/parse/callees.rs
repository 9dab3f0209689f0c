//! The computations that attributes name, or hold as in `to_apply={ ... }`.

use itertools::Itertools;

use super::Parser;
use crate::Problem;
use crate::module::{CALLS, Link, Span};
use crate::scan::{split, unbraced};

/// Computations that nest deeper than this are not read.
const MAX_DEPTH: u8 = 100;

/// The attributes whose braces hold a list of computations, and not the instructions of one.
const LISTS: [&str; 2] = ["branch_computations", "called_computations"];

/// An attribute that names or holds computations.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub instruction: u32,
    pub attribute: u32,
    /// Indexes `CALLS`.
    pub key: u8,
    pub depth: u8,
}

/// The place of an attribute's name in `CALLS`. A plain loop is unrolled to a few comparisons of numbers.
#[inline(always)]
pub(super) fn call_key(name: &[u8]) -> Option<u8> {
    for (key, call) in (0..).zip(CALLS) {
        if call.as_bytes() == name {
            return Some(key);
        }
    }
    None
}

impl Parser<'_> {
    /// Puts a name in the place of each.
    pub(super) fn read_inline_computations(&mut self) {
        let outer = (self.module.computations.len(), self.module.instructions.len());
        // The list grows, since they can hold calls of their own.
        for index in 0.. {
            let Some(&Call { attribute, key, depth, .. }) = self.calls.get(index) else { break };
            let (key, value) = (CALLS[usize::from(key)], self.module.attributes[attribute as usize][1]);
            let value = &self.text[value.range()];
            if !value.ends_with('}') {
                continue;
            }
            // `calls={a, b}` is a list too, since an instruction has a `=`.
            let is_list = LISTS.contains(&key) || !value.contains('=');
            let callees = || split(if is_list { unbraced(value) } else { value }, b',');
            let is_inline = |callee: &str| callee.starts_with('{') && callee.ends_with('}');
            if callees().any(is_inline) {
                let name = |callee| if is_inline(callee) { self.inline(key, callee, depth + 1) } else { callee.into() };
                let all = callees().map(name).join(", ");
                self.module.attributes[attribute as usize][1] =
                    self.module.imply(&if is_list { format!("{{{all}}}") } else { all });
            }
        }
        let module = &mut self.module;
        module.inline = (module.computations.len() - outer.0, module.instructions.len() - outer.1);
        let lines = module.instructions.iter().enumerate().skip(outer.1).map(|(index, each)| (each.line, index));
        module.inline_lines = lines.collect();
    }

    /// Reads `braced`, which is a part of the text, and gives the name that it gets.
    fn inline(&mut self, key: &str, braced: &str, depth: u8) -> String {
        let start = braced.as_ptr().addr() - self.text.as_ptr().addr();
        let mut name = format!("{key}.{}", self.module.computations.len());
        while self.module.find_computation(&name).is_some() {
            name.push('_');
        }
        let span: Span = self.module.imply(&name);
        if depth > MAX_DEPTH || span.1 == 0 {
            self.unread(start, "computations nest too deeply");
            return String::new();
        }
        (self.bytes, self.at, self.depth) = (&self.text.as_bytes()[..start + braced.len() - 1], start + 1, depth);
        self.begin(start, span);
        self.items(self.bytes.len());
        self.close();
        name
    }

    /// Reports each name that stands for nothing.
    pub(super) fn find_callees(&mut self) {
        let module = &mut self.module;
        let (mut links, mut problems) = (Vec::with_capacity(self.calls.len()), Vec::new());
        for calls in self.calls.chunk_by(|a, b| a.instruction == b.instruction) {
            let (caller, first) = (calls[0].instruction, links.len() as u32);
            for &Call { attribute, key, .. } in calls {
                for name in split(unbraced(module.at(module.attributes[attribute as usize][1])), b',') {
                    let callee = module.find_computation(name).map(|callee| callee.index as u32);
                    links.push(Link { caller, callee, key });
                    if callee.is_none() {
                        let message = format!("there is no computation `{:.80}`", name.trim_start_matches('%'));
                        problems
                            .push(Problem { line: module.instructions[caller as usize].line as usize + 1, message });
                    }
                }
            }
            let caller = &mut module.instructions[caller as usize];
            caller.first_link = first;
            let around = &mut module.computations[caller.computation as usize].links;
            *around = Span(if around.range().is_empty() { first } else { around.0 }, links.len() as u32);
        }
        module.links = links;
        module.problems.extend(problems);
    }
}
