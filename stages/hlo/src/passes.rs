//! A module's way through XLA's passes.

use std::io;

use itertools::Itertools;

use crate::diff::Matching;
use crate::dump::PassFile;
use crate::{Artifact, DumpedModule, Instruction, Module, fingerprint};

const START: &str = "pipeline-start";

/// A pass that changed the module, or the start of a pipeline.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Step {
    pub pipeline: String,
    /// `None` starts the pipeline.
    pub pass: Option<String>,
    /// How many pipelines are around it.
    pub depth: usize,
    pub instructions: usize,
    pub change: isize,
    /// Where the dump has it.
    pub micros: Option<u64>,
    #[serde(skip)]
    file: usize,
}

pub struct Pipeline {
    pub steps: Vec<Step>,
    dump: DumpedModule,
    /// The module before all passes, after each that was dumped, and at the end.
    files: Vec<PassFile>,
}

/// What one pass did to an instruction.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Event {
    /// Indexes the steps. `None` is before any pass.
    pub step: Option<usize>,
    /// `made`, `changed`, `renamed` or `fused`.
    pub what: &'static str,
    /// Whether it is only by structure or metadata, and not by name, that this is the same instruction as before.
    pub inferred: bool,
    pub text: String,
}

impl Pipeline {
    /// Reads every dumped state once.
    pub fn of(dump: &DumpedModule) -> io::Result<Self> {
        let mut files = dump.pass_files();
        if !files.is_empty() {
            let whole = |artifact, pass: &str| {
                Some(PassFile { path: dump.file(artifact)?.into(), pipeline: String::new(), pass: pass.into() })
            };
            files.splice(..0, whole(Artifact::Text, START));
            files.extend(whole(Artifact::OptimizedText, "back end"));
        }
        let (mut steps, mut open, mut last): (Vec<Step>, Vec<&str>, Option<Module>) = Default::default();
        let mut times = dump.pass_times();
        for (index, file) in files.iter().enumerate() {
            let module = Module::parse(file.text()?);
            if let Some(problem) = module.problems.first() {
                let name = file.path.file_name().unwrap_or_default().display();
                return Err(io::Error::other(format!("line {} of {name}: {}", problem.line, problem.message)));
            }
            let (instructions, is_start) = (module.instructions().len(), file.pass == START);
            // A pipeline is still open if its next file is not its start.
            let goes_on = |name: &&str| {
                files[index..].iter().find(|later| later.pipeline == *name).is_some_and(|later| later.pass != START)
            };
            open.retain(goes_on);
            let step = Step {
                pipeline: file.pipeline.clone(),
                pass: None,
                depth: open.len(),
                instructions,
                change: 0,
                micros: None,
                file: index,
            };
            if let Some(last) = last.filter(|last| last.text != module.text) {
                let pass = if is_start { format!("before {}", file.pipeline) } else { file.pass.clone() };
                let change = instructions as isize - last.instructions().len() as isize;
                let micros = times.iter().position(|(name, _)| *name == pass).map(|at| times.remove(at).1);
                steps.push(Step { pass: Some(pass), change, micros, ..step.clone() });
            }
            if is_start && !file.pipeline.is_empty() {
                steps.push(step);
                open.push(&file.pipeline);
            }
            last = Some(module);
        }
        // A pipeline in which nothing changed is not worth a line.
        for index in (0..steps.len()).rev() {
            if steps[index].pass.is_none() && steps.get(index + 1).is_none_or(|next| next.depth <= steps[index].depth) {
                steps.remove(index);
            }
        }
        Ok(Self { steps, dump: dump.clone(), files })
    }

