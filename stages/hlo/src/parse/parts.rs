//! Reads a long text on several threads, each of which starts where a computation seems to end.
//!
//! A part counts only if the parser before it arrives at its very start, with nothing open. Any other is read again.
//! So the module is always the one that a single thread would give.

use std::sync::Arc;

use itertools::Itertools;
use memchr::memmem;

use super::Parser;
use super::callees::Call;
use super::tokens::UNREAD_LINES;
use crate::module::{ComputationData, InstructionData, Span};
use crate::{Problem, threads};

/// How XLA ends a computation.
const END: &[u8] = b"\n}\n";

impl<'t> Parser<'t> {
    /// All the items of the text, in up to `count` parts.
    pub(super) fn items_in_parts(&mut self, shared: &'t Arc<String>, count: usize) {
        let (bytes, length) = (self.bytes, self.bytes.len() / count);
        let cuts = (1..count).map(|part| part * length);
        let starts = cuts.filter_map(|cut| Some(cut + memmem::find(&bytes[cut..cut + length], END)? + END.len()));
        let starts = starts.filter(|&start| start < bytes.len());
        let mut later = starts.map(|at| Self { at, counted: (at, 0), ..Self::new(shared) }).collect_vec();
        self.reserve(bytes.len());
        later.iter_mut().for_each(|part| part.reserve(length));
        let starts = later.iter_mut().map(Self::next_start).collect_vec();
        let parsers = [&mut *self].into_iter().chain(&mut later);
        let ends = starts.iter().copied().chain([bytes.len()]);
        threads::for_each(starts.len() + 1, parsers.zip(ends), |(parser, end)| parser.items(end));
        for (part, start) in later.into_iter().zip(starts) {
            self.items(start);
            if self.at == start && self.open.is_none() && self.unread_lines < UNREAD_LINES && part.stands_alone() {
                self.append(part);
            }
        }
        self.items(bytes.len());
    }

    /// Goes to its first item, from which it counts lines.
    fn next_start(&mut self) -> usize {
        self.peek();
        self.counted = (self.at, 0);
        self.at
    }

    /// Whether it holds only whole computations, in which nothing depends on what came before.
    fn stands_alone(&self) -> bool {
        let module = &self.module;
        let has_header = module.name.1 > 0 || module.tables.iter().any(|rows| !rows.is_empty());
        self.open.is_none() && self.unread_lines == 0 && module.implied.is_empty() && !has_header
    }

    /// The part starts where this parser is.
    fn append(&mut self, part: Self) {
        let lines = self.line_of(self.at);
        let (module, more) = (&mut self.module, part.module);
        let [computations, instructions, attributes, operands] =
            [module.computations.len(), module.instructions.len(), module.attributes.len(), module.operands.len()]
                .map(|count| count as u32);
        let moved = |span: Span, by: u32| Span(span.0 + by, span.1 + by);
        for each in more.computations {
            let (instructions, lines) = (moved(each.instructions, instructions), moved(each.lines, lines));
            module.add_computation(ComputationData { instructions, lines, ..each });
        }
        module.instructions.extend(more.instructions.into_iter().map(|each| InstructionData {
            attributes: moved(each.attributes, attributes),
            operands: moved(each.operands, operands),
            computation: each.computation + computations,
            line: each.line + lines,
            ..each
        }));
        module.attributes.extend(more.attributes);
        module.operands.extend(more.operands.into_iter().map(|operand| operand + instructions));
        module.absent.extend(more.absent.into_iter().map(|(user, absent)| (user + instructions, absent)));
        module
            .problems
            .extend(more.problems.into_iter().map(|each| Problem { line: each.line + lines as usize, ..each }));
        self.calls.extend(part.calls.into_iter().map(|call| Call {
            instruction: call.instruction + instructions,
            attribute: call.attribute + attributes,
            ..call
        }));
        self.entry = self.entry.or(part.entry.map(|entry| entry + computations as usize));
        (self.at, self.counted) = (part.at, (part.counted.0, part.counted.1 + lines));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Module;

    fn sound_text() -> String {
        let computation = |number: usize| {
            format!(
                "{}c{number} (x: f32[2]) -> f32[2] {{\n  x = f32[2] parameter(0), metadata={{op_name=\"a\"}}\n  \
                 ROOT y = f32[2] call(x), to_apply=c{}\n  z = add(x, y)\n}}\n\n",
                if number == 7 { "ENTRY " } else { "" },
                number + 1,
            )
        };
        format!("HloModule m, is_scheduled=true\n\n{}", (0..10).map(computation).join(""))
    }

    /// All that it has, in a form that does not depend on the order of a hash table.
    fn contents(mut module: Module) -> String {
        let absent = std::mem::take(&mut module.absent).into_iter().sorted_by_key(|(user, _)| *user).collect_vec();
        let found = module.computations().map(|each| Some(module.find_computation(each.name())?.index)).collect_vec();
        module.names = Default::default();
        format!("{module:?} {absent:?} {found:?}")
    }

    #[test]
    fn any_number_of_threads_gives_what_one_does() {
        let mut rng = fastrand::Rng::with_seed(19);
        let unread = "?\n".repeat(UNREAD_LINES);
        let edits = "(|)|{|}|\"|/*|*/|\n}\n|\n}\n, a=b\n|\n...\n|\nHloModule n\n|\nFileNames\n1 \"f\"\n|\nENTRY e {\n|\
                     \nw = f32[] abs(abs(x))\n|\nw = f32[] abs(\nv)\n|, calls={ p = f32[] parameter(0) }|é";
        let edits = edits.split('|').chain([unread.as_str()]).collect_vec();
        for round in 0..600 {
            let mut text = sound_text();
            for _ in 0..round % 4 {
                let line_ends = text.match_indices('\n').map(|(at, _)| at).collect_vec();
                let anywhere = text.floor_char_boundary(rng.usize(..text.len()));
                let at = if rng.bool() { anywhere } else { line_ends[rng.usize(..line_ends.len())] };
                text.insert_str(at, edits[rng.usize(..edits.len())]);
            }
            let text = Arc::new(text);
            let [alone, together] = [1, rng.usize(2..6)].map(|parts| contents(Module::parse_in_parts(&text, parts)));
            assert_eq!(alone, together, "{text}");
        }
    }

    #[test]
    fn what_xla_prints_is_not_read_twice() {
        let text = Arc::new(sound_text());
        let mut part = Parser { at: text.find("c5 (").unwrap(), ..Parser::new(&text) };
        part.items(text.len());
        assert!(part.stands_alone() && part.module.computations.len() == 5);
    }
}
