//! One run of a function or a module, under flags that it may not survive.

use tfx_compile::{Argument, Compiler, Device, Error, Measured, Progress, TaskContext, Trial};
use tfx_ir::Diagnostic;
use tfx_session::{Program, Target, Task, module_plan, not_for_xla, trial_of};

pub struct Ran {
    /// The error is that of a program which XLA refused, crashed on or did not finish.
    pub measured: Result<Measured, Error>,
    pub random: Vec<Argument>,
    pub assumed: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// Plain TensorFlow runs a function too.
    BesidePlain,
    Alone,
    /// It has fewer calls.
    Brief,
}

/// `flags` stands in place of the target's own.
pub fn run_once(task: &Task, target: &Target, flags: &str, manner: Manner) -> Result<Ran, Diagnostic> {
    let (with_plain, is_brief) = (manner == Manner::BesidePlain, manner == Manner::Brief);
    match &target.program {
        Program::Function(function) => {
            let mut trial = trial_of(task, function)?;
            (trial.with_plain, trial.is_brief) = (with_plain, is_brief);
            let (random, assumed) = (trial.random.clone(), trial.plan.assumed.clone());
            let measured = ask(task, target, |compiler, context| compiler.measure(trial, flags, context))?;
            Ok(Ran { measured, random, assumed })
        }
        Program::Module(module) => {
            let mut trial = Trial::of_module(module_plan(task, target.engine(), module, &Device::Cpu)?)?;
            trial.is_brief = is_brief;
            let (random, assumed) = (trial.random.clone(), trial.plan.assumed());
            let measured = ask(task, target, |compiler, context| compiler.measure_module(trial, flags, context))?;
            Ok(Ran { measured, random, assumed })
        }
        Program::Subgraph(_) => Err(not_for_xla()),
    }
}

/// The inner error is one that a flag can cause.
fn ask(
    task: &Task,
    target: &Target,
    job: impl FnOnce(&mut Compiler, TaskContext) -> Result<Measured, Error>,
) -> Result<Result<Measured, Error>, Diagnostic> {
    target.engine().ask(task, |compiler, TaskContext { cancelled, report }| {
        // The histogram of each run would flash over the progress of the search.
        let report = &mut |progress: Progress| {
            if !matches!(progress, Progress::Calls(_)) {
                report(progress);
            }
        };
        match job(compiler, TaskContext { cancelled, report }) {
            Err(error @ (Error::Cancelled | Error::ModelChanged | Error::NoEngine(_) | Error::Io(_))) => Err(error),
            outcome => Ok(outcome),
        }
    })
}
