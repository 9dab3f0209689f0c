//! `:info`, for HLO.

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Artifact, Compiled, DumpedModule};
use tfx_ir::text::count;
use tfx_session::{DumpedModuleRef, HloInput, Stage, dumped_module};
use tfx_views::text::table;
use tfx_views::{Link, Page, theme};

use crate::commands::context::Context;
use crate::commands::report::Report;

const LISTED: usize = 20;
/// How much HLO is read to explain recompiles, so that a large dump still lists at once.
const READ_BYTES: u64 = 32 << 20;

#[derive(Serialize)]
pub struct Description {
    path: String,
    format: &'static str,
    pub functions: Vec<FunctionJson>,
    problems: Vec<ProblemJson>,
    #[serde(skip)]
    sections: Vec<Section>,
}

/// A heading, and lines with their links.
type Section = (String, Vec<(Line<'static>, Option<Link>)>);

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum FunctionJson {
    /// Its nodes are not counted, since that would take reading each file of the folder.
    Module {
        name: String,
        nodes: (),
        function: String,
        stages: Vec<Stage>,
        changes: Option<Vec<String>>,
        causes: Option<Vec<String>>,
    },
    Computation {
        name: String,
        nodes: usize,
        module: String,
    },
}

#[derive(Serialize)]
struct ProblemJson {
    function: String,
    line: usize,
    message: String,
}

pub fn report(context: &Context, input: &HloInput) -> Result<Report> {
    let description = describe(context, input)?;
    context.report(|| description.page(), || &description)
}

pub fn describe(context: &Context, input: &HloInput) -> Result<Description> {
    let format = match input.modules.iter().any(|module| module.has(Artifact::StableHlo)) {
        _ if input.dump.is_folder => "dump",
        _ if input.profile.is_some() => "profile",
        true => "stablehlo",
        false => "hlo",
    };
    let path = context.choices.opened.origin.path().display().to_string();
    let mut description =
        Description { path, format, functions: Vec::new(), problems: Vec::new(), sections: Vec::new() };
    if input.dump.is_folder {
        let mut compiles = input.modules.iter().into_group_map_by(|module| module.function());
        let mut budget = READ_BYTES;
        for modules in input.modules.iter().filter_map(|module| compiles.remove(module.function())) {
            description.add_compiles(context, &modules, &mut budget)?;
        }
    } else {
        for module in &input.modules {
            description.add_computations(context, module)?;
        }
    }
    Ok(description)
}

impl Description {
    /// The modules of a folder that are compiles of one function. There is at least one.
    fn add_compiles(&mut self, context: &Context, modules: &[&DumpedModuleRef], budget: &mut u64) -> Result<()> {
        let function = modules[0].function();
        let mut rows = Vec::new();
        let mut last = None;
        for module in modules {
            context.task.check()?;
            let compiled = (modules.len() > 1).then(|| Compiled::new(module, budget));
            let pair = compiled.as_ref().zip(last.as_ref());
            let changes = pair.and_then(|(new, old)| new.changes_from(old));
            let causes = pair.and_then(|(new, old)| new.causes(old));
            let stages = stages(module);
            let detail = causes.as_ref().map_or_else(|| stages.iter().join(" "), |causes| brief(causes));
            rows.push([module.name.clone(), detail]);
            let (name, function) = (module.name.clone(), function.into());
            self.functions.push(FunctionJson::Module { name, nodes: (), function, stages, changes, causes });
            last = compiled;
        }
        let lines = table([('<', theme::PLAIN), ('<', theme::FAINT)], rows);
        let links = modules.iter().map(|module| Some(Link::new("fn", [&module.name])));
        let heading =
            if modules.len() > 1 { format!("{function}, compiled {} times", modules.len()) } else { function.into() };
        self.sections.push((heading, lines.into_iter().zip(links).collect()));
        Ok(())
    }

    fn add_computations(&mut self, context: &Context, dump: &DumpedModuleRef) -> Result<()> {
        let artifact = if dump.has(Artifact::OptimizedText) { Artifact::OptimizedText } else { Artifact::Text };
        let module = dumped_module(context.task, dump, artifact)?.unwrap_or_default();
        let largest = module.computations().sorted_by_key(|each| Reverse(each.instructions().len())).take(LISTED);
        let rows = largest.map(|each| [each.instructions().len().to_string(), each.name().into()]);
        let lines = table([('>', theme::FAINT), ('<', theme::PLAIN)], rows);
        let totals = (!lines.is_empty()).then(|| {
            let instructions = count(module.instructions().len(), "instruction");
            format!("{instructions} in {} · ", count(module.computations().len(), "computation"))
        });
        let summary = format!("  {}{}", totals.unwrap_or_default(), stages(dump).iter().join(" "));
        let lines = [summary.into()].into_iter().chain(lines).map(|line| (line, None));
        self.sections.push((dump.name.clone(), lines.collect()));
        self.functions.extend(module.computations().map(|each| FunctionJson::Computation {
            name: each.name().into(),
            nodes: each.instructions().len(),
            module: dump.name.clone(),
        }));
        self.problems.extend(module.problems.iter().map(|problem| ProblemJson {
            function: dump.name.clone(),
            line: dump.first_line + problem.line,
            message: problem.message.clone(),
        }));
        Ok(())
    }

    fn page(&self) -> Page {
        let mut page = Page::new("Info");
        for (heading, lines) in &self.sections {
            page.linked_section(heading, lines.clone());
        }
        let problems = self.problems.iter().take(LISTED);
        let lines =
            problems.map(|each| Line::styled(format!("  line {}: {}", each.line, each.message), theme::WARNING));
        page.section(count(self.problems.len(), "problem"), lines.collect());
        page
    }
}

fn stages(module: &DumpedModule) -> Vec<Stage> {
    Stage::all().filter(|stage| (stage.is_in_dump)(module)).collect()
}

fn brief(causes: &[String]) -> String {
    const SHOWN: usize = 3;
    let more = (causes.len() > SHOWN).then(|| format!("and {} more", causes.len() - SHOWN));
    causes.iter().take(SHOWN).chain(&more).join("; ")
}
