//! The same blocks and edges, for Graphviz.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::Drawing;

/// By [`crate::Class`].
const FILLS: [&str; 7] = ["#c8e6c9", "#e1bee7", "#bbdefb", "#b2ebf2", "#fff9c4", "#ffffff", "#eeeeee"];

/// The last attribute of an edge that the drawing has as two stubs.
const CUT: &str = ", class=stub";

impl Drawing {
    /// It has every edge, the cut ones too.
    pub fn dot(&self) -> String {
        let mut text = format!("digraph \"{}\" {{\n", escaped(&self.folded.name));
        text += "  node [shape=box, style=\"rounded,filled\", fontname=\"Helvetica\", fontsize=11];\n";
        text += "  edge [fontname=\"Helvetica\", fontsize=9];\n";
        for (index, block) in self.folded.blocks.iter().enumerate() {
            let lines = [&block.title, &block.subtitle].into_iter().chain(&block.notes).filter(|line| !line.is_empty());
            let stubs = self.stub_lines(index).map(|(_, line)| escaped(&line));
            let label = lines.map(|line| escaped(line)).chain(stubs).join("\\n");
            text += &format!("  n{index} [label=\"{label}\", fillcolor=\"{}\"];\n", FILLS[block.class as usize]);
        }
        let cuts = self.cuts.iter().map(|cut| (cut.ends(), cut.flavour.is_control));
        let cuts: FxHashSet<_> = cuts.collect();
        for edge in &self.folded.edges {
            let style = edge
                .tensor
                .as_ref()
                .map_or("style=dashed".into(), |(.., label)| format!("label=\" {}\"", escaped(label)));
            let mark = if cuts.contains(&((edge.from, edge.to), edge.tensor.is_none())) { CUT } else { "" };
            text += &format!("  n{} -> n{} [{style}{mark}];\n", edge.from, edge.to);
        }
        text + "}\n"
    }
}

/// The lines of DOT that a picture is made from. Graphviz would give a cut edge a node in each row that it passes.
pub fn without_cut_edges(dot: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_cut = |line: &[u8]| line.strip_suffix(b"];\n").is_some_and(|rest| rest.ends_with(CUT.as_bytes()));
    dot.split_inclusive(|&byte| byte == b'\n').filter(move |line| !is_cut(line))
}

/// Graphviz reads entities in a plain label too.
fn escaped(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
}
