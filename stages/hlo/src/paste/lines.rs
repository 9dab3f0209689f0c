//! What one line looks like.

use super::Language;

/// Where in a line a module begins.
#[derive(Clone, Copy)]
pub struct Start {
    pub at: usize,
    pub language: Language,
    /// It has no `HloModule` or `module` around it.
    pub is_fragment: bool,
}

const MLIR_MODULES: [&str; 4] = ["module @", "module attributes", "module {", "\"builtin.module\"("];

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.' | '%')
}

/// What follows a name, without the spaces in front.
fn past_name(text: &str) -> Option<&str> {
    Some(text.trim_start_matches(is_name)).filter(|rest| rest.len() < text.len()).map(str::trim_start)
}

/// Where `word` first stands apart from a name, and in no comment.
fn find_word(line: &str, word: &str) -> Option<usize> {
    if !line.contains(word) || line.trim_start().starts_with("//") {
        return None;
    }
    let stands_apart = |&at: &usize| !line[..at].ends_with(is_name) || line[..at].ends_with("\\n");
    line.match_indices(word).map(|(at, _)| at).find(stands_apart)
}

pub fn is_header(words: &str) -> bool {
    let Some(rest) = words.strip_prefix("HloModule") else { return false };
    let after_name = rest.trim_start().trim_start_matches(|c: char| !c.is_whitespace() && !matches!(c, ',' | '\\'));
    let after_name = after_name.trim_start();
    // XLA's log has sentences that begin with the word.
    !rest.starts_with(is_name)
        && (!after_name.starts_with(char::is_alphabetic) || after_name.contains('{') || after_name.contains('='))
}

pub fn is_mlir_module(words: &str) -> bool {
    MLIR_MODULES.iter().any(|mark| words.starts_with(mark)) && words.contains('{')
}

pub fn module_start(line: &str) -> Option<Start> {
    let start = |at, language, is_fragment| Start { at, language, is_fragment };
    let hlo = find_word(line, "HloModule").filter(|&at| is_header(&line[at..]));
    let mlir = || {
        let marks = MLIR_MODULES.iter().filter(|_| line.contains("module"));
        marks.filter_map(|mark| find_word(line, mark)).min().filter(|&at| is_mlir_module(&line[at..]))
    };
    let function = || find_word(line, "func.func ").filter(|&at| line[at..].contains('@') && line[at..].contains('('));
    // Aliases come ahead of the module. JAX has one for each source location.
    let alias = || {
        let has_value = ["= #", "= !", "= affine_"].iter().any(|value| line.contains(value));
        let other = || (has_value && is_mlir_outside(line.trim_start())).then_some(0);
        find_word(line, "#loc").filter(|&at| is_mlir_outside(&line[at..])).or_else(other)
    };
    hlo.map(|at| start(at, Language::Hlo, false))
        .or_else(|| Some(start(mlir().or_else(alias)?, Language::StableHlo, false)))
        .or_else(|| Some(start(function()?, Language::StableHlo, true)))
}

/// At a computation that is the entry or has a signature, or at an instruction that has a shape.
pub fn fragment_start(line: &str) -> Option<Start> {
    let entry = find_word(line, "ENTRY ").filter(|&at| line[at..].contains('{'));
    let computation = || {
        let name = line[..line.find(") -> ")?].rfind(" (").map(|end| line[..end].trim_end_matches(is_name).len())?;
        Some(name).filter(|&at| is_computation(&line[at..]) && !line.trim_start().starts_with("//"))
    };
    let instruction = || {
        let (equals, _) = line.match_indices('=').find(|&(at, _)| begins_with_shape(&line[at + 1..]))?;
        let before = line[..equals].trim_end().trim_end_matches(is_name);
        let before = before.trim_end().strip_suffix("ROOT").unwrap_or(before);
        // A computation can stand on one line.
        let at = if before.trim_end().ends_with('{') && !before.contains(['"', '\'']) { 0 } else { before.len() };
        // A buffer assignment quotes the instruction of each value.
        (!["//", "from instruction:"].iter().any(|mark| line.trim_start().starts_with(mark))).then_some(at)
    };
    Some(Start {
        at: [entry, computation(), instruction()].into_iter().flatten().min()?,
        language: Language::Hlo,
        is_fragment: true,
    })
}

