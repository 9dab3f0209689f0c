//! `:diff`: what is compared with what.

use anyhow::{Context as _, Result, ensure};
use itertools::Itertools;
use tfx_compile::{Device, Goal};
use tfx_ir::text::printable;
use tfx_ir::{Diagnostic, Hint, Kind, Suggestion};
use tfx_session::{ComparedUnit, DumpedModuleRef, Input, Opened, Origin, RunMode, Stage, SubgraphOf, Target, dump_of};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::hlo::diff_report::budget::Budget;
use crate::commands::hlo::diff_report::{Side, report};
use crate::commands::report::Report;
use crate::places::expand_home;

pub fn diff(context: &mut Context, call: &Call) -> Result<Report> {
    context.if_outdated("the comparison stopped, since you changed what is compiled");
    let (budgets, arguments) = Budget::take_from(call.arguments)?;
    ensure!(arguments.len() <= 2, "too many arguments. Write `:diff PATH STAGE --max peak=+5%`, or a part of that");
    let (call, is_gate) = (&Call { arguments: &arguments, ..*call }, !budgets.is_empty());
    let mut pairs = pairs(context, call, &budgets).map_err(|error| match error.downcast_ref::<Diagnostic>() {
        // A gate's only finding is a budget that is exceeded.
        Some(found) if is_gate && found.kind == Kind::Finding => {
            Diagnostic { kind: Kind::BadInput, ..found.clone() }.into()
        }
        _ => error,
    })?;
    if is_gate {
        pairs.iter_mut().flatten().for_each(refuse_guesses);
    }
    report(context, &pairs, &budgets, call.forced)
}

/// An edit can change what tfx guesses or leaves out, and so hide its own growth.
fn refuse_guesses(side: &mut Side) {
    if !side.guesses.is_empty() {
        let options = ["input", "dim", "output"].map(|name| Suggestion::option(name, ""));
        let refusal = Diagnostic::from(format!("tfx would have to assume {}", side.guesses.join(", ")));
        side.refusal = Some(refusal.with_hint(Hint::new("Name what is meant with {}, {} or {}", options)));
    }
}

fn pairs(context: &Context, call: &Call, budgets: &[Budget]) -> Result<Vec<[Side; 2]>> {
    let named = call.get(1).map(|name| hlo_stage(name.parse()?)).transpose()?;
    let stage = named.or(context.view.chosen_stage.map(Stage::base_stage).filter(|stage| stage.is_hlo));
    let ours = |label: String| side(context, label, Some(&context.target()), stage);
    let name = context.choices.opened.name.clone();
    Ok(match call.get(0) {
        None => {
            let now = ours("now".into())?;
            if let Some(refusal) = now.refusal {
                return Err(refusal.into());
            }
            let (label, dump) = earlier_compile(context, &now).context(
                "this function has no other compile yet. Change a flag, a shape or the file, or name another: `:diff PATH`",
            )?;
            vec![[Side { label, input: None, dump: Some(dump), refusal: None, guesses: Vec::new(), stage }, now]]
        }
        Some(other) if let Ok(first) = other.parse::<Stage>() => {
            let stages = [(first.name, hlo_stage(first)?), second_stage(context, call, named)];
            let both = ours(name)?;
            vec![stages.map(|(label, stage)| Side { label: label.into(), stage: Some(stage), ..both.clone() })]
        }
        Some(other) if expand_home(other).exists() => against_path(context, other, stage, budgets)?,
        Some(other) if Device::is_name(other) => {
            let theirs = context.choices.target_on(other.parse()?);
            let ours = ours(context.choices.backend.device().to_string())?;
            vec![[ours, side(context, other.into(), Some(&theirs), stage)?]]
        }
        Some(other) if let Some(module) = context.choices.dumped_unit(other) => {
            vec![[
                ours(name)?,
                Side {
                    label: other.into(),
                    input: None,
                    dump: Some(module.clone()),
                    refusal: None,
                    guesses: Vec::new(),
                    stage,
                },
            ]]
        }
        Some(other) => against_path(context, other, stage, budgets)?,
    })
}

fn hlo_stage(stage: Stage) -> Result<Stage> {
    ensure!(stage.is_hlo, "a diff compares HLO, and `{stage}` is not HLO. Name `hlo` or `optimized_hlo`");
    Ok(stage.base_stage())
}

