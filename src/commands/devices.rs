//! `:device` and `:compare`.

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde_json::{Value, json};
use tfx_compile::{Compilation, Device, Error, Job, TaskContext};
use tfx_views::text::{duration, size, table};
use tfx_views::theme;

use super::Call;
use crate::report::{Page, Reply, Report};
use crate::session::{Footprint, Session};

pub fn device(session: &mut Session, call: &Call) -> Result<Reply> {
    if call.forced || call.first().is_some() {
        session.set_device(call.first().map(str::parse).transpose().map_err(|error| anyhow!("{error}"))?);
    }
    let name = session.device().to_string();
    let message = match session.is_compiled_here() {
        true => format!("compiling for {name}"),
        false => "it is shown as it was dumped".into(),
    };
    Ok(Report::note(message, json!({ "device": session.is_compiled_here().then_some(name) })).into())
}

pub fn compare(session: &mut Session, call: &Call) -> Result<Reply> {
    let names =
        if call.arguments.is_empty() { Device::names().map(Into::into).collect() } else { call.arguments.to_vec() };
    let devices: Vec<Device> =
        names.iter().map(|name| name.parse().map_err(|error| anyhow!("{error}"))).try_collect()?;
    let job = session.job()?;
    let work = move |compiler: &mut tfx_compile::Compiler, mut watcher: TaskContext| {
        let each = devices.into_iter().map(|device| {
            match compiler.run(&Job { device: device.clone(), ..job.clone() }, watcher.reborrow()) {
                Err(Error::Cancelled) => Err(Error::Cancelled),
                outcome => Ok((device, outcome)),
            }
        });
        each.collect()
    };
    Ok(session.inquire("compiling for each device", work, |session, outcomes: Vec<_>| Ok(report(session, &outcomes))))
}

fn report(session: &Session, outcomes: &[(Device, Result<Compilation, Error>)]) -> Report {
    let each = outcomes.iter().map(|(device, outcome)| match outcome {
        Ok(compilation) => {
            let mut figures = json!(Footprint::of(compilation, device));
            (figures["device"], figures["micros"]) =
                (json!(device.to_string()), json!(compilation.timeline.xla_micros()));
            figures
        }
        Err(error) => json!({ "device": device.to_string(), "error": error.to_string() }),
    });
    let devices = each.collect_vec();
    let row = |figures: &Value| {
        let cell = |key: &str, show: fn(u64) -> String| figures[key].as_u64().map_or("-".into(), show);
        let [instructions, fusions, calls] =
            ["instructions", "fusions", "library_calls"].map(|key| cell(key, |count| count.to_string()));
        let fits = figures["fits"].as_bool().map_or("", |fits| if fits { "yes" } else { "no" });
        let name = figures["device"].as_str().unwrap_or_default().into();
        [
            name,
            cell("micros", duration),
            instructions,
            fusions,
            calls,
            cell("peak_bytes", size),
            cell("padding_bytes", size),
            fits.into(),
        ]
    };
    let heading =
        ["device", "compile", "instrs", "fusions", "lib calls", "memory", "padding", "fits"].map(String::from);
    let layout = std::array::from_fn(|column| if column == 0 { ('<', theme::STRONG) } else { ('>', theme::PLAIN) });
    let is_finding = devices.iter().any(|figures| figures["fits"] == false || figures["error"].is_string());
    let mut page = Page { is_finding, ..Page::new("Compare") };
    page.section(&session.function().name, table(layout, [heading].into_iter().chain(devices.iter().map(row))));
    for (device, outcome) in outcomes {
        outcome.as_ref().err().into_iter().for_each(|error| page.close(format!("{device}: {error}")));
    }
    outcomes
        .iter()
        .find_map(|(device, _)| device.caveat())
        .into_iter()
        .for_each(|caveat| page.close(format!("For a card, {caveat}.")));
    Report::page(page, json!({ "devices": devices }))
}
