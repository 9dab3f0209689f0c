//! The lines of the program that led to an instruction, and which of them are the user's own.

use std::sync::LazyLock;

use itertools::Itertools;
use memchr::memmem::Finder;
use tfx_ir::SourceLoc;

use super::{Instruction, Module};
use crate::scan::field;

const FILE_NAMES: usize = 0;
const FUNCTION_NAMES: usize = 1;
const LOCATIONS: usize = 2;
const FRAMES: usize = 3;

/// No stack is followed further, so a table that leads in a circle does no harm.
const MAX_FRAMES: usize = 256;

/// Parts of the path of an installed package, of Python's own library, or of a framework that runs from its source.
const NOT_USERS: [&str; 9] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python3",
    "/jax/_src/",
    "/tensorflow/python/",
    "/keras/src/",
    "/flax/linen/",
    "/flax/nnx/",
    "__autograph_generated_file",
];

fn is_users(file: &str) -> bool {
    // Python's name for code that is in no file, such as `<frozen runpy>`. `python -c` has `<string>`.
    let is_internal = file.starts_with("<frozen ");
    // TensorFlow's stand-in, where it has no stack trace.
    file != "dummy_file_name" && !is_internal && !NOT_USERS.iter().any(|part| file.contains(part))
}

/// A path as it was before XLA escaped it, which it does byte by byte.
fn unescaped(path: &str) -> String {
    let mut bytes = Vec::with_capacity(path.len());
    let mut rest = path.as_bytes();
    while let [byte, after @ ..] = rest {
        let octal = after.get(..3).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 8).ok());
        let (byte, length) = match (byte, octal, after.first()) {
            (b'\\', Some(byte), _) => (byte, 4),
            (b'\\', None, Some(&quoted @ (b'\\' | b'"' | b'\''))) => (quoted, 2),
            _ => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into()
}

/// The user's files that a module's text names. It takes no parsing, so it is quick for a large module.
pub fn users_files(text: &str) -> Vec<String> {
    static INLINE: LazyLock<Finder> = LazyLock::new(|| Finder::new("source_file=\""));
    let table = text.lines().take(8).position(|line| line == "FileNames").map(|start| text.lines().skip(start + 1));
    let rows = table.into_iter().flatten().map_while(|row| row.split_once(" \"")?.1.strip_suffix('"'));
    let inline = INLINE.find_iter(text.as_bytes()).filter_map(|at| field(text[at..].lines().next()?, "source_file"));
    rows.chain(inline).unique().filter(|file| is_users(file)).map(unescaped).collect()
}

#[derive(Clone, Copy)]
pub(crate) struct Frame<'m> {
    pub file: &'m str,
    /// Such as `Model.apply` or `main.<locals>.<lambda>`.
    pub function: &'m str,
    pub line: usize,
}

impl Module {
    fn row(&self, table: usize, id: usize) -> Option<&str> {
        let row = self.at(*self.tables[table].get(id.checked_sub(1)?)?);
        Some(row.strip_prefix('"').and_then(|name| name.strip_suffix('"')).unwrap_or(row))
    }

    fn id_in(&self, table: usize, id: usize, key: &str) -> Option<usize> {
        field(self.row(table, id)?, key)?.parse().ok()
    }

    pub(crate) fn function_names(&self) -> impl Iterator<Item = &str> {
        (1..).map_while(|id| self.row(FUNCTION_NAMES, id))
    }

    /// From the innermost frame outwards.
    pub(crate) fn stack(&self, innermost: Option<usize>) -> impl Iterator<Item = Frame<'_>> {
        // XLA prints each parent's number one too high. The first frame has no parent, so it shows by how much.
        let excess = self.id_in(FRAMES, 1, "parent_frame_id").unwrap_or(0);
        let parent = move |&id: &usize| self.id_in(FRAMES, id, "parent_frame_id")?.checked_sub(excess);
        std::iter::successors(innermost, parent).take(MAX_FRAMES).map_while(|id| {
            let location = self.id_in(FRAMES, id, "file_location_id")?;
            let file = self.row(FILE_NAMES, self.id_in(LOCATIONS, location, "file_name_id")?)?;
            let function =
                self.id_in(LOCATIONS, location, "function_name_id").and_then(|id| self.row(FUNCTION_NAMES, id));
            Some(Frame { file, function: function.unwrap_or_default(), line: self.id_in(LOCATIONS, location, "line")? })
        })
    }
}

impl<'m> Instruction<'m> {
    fn frames(self) -> impl Iterator<Item = (&'m str, usize)> {
        let line = self.metadata("source_line").and_then(|line| line.parse().ok());
        let innermost = self.metadata("stack_frame_id").and_then(|id| id.parse().ok());
        let stack = self.module.stack(innermost).map(|frame| (frame.file, frame.line));
        let frames = self.metadata("source_file").zip(line).into_iter().chain(stack);
        frames.filter(|(file, _)| *file != "dummy_file_name")
    }

    pub(crate) fn has_frames(self) -> bool {
        self.frames().next().is_some()
    }

    /// The innermost line, such as `train.py:12`.
    pub fn source(self) -> Option<SourceLoc> {
        self.frames().next().and_then(located)
    }

    /// The innermost line that is in no framework.
    pub fn users_source(self) -> Option<SourceLoc> {
        self.frames().find(|(file, _)| is_users(file)).and_then(located)
    }
}

pub(crate) fn located((file, line): (&str, usize)) -> Option<SourceLoc> {
    Some(SourceLoc { file: unescaped(file), line: line.try_into().ok()? })
}
