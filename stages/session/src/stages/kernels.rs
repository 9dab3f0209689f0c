//! The producers of the stages that have code for each kernel: LLVM IR, PTX and assembly.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::Goal;
use tfx_hlo::{Artifact, Instruction};
use tfx_ir::text::{count, printable, size};
use tfx_ir::{NodeRef, Versioned};
use tfx_kernel::{Code, Owners, definitions};

use crate::compile::dump_of;
use crate::content::{Content, Lines};
use crate::dumped::unreadable;
use crate::graphs::computations::Computations;
use crate::kernels::{Kernels, kernels_of};
use crate::stages::request::{Produced, Request};
use crate::stages::stage::{Stage, StageText};
use crate::store::{Result, Task};
use crate::target::Target;

/// Ties the lines of such a text to the instructions of the optimized HLO.
#[derive(Default)]
pub(crate) struct KernelLines {
    /// In the order of the text.
    owners: Vec<(Range<usize>, NodeRef)>,
    /// Where the work of an instruction is shown. Several can have the same line.
    places: HashMap<NodeRef, usize>,
}

impl KernelLines {
    /// `lines` has those of each symbol.
    fn new(hlo: &Computations, owners: &Owners, lines: &[Range<usize>]) -> Self {
        let owner = |symbol| Some(hlo.node_of(hlo.module.instruction(owners.instruction_of(symbol)?)?));
        let owned = lines.iter().enumerate().filter_map(|(symbol, lines)| Some((lines.clone(), owner(symbol)?)));
        let place = |each: Instruction| Some((hlo.node_of(each), lines.get(owners.code_of(each)?.symbol()?)?.start));
        Self {
            owners: owned.sorted_by_key(|(lines, _)| lines.start).collect(),
            places: hlo.module.instructions().filter_map(place).collect(),
        }
    }

    pub fn node_on(&self, line: usize) -> Option<NodeRef> {
        let (lines, node) = self.owners.get(self.owners.partition_point(|(lines, _)| lines.end <= line))?;
        lines.contains(&line).then_some(*node)
    }

    pub fn line_of(&self, node: NodeRef) -> Option<usize> {
        self.places.get(&node).copied()
    }
}

/// A text as XLA dumps it.
pub(super) fn dumped(task: &Task, request: &Request, artifact: Artifact, goal: Goal) -> Produced {
    let dump = dump_of(task, request.target, goal)?;
    let Some(text) = dump.text(artifact).map_err(unreadable)? else { return Ok(None) };
    let optimized = optimized_hlo(task, request.target)?;
    let lines = optimized.as_ref().and_then(|hlo| hlo.computations()).map_or(Lines::Text, |hlo| {
        let (symbols, lines): (Vec<_>, Vec<_>) =
            definitions(&text).into_iter().map(|each| (each.symbol, each.lines)).unzip();
        Lines::Kernels(KernelLines::new(hlo, &Owners::new(&hlo.module, symbols), &lines))
    });
    Ok(Some(Versioned::new(Content { lines, ..Content::text(request.grammar, text) })))
}

/// The same content that the stage `optimized_hlo` has, so that the nodes are the same.
fn optimized_hlo(task: &Task, target: &Target) -> Produced {
    let is_missing = target.as_dumped().is_some_and(|dump| !dump.has(Artifact::OptimizedText));
    (!is_missing).then(|| task.need(&StageText::plain(target, Stage::OPTIMIZED_HLO))).transpose()
}

pub(super) fn assembly(task: &Task, request: &Request) -> Produced {
    let Some(optimized) = optimized_hlo(task, request.target)? else { return Ok(None) };
    let kernels = kernels_of(task, request.target, &optimized)?.filter(|kernels| !kernels.is_ptx);
    let (Some(kernels), Some(hlo)) = (kernels, optimized.computations()) else { return Ok(None) };
    let (text, lines) = listing(task, hlo, &kernels)?;
    let content = Content { lines: Lines::Kernels(lines), ..Content::text(request.grammar, Arc::new(text)) };
    Ok(Some(Versioned::new(content)))
}

/// The kernels in the order of the HLO, and then the instructions that have none.
fn listing(
    task: &Task,
    hlo: &Computations,
    Kernels { functions, owners, .. }: &Kernels,
) -> Result<(String, KernelLines)> {
    let outer = hlo.module.instructions().filter(|each| each.computation().fusion().is_none());
    let codes = outer.filter_map(|each| Some((each, owners.code_of(each)?))).collect_vec();
    let is_shared = |(_, code): &&(Instruction, Code)| matches!(code, Code::Shared(_));
    let sharers = codes.iter().filter(is_shared).map(|(each, code)| (code.symbol(), each.name())).into_group_map();

    let mut text = vec![format!("; {} of {}, for x86-64", count(functions.len(), "function"), hlo.module.name())];
    let mut ranges = vec![0..0; functions.len()];
    for symbol in (0..functions.len()).sorted_by_key(|&symbol| owners.instruction_of(symbol).unwrap_or(usize::MAX)) {
        task.check()?;
        let (function, start) = (&functions[symbol], text.len() + 1);
        text.extend([String::new(), format!("{}:", function.symbol)]);
        text.push(format!("  ; {} · vectors: {}", size(function.bytes as u64), function.vectors.describe()));
        text.extend(
            sharers
                .get(&Some(symbol))
                .map(|names| format!("  ; Equal fusions, with no code of their own: {}", names.join(", "))),
        );
        text.extend(function.lines.iter().cloned());
        ranges[symbol] = start..text.len();
    }

    let mut lines = KernelLines::new(hlo, owners, &ranges);
    text.push(String::new());
    for (instruction, code) in &codes {
        let Code::Library(library) = code else { continue };
        let fused = instruction.callees().filter(|_| instruction.opcode() == "fusion");
        let parts = fused.flat_map(|(_, body)| body.instructions()).chain([*instruction]);
        lines.places.extend(parts.map(|each| (hlo.node_of(each), text.len())));
        lines.owners.push((text.len()..text.len() + 1, hlo.node_of(*instruction)));
        text.push(format!("; {} has no code here, since {library} does the work", instruction.name()));
    }
    Ok((text.iter().map(|line| printable(line)).join("\n").trim_end().to_owned() + "\n", lines))
}
