//! A module's way through XLA's passes.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;

use crate::diff::Matching;
use crate::dump::{PassFile, START};
use crate::{DumpedModule, Instruction, Module, fingerprint};

/// Stands for the passes between two files of a dump that has only some.
const UNKNOWN: &str = "unknown";

/// A pass that changed the module, or the start of a pipeline.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Step {
    pub pipeline: String,
    /// `None` starts the pipeline. After a skipped file it names all that it covers, such as `fusion or fusion-wrapper`.
    pub pass: Option<String>,
    /// False if the change may be the work of a pass that was not dumped. Its `pass` is then `unknown`.
    pub known: bool,
    /// How many pipelines are around it.
    pub depth: usize,
    pub instructions: usize,
    pub change: isize,
    /// Where the dump has it.
    pub micros: Option<u64>,
    /// Indexes the states that were dumped.
    #[serde(skip)]
    pub file: usize,
    /// The last file before it that is whole.
    #[serde(skip)]
    pub previous_file: usize,
}

pub struct Pipeline {
    pub steps: Vec<Step>,
    /// What is wrong with each file that was left out, such as `line 12 of NAME: the text ends inside a computation`.
    pub skipped: Vec<String>,
    /// The indices of those files.
    skipped_files: Vec<usize>,
    dump: DumpedModule,
    /// The module before all passes, after each that was dumped, and at the end.
    files: Vec<PassFile>,
}

/// What one pass did to an instruction.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Event {
    /// Indexes the steps. `None` is before any of them.
    pub step: Option<usize>,
    /// `made`, `changed`, `renamed` or `fused`.
    pub what: &'static str,
    /// Whether it is only by structure or metadata, and not by name, that this is the same instruction as before.
    pub inferred: bool,
    pub text: String,
}

impl Pipeline {
    /// Reads every dumped state once. Like all that takes `cancelled`, it ends with `Interrupted` once that is set.
    pub fn of(dump: &DumpedModule, cancelled: &AtomicBool) -> io::Result<Self> {
        let files = dump.pass_files();
        let mut steps: Vec<Step> = Vec::new();
        let mut skipped = Vec::new();
        let mut skipped_files = Vec::new();
        let mut open: Vec<&str> = Vec::new();
        let mut last: Option<(usize, Module)> = None;
        // The passes since `last`, any of which may have made a change.
        let mut suspects = Vec::new();
        let mut times = dump.pass_times();
        let mut take_time =
            |pass: &String| times.iter().position(|(name, _)| name == pass).map(|at| times.remove(at).1);
        for (index, file) in files.iter().enumerate() {
            stop_if(cancelled)?;
            let is_start = file.pass == START;
            // A pipeline is still open if its next file is not its start.
            let goes_on = |name: &&str| {
                files[index..].iter().find(|later| later.pipeline == *name).is_some_and(|later| later.pass != START)
            };
            open.retain(goes_on);
            let previous_file = last.as_ref().map_or(index, |(file, _)| *file);
            let mut step = Step {
                pipeline: file.pipeline.clone(),
                pass: None,
                known: true,
                depth: open.len(),
                instructions: last.as_ref().map_or(0, |(_, module)| module.instructions().len()),
                change: 0,
                micros: None,
                file: previous_file,
                previous_file,
            };
            let pass = if is_start { format!("before {}", file.pipeline) } else { file.pass.clone() };
            suspects.push(if file.follows_gap { UNKNOWN.into() } else { pass.clone() });
            match file.read()? {
                Ok(module) => {
                    let change = module.instructions().len() as isize - step.instructions as isize;
                    step.instructions = module.instructions().len();
                    step.file = index;
                    if last.is_some_and(|(_, last)| last.text != module.text) {
                        let known = !suspects.iter().any(|suspect| suspect == UNKNOWN);
                        let micros = known.then(|| take_time(&pass)).flatten().filter(|_| suspects.len() == 1);
                        steps.push(Step {
                            pipeline: if known { file.pipeline.clone() } else { String::new() },
                            pass: Some(if known { suspects.iter().unique().join(" or ") } else { UNKNOWN.into() }),
                            known,
                            change,
                            micros,
                            ..step.clone()
                        });
                    }
                    suspects.clear();
                    last = Some((index, module));
                }
                Err(damage) => {
                    // Its time must not go to the next run of the same pass.
                    take_time(&pass);
                    skipped.push(damage);
                    skipped_files.push(index);
                }
            }
            if is_start && !file.pipeline.is_empty() {
                steps.push(step);
                open.push(&file.pipeline);
            }
        }
        // A pipeline in which nothing changed is not worth a line.
        for index in (0..steps.len()).rev() {
            if steps[index].pass.is_none() && steps.get(index + 1).is_none_or(|next| next.depth <= steps[index].depth) {
                steps.remove(index);
            }
        }
        Ok(Self { steps, skipped, skipped_files, dump: dump.clone(), files })
    }