/// With its label.
fn second_stage<'a>(context: &Context, call: &'a Call, named: Option<Stage>) -> (&'a str, Stage) {
    let stage = named.unwrap_or(context.stage().hlo_stage());
    (call.get(1).unwrap_or(stage.name), stage)
}

fn side(context: &Context, label: String, target: Option<&Target>, stage: Option<Stage>) -> Result<Side> {
    let (dump, refusal) = match target.map(|target| dump_of(context.task, target, Goal::Compiled)).transpose() {
        Err(refusal) if refusal.kind == Kind::Finding => (None, Some(refusal)),
        dump => (dump?, None),
    };
    let function = target.and_then(Target::function).filter(|_| dump.is_some());
    let subgraph = function.map(|function| context.task.need(&SubgraphOf(function.clone()))).transpose()?;
    let guesses = subgraph.filter(|subgraph| subgraph.has_guesses()).map(|subgraph| subgraph.assumed());
    Ok(Side { label, input: None, dump, refusal, guesses: guesses.unwrap_or_default(), stage })
}

pub fn read_other(context: &Context, path: &str) -> Result<Opened> {
    let origin = Origin::of(&expand_home(path));
    // In a session, standard input has the keys or the script.
    let is_readable = origin.can_reload() || context.engine().mode == RunMode::OneShot;
    ensure!(is_readable, "{origin} can be compared only from the command line");
    Ok(Opened::read_like(context.task, &origin, &context.choices.opened)?)
}

fn against_path(context: &Context, path: &str, stage: Option<Stage>, budgets: &[Budget]) -> Result<Vec<[Side; 2]>> {
    let other = read_other(context, path)?;
    ensure!(
        !matches!(*other.input, Input::Tflite(_)),
        "{path} is a TensorFlow Lite model, and {} is {}. Compare two .tflite files, such as `tfx convert` writes",
        context.choices.opened.name,
        context.choices.input().description()
    );
    let side = |unit: ComparedUnit, input: &str| -> Result<Side> {
        let input = Some(input.to_owned()).filter(|input| *input != unit.label);
        Ok(Side { input, ..side(context, unit.label, unit.target.as_ref(), stage)? })
    };
    let pairs = context.choices.pair_with(context.task, other, path, !budgets.is_empty())?.into_iter();
    let name = &context.choices.opened.name;
    let pairs: Vec<_> = pairs.map(|[old, new]| anyhow::Ok([side(old, name)?, side(new, path)?])).try_collect()?;
    if budgets.iter().any(Budget::needs_old) && stage.is_none_or(|stage| stage == Stage::OPTIMIZED_HLO) {
        pairs.iter().try_for_each(|pair| ensure_same_device(context, pair, [name, path]))?;
    }
    Ok(pairs)
}

fn ensure_same_device(context: &Context, pair: &[Side; 2], [old_name, new_name]: [&str; 2]) -> Result<()> {
    let [Some(old), Some(new)] = pair.each_ref().map(|side| side.dump.as_ref()?.optimized_for()) else { return Ok(()) };
    ensure!(
        old == new,
        "{old_name} is compiled for {} and {new_name} for {}, so growth would mean nothing. Choose the baseline's \
         device with {}, or export the baseline again",
        printable(old),
        printable(new),
        context.option("device", "NAME")
    );
    Ok(())
}

/// The last compile of the same function before this one, with its label.
fn earlier_compile(context: &Context, now: &Side) -> Option<(String, DumpedModuleRef)> {
    let target = context.target();
    if !target.is_compiled() {
        return context.choices.earlier_dumped_unit().map(|(label, module)| (label, module.clone()));
    }
    let history = context.engine().history();
    let own =
        history.iter().enumerate().filter(|(_, record)| record.goal == Goal::Compiled && record.unit == target.name());
    let mut dumps = own.filter_map(|(index, record)| Some((index, &record.outcome.as_ref().ok()?.dump)));
    let (index, dump) = dumps.rfind(|(_, dump)| dump.folder() != now.dump.as_ref().and_then(|now| now.folder()))?;
    Some((format!("compile #{}", index + 1), dump.clone()))
}
