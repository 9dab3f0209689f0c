//! The user's functions that were compiled more than once, anywhere in a dump.

use anyhow::Result;
use itertools::Itertools;
use tfx_hlo::Compiles;
use tfx_ir::SourceLoc;
use tfx_ir::text::elide;
use tfx_session::{Input, Task};
use tfx_views::Link;

use super::finding::{Finding, Price};
use crate::commands::recompiles::{ShortNames, Time, next_step};

pub fn recompiles(task: &Task, input: &Input) -> Result<Vec<Finding>> {
    let Some(input) = input.as_hlo().filter(|input| input.dump.is_folder) else { return Ok(Vec::new()) };
    // Only these are read, so that the overview opens soon.
    let namesakes = input.dump.modules.iter().counts_by(|module| module.function());
    let repeated = input.dump.modules.iter().filter(|module| namesakes[module.function()] > 1).collect_vec();
    let functions = Compiles::all(&repeated, || task.check())?.into_iter().filter(|each| !each.is_minor);
    // The workers of one job compile alike.
    let functions =
        functions.filter(|each| each.modules.len() > 1).unique_by(|each| (each.function, each.place.clone()));
    let (names, mut findings) = (ShortNames::new(input), Vec::new());
    for compiles in functions {
        let causes = compiles.causes(|| task.check())?;
        let counts = causes.iter().counts_by(|cause| cause.reason);
        let Some(commonest) = causes.iter().rev().max_by_key(|cause| counts[&cause.reason]) else { continue };
        let Time { micros, is_estimate } = Time::of(causes.iter().map(|cause| cause.module));
        let (name, detail) = (elide(compiles.function, 40), commonest.details.first().map_or("", String::as_str));
        findings.push(Finding {
            kind: "recompile",
            cost: Price::Compiling { micros, is_estimate },
            message: format!("{name} compiled {} times: {}.", compiles.modules.len(), elide(detail, 120)),
            next_step: next_step(commonest, &names),
            line: compiles.place.as_deref().and_then(|place| {
                let (file, line) = place.rsplit_once(':')?;
                Some(SourceLoc { file: file.into(), line: line.parse().ok()? })
            }),
            instruction: None,
            link: Some(Link::new("recompiles", [compiles.function])),
        });
    }
    Ok(findings)
}