    /// The indices of the steps that are passes.
    pub fn passes(&self) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.steps.len()).filter(|&step| self.steps[step].pass.is_some())
    }

    pub fn before(&self, step: usize) -> io::Result<Module> {
        self.module(self.steps[step].previous_file)
    }

    pub fn after(&self, step: usize) -> io::Result<Module> {
        self.module(self.steps[step].file)
    }

    fn module(&self, file: usize) -> io::Result<Module> {
        self.files[file].read()?.map_err(|damage| io::Error::new(io::ErrorKind::InvalidData, damage))
    }

    /// From its making to the last pass after which it has this name. Empty if it never has.
    pub fn history(&self, name: &str, cancelled: &AtomicBool) -> io::Result<Vec<Event>> {
        let mut events = Vec::new();
        let mut name = name.trim_start_matches('%').to_owned();
        let mut state: Option<Module> = None;
        for step in self.passes().rev() {
            stop_if(cancelled)?;
            let new = state.take().map_or_else(|| self.after(step), Ok)?;
            let old = self.before(step)?;
            if let Some(after) = new.find(&name) {
                let event = |what, inferred| Event { step: Some(step), what, inferred, text: after.text() };
                match old.find(&name) {
                    Some(before) if body(before) != body(after) => events.push(event("changed", false)),
                    Some(_) => {}
                    None => {
                        let Some(before) = predecessor(&old, &new, after) else {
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
        let first = state.as_ref().and_then(|module| module.find(&name));
        events.extend(first.map(|first| Event { step: None, what: "made", inferred: false, text: first.text() }));
        Ok(events.into_iter().rev().collect())
    }

    /// The first pass after which two compiles of one program differ. `Some(None)` if they differ from the start.
    /// `None` if they never do, or if a skipped file hides where.
    pub fn first_divergence<'s>(
        &'s self,
        other: &'s Self,
        cancelled: &AtomicBool,
    ) -> io::Result<Option<Option<&'s Step>>> {
        let sides = [self, other];
        let [Some(ours), Some(theirs)] = sides.map(Self::first_whole_file) else { return Ok(None) };
        stop_if(cancelled)?;
        let mut state = fingerprint(&self.module(ours)?);
        if state != fingerprint(&other.module(theirs)?) {
            return Ok((ours == 0 && theirs == 0).then_some(None));
        }
        // For each side, the file that has `state`.
        let mut at = [ours, theirs];
        'agreed: loop {
            let next_of = |side: usize| sides[side].find_state(at[side], |print| print != state, cancelled);
            let next = [next_of(0)?, next_of(1)?];
            if let [Some((ours, a)), Some((theirs, b))] = next
                && a == b
            {
                at = [ours.file, theirs.file];
                state = a;
                continue;
            }
            let has_gap = [0, 1].map(|side| {
                let end = next[side].map_or(usize::MAX, |(step, _)| step.file);
                sides[side].skipped_files.iter().any(|file| (at[side]..end).contains(file))
            });
            if has_gap == [false; 2] {
                // Of the two that come next, it is the one that the other side never ran, or else the earlier.
                let candidates =
                    next.iter().zip([other, self]).filter_map(|(step, opposite)| Some((step.as_ref()?.0, opposite)));
                let rank = |(step, opposite): &(&Step, &Self)| {
                    let names = step.pass.iter().chain([&step.pipeline]).collect_vec();
                    let is_run_there = step.pass.as_ref().is_some_and(|pass| opposite.dump.mentions_pass(pass));
                    (!names.iter().any(|name| opposite.dump.disables(name)), is_run_there, step.file)
                };
                return Ok(candidates.min_by_key(rank).map(|(step, _)| Some(step)));
            }
            // A side that has skipped a state is ahead, and the other may catch up.
            for (ahead, behind) in [(0, 1), (1, 0)] {
                if has_gap[ahead]
                    && let Some((step, goal)) = next[ahead]
                    && let Some((same, _)) = sides[behind].find_state(at[behind], |print| print == goal, cancelled)?
                {
                    at[ahead] = step.file;
                    at[behind] = same.file;
                    state = goal;
                    continue 'agreed;
                }
            }
            return Ok(None);
        }
    }

    fn first_whole_file(&self) -> Option<usize> {
        (0..self.files.len()).find(|file| !self.skipped_files.contains(file))
    }

    /// The first pass past `file` that leaves a module with a wanted fingerprint, and that fingerprint.
    fn find_state(
        &self,
        file: usize,
        is_wanted: impl Fn(u64) -> bool,
        cancelled: &AtomicBool,
    ) -> io::Result<Option<(&Step, u64)>> {
        for step in self.passes().filter(|&step| self.steps[step].file > file) {
            stop_if(cancelled)?;
            let print = fingerprint(&self.after(step)?);
            if is_wanted(print) {
                return Ok(Some((&self.steps[step], print)));
            }
        }
        Ok(None)
    }
}

fn stop_if(cancelled: &AtomicBool) -> io::Result<()> {
    if cancelled.load(Ordering::Relaxed) { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
}

/// Its text, and for a fusion its size, since a fusion grows under one name.
fn body(instruction: Instruction) -> (String, usize) {
    let fused =
        instruction.callees().filter(|_| instruction.opcode() == "fusion").map(|(_, body)| body.instructions().len());
    (instruction.text().trim_start_matches("ROOT ").into(), fused.sum())
}

/// What a pass replaced with `after`: its partner by structure, or else the one that is gone and was the same op of the source.
fn predecessor<'m>(old: &'m Module, new: &'m Module, after: Instruction<'m>) -> Option<Instruction<'m>> {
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
