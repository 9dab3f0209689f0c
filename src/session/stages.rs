//! Makes each stage of the current function from its compile, or from its files in a dump.

use std::io;
use std::sync::Arc;

use itertools::Itertools;
use tfx_compile::{Error, Goal};
use tfx_hlo::{Diff, DumpedModule, Module, Pipeline, Step};
use tfx_layout::{Folded, Options};
use tfx_views::Syntax;
use tfx_views::text::duration;

use super::computations::Computations;
use super::content::{Folds, Lines};
use super::subject::Subject;
use super::{Content, Session, Style, listing};
use crate::stage::Stage;

/// `None` while a compile is on its way.
type Coming<T> = Result<Option<T>, Error>;

pub fn unreadable(error: io::Error) -> Error {
    Error::Io(format!("cannot read XLA's dump: {error}"))
}

impl Session {
    /// The current function at `stage`. This starts a compile if it needs one.
    pub fn content(&mut self, stage: Stage) -> Coming<Arc<Content>> {
        if let Some(content) = self.made().stages.get(&stage) {
            return Ok(Some(content.clone()));
        }
        let content = match stage {
            Stage::Graph | Stage::GraphDot if self.dump.is_some() => return Err(self.lacks(stage)),
            Stage::Graph => Some(listing::of(self)),
            // It follows the drawing, so it is not kept.
            Stage::GraphDot => return Ok(Some(Arc::new(Content::text(Syntax::Dot, self.folded_graph().dot())))),
            Stage::HloNoMetadata => {
                self.content(Stage::Hlo)?.map(|hlo| Content::hlo(tfx_hlo::without_metadata(hlo.document.text())))
            }
            Stage::Passes => self.passes()?,
            _ => self.read_stage(stage)?,
        };
        Ok(content.map(|content| self.made().stages.entry(stage).or_insert(Arc::new(content)).clone()))
    }

    /// The current stage, with the user's folds.
    pub fn shown(&mut self, stage: Stage) -> Coming<Arc<Content>> {
        let Some(content) = self.content(stage)? else { return Ok(None) };
        if self.view.folds == Folds::default() {
            return Ok(Some(content));
        }
        let known = self
            .view
            .folded
            .take()
            .filter(|(whole, folds, _)| Arc::ptr_eq(whole, &content) && *folds == self.view.folds);
        let folded = known
            .map_or_else(|| content.folded(&self.view.folds).map_or(content.clone(), Arc::new), |(.., folded)| folded);
        Ok(Some(self.view.folded.insert((content, self.view.folds.clone(), folded)).2.clone()))
    }

    /// The stage of HLO that a command about HLO is to work on.
    pub fn hlo_stage(&self) -> Stage {
        match self.stage.drawn() {
            Stage::Graph if self.stored().is_some_and(|module| !module.has(tfx_hlo::Artifact::OptimizedText)) => {
                Stage::Hlo
            }
            Stage::Graph => Stage::OptimizedHlo,
            stage => stage,
        }
    }

    pub fn module(&mut self) -> Coming<Arc<Module>> {
        Ok(self.content(self.hlo_stage())?.and_then(|content| content.module().cloned()))
    }

    fn read_stage(&mut self, stage: Stage) -> Coming<Content> {
        let goal = match stage {
            Stage::Hlo if self.style == Style::OneShot => Goal::Lowered,
            Stage::LlvmIr => Goal::Passes,
            _ if stage.is_serialized() => Goal::Protos,
            _ => Goal::Compiled,
        };
        let stored = self
            .stored()
            .filter(|_| matches!(stage, Stage::StableHlo | Stage::Hlo))
            .and_then(|module| Content::from_dump(stage, module).transpose());
        if stored.is_some() || stage == Stage::StableHlo {
            return stored.ok_or_else(|| self.lacks(stage))?.map(Some).map_err(unreadable);
        }
        let Some(compilation) = self.dumped(goal)? else { return Ok(None) };
        match Content::from_dump(stage, &compilation.dump) {
            Ok(Some(content)) => Ok(Some(content)),
            Ok(None) if stage.drawn() != stage && stage == stage.as_dot() => {
                Ok(self.content(stage.drawn())?.and_then(|hlo| Some(dot(hlo.module()?))))
            }
            Ok(None) => Err(self.lacks(stage)),
            // Another tfx has replaced the entry, whose files then have other names.
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.is_compiled_here() => {
                self.compile(goal, true);
                Ok(None)
            }
            Err(error) => Err(unreadable(error)),
        }
    }

