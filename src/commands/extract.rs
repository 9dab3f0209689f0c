//! `:extract`, which writes one instruction as a module that stands alone.

mod origin;
mod repeat;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use clap::{Args, FromArgMatches};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_compile::seeded_inputs;
use tfx_hlo::{Extract, ExtractForm, ExtractSettings, ExtractedParameter, Instruction, Module};
use tfx_ir::Diagnostic;
use tfx_ir::text::{count, printable, size};
use tfx_model::{did_you_mean, some_of};
use tfx_session::{Stage, StageText};
use tfx_views::Page;

use self::origin::Origin;
use self::repeat::{EXACT, PORTABLE, Repeat, SCRIPT};
use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::output_folder::OutputFolder;
use crate::commands::report::Report;
use crate::places::expand_home;

/// What `tfx extract` takes besides the program.
#[derive(Clone, Args)]
pub struct ExtractOptions {
    /// An instruction or a fusion, such as one that `:cost` lists
    instruction: String,
    /// The folder, which must be new or empty
    #[arg(short, long, value_name = "DIR")]
    output_folder: PathBuf,
    /// How many steps of its operands to keep; those beyond become parameters
    #[arg(long, value_name = "STEPS", default_value_t = 0)]
    depth: usize,
    /// hlo or optimized_hlo [default: optimized_hlo, or else hlo if only that has the instruction]
    #[arg(long)]
    stage: Option<Stage>,
    /// Leave out names, metadata, paths and long constants, for a public bug report
    #[arg(long)]
    strip: bool,
}

#[derive(Serialize)]
struct ExtractJson<'a> {
    path: &'a str,
    instruction: &'a str,
    stage: Stage,
    instructions: usize,
    parameters: &'a [ExtractedParameter],
    files: Vec<&'a str>,
    command: &'a str,
    exact_command: Option<&'a str>,
    notes: &'a [String],
}

impl ExtractOptions {
    pub fn job(self) -> Job {
        Job::new("running extract", Order::Blocking, move |context| write(context, &self))
    }
}

pub fn extract(context: &mut Context, call: &Call) -> Result<Report> {
    let folder = format!("--output-folder={}", expand_home(call.get(1).unwrap_or_default()).display());
    let options = call.arguments.iter().skip(2).map(String::as_str);
    let words = options.chain([folder.as_str(), "--", call.required()]);
    let parser = ExtractOptions::augment_args(clap::Command::new("extract").no_binary_name(true));
    let options = parser.try_get_matches_from(words).and_then(|matches| ExtractOptions::from_arg_matches(&matches));
    let Some(options) = options.ok().filter(|_| call.get(1).is_some_and(|folder| !folder.starts_with("--"))) else {
        bail!("tfx cannot read these options. Write `:extract INSTRUCTION DIR [--depth 2] [--stage hlo] [--strip]`")
    };
    write(context, &options)
}

fn write(context: &Context, options: &ExtractOptions) -> Result<Report> {
    if context.target().subgraph().is_some() {
        return Err(tfx_session::not_for_xla().into());
    }
    let folder = OutputFolder::new(context, &options.output_folder)?;
    let (stage, module) = holder(context, options)?;
    let root = module.find(&options.instruction).ok_or_else(|| stage.missing_from(&context.target()))?;
    let settings = ExtractSettings { depth: options.depth, is_stripped: options.strip };
    let form = |form| Extract::new(root, settings, form).map_err(|error| anyhow!("{}", printable(&error.to_string())));
    let portable = form(ExtractForm::Portable)?;
    // What lies inside a fusion has no code of its own.
    let has_exact = stage == Stage::OPTIMIZED_HLO && root.computation().fusion().is_none();
    let exact = has_exact.then(|| form(ExtractForm::Exact)).transpose()?;
    let origin = Origin::new(context, stage, root, settings)?;

    context.task.set_label("making the inputs");
    let inputs = seeded_inputs(&portable.text).map_err(|error| Diagnostic::from(error).message);
    let mut notes = notes(&portable, options.strip, inputs.as_ref().err());
    notes.extend(origin.notes.clone());
    if exact.as_ref().is_some_and(|exact| exact.text.contains("__ynn_fusion")) {
        notes.push(format!("`tfx run` cannot run the YNNPACK fusion in `{EXACT}`. It runs `{PORTABLE}`"));
    }
    let arrays = inputs.iter().flatten().enumerate();
    let arrays = arrays.map(|(number, value)| (repeat::input_file(number), value.to_npy())).collect_vec();
    let repeat = Repeat::new(&origin, &portable, inputs.is_ok(), has_exact);
    let texts = [
        Some((PORTABLE, portable.text.clone())),
        exact.map(|exact| (EXACT, exact.text)),
        Some((SCRIPT, repeat.script())),
        Some(("README.md", repeat.readme(&origin, &portable, &notes))),
    ];
    let texts = texts.into_iter().flatten().map(|(name, text)| (name.to_owned(), text.into_bytes())).collect_vec();
    let listed = texts.len();
    let files = texts.into_iter().chain(arrays).collect_vec();
    folder.write(context, |whole| {
        files.iter().try_for_each(|(name, bytes)| {
            let file = whole.join(name);
            fs::create_dir_all(file.parent().unwrap_or(whole))?;
            fs::write(file, bytes)
        })
    })?;

    let page = || {
        let row = |name: &str, bytes: usize| Line::from(format!("  {name:<14} {:>9}", size(bytes as u64)));
        let (texts, arrays) = files.split_at(listed);
        let inputs = (!arrays.is_empty()).then(|| row("inputs/", arrays.iter().map(|(_, bytes)| bytes.len()).sum()));
        let mut page = Page::new("Extract");
        page.section(
            format!("Wrote {} of {stage} to {}", printable(root.name()), printable(&folder.shown)),
            texts.iter().map(|(name, bytes)| row(name, bytes.len())).chain(inputs).collect(),
        );
        let script = options.output_folder.join(SCRIPT).display().to_string();
        page.remark(format!(
            "It has {} and {}. `sh {}` {} it.",
            count(portable.instructions, "instruction"),
            count(portable.parameters.len(), "parameter"),
            printable(&repeat::quoted(&script)),
            if repeat.runs { "runs" } else { "compiles" }
        ));
        for note in &notes {
            page.remark(format!("Note: {}.", printable(note)));
        }
        page
    };
    context.report(page, || ExtractJson {
        path: &folder.shown,
        instruction: root.name(),
        stage,
        instructions: portable.instructions,
        parameters: &portable.parameters,
        files: files.iter().map(|(name, _)| name.as_str()).collect(),
        command: &repeat.command,
        exact_command: repeat.exact_command.as_deref(),
        notes: &notes,
    })
}

