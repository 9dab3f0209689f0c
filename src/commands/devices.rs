//! `:device` and `:compare`.

use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde::Serialize;
use tfx_compile::{Device, Goal};
use tfx_ir::text::{duration, size};
use tfx_ir::{Diagnostic, Kind};
use tfx_session::{Compile, Delegate, Footprint, Headroom, Stage};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::colour;
use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::report::Report;

/// What `:compare` takes when it is given no device.
const COMPARED: [&str; 3] = ["cpu", "cuda:a100", "cuda:h100"];

#[derive(Serialize)]
struct DeviceJson {
    device: Option<String>,
}

#[derive(Serialize)]
struct CompareJson<'a> {
    devices: &'a [Figures],
}

#[derive(Default, Serialize)]
struct Figures {
    #[serde(flatten)]
    footprint: Option<Footprint>,
    #[serde(flatten)]
    headroom: Option<Headroom>,
    device: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    micros: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub fn device(context: &mut Context, call: &Call) -> Result<Report> {
    let names_delegate = call.get(0).is_some_and(|name| Delegate::named(name).is_some());
    if context.target().subgraph().is_some() || names_delegate && context.stage().base_stage() == Stage::TFLITE {
        return delegate(context, call);
    }
    if call.forced || call.get(0).is_some() {
        let device = call.get(0).map(str::parse).transpose()?;
        context.change_backend(|backend| backend.chosen_device = device);
    }
    let device = context.target().is_compiled().then(|| context.choices.backend.device().to_string());
    let message = device.as_ref().map_or("it is shown as it was dumped".into(), |name| format!("compiling for {name}"));
    context.note(message, DeviceJson { device })
}

/// The device of a TensorFlow Lite model.
fn delegate(context: &mut Context, call: &Call) -> Result<Report> {
    if call.forced || call.get(0).is_some() {
        let unknown = |name| anyhow!("TensorFlow Lite has no device `{name}`. Choose from `gpu` and `xnnpack`");
        let delegate = call.get(0).map(|name| Delegate::named(name).ok_or_else(|| unknown(name))).transpose()?;
        context.change_backend(|backend| backend.delegate = delegate);
        if delegate == Some(Delegate::Gpu) && context.output == Output::Screen {
            return colour::by_partition(context, call);
        }
    }
    let device = context.choices.backend.delegate.map(|delegate| delegate.to_string());
    let message = device.as_ref().map_or("no delegate is chosen".into(), |name| format!("placing its ops for {name}"));
    context.note(message, DeviceJson { device })
}

pub fn compare(context: &mut Context, call: &Call) -> Result<Report> {
    let devices: Vec<Device> = match call.arguments {
        [] => COMPARED.into_iter().map(str::parse).try_collect()?,
        names => names.iter().map(|name| name.parse()).try_collect()?,
    };
    context.if_outdated("the comparison stopped, since you changed what is compiled");
    let all: Vec<Figures> = devices.iter().map(|device| figures(context, device)).try_collect()?;
    let does_not_fit = |each: &Figures| each.footprint.as_ref().is_some_and(|footprint| footprint.fits == Some(false));
    let report = context.report(|| page(context, &devices, &all), || CompareJson { devices: &all })?;
    Ok(report.finding_if(all.iter().any(|each| each.error.is_some() || does_not_fit(each))))
}

/// One device's failure does not stop the others.
fn figures(context: &Context, device: &Device) -> Result<Figures, Diagnostic> {
    let blank = Figures { device: device.to_string(), ..Figures::default() };
    let record = context.task.need(&Compile::new(&context.choices.target_on(device.clone()), Goal::Compiled));
    match record.and_then(|record| Ok((record.outcome.clone()?, record))) {
        Ok((compiled, record)) => Ok(Figures {
            footprint: record.footprint(context.task).cloned(),
            headroom: record.footprint(context.task).and_then(|each| Headroom::of(each, device, record.is_tensorflow)),
            micros: Some(compiled.compilation.timeline.xla_micros()),
            ..blank
        }),
        Err(error) if matches!(error.kind, Kind::Cancelled | Kind::FileChanged) => Err(error),
        Err(error) => Ok(Figures { error: Some(error.worded(context.wording())), ..blank }),
    }
}

fn page(context: &Context, devices: &[Device], all: &[Figures]) -> Page {
    let row = |figures: &Figures| {
        let cell =
            |show: fn(&Footprint) -> Option<String>| figures.footprint.as_ref().and_then(show).unwrap_or("-".into());
        [
            figures.device.clone(),
            figures.micros.map_or("-".into(), duration),
            cell(|footprint| Some(footprint.instructions.to_string())),
            cell(|footprint| Some(footprint.fusions.to_string())),
            cell(|footprint| Some(footprint.library_calls.to_string())),
            cell(|footprint| footprint.peak_bytes.map(size)),
            cell(|footprint| Some(size(footprint.padding_bytes))),
            figures.headroom.map(Headroom::cell).unwrap_or_default(),
        ]
    };
    let heading =
        ["device", "compile", "instrs", "fusions", "lib calls", "memory", "padding", "headroom"].map(String::from);
    let layout = std::array::from_fn(|column| if column == 0 { ('<', theme::STRONG) } else { ('>', theme::PLAIN) });
    let mut page = Page::new("Compare");
    page.section(&context.choices.unit().name, table(layout, [heading].into_iter().chain(all.iter().map(row))));
    for Figures { device, error, headroom, .. } in all {
        if let Some(remark) = error.clone().or_else(|| Some(headroom.as_ref()?.warning()? + ".")) {
            page.remark(format!("{device}: {remark}"));
        }
    }
    if let Some(caveat) = devices.iter().find_map(Device::caveat) {
        page.remark(format!("For a card, {caveat}."));
    }
    page
}
