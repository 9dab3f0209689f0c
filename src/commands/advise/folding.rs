//! Work on constants that XLA does while it compiles, in an interpreter that is far slower than a kernel.

use std::collections::HashSet;

use tfx_compile::Alarm;
use tfx_hlo::{Instruction, Module};
use tfx_ir::SourceLoc;

use super::finding::{Finding, Price};
use super::subject::Subject;
use crate::commands::program_line::main_shape;

const KIND: &str = "constant_folding";
const STEP: &str = "Pass the constant as an argument, or work the result out beforehand.";

/// The interpreter needs no second for fewer elements than this.
const LEAST_ELEMENTS: u64 = 5_000;

pub fn folding(subject: &Subject) -> Vec<Finding> {
    let timeline = &subject.compilation.timeline;
    match timeline.micros {
        0 => inferred(subject).into_iter().collect(),
        _ => timeline.alarms.iter().map(|alarm| from_alarm(subject, alarm)).collect(),
    }
}

fn from_alarm(subject: &Subject, alarm: &Alarm) -> Finding {
    let alone = Module::parse(alarm.text.clone());
    let shape = alone.instructions().next_back().map(main_shape).unwrap_or_default();
    let has_its_name =
        |each: &Instruction| alarm.op_name.is_some() && each.metadata("op_name") == alarm.op_name.as_deref();
    // The constant that it became has its metadata, unless more was folded after it.
    let constant = subject.costs.module.instructions().filter(|each| each.opcode() == "constant").find(has_its_name);
    let original = || {
        let opcode = alone.instructions().next_back()?.opcode();
        let mut alike = subject.lowered.as_ref()?.instructions();
        alike.find(|&each| each.opcode() == opcode && main_shape(each) == shape && is_named_in(each, alarm))
    };
    Finding {
        kind: KIND,
        cost: Price::Compiling { micros: Some(alarm.micros), is_estimate: false },
        message: format!("XLA's alarm: constant folding of {} {shape} is slow.", alarm.instruction),
        next_step: STEP.into(),
        line: constant.and_then(Instruction::users_source).or_else(|| line_through_calls(original()?)),
        instruction: constant.map(|each| each.index),
        link: None,
    }
}

/// An op inside a function of JAX's own, such as `sort`, leaves its line to the call.
fn line_through_calls(op: Instruction) -> Option<SourceLoc> {
    let callers = std::iter::successors(Some(op), |each| each.computation().callers().next());
    callers.take(tfx_proto::MAX_DEPTH).find_map(Instruction::users_source)
}

/// Inside a call, an op's name lacks the scopes around the call.
fn is_named_in(op: Instruction, alarm: &Alarm) -> bool {
    op.metadata("op_name").zip(alarm.op_name.as_ref()).is_some_and(|(own, whole)| whole.ends_with(own))
}

/// A dump has no log. It shows that the compile was slow for its size, and that a slow op on constants is gone.
fn inferred(subject: &Subject) -> Option<Finding> {
    let time = subject.slow_compile.filter(|_| subject.is_optimized())?;
    let left = subject.costs.module.instructions().filter(|each| each.opcode() != "constant");
    let left: HashSet<_> = left.map(|each| (each.opcode(), each.source())).collect();
    let candidates = subject.lowered.as_ref()?.slow_work_on_constants().into_iter();
    let gone =
        candidates.filter(|&(op, elements)| elements >= LEAST_ELEMENTS && !left.contains(&(op.opcode(), op.source())));
    let (op, _) = gone.max_by_key(|(_, elements)| *elements)?;
    Some(Finding {
        kind: KIND,
        cost: Price::Compiling { micros: Some(time.micros), is_estimate: true },
        message: format!("The compile was slow, most likely from folding a {} of {}.", op.opcode(), main_shape(op)),
        next_step: format!("{STEP} {} compiles it again, with XLA's own alarm.", subject.compile_option),
        line: line_through_calls(op),
        instruction: None,
        link: None,
    })
}
