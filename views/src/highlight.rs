//! Colours one line at a time, so that only what is visible costs anything.

use std::sync::LazyLock;

use ratatui::text::{Line, Span};
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxDefinition, SyntaxSet, SyntaxSetBuilder};
use tfx_ir::Grammar;
use tfx_ir::text::{DIFF_DIVIDER, SOURCE_DIVIDER};

use crate::theme;

/// A constant can be megabytes on one line. What lies beyond this is left plain.
const COLOURED_BYTES: usize = 2048;

/// In the order of `Grammar`.
static GRAMMARS: LazyLock<SyntaxSet> = LazyLock::new(|| {
    let sources = [
        include_str!("../../assets/grammars/graph.sublime-syntax"),
        include_str!("../../assets/grammars/hlo.sublime-syntax"),
        include_str!("../../assets/grammars/dot.sublime-syntax"),
        include_str!("../../assets/grammars/mlir.sublime-syntax"),
        include_str!("../../assets/grammars/assembly.sublime-syntax"),
        include_str!("../../assets/grammars/python.sublime-syntax"),
    ];
    let mut builder = SyntaxSetBuilder::new();
    for source in sources {
        builder.add(SyntaxDefinition::load_from_str(source, false, None).expect("a test loads each grammar"));
    }
    builder.build()
});

/// Compiles the grammars' patterns, which the first coloured line would otherwise wait for.
pub fn load_grammars() {
    for grammar in [Grammar::Hlo, Grammar::Graph, Grammar::Dot, Grammar::Mlir, Grammar::Assembly, Grammar::Python] {
        highlight(grammar, r#"  %a = f32[2]{0} add(%b, 1.0), metadata={op_name="a"} # b -> c"#);
    }
}

pub fn highlight(grammar: Grammar, line: &str) -> Line<'_> {
    static STYLES: LazyLock<Vec<(Scope, ratatui::style::Style)>> = LazyLock::new(|| {
        theme::SCOPES.iter().filter_map(|&(name, style)| Some((Scope::new(name).ok()?, style))).collect()
    });
    match grammar {
        Grammar::Diff => return highlight_diff(line),
        Grammar::Source | Grammar::SourceProse => return highlight_source(grammar, line),
        _ => {}
    }
    let (head, tail) = line.split_at(line.floor_char_boundary(COLOURED_BYTES));
    let changes = GRAMMARS
        .syntaxes()
        .get(grammar as usize)
        .and_then(|grammar| ParseState::new(grammar).parse_line(head, &GRAMMARS).ok());
    let Some(changes) = changes else { return line.into() };
    let (mut scopes, mut offset) = (ScopeStack::new(), 0);
    let spans = ScopeRegionIterator::new(&changes, head).map(|(text, change)| {
        let _ = scopes.apply(change);
        let text = &head[offset..offset + text.len()];
        offset += text.len();
        let style = STYLES.iter().find(|(scope, _)| scopes.as_slice().last() == Some(scope));
        Span::styled(text, style.map_or(theme::PLAIN, |(_, style)| *style))
    });
    spans.chain([tail.into()]).filter(|span| !span.content.is_empty()).collect()
}

/// A line with no divider is a heading.
fn highlight_source(grammar: Grammar, line: &str) -> Line<'_> {
    let Some(divider) = line.find(SOURCE_DIVIDER.trim_end()) else { return Span::styled(line, theme::STRONG).into() };
    let (figures, code) = line.split_at(divider + SOURCE_DIVIDER.trim_end().len());
    let (bar, figures) = figures.split_at(figures.find(' ').unwrap_or(0));
    let number = figures[..divider - bar.len()].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    let mut coloured = Line::from_iter([
        Span::styled(bar, theme::ACCENT),
        Span::raw(&figures[..number]),
        Span::styled(&figures[number..], theme::FAINT),
    ]);
    match grammar {
        Grammar::Source => coloured.extend(highlight(Grammar::Python, code).spans),
        _ => coloured.push_span(Span::styled(code, theme::GOOD)),
    }
    coloured
}

fn highlight_diff(line: &str) -> Line<'_> {
    let style = |text: &str| match text.trim_start_matches([' ', '│']).chars().next() {
        _ if text.starts_with('-') => theme::ERROR,
        Some('+') => theme::GOOD,
        Some('@' | '▾') => theme::ACCENT,
        Some('#' | '…') => theme::FAINT,
        _ => theme::PLAIN,
    };
    let (left, right) = line.split_at(line.find(DIFF_DIVIDER).unwrap_or(line.len()));
    Line::from_iter([left, right].map(|side| Span::styled(side, style(side))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scoped(grammar: Grammar, line: &str, scope: &str) -> Vec<String> {
        let style = theme::SCOPES.iter().find(|(name, _)| *name == scope).unwrap().1;
        let coloured = highlight(grammar, line);
        assert_eq!(coloured.to_string(), line);
        coloured.spans.iter().filter(|span| span.style == style).map(|span| span.content.to_string()).collect()
    }

    #[test]
    fn each_grammar_finds_its_parts() {
        let hlo = r#"  ROOT %add.1 = f32[2]{0} get-tuple-element(%x.2), index=0, metadata={op_name="a}"}"#;
        assert_eq!(scoped(Grammar::Hlo, hlo, "support"), ["get-tuple-element"]);
        assert_eq!(scoped(Grammar::Hlo, hlo, "storage"), ["f32[2]{0}"]);
        assert_eq!(scoped(Grammar::Hlo, hlo, "comment"), [r#", metadata={op_name="a}"}"#]);
        assert_eq!(scoped(Grammar::Graph, "  a/b = f32[?,4] MatMul(x, w)", "entity"), ["a/b"]);
        assert_eq!(scoped(Grammar::Dot, "12 -> 13 [arrowhead=empty]", "keyword"), ["->"]);
        assert_eq!(scoped(Grammar::Mlir, "%0 = stablehlo.add %a, %b : tensor<2xf32>", "support"), ["stablehlo.add"]);
        let source = "██  1.2 G  4 kB 12 │ def f(x): return g(x, 'if') # for";
        assert_eq!(scoped(Grammar::Source, source, "keyword"), ["def", "return"]);
        assert!(scoped(Grammar::SourceProse, source, "keyword").is_empty());
        assert_eq!(scoped(Grammar::Assembly, "  %1 = fadd float %a, %b", "support"), ["fadd"]);
    }
}
