//! `:quantization`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_hlo::{Cost, sum};
use tfx_ir::text::{count, elide, magnitude, printable, size};
use tfx_session::{SubgraphRef, flops_text};
use tfx_tflite::{Islands, Method, Model, Precision, Role, Share, Tensor, cost_of};
use tfx_views::text::table;
use tfx_views::{Page, theme};

use super::places::{Place, Places};
use crate::commands::command::Call;
use crate::commands::context::{Context, Output};
use crate::commands::hlo::cost::listing::{Lines, and_more};
use crate::commands::hlo::memory::page::ended;
use crate::commands::report::Report;

/// A printed page has no more islands than this, nor more ops in each. The screen and the JSON have all.
const PRINTED: usize = 12;
const PRINTED_WIDTH: usize = 110;

/// For the whole file, with each subgraph once.
#[derive(Serialize)]
struct Quantized {
    methods: BTreeMap<Method, usize>,
    weight_bytes: u64,
    types: Vec<Share>,
    flops: u64,
    islands: Vec<Island>,
    other_conversions: Vec<Member>,
}

#[derive(Serialize)]
struct Island {
    subgraph: String,
    #[serde(flatten)]
    cost: Cost,
    /// The floats that its conversions write and read.
    converted_bytes: u64,
    ops: Vec<Member>,
    conversions: Vec<Member>,
}

#[derive(Serialize)]
struct Member {
    name: String,
    #[serde(flatten)]
    cost: Cost,
    #[serde(skip)]
    place: Place,
}

pub fn quantization(context: &mut Context, _: &Call, shown: &SubgraphRef) -> Result<Report> {
    let (model, places) = (&*shown.model, Places::around(shown));
    let precision = Precision::of(model);
    let (mut islands, mut other_conversions) = (Vec::new(), Vec::new());
    // With no integer op, all of a model is floats, and no part of it is an island.
    let has_integer_ops = precision.methods.contains_key(&Method::Integer);
    for (index, subgraph) in model.subgraphs.iter().enumerate() {
        context.task.check()?;
        let member = |&op: &usize| Member {
            name: places.name((index, op)),
            cost: cost_of(subgraph, &subgraph.ops[op]),
            place: (index, op),
        };
        let found = Islands::of(subgraph);
        other_conversions.extend(found.other_conversions.iter().map(member));
        for island in found.islands.iter().filter(|_| has_integer_ops) {
            let [ops, conversions] = [&island.ops, &island.conversions].map(|ops| ops.iter().map(member).collect_vec());
            let floats = conversions.iter().flat_map(|each| ends(model, each.place)).filter(|end| end.dtype.is_float());
            islands.push(Island {
                subgraph: places.subgraph(index).into(),
                cost: ops.iter().map(|each| each.cost).sum(),
                converted_bytes: sum(floats.filter_map(Tensor::bytes)),
                ops,
                conversions,
            });
        }
    }
    islands.sort_by_key(|island| Reverse((island.cost.flops, island.converted_bytes)));
    let quantized = Quantized {
        weight_bytes: precision.weight_bytes(),
        methods: precision.methods,
        types: precision.shares,
        flops: sum(model.subgraphs.iter().flat_map(|each| each.ops.iter().map(|op| cost_of(each, op).flops))),
        islands,
        other_conversions,
    };
    let most = if context.output == Output::Screen { usize::MAX } else { PRINTED };
    let sheet = Sheet { model, places: &places, most, width: context.view.pane_width.unwrap_or(PRINTED_WIDTH) };
    context.report(|| sheet.page(&quantized), || &quantized)
}

pub fn without_tflite(context: &mut Context, _: &Call) -> Result<Report> {
    if context.target().function().is_none() {
        bail!("`:quantization` is for TensorFlow Lite. Open a .tflite file, or a TensorFlow model to convert");
    }
    bail!(
        "`:quantization` is for TensorFlow Lite. Choose a way with `:quantize dynamic`, `float16` or `int8`, and convert \
        the function with `:stage tflite`"
    )
}

/// What a conversion reads, and what it writes.
fn ends(model: &Model, (subgraph, op): Place) -> impl Iterator<Item = &Tensor> {
    let subgraph = &model.subgraphs[subgraph];
    [subgraph.input_of(&subgraph.ops[op], 0), subgraph.output_of(&subgraph.ops[op], 0)].into_iter().flatten()
}

struct Sheet<'a> {
    model: &'a Model,
    places: &'a Places<'a>,
    most: usize,
    width: usize,
}

