//! Reads a long text on several threads, in parts that each start where a computation seems to end.
//!
//! A part counts only if the parser before it arrives at its very start, with nothing open. Any other is read again.
//! So the module is always the one that a single thread would give.

use std::iter::successors;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use memchr::memmem;

use super::Parser;
use super::callees::Call;
use super::tokens::UNREAD_LINES;
use crate::module::{ComputationData, Span};
use crate::{Problem, threads};

/// From `from`, the first name that follows the end of a computation. Anything else might be an attribute of it.
fn next_start(text: &[u8], from: usize) -> Option<usize> {
    const END: &[u8] = b"\n}\n";
    let ends = memmem::find_iter(text.get(from..)?, END).map(|at| from + at + END.len());
    let mut starts = ends.map(|end| text.len() - text[end..].trim_ascii_start().len());
    starts.find(|&start| text.get(start).is_some_and(|&byte| byte == b'%' || byte.is_ascii_alphabetic()))
}

impl<'t> Parser<'t> {
    /// The items of the text, short of any at its end that are left to this parser.
    pub(super) fn items_in_parts(&mut self, shared: &'t Arc<String>, threads: usize, length: usize) {
        let bytes = self.bytes;
        let next_start = |&start: &usize| next_start(bytes, start + length);
        let starts = successors(next_start(&0), next_start);
        let parts = starts.chain([bytes.len()]).tuple_windows().map(|(start, end)| start..end);
        // This parser reads the first part, which has the header, and one that is most of the text, to spare its copy.
        let parts = parts.filter(|part| part.len() <= bytes.len() / 2).collect_vec();
        let read = |&Range { start, end }: &Range<usize>| {
            // Else each part with an open bracket would search all the rest of the text.
            let mut part = Self { bytes: &bytes[..end], at: start, counted: (start, 0), ..Self::new(shared) };
            part.reserve(length);
            part.items(end);
            (start, part)
        };
        let add = |(start, part): (usize, Self)| {
            self.items(start);
            if self.at == start && self.open.is_none() && self.unread_lines < UNREAD_LINES && part.stands_alone() {
                self.append(part);
            }
        };
        threads::in_order(threads, &parts, |part| part.len() / (4 * length), read, add);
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
        let (module, mut more) = (&mut self.module, part.module);
        let [computations, instructions, attributes, operands] =
            [module.computations.len(), module.instructions.len(), module.attributes.len(), module.operands.len()]
                .map(|count| count as u32);
        let moved = |span: Span, by: u32| Span(span.0 + by, span.1 + by);
        for &each in more.computations.iter() {
            let (instructions, lines) = (moved(each.instructions, instructions), moved(each.lines, lines));
            module.add_computation(ComputationData { instructions, lines, ..each });
        }
        for each in more.instructions.iter_mut() {
            (each.attributes, each.operands) = (moved(each.attributes, attributes), moved(each.operands, operands));
            (each.computation, each.line) = (each.computation + computations, each.line + lines);
        }
        more.operands.iter_mut().for_each(|operand| *operand += instructions);
        module.instructions.append(&mut more.instructions);
        module.attributes.append(&mut more.attributes);
        module.operands.append(&mut more.operands);
        module.has_tuple_reads |= more.has_tuple_reads;
        module.absent.extend(more.absent.into_iter().map(|(user, absent)| (user + instructions, absent)));
        module
            .problems
            .extend(more.problems.into_iter().map(|each| Problem { line: each.line + lines as usize, ..each }));
        self.calls.extend(part.calls.iter().map(|&call| Call {
            instruction: call.instruction + instructions,
            attribute: call.attribute + attributes,
            ..call
        }));
        self.entry = self.entry.or(part.entry.map(|entry| entry + computations as usize));
        (self.at, self.counted) = (part.at, (part.counted.0, part.counted.1 + lines));
    }
}

#[cfg(test)]
pub(super) mod tests {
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
    pub fn contents(mut module: Module) -> String {
        let absent = std::mem::take(&mut module.absent).into_iter().sorted_by_key(|(user, _)| *user).collect_vec();
        let found = module.computations().map(|each| Some(module.find_computation(each.name())?.index)).collect_vec();
        module.names = Default::default();
        format!("{module:?} {absent:?} {found:?}")
    }

    #[test]
    fn any_number_of_threads_gives_what_one_does() {
        let mut rng = fastrand::Rng::with_seed(19);
        let unread = "?\n".repeat(UNREAD_LINES);
        let edits = "(|)|{|}|\"|/*|*/|\n}\n|\n}\n, a=b\n|\n}, a={\n}\n|\n...\n|\nHloModule n\n|\nFileNames\n1 \"f\"\n|\nENTRY e {\n|\
                     \nw = f32[] abs(abs(x))\n|\nw = f32[] abs(x#0)\n|\nw = f32[] abs(\nv)\n|, calls={ p = f32[] parameter(0) }|é";
        let edits = edits.split('|').chain([unread.as_str()]).collect_vec();
        for round in 0..2000 {
            let mut text = sound_text();
            for _ in 0..round % 4 {
                let line_ends = text.match_indices('\n').map(|(at, _)| at).collect_vec();
                let anywhere = text.floor_char_boundary(rng.usize(..text.len()));
                let at = if rng.bool() { anywhere } else { line_ends[rng.usize(..line_ends.len())] };
                text.insert_str(at, edits[rng.usize(..edits.len())]);
            }
            let text = Arc::new(text);
            let length = rng.usize(1..400);
            let [alone, together] = [1, 3].map(|threads| contents(Module::parse_in_parts(&text, threads, length)));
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
