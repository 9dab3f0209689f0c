//! `:kernel`, which leads from an instruction to its code.

use anyhow::{Result, anyhow, ensure};
use serde::Serialize;
use tfx_ir::Versioned;
use tfx_session::{GraphsOf, KernelFacts, Stage, StageText};

use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::{Body, Report};
use crate::commands::selection::reveal;
use crate::view_state::{Jump, Place, Selected};

pub const STAGES: [Stage; 3] = [Stage::ASM, Stage::PTX, Stage::LLVM_IR];

#[derive(Serialize)]
struct KernelJson<'a> {
    instruction: &'a str,
    #[serde(flatten)]
    facts: &'a KernelFacts,
    stage: Option<Stage>,
    text: Option<&'a str>,
}

pub fn kernel(context: &mut Context, call: &Call) -> Result<Report> {
    let (target, shown) = (context.target(), context.stage());
    let selected = match call.get(0) {
        None => context.view.selection(context.task, &target, Stage::OPTIMIZED_HLO)?,
        Some(name) => {
            let graphs = context.task.need(&GraphsOf::new(&target, Stage::OPTIMIZED_HLO))?;
            Selected { stage: Stage::OPTIMIZED_HLO, node: graphs.find(name, None)?, graphs }
        }
    };
    let name = selected.names().node;
    let facts = KernelFacts::of(context.task, &target, selected.node)?;
    let facts = facts.ok_or_else(|| without_code(context, &name))?;
    let Some(machine_stage) = facts.stage else {
        let library = facts.library.as_deref().unwrap_or_default();
        let json = KernelJson { instruction: &name, facts: &facts, stage: None, text: None };
        return context.note(format!("`{name}` has no code of its own, since {library} does the work"), json);
    };
    // The key goes round: to the machine's code, to its LLVM IR, and back.
    let is_key = call.get(0).is_none() && context.output == Output::Screen;
    let has_llvm_ir = target.as_dumped().is_none_or(|dump| (Stage::LLVM_IR.is_in_dump)(dump));
    let stage = match call.get(1) {
        Some(stage) => stage.parse()?,
        None if is_key && shown == machine_stage && has_llvm_ir => Stage::LLVM_IR,
        None if is_key && STAGES.contains(&shown) => {
            reveal(context, &selected)?;
            context.choose_stage(Stage::OPTIMIZED_HLO);
            return Ok(Body::InPane.into());
        }
        None => machine_stage,
    };
    ensure!(
        STAGES.contains(&stage),
        "a kernel's code is in the stage `{machine_stage}` or `llvm_ir`, not in `{stage}`"
    );
    let content = context.task.need(&StageText::plain(&target, stage))?;
    let line = content.line_of(selected.node).ok_or_else(|| anyhow!("`{stage}` has no function for `{name}`"))?;

    let left = context.selection().ok().map(|from| Place::Node(shown, from.node));
    reveal(context, &selected)?;
    context.change_view(move |view| {
        view.trail.extend(left.clone());
        view.jump = Some(Jump { stage, pass: view.pass, line, column: 0 });
    });
    context.choose_stage(stage);
    context.in_pane_or(|| {
        let part = Versioned::new(content.part_from(line));
        let text = Some(part.document.text());
        context.with_json(Body::Text(part.clone()), || KernelJson {
            instruction: &name,
            facts: &facts,
            stage: Some(stage),
            text,
        })
    })
}

fn without_code(context: &Context, name: &str) -> anyhow::Error {
    let target = context.target();
    let has_code = |dump: &tfx_hlo::DumpedModule| (Stage::ASM.is_in_dump)(dump) || (Stage::PTX.is_in_dump)(dump);
    match target.as_dumped() {
        Some(dump) if !has_code(dump) => Stage::ASM.missing_from(&target).into(),
        _ => anyhow!("XLA generated no code for `{name}`. Name one that computes. `:find fusion` lists the fusions"),
    }
}