/// The first stage that has the instruction. A program that XLA refuses still has its `hlo`.
fn holder(context: &Context, options: &ExtractOptions) -> Result<(Stage, Arc<Module>)> {
    let (target, name) = (context.target(), options.instruction.as_str());
    let mut stages = vec![Stage::OPTIMIZED_HLO, Stage::HLO];
    if let Some(stage) = options.stage {
        ensure!(stages.contains(&stage), "tfx cannot extract from `{stage}`. Name `hlo` or `optimized_hlo`");
        stages = vec![stage];
    } else if context.view.chosen_stage.is_some_and(|shown| shown.base_stage() == Stage::HLO) {
        stages.reverse();
    }
    let (mut searched, mut failure) = (Vec::new(), None);
    for stage in stages {
        match context.task.need(&StageText::plain(&target, stage)).map(|content| content.module().cloned()) {
            Ok(Some(module)) if module.find(name).is_some() => return Ok((stage, module)),
            Ok(module) => searched.extend(module.map(|module| (stage, module))),
            Err(error) => failure = failure.or(Some(error)),
        }
        context.task.check()?;
    }
    if searched.is_empty() {
        return Err(failure.unwrap_or_else(|| Stage::HLO.missing_from(&target)).into());
    }
    let names = searched.iter().flat_map(|(_, module)| module.instructions().map(Instruction::name));
    let advice = Some(did_you_mean(name, names)).filter(|advice| advice.ends_with('?'));
    bail!(
        "there is no instruction `{}` in {}. {}",
        printable(name),
        searched.iter().map(|(stage, _)| format!("`{stage}`")).join(" or "),
        advice.as_deref().unwrap_or("Name one that `:cost` lists")
    )
}

fn notes(extract: &Extract, is_stripped: bool, without_inputs: Option<&String>) -> Vec<String> {
    let constants = extract.parameters.iter().filter(|each| each.is_constant).map(|each| &each.name).collect_vec();
    let calls = some_of(&extract.custom_calls);
    let has_calls = !extract.custom_calls.is_empty();
    let notes = [
        (!constants.is_empty()).then(|| {
            let (many, names) = (count(constants.len(), "long constant"), some_of(constants.iter().copied()));
            format!("the values of {many} are left out, and are taken as parameters ({names})")
        }),
        has_calls.then(|| format!("it calls {calls}, so it works only where XLA has that code")),
        (has_calls && is_stripped).then(|| {
            "a custom call keeps its target, its `literal` and its `backend_config`. Read those before you publish it".into()
        }),
        extract
            .has_loop
            .then(|| "a loop whose end depends on an input can take other turns than in the program".into()),
        extract.is_collective.then(|| "it is for all the devices of its module, so it is compiled and not run".into()),
        without_inputs.map(|cause| format!("it has no inputs, since {}", cause.trim_end_matches('.'))),
    ];
    notes.into_iter().flatten().collect()
}