impl Sheet<'_> {
    fn page(&self, quantized: &Quantized) -> Page {
        let Quantized { methods, types, islands, other_conversions, .. } = quantized;
        let mut page = Page::new("Quantization");
        let has_integer_ops = methods.contains_key(&Method::Integer);
        let mut lines =
            methods.iter().map(|(&method, &ops)| Line::from(format!("  {}", told(method, ops)))).collect_vec();
        if has_integer_ops {
            let ops = count(islands.iter().map(|island| island.ops.len()).sum(), "op");
            lines.push(match islands.len() {
                0 => "  There is no island of float ops.".into(),
                number => {
                    Line::styled(format!("  Floats remain in {ops}, in {}.", count(number, "island")), theme::WARNING)
                }
            });
        }
        if methods.is_empty() {
            lines.push("  No op works on quantized tensors, or on weights of half precision.".into());
        }
        page.section(format!("The model has {} of weights", size(quantized.weight_bytes)), lines);
        page.section("Bytes by type", type_lines(types));
        for (number, island) in islands.iter().take(self.most).enumerate() {
            let share = 100.0 * island.cost.flops as f64 / quantized.flops.max(1) as f64;
            let (ops, flops) = (count(island.ops.len(), "op"), flops_text(island.cost));
            let converted = size(island.converted_bytes);
            let heading = format!("Island {}: {ops}, {flops} FLOPs ({share:.1}%), {converted} converted", number + 1);
            let members = island.ops.iter().merge_by(&island.conversions, |a, b| a.place < b.place);
            page.linked_section(heading, self.member_lines(members.collect()));
        }
        page.lines.extend(and_more(islands.len(), self.most));
        let heading = if islands.is_empty() { "Conversions" } else { "Other conversions" };
        page.linked_section(heading, self.member_lines(other_conversions.iter().collect()));
        let remarks = [
            (self.model.subgraphs.len() > 1).then_some("The figures are for all subgraphs, each once."),
            Some(
                "Weights that share a buffer count once. Activations are summed, and `:memory` shows those alive at once.",
            ),
            types
                .iter()
                .any(|share| share.has_open_size)
                .then_some("A ? marks an open size, which counts as the file starts with it."),
        ];
        page.remark(remarks.into_iter().flatten().join(" "));
        page
    }

    fn member_lines(&self, members: Vec<&Member>) -> Lines {
        let listed = || members.iter().take(self.most);
        let cells = listed().map(|&Member { name, cost, place }| {
            let result = self.places.result(*place).map(Tensor::type_text).unwrap_or_default();
            let source = ends(self.model, *place)
                .next()
                .filter(|_| self.model.subgraphs[place.0].ops[place.1].code.ends_with("QUANTIZE"));
            let types = source.map_or(result.clone(), |source| format!("{} → {result}", source.dtype));
            [figure(*cost), elide(&printable(name), self.width / 3).into(), types, "·".into()]
        });
        let lines = table([('>', theme::PLAIN), ('<', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::FAINT)], cells);
        let lines = ended(lines, listed().map(|each| self.places.origin(each.place).unwrap_or("").into()), self.width);
        let lines = lines.into_iter().zip(listed().map(|each| Some(self.places.link(each.place))));
        lines.chain(and_more(members.len(), self.most).map(|line| (line, None))).collect()
    }
}

/// An op such as `SIN` has no FLOPs, and is not free.
fn figure(cost: Cost) -> String {
    match cost.transcendentals {
        0 => flops_text(cost),
        number => format!("{} + {} transc.", flops_text(cost), magnitude(number)),
    }
}

fn told(method: Method, ops: usize) -> String {
    let (ops, tensors) = (count(ops, "op"), count(ops, "tensor"));
    match method {
        Method::Integer => format!("Integer: activations are quantized in {ops}."),
        Method::DynamicRange => format!("Dynamic range: weights are quantized in {ops}, between floats."),
        Method::WeightOnly => format!("Weights only: DEQUANTIZE unpacks {tensors} to compute in floats."),
        Method::Float16 => format!("Half precision: DEQUANTIZE widens {tensors} of weights to f32."),
    }
}

fn type_lines(types: &[Share]) -> Vec<Line<'static>> {
    let cells = types.iter().map(|share| {
        let role = match share.role {
            Role::Weights => "weights",
            Role::Scales => "scales of blocks",
            Role::Unpacked => "unpacked weights",
            Role::Activations => "activations",
        };
        let bytes =
            share.bytes.map_or("unknown".into(), |bytes| size(bytes) + if share.has_open_size { " + ?" } else { "" });
        [
            role.into(),
            bytes,
            share.dtype.to_string(),
            share.quantized.clone().unwrap_or_default(),
            format!("×{}", share.tensors),
        ]
    });
    table(
        [('<', theme::FAINT), ('>', theme::PLAIN), ('<', theme::ACCENT), ('<', theme::PLAIN), ('<', theme::FAINT)],
        cells,
    )
}
