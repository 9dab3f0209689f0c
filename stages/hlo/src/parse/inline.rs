//! The computations that attributes name, or hold as in `to_apply={ ... }`.

use super::Parser;
use crate::Problem;
use crate::module::Span;
use crate::scan::{split, unbraced};

/// Computations that nest deeper than this are not read.
const MAX_DEPTH: usize = 100;

/// The attributes whose braces hold a list of computations, and not the instructions of one.
const LISTS: [&str; 2] = ["branch_computations", "called_computations"];

pub(super) struct Call {
    pub attribute: usize,
    pub line: u32,
    pub depth: usize,
}

impl Parser<'_> {
    /// Reads each inline computation and puts a name in its place. Reports each name that stands for nothing.
    pub(super) fn follow_calls(&mut self) {
        let outer = (self.module.computations.len(), self.module.instructions.len());
        while let Some(Call { attribute, line, depth }) = self.calls.pop_front() {
            let [key, value] = self.module.attributes[attribute].map(|span| &self.text[span.range()]);
            // `calls={a, b}` is a list too, since an instruction has a `=`.
            let is_list = LISTS.contains(&key) || !value.contains('=');
            let callees = || split(if is_list { unbraced(value) } else { value }, b',');
            let mut names = Vec::new();
            for callee in callees() {
                if callee.starts_with('{') && callee.ends_with('}') {
                    names.push(self.inline(key, callee, depth + 1));
                } else if self.module.find_computation(callee).is_none() {
                    let message = format!("there is no computation `{:.80}`", callee.trim_start_matches('%'));
                    self.module.problems.push(Problem { line: line as usize + 1, message });
                }
            }
            if !names.is_empty() {
                let mut names = names.iter().map(String::as_str);
                let all =
                    callees().map(|callee| if callee.starts_with('{') { names.next().unwrap_or("_") } else { callee });
                let all = all.collect::<Vec<_>>().join(", ");
                self.module.attributes[attribute][1] =
                    self.module.imply(&if is_list { format!("{{{all}}}") } else { all });
            }
        }
        let module = &mut self.module;
        module.inline = (module.computations.len() - outer.0, module.instructions.len() - outer.1);
        let lines = module.instructions.iter().enumerate().skip(outer.1).map(|(index, each)| (each.line, index));
        module.inline_lines = lines.collect();
    }

    /// Reads `braced`, which is a part of the text, and gives the name that it gets.
    fn inline(&mut self, key: &str, braced: &str, depth: usize) -> String {
        let start = braced.as_ptr().addr() - self.text.as_ptr().addr();
        let mut name = format!("{key}.{}", self.module.computations.len());
        while self.module.find_computation(&name).is_some() {
            name.push('_');
        }
        let span: Span = self.module.imply(&name);
        if depth > MAX_DEPTH || span.1 == 0 {
            self.unread(start, "computations nest too deeply");
            return name;
        }
        (self.bytes, self.at, self.depth) = (&self.text.as_bytes()[..start + braced.len() - 1], start + 1, depth);
        self.begin(start, span);
        self.items();
        self.close();
        name
    }
}