    fn lacks(&self, stage: Stage) -> Error {
        let advice = match stage {
            Stage::Graph | Stage::GraphDot => "Only a TensorFlow model has a graph",
            Stage::StableHlo => "Only what JAX and PyTorch export has it",
            Stage::Ptx => "Only a compile for CUDA has it, such as with `--device cuda:h100`",
            Stage::Passes if !self.is_compiled_here() => "Dump with `--xla_dump_hlo_pass_re=.*` to get them",
            Stage::LlvmIr if !self.is_compiled_here() => "Dump with `--xla_dump_emitter_re=llvm` to get it",
            _ if stage.is_serialized() && !self.is_compiled_here() => "Dump with `--xla_dump_hlo_as_proto` to get it",
            _ if self.is_compiled_here() => "This device's compiler does not dump it",
            _ => "`:info` lists the stages that it has",
        };
        Error::BadInput(format!("`{}` has no stage `{stage}`. {advice}", self.function().name).into())
    }

    pub fn steps(&mut self) -> Coming<Arc<Pipeline>> {
        let Some(compilation) = self.dumped(Goal::Passes)? else { return Ok(None) };
        if self.made().steps.is_none() {
            let steps = Pipeline::of(&compilation.dump, &Default::default()).map_err(unreadable)?;
            if steps.steps.is_empty() {
                return Err(self.lacks(Stage::Passes));
            }
            self.made().steps = Some(Arc::new(steps));
        }
        Ok(self.made().steps.clone())
    }

    /// `None` shows the whole pipeline.
    pub fn set_pass(&mut self, pass: Option<usize>) {
        (self.stage, self.made().pass) = (Stage::Passes, pass);
        self.made().stages.remove(&Stage::Passes);
    }

    pub fn pass(&self) -> Option<usize> {
        self.work.get(&self.function)?.made.pass.filter(|_| self.stage == Stage::Passes)
    }

    /// A pass's own time, or else that of all its runs in the compile that was timed.
    pub fn pass_time(&self, step: &Step) -> Option<String> {
        let timeline = || Some(&self.work.get(&self.function)?.made.compilations.get(&Goal::Compiled)?.timeline);
        let timed = || timeline()?.passes.iter().find(|pass| Some(pass.name.replace(' ', "_")) == step.pass);
        let total = || {
            timed().map(|pass| {
                if pass.runs > 1 {
                    format!("{} in {} runs", duration(pass.micros), pass.runs)
                } else {
                    duration(pass.micros)
                }
            })
        };
        step.micros.map(duration).or_else(total)
    }

    fn passes(&mut self) -> Coming<Content> {
        // Dumping each pass inflates the times, so those come from a compile without.
        if self.compilation(Goal::Compiled)?.is_none() {
            return Ok(None);
        }
        let Some(steps) = self.steps()? else { return Ok(None) };
        let Some(index) = self.made().pass else {
            let width = steps
                .steps
                .iter()
                .filter_map(|step| Some(2 * step.depth + step.pass.as_ref()?.len()))
                .max()
                .unwrap_or(0)
                .min(46);
            let lines = steps.steps.iter().map(|step| {
                let indent = "  ".repeat(step.depth);
                let Some(pass) = &step.pass else { return format!("{indent}▾ {}\n", step.pipeline) };
                let change = if step.change == 0 { "=".into() } else { format!("{:+}", step.change) };
                let line = format!(
                    "{:width$} {change:>6} {:>7}  {}",
                    format!("{indent}{pass}"),
                    step.instructions,
                    self.pass_time(step).unwrap_or_default()
                );
                format!("{}\n", line.trim_end())
            });
            let text = format!(
                "# The passes that changed it: by how many instructions, to how many, and in what time.\n{}",
                lines.format("")
            );
            let lines = [None]
                .into_iter()
                .chain(steps.steps.iter().enumerate().map(|(index, step)| step.pass.as_ref().map(|_| index)));
            return Ok(Some(Content { lines: Lines::Steps(lines.collect()), ..Content::text(Syntax::Diff, text) }));
        };
        let (step, old, new) =
            (&steps.steps[index], steps.before(index).map_err(unreadable)?, steps.after(index).map_err(unreadable)?);
        let (changes, place) =
            (Diff::new(&old, &new, true), steps.passes().position(|each| each == index).unwrap_or(0) + 1);
        let time = self.pass_time(step).map(|time| format!(" · {time}")).unwrap_or_default();
        let [before, after] = changes.instructions;
        let mut text = format!(
            "# {} · pass {place} of {} · {before} → {after} instructions{time} · {}\n",
            step.pass.as_deref().unwrap_or_default(),
            steps.passes().count(),
            step.pipeline
        );
        text += if changes.equal { "# It changed only names, metadata or the order of the text.\n" } else { "" };
        Ok(Some(Content::text(Syntax::Diff, text + &changes.text(self.view.split))))
    }

    /// The current function's module in the dump that is open.
    pub fn stored(&self) -> Option<&DumpedModule> {
        self.dump.as_ref()?.modules.get(self.function)
    }
}

/// For a module that came with no DOT: its entry computation.
fn dot(module: &Arc<Module>) -> Content {
    let graph = Computations(module.clone()).graph(module.entry().map_or(0, |entry| entry.index));
    Content::text(Syntax::Dot, Folded::new(&graph, &Options::default()).dot())
}