    /// The indices of the steps that are passes.
    pub fn passes(&self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.steps.len()).filter(|&step| self.steps[step].pass.is_some())
    }

    pub fn before(&self, step: usize) -> io::Result<Module> {
        self.files[self.steps[step].file.saturating_sub(1)].text().map(Module::parse)
    }

    pub fn after(&self, step: usize) -> io::Result<Module> {
        self.files[self.steps[step].file].text().map(Module::parse)
    }

    /// From its making to the last pass after which it has this name. Empty if it never has.
    pub fn history(&self, name: &str) -> io::Result<Vec<Event>> {
        let (mut events, mut name, mut is_found) = (Vec::new(), name.trim_start_matches('%').to_owned(), false);
        let mut state: Option<Module> = None;
        for step in self.passes().rev() {
            let (new, old) = (state.take().map_or_else(|| self.after(step), Ok)?, self.before(step)?);
            if let Some(after) = new.find(&name) {
                is_found = true;
                let event = |what, inferred| Event { step: Some(step), what, inferred, text: after.text() };
                match old.find(&name) {
                    Some(before) if body(before) != body(after) => events.push(event("changed", false)),
                    Some(_) => {}
                    None => {
                        let Some(before) = forerunner(&old, &new, after) else {
                            events.push(event("made", false));
                            return Ok(events.into_iter().rev().collect());
                        };
                        let is_fused =
                            after.computation().fusion().is_some() && before.computation().fusion().is_none();
                        events.push(event(if is_fused { "fused" } else { "renamed" }, true));
                        name = before.name().into();
                    }
                }
            }
            state = Some(old);
        }
        let first = state.as_ref().and_then(|module| module.find(&name)).filter(|_| is_found || events.is_empty());
        events.extend(first.map(|first| Event { step: None, what: "made", inferred: false, text: first.text() }));
        Ok(events.into_iter().rev().collect())
    }

    /// The first pass after which two compiles of one program differ. `Some(None)` if they differ from the start.
    pub fn first_divergence<'s>(&'s self, other: &'s Self) -> io::Result<Option<Option<&'s Step>>> {
        let (Some(ours), Some(theirs)) = (self.files.first(), other.files.first()) else { return Ok(None) };
        let mut state = fingerprint(&Module::parse(ours.text()?));
        if state != fingerprint(&Module::parse(theirs.text()?)) {
            return Ok(Some(None));
        }
        let mut sides = [self, other].map(|side| (side, side.passes()));
        loop {
            let mut next = Vec::new();
            for (side, passes) in &mut sides {
                let mut states =
                    passes.map(|step| side.after(step).map(|module| (&side.steps[step], fingerprint(&module))));
                next.push(states.find(|each| !each.as_ref().is_ok_and(|(_, print)| *print == state)).transpose()?);
            }
            match next[..] {
                [Some((_, a)), Some((_, b))] if a == b => state = a,
                [None, None] => return Ok(None),
                _ => {
                    // Of the two that come next, it is the one that the other side never ran, or else the earlier.
                    let candidates = next
                        .iter()
                        .zip([other, self])
                        .filter_map(|(step, opposite)| Some((step.as_ref()?.0, opposite)));
                    let rank = |(step, opposite): &(&Step, &Self)| {
                        let names = step.pass.iter().chain([&step.pipeline]).collect_vec();
                        let is_run_there = step.pass.as_ref().is_some_and(|pass| opposite.dump.mentions_pass(pass));
                        (!names.iter().any(|name| opposite.dump.disables(name)), is_run_there, step.file)
                    };
                    return Ok(Some(candidates.min_by_key(rank).map(|(step, _)| step)));
                }
            }
        }
    }
}

/// Its text, and for a fusion its size, since a fusion grows under one name.
fn body(instruction: Instruction) -> (String, usize) {
    let fused =
        instruction.callees().filter(|_| instruction.opcode() == "fusion").map(|(_, body)| body.instructions().len());
    (instruction.text().trim_start_matches("ROOT ").into(), fused.sum())
}

/// What a pass replaced with `after`: its partner by structure, or else the one that is gone and was the same op of the source.
fn forerunner<'m>(old: &'m Module, new: &'m Module, after: Instruction<'m>) -> Option<Instruction<'m>> {
    let is_like = |before: &Instruction| {
        let bare = |each: &Instruction<'m>| crate::arrays(each.shape()).map(|array| array.elements()).collect_vec();
        let same = old.instruction(before.index).is_some_and(|before| bare(&before) == bare(&after));
        before.opcode() == after.opcode() && before.metadata("op_name") == after.metadata("op_name") && same
    };
    let paired = Matching::new(old, new, true).old_of(after).filter(is_like);
    let alike = || old.instructions().filter(is_like).min_by_key(|before| new.find(before.name()).is_some());
    paired.or_else(|| {
        after
            .metadata("op_name")
            .filter(|_| !["fusion", "parameter", "copy"].contains(&after.opcode()))
            .and_then(|_| alike())
    })
}
