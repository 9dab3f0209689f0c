//! One stage of one function, ready to be shown or exported.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use itertools::Itertools;
use tfx_hlo::{Artifact, DumpedModule, Module, Summary};
use tfx_views::text::size;
use tfx_views::{Document, Syntax};

use super::Spot;
use super::computations::spot_of;
use crate::stage::Stage;

pub struct Content {
    pub document: Document,
    pub lines: Lines,
    /// For a serialized stage, which `document` only summarises.
    pub serialized: Option<(Vec<u8>, Summary)>,
}

/// What the document's lines stand for.
pub enum Lines {
    Text,
    Nodes(Vec<Option<Spot>>),
    /// With folds, the line of the module's own text that each is.
    Hlo(Arc<Module>, Option<Vec<usize>>),
    /// Indices of the steps through the passes.
    Steps(Vec<Option<usize>>),
}

/// What is folded away in HLO text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Folds {
    pub metadata: bool,
    /// By name.
    pub computations: BTreeSet<String>,
}

impl Content {
    pub fn text(syntax: Syntax, text: impl Into<Arc<String>>) -> Self {
        Self { document: Document::new(syntax, text), lines: Lines::Text, serialized: None }
    }

    pub(super) fn hlo(text: impl Into<Arc<String>>) -> Self {
        let module = Arc::new(Module::parse(text));
        Self {
            document: Document::new(Syntax::Hlo, module.text.clone()),
            lines: Lines::Hlo(module, None),
            serialized: None,
        }
    }

    pub(super) fn folded(&self, folds: &Folds) -> Option<Self> {
        let (module, mut text, mut kept, mut next) = (self.module()?, String::new(), Vec::new(), 0);
        while next < self.document.line_count() {
            let (line, computation) = (self.document.line(next), module.around_line(next));
            let folded =
                computation.filter(|each| each.lines().start == next && folds.computations.contains(each.name()));
            let is_table = ["FileNames", "FunctionNames", "FileLocations", "StackFrames"].contains(&line);
            if folds.metadata && is_table {
                next += self.document.lines().skip(next).take_while(|line| !line.is_empty()).count() + 1;
                continue;
            }
            match folded {
                Some(computation) => {
                    text += &format!("{line} … {} instructions }}\n", computation.instructions().len())
                }
                None if folds.metadata && line.contains(" metadata={") => text += &tfx_hlo::without_metadata(line),
                None => text.extend([line, "\n"]),
            }
            kept.push(next);
            next = folded.map_or(0, |computation| computation.lines().end).max(next + 1);
        }
        Some(Self { lines: Lines::Hlo(module.clone(), Some(kept)), ..Self::text(Syntax::Hlo, text) })
    }

    /// `None` if the dump does not have it.
    pub(super) fn from_dump(stage: Stage, dump: &DumpedModule) -> io::Result<Option<Self>> {
        let text = |artifact, syntax| Ok(dump.text(artifact)?.map(|text| Self::text(syntax, text)));
        match stage {
            Stage::Hlo => Ok(dump.text(Artifact::Text)?.map(Self::hlo)),
            Stage::OptimizedHlo => Ok(dump.text(Artifact::OptimizedText)?.map(Self::hlo)),
            Stage::StableHlo => text(Artifact::StableHlo, Syntax::Mlir),
            Stage::HloDot => text(Artifact::Dot, Syntax::Dot),
            Stage::OptimizedHloDot => text(Artifact::OptimizedDot, Syntax::Dot),
            Stage::BufferAssignment => text(Artifact::BufferAssignment, Syntax::Hlo),
            Stage::LlvmIr => text(Artifact::LlvmIr, Syntax::Assembly),
            Stage::Ptx => text(Artifact::Ptx, Syntax::Assembly),
            Stage::HloSerialized => dump.read(Artifact::Proto)?.map(|bytes| Self::proto(stage, bytes)).transpose(),
            Stage::OptimizedHloSerialized | Stage::OptimizedHloProtoSerialized => {
                dump.read(Artifact::OptimizedProto)?.map(|bytes| Self::proto(stage, bytes)).transpose()
            }
            Stage::Graph | Stage::GraphDot | Stage::HloNoMetadata | Stage::Passes => Ok(None),
        }
    }

    fn proto(stage: Stage, hlo_proto: Vec<u8>) -> io::Result<Self> {
        let summary = Summary::of(&hlo_proto)?;
        let (message, bytes, buffers) = match stage {
            Stage::OptimizedHloProtoSerialized => {
                ("HloProto", hlo_proto, format!("buffers       {}\n", summary.buffer_allocations))
            }
            _ => ("HloModuleProto", tfx_hlo::module_bytes(&hlo_proto)?, String::new()),
        };
        let opcodes = summary.opcodes.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
        let text = format!(
            "A serialized xla.{message} of {}. `:export FILE` writes its bytes.\n\n\
             module        {}\nentry         {}\ncomputations  {}\ninstructions  {}\n{buffers}\n{}",
            size(bytes.len() as u64),
            summary.module,
            summary.entry,
            summary.computations,
            summary.instructions,
            opcodes.map(|(opcode, count)| format!("{count:>6}  {opcode}\n")).join(""),
        );
        Ok(Self { serialized: Some((bytes, summary)), ..Self::text(Syntax::Plain, text) })
    }

    /// What an export holds.
    pub fn bytes(&self) -> &[u8] {
        self.serialized.as_ref().map_or(self.document.text().as_bytes(), |(bytes, _)| bytes)
    }

    pub fn module(&self) -> Option<&Arc<Module>> {
        if let Lines::Hlo(module, _) = &self.lines { Some(module) } else { None }
    }

    /// The line of the unfolded text.
    pub fn unfolded(&self, line: usize) -> usize {
        if let Lines::Hlo(_, Some(kept)) = &self.lines { kept.get(line).copied().unwrap_or(0) } else { line }
    }

    /// The line that shows, or folds away, a line of the unfolded text.
    pub fn showing(&self, line: usize) -> usize {
        if let Lines::Hlo(_, Some(kept)) = &self.lines {
            kept.partition_point(|&kept| kept <= line).saturating_sub(1)
        } else {
            line
        }
    }

    pub fn spot(&self, line: usize) -> Option<Spot> {
        match &self.lines {
            Lines::Nodes(nodes) => *nodes.get(line)?,
            Lines::Hlo(module, _) => module.on_line(self.unfolded(line)).map(spot_of),
            Lines::Text | Lines::Steps(_) => None,
        }
    }

    pub fn line_of(&self, spot: Spot) -> Option<usize> {
        match &self.lines {
            Lines::Nodes(nodes) => {
                let lines = nodes.iter().positions(|node| *node == Some(spot));
                lines.min_by_key(|&line| self.document.line(line).starts_with("  output "))
            }
            Lines::Hlo(module, _) => Some(self.showing(module.computation(spot.part)?.get(spot.node)?.line())),
            Lines::Text | Lines::Steps(_) => None,
        }
    }
}
