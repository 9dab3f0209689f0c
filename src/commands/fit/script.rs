//! A command whose shapes are fixed once it runs, so that it is recorded again for each size.

use std::ffi::OsString;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use parking_lot::Mutex;
use tfx_hlo::Artifact;
use tfx_record::{Extras, Live, Program, Run};
use tfx_session::{Choices, Opened, Origin, ReadOptions};

use crate::commands::context::Context;

const POLL: Duration = Duration::from_millis(25);

/// A program that has compiled nothing more for so long is taken to be in its training loop.
const QUIET: Duration = Duration::from_secs(20);

/// The words of a command, with a name in braces where the size goes.
#[derive(Clone)]
pub struct Script {
    words: Vec<OsString>,
    placeholder: String,
}

/// The run at the latest size. It is apart from the session's own, whose next run would restart the search.
#[derive(Clone, Default)]
pub struct LatestRun(Arc<Mutex<Option<Arc<Live>>>>);

impl LatestRun {
    fn start(&self, context: &Context, program: Program) -> Result<Arc<Live>> {
        self.close();
        let mut latest = self.0.lock();
        context.task.check()?;
        Ok(latest.insert(Live::start(program, false)?).clone())
    }

    /// Ends the program and deletes its recording. tfx does not wait for a cancelled task to do that.
    pub fn close(&self) {
        self.0.lock().take().inspect(|live| live.close());
    }
}

impl Script {
    pub fn new(words: &[OsString], dim: &str) -> Result<Self> {
        let placeholder = format!("{{{dim}}}");
        ensure!(
            words.iter().any(|word| word.to_str().is_some_and(|word| word.contains(&placeholder))),
            "the command has no `{placeholder}`. Write that where the size goes, as in `-- python train.py --{dim} \
             {placeholder}`"
        );
        Ok(Self { words: words.into(), placeholder })
    }

    pub fn at(&self, size: i64) -> Result<Program> {
        let fill = |word: &OsString| match word.to_str() {
            Some(text) => text.replace(&self.placeholder, &size.to_string()).into(),
            None => word.clone(),
        };
        Ok(Program::new(&self.words.iter().map(fill).collect::<Vec<_>>(), Extras::default())?)
    }

    /// Runs it until it has dumped the current module again. The inner error says why it never did.
    pub fn record(&self, context: &Context, latest: &LatestRun, size: i64) -> Result<Result<Choices, String>> {
        let (name, first) = (&context.choices.unit().lasting_name, &context.choices.opened);
        let live = latest.start(context, self.at(size)?)?;
        stop_at_module(&live, Some(name), || context.task.check().is_err());
        context.task.check()?;
        let found = Opened::read(context.task, &Origin::Command(live.clone()), &first.options).ok();
        let Some((unit, opened)) = found.and_then(|opened| Some((opened.input.find_unit(name).ok()?, opened))) else {
            let name = &context.choices.unit().short_name;
            return Ok(Err(format!("the command did not compile `{name}`: it {}", last_words(&live.current()))));
        };
        let mut choices = context.choices.with_another(opened);
        choices.choose_unit(unit);
        Ok(Ok(choices))
    }
}

/// The costliest module of a run that failed may be one that only sets the program up.
pub fn check_first_run(choices: &Choices) -> Result<()> {
    let has_failed = |run: &&Run| run.ending().is_some_and(|ending| ending.has_failed());
    let failed = choices.opened.run.as_deref().filter(has_failed).filter(|_| !choices.has_chosen_unit());
    failed.map_or(Ok(()), |run| {
        Err(anyhow!(
            "{} {}. Name a size that it takes with `--step`, or the module that counts with `--fn`",
            choices.opened.origin,
            last_words(run)
        ))
    })
}

/// How it ended, with its last line of output.
fn last_words(run: &Run) -> String {
    let ending = run.ending().map_or("has not ended".into(), |ending| ending.to_string());
    let output = run.output();
    let last = output.range().rev().map(|number| output.line(number)).find(|line| !line.is_empty());
    ending + &last.map(|line| format!(", and last wrote `{line}`")).unwrap_or_default()
}

/// Waits for the end of the current run, and stops it once it has dumped this module or, with no name, has gone quiet.
pub fn stop_at_module(live: &Arc<Live>, name: Option<&str>, is_cancelled: impl Fn() -> bool) {
    let (run, origin) = (live.current(), Origin::Command(live.clone()));
    let (mut seen, mut deadline) = (0, None);
    while run.ending().is_none() {
        let changes = run.changes();
        if std::mem::replace(&mut seen, changes) != changes
            && let Ok(Some(Opened { input, .. })) = Opened::read_quickly(&origin, &ReadOptions::default())
        {
            let last = input.as_hlo().and_then(|input| input.modules.last());
            let is_at_rest = last.is_some_and(|module| module.has(Artifact::OptimizedText))
                && input.units().iter().any(|unit| !unit.is_small);
            deadline = match name {
                Some(name) => input.find_unit(name).is_ok().then(Instant::now),
                None => is_at_rest.then(|| Instant::now() + QUIET),
            };
        }
        if is_cancelled() || deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            run.stop();
        }
        thread::sleep(POLL);
    }
}