fn begins_with_shape(text: &str) -> bool {
    let text = text.trim_start_matches([' ', '\t', '(']);
    let rest = text.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
    let element = &text[..text.len() - rest.len()];
    let has_bits = |kind| element.strip_prefix(kind).is_some_and(|bits: &str| bits.starts_with(char::is_numeric));
    rest.starts_with('[')
        && (matches!(element, "pred" | "token") || ["s", "u", "f", "bf", "c"].into_iter().any(has_bits))
}

/// What follows the `=` of an instruction.
fn definition(words: &str) -> Option<&str> {
    past_name(words.strip_prefix("ROOT ").unwrap_or(words).trim_start())?.strip_prefix('=')
}

/// Unlike a line of Python, which can look like an instruction whose shape is left out.
pub fn is_surely_hlo(words: &str) -> bool {
    is_computation(words)
        || words.starts_with("ROOT ")
        || words.strip_prefix('%').is_some_and(|rest| rest.starts_with(is_name))
        || definition(words).is_some_and(begins_with_shape)
}

pub fn is_instruction(words: &str) -> bool {
    definition(words).and_then(|rest| past_name(rest.trim_start())).is_some_and(|rest| rest.starts_with('('))
}

pub fn is_computation(words: &str) -> bool {
    let has_body = |rest: &str| {
        rest.strip_prefix('{').is_some_and(|body| !body.starts_with(|c: char| c == '}' || c.is_ascii_digit()))
    };
    let has_signature = |rest: &str| {
        let first = rest.strip_prefix('(').map(str::trim_start);
        first.is_some_and(|first| {
            first.starts_with(") ->")
                || past_name(first).is_some_and(|rest| rest.strip_prefix(':').is_some_and(begins_with_shape))
        })
    };
    words.starts_with("ENTRY ") || past_name(words).is_some_and(|rest| has_body(rest) || has_signature(rest))
}

/// What MLIR has outside a module: aliases such as `#loc1 = …`, and resources.
pub fn is_mlir_outside(words: &str) -> bool {
    let alias = words.strip_prefix(['#', '!']).and_then(past_name);
    alias.is_some_and(|rest| rest.starts_with('=')) || words.starts_with("{-#") || words.starts_with("#-}")
}

/// Such as `func.func @f`, or `sdy.mesh @m`.
pub fn is_mlir_item(words: &str) -> bool {
    let Some((op, rest)) = words.split_once([' ', '(']) else { return false };
    let symbol = rest.trim_start_matches("public ").trim_start_matches("private ");
    op.contains('.') && (symbol.starts_with('@') || op.starts_with('"') && op.ends_with('"'))
}

/// The rest of a function's signature.
pub fn continues_mlir(words: &str) -> bool {
    ["->", "{", "(%", "(tensor<", "tensor<", "attributes {", "loc("].iter().any(|mark| words.starts_with(mark))
}

/// Parts the modules of one of XLA's own test files.
pub fn is_separator(words: &str) -> bool {
    words == "// -----"
}

pub fn is_comment(words: &str) -> bool {
    words.starts_with("//") || words.starts_with("/*") && words.ends_with("*/")
}

/// Such as `...` or `[... 12 lines]`.
pub fn is_elision(words: &str) -> bool {
    let words = words.trim_start_matches(['[', '(', '<', ' ']);
    words.starts_with("...") || words.starts_with('…')
}

/// What ends a block of Markdown, a string of Python or C++, or a file that XLA dumps to standard output.
pub fn is_fence(words: &str) -> bool {
    ["```", "~~~", "\"\"\"", "'''", ")\";", "*** End ", "</"].iter().any(|mark| words.starts_with(mark))
}

/// Whether a line above a module's start is part of the module.
pub fn can_precede(words: &str, start: Start) -> bool {
    words.is_empty()
        || is_comment(words)
        || match start.language {
            Language::StableHlo => is_mlir_outside(words) || start.is_fragment && is_mlir_item(words),
            Language::Hlo => {
                start.is_fragment
                    && (is_surely_hlo(words)
                        || is_instruction(words)
                        || is_elision(words)
                        || matches!(words, "{" | "}"))
            }
        }
}
