//! A row of the stage table as a value, and the keys of its text and of its nodes.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use tfx_hlo::Artifact;
use tfx_ir::{Diagnostic, Grammar, Versioned};
use tfx_model::did_you_mean;

use crate::content::{Content, Graphs};
use crate::stages::request::{Request, Variant};
use crate::stages::table::{STAGES, StageDef, Takes};
use crate::store::{Key, Result, Task};
use crate::target::{Program, Target};

/// Stages compare by their order in the pipeline.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Stage(usize);

impl Stage {
    pub const SOURCE: Self = Self::named("source");
    pub const GRAPH: Self = Self::named("graph");
    pub const CALL_MODULE: Self = Self::named("call_module");
    pub const GRAPPLER: Self = Self::named("grappler");
    pub const STABLEHLO: Self = Self::named("stablehlo");
    pub const HLO: Self = Self::named("hlo");
    pub const HLO_DOT: Self = Self::named("hlo_dot");
    pub const PASSES: Self = Self::named("passes");
    pub const OPTIMIZED_HLO: Self = Self::named("optimized_hlo");
    pub const LLVM_IR: Self = Self::named("llvm_ir");
    pub const PTX: Self = Self::named("ptx");
    pub const TFLITE: Self = Self::named("tflite");
    pub const ASM: Self = Self::named("asm");

    /// For names in the source. The constants above, and a test of each row's base, make sure that they exist.
    const fn named(name: &str) -> Self {
        let mut index = 0;
        while !STAGES[index].name.eq_ignore_ascii_case(name) {
            index += 1;
        }
        Self(index)
    }

    pub fn all() -> impl DoubleEndedIterator<Item = Self> + Clone {
        (0..STAGES.len()).map(Self)
    }

    /// Each name that can be typed.
    pub fn names() -> impl Iterator<Item = &'static str> + Clone {
        STAGES.iter().map(|row| row.name).chain(STAGES.iter().flat_map(|row| row.aliases.iter().copied()))
    }

    /// Those that the target's kind of input can have.
    pub fn offered_for(target: &Target) -> impl Iterator<Item = Self> + Clone {
        Self::all().filter(|stage| target.subgraph().is_none() || stage.base_stage() == Self::TFLITE)
    }

    /// Those that `next` and `prev` step through.
    pub fn tabs(target: &Target) -> Vec<Self> {
        Self::offered_for(target).filter(|stage| (stage.is_tab)(target)).collect()
    }

    /// What is shown until the user chooses. It never takes a compile.
    pub fn default_for(target: &Target) -> Self {
        match &target.program {
            Program::Function(_) => Self::GRAPH,
            Program::Subgraph(_) => Self::TFLITE,
            Program::Module(dump) if dump.recorded.is_some() => Self::SOURCE,
            Program::Module(dump) if dump.has(Artifact::OptimizedText) => Self::OPTIMIZED_HLO,
            Program::Module(dump) if dump.has_passes() => Self::PASSES,
            Program::Module(dump) if dump.has(Artifact::Text) => Self::HLO_DOT,
            Program::Module(_) => Self::STABLEHLO,
        }
    }

    pub fn short_name(self) -> &'static str {
        self.aliases.first().copied().unwrap_or(self.name)
    }

    /// The stage whose nodes or instructions this one is about.
    pub fn base_stage(self) -> Self {
        Self::named(self.base)
    }

    /// The HLO that commands about HLO work on while this stage is shown.
    pub fn hlo_stage(self) -> Self {
        Some(self.base_stage()).filter(|base| base.is_hlo).unwrap_or(Self::OPTIMIZED_HLO)
    }

    /// The stage that a picture of this one is made from.
    pub fn dot_stage(self) -> Self {
        Self::all().find(|stage| stage.grammar == Grammar::Dot && stage.base == self.base).unwrap_or(Self::HLO_DOT)
    }

    /// The passes that `:pass` steps through while this stage is shown.
    pub fn pass_stage(self) -> Self {
        Self::all().find(|stage| stage.takes == Takes::Pass && stage.base == self.base).unwrap_or(Self::PASSES)
    }

    /// Whether it can be shown as a drawing.
    pub fn is_drawable(self) -> bool {
        self == self.base_stage() || self.grammar == Grammar::Dot
    }

    /// The error for a target that does not have it.
    pub fn missing_from(self, target: &Target) -> Diagnostic {
        let advice = match target.subgraph() {
            Some(_) => "A TensorFlow Lite model has the stage `tflite`, so choose that".into(),
            None => (self.advice)(target),
        };
        Diagnostic::from(format!("`{}` has no stage `{self}`", target.name())).with_hint(advice)
    }
}

impl Deref for Stage {
    type Target = StageDef;

    fn deref(&self) -> &StageDef {
        &STAGES[self.0]
    }
}

impl FromStr for Stage {
    type Err = Diagnostic;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::all().find(|stage| stage.name == name || stage.aliases.contains(&name));
        found.ok_or_else(|| format!("there is no stage `{name}`. {}", did_you_mean(name, Self::names())).into())
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl serde::Serialize for Stage {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

/// The text of a stage.
#[derive(Clone, Hash)]
pub struct StageText {
    pub target: Target,
    pub stage: Stage,
    pub variant: Variant,
}

impl StageText {
    pub fn plain(target: &Target, stage: Stage) -> Self {
        Self { target: target.clone(), stage, variant: Variant::Plain }
    }
}

impl Key for StageText {
    type Value = Versioned<Content>;
    const KEPT: usize = 8;

    fn label(&self) -> String {
        format!("preparing {}", self.stage)
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let request = Request { target: &self.target, variant: &self.variant, grammar: self.stage.grammar };
        (self.stage.produce)(task, &request)?.ok_or_else(|| self.stage.missing_from(&self.target))
    }
}

/// The nodes that a stage is about, which are those of its base stage.
#[derive(Clone, Hash)]
pub struct GraphsOf {
    target: Target,
    base: Stage,
}

impl GraphsOf {
    pub fn new(target: &Target, stage: Stage) -> Self {
        Self { target: target.clone(), base: stage.base_stage() }
    }
}

impl Key for GraphsOf {
    type Value = Graphs;

    fn label(&self) -> String {
        format!("preparing {}", self.base)
    }

    fn produce(&self, task: &Task) -> Result<Graphs> {
        let graphs = match self.base.produce_graphs {
            Some(produce) => produce(task, &self.target)?,
            None => {
                let content = task.need(&StageText::plain(&self.target, self.base))?;
                // The first look at a computation's callers indexes the whole module, which no key press is to wait for.
                content.module().and_then(|module| module.entry()?.callers().next());
                content.graphs().cloned()
            }
        };
        graphs.ok_or_else(|| self.base.missing_from(&self.target))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn names_are_unique_and_each_base_is_a_stage_with_nodes_of_its_own() {
        assert!(Stage::names().all_unique());
        for stage in Stage::all() {
            assert_eq!(stage.name.parse(), Ok(stage));
            assert_eq!(stage.base_stage().base_stage(), stage.base_stage(), "{stage}");
        }
    }
}
