//! Times joined with what the HLO says of each instruction, grouped and sorted. This is also the JSON.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Result, bail};
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{
    Artifact, Attribution, Bound, Cost, Costs, Instruction, LayerTime, Module, Time, Times, plain_shape, sum,
};
use tfx_ir::Versioned;
use tfx_ir::text::printable;
use tfx_model::without_calls;
use tfx_session::{OpTimes, Stage, StageText, SubgraphRef, Unit};
use tfx_tflite::{Tensor, arithmetic};
use tfx_views::Link;

use crate::commands::context::Context;
use crate::commands::hlo::cost::GROUPINGS;
use crate::commands::selection::{link_to_instruction, link_to_op};

pub const ORDERS: [&str; 3] = ["time", "flops", "bytes"];

/// How many of the groupings are for TensorFlow Lite too.
pub const OP_GROUPINGS: usize = 2;

/// The grouping that sets XLA's times beside plain TensorFlow's.
pub const LAYER: &str = "layer";

#[derive(Clone, Copy, Serialize)]
pub struct Arrangement {
    pub by: &'static str,
    #[serde(skip)]
    pub order: &'static str,
}

#[derive(Serialize)]
pub struct Table {
    pub device: String,
    /// The wall clock where it was measured, and else the sum of the rows.
    pub nanos: u64,
    /// Of one module, how many runs were traced.
    pub runs: Option<u64>,
    /// Whether the figures add up all runs, and are not those of one.
    #[serde(rename = "totals")]
    pub is_total: bool,
    #[serde(rename = "estimate")]
    pub is_estimate: bool,
    #[serde(flatten)]
    pub arrangement: Arrangement,
    pub rows: Vec<Row>,
    pub layers: Vec<LayerTime>,
    pub notes: Vec<String>,
    unprofiled_nanos: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    xnnpack_nanos: Option<u64>,
    #[serde(skip)]
    pub modules: Vec<String>,
    /// Whether the rows are ops of TensorFlow Lite, and not instructions.
    #[serde(skip)]
    pub is_tflite: bool,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub name: String,
    pub module: String,
    /// `None` if the profile has no HLO for it, or if a group has several.
    opcode: Option<String>,
    pub nanos: u64,
    pub calls: u64,
    /// In all its calls. `None` where that is not known.
    pub flops: Option<u64>,
    pub bytes: Option<u64>,
    pub flops_per_second: Option<u64>,
    pub bytes_per_second: Option<u64>,
    pub bound: Option<Bound>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub instructions: usize,
    #[serde(skip)]
    pub short_module: String,
    #[serde(skip)]
    op: Option<String>,
    #[serde(skip)]
    pub shape: String,
    #[serde(skip)]
    pub link: Option<Link>,
}

impl Default for Arrangement {
    fn default() -> Self {
        Self { by: GROUPINGS[0], order: ORDERS[0] }
    }
}

impl Arrangement {
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut arrangement = Self::default();
        for word in words {
            let is_word = |each: &&str| each == word;
            match (GROUPINGS.into_iter().chain([LAYER]).find(is_word), ORDERS.into_iter().find(is_word)) {
                (Some(by), _) => arrangement.by = by,
                (_, Some(order)) => arrangement.order = order,
                _ => bail!(
                    "`:time` groups by instruction, opcode, op, line or layer, and sorts by time, flops or bytes, not \
                     `{word}`"
                ),
            }
        }
        Ok(arrangement)
    }
}

impl Table {
    /// Each module is a unit of the input, with its times on the same device.
    pub fn of(
        context: &Context,
        modules: &[(usize, Versioned<Times>)],
        arrangement: Arrangement,
        is_total: bool,
    ) -> Result<Self> {
        let Some((_, first)) = modules.first() else { bail!("there are no times") };
        if arrangement.by == LAYER && first.layers.is_empty() {
            bail!("only `:profile` of a TensorFlow model has layers. `:time op` groups by the ops of the source");
        }
        let (mut rows, units) = (Vec::new(), context.choices.input().units());
        for (unit, times) in modules {
            let target = context.choices.target_of(*unit);
            let module = match target.as_dumped().is_none_or(|dump| dump.has(Artifact::OptimizedText)) {
                true => context.task.need(&StageText::plain(&target, Stage::OPTIMIZED_HLO))?.module().cloned(),
                false => None,
            };
            let runs = if is_total { 1 } else { times.runs.unwrap_or(1).max(1) };
            rows.extend(kernels(&module.unwrap_or_default(), &units[*unit], times, runs));
            context.task.check()?;
        }
        let runs = first.runs.filter(|_| modules.len() == 1);
        let wall = first.wall_nanos.filter(|_| !is_total).and_then(|nanos| nanos.checked_div(runs?));
        Ok(Self {
            device: first.device.clone(),
            nanos: wall.unwrap_or_else(|| sum(rows.iter().map(|row| row.nanos))),
            runs: runs.filter(|_| !first.is_estimate),
            is_total: is_total || runs.is_none() && !first.is_estimate,
            is_estimate: first.is_estimate,
            arrangement,
            rows: arranged(rows, arrangement),
            layers: first.layers.clone(),
            notes: first.notes.clone(),
            unprofiled_nanos: first.unprofiled_nanos,
            modules: modules.iter().map(|(unit, _)| units[*unit].short_name.clone()).collect(),
            is_tflite: false,
            xnnpack_nanos: None,
        })
    }

    /// For the ops of a TensorFlow Lite model.
    pub fn of_ops(times: &OpTimes, arrangement: Arrangement) -> Result<Self> {
        // An op is here what an instruction is in HLO.
        let by = if arrangement.by == "op" { GROUPINGS[0] } else { arrangement.by };
        if !GROUPINGS[..OP_GROUPINGS].contains(&by) {
            bail!("a TensorFlow Lite model has no {by}s. `:time opcode` groups its ops by their kind");
        }
        let (arrangement, runs) = (Arrangement { by, ..arrangement }, times.runs.max(1));
        let subgraphs = times.subgraphs();
        let rows =
            times.ops.iter().map(|&(index, op, time)| op_row(&subgraphs[index], op, time, runs, times.is_resized));
        let rows = arranged(rows.collect(), arrangement);
        Ok(Self {
            device: "cpu".into(),
            // The wall clock under LiteRT's profiler is mostly the profiler's own.
            nanos: sum(rows.iter().map(|row| row.nanos)),
            runs: Some(runs),
            is_total: false,
            is_estimate: false,
            arrangement,
            layers: Vec::new(),
            notes: times.notes.clone(),
            unprofiled_nanos: Some(times.unprofiled_nanos),
            modules: vec![times.of.name.clone()],
            is_tflite: true,
            xnnpack_nanos: times.xnnpack_nanos,
            rows,
        })
    }

    /// Of the rows that `is_counted` takes.
    pub fn nanos_of(&self, is_counted: impl Fn(&Row) -> bool) -> u64 {
        sum(self.rows.iter().filter(|row| is_counted(row)).map(|row| row.nanos))
    }
}

/// The work of one call. `None` where the time is not that of the work: a loop's body has rows of its own, and an
/// asynchronous op works between its start and its end.
fn work<'m>(costs: &Costs<'m>, each: Instruction<'m>, times: &Times) -> Option<Cost> {
    let is_timed = |inner: Instruction| times.by_instruction.contains_key(inner.name());
    let has_timed_body = each.opcode() != "fusion" && each.callees().any(|(_, body)| body.instructions().any(is_timed));
    let is_asynchronous = each.opcode().ends_with("-start") || each.opcode().ends_with("-done");
    (!has_timed_body && !is_asynchronous).then(|| costs.instruction(each))
}

fn kernels(module: &Module, unit: &Unit, times: &Times, runs: u64) -> Vec<Row> {
    let costs = Costs::per_run(module);
    let attribution = Attribution::of(module, &costs);
    let ops = costs.lenders(|each| each.metadata("op_name").is_some());
    let outside_fusions = module.computations().filter(|each| each.fusion().is_none());
    let by_name: HashMap<&str, Instruction> =
        outside_fusions.flat_map(|each| each.instructions()).map(|each| (each.name(), each)).collect();
    let row = |(name, time): (&String, &Time)| {
        let each = by_name.get(name.as_str()).copied();
        let cost = each.and_then(|each| work(&costs, each, times)).map(|cost| cost.times(time.calls));
        let cost = cost.filter(|cost| !cost.has_overflowed());
        let line = each.and_then(|each| attribution.place(each).line.clone());
        let op = each.and_then(|each| ops[each.index]?.instruction.metadata("op_name"));
        Row {
            name: name.clone(),
            module: unit.name.clone(),
            short_module: unit.short_name.clone(),
            opcode: each.map(|each| each.opcode().into()),
            nanos: time.nanos / runs,
            calls: (time.calls.saturating_add(runs / 2) / runs).max(1),
            flops: cost.filter(|cost| cost.is_whole()).map(|cost| cost.flops / runs),
            bytes: cost.filter(|cost| cost.uncounted == 0).map(|cost| cost.bytes / runs),
            flops_per_second: None,
            bytes_per_second: None,
            bound: time.bound,
            line: line.as_ref().map(|line| line.line),
            file: line.map(|line| line.file),
            instructions: 1,
            op: op.map(without_calls),
            shape: each.map(|each| plain_shape(each.shape())).unwrap_or_default(),
            link: each.map(|each| link_to_instruction(Stage::OPTIMIZED_HLO, each)),
        }
    };
    times.by_instruction.iter().map(row).collect()
}

/// The file's shapes do not hold once an input is resized.
fn op_row(of: &SubgraphRef, index: usize, time: Time, runs: u64, is_resized: bool) -> Row {
    let (subgraph, op) = (of.subgraph(), &of.subgraph().ops[index]);
    let flops = arithmetic(subgraph, op).filter(|_| !is_resized);
    Row {
        name: printable(&subgraph.op_name(index)).into(),
        module: of.name.clone(),
        short_module: of.name.clone(),
        opcode: Some(printable(&op.code).into()),
        nanos: time.nanos / runs,
        calls: (time.calls.saturating_add(runs / 2) / runs).max(1),
        flops: flops.and_then(|flops| Some(flops.checked_mul(time.calls)? / runs)),
        instructions: 1,
        shape: subgraph.output_of(op, 0).map(Tensor::type_text).unwrap_or_default(),
        link: Some(link_to_op(of, index)),
        ..Row::default()
    }
}

/// The slowest of the rows stands for them. The rates are those of the rows whose work is known.
fn merged(name: String, rows: Vec<Row>) -> Option<Row> {
    let total = |figure: fn(&Row) -> Option<u64>| {
        let known = rows.iter().filter_map(|row| Some((figure(row)?, row.nanos)));
        let total = known.reduce(|a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1)));
        let rate = total.filter(|(_, nanos)| *nanos > 0).map(|(work, nanos)| (work as f64 * 1e9 / nanos as f64) as u64);
        (total.map(|(work, _)| work), rate)
    };
    let ((flops, flops_per_second), (bytes, bytes_per_second)) = (total(|row| row.flops), total(|row| row.bytes));
    let (nanos, calls) = (sum(rows.iter().map(|row| row.nanos)), sum(rows.iter().map(|row| row.calls)));
    let opcode = rows.iter().map(|row| &row.opcode).all_equal_value().ok().cloned().flatten();
    let bound = rows.iter().map(|row| row.bound).all_equal_value().ok().flatten();
    let (instructions, has_one_line) = (rows.len(), rows.iter().map(|row| (&row.file, row.line)).all_equal());
    let slowest = rows.into_iter().max_by(|a, b| (a.nanos, &b.name).cmp(&(b.nanos, &a.name)))?;
    let (file, line) = if has_one_line { (slowest.file.clone(), slowest.line) } else { (None, None) };
    let row = Row { name, opcode, nanos, calls, bound, file, line, instructions, ..slowest };
    Some(Row { flops, bytes, flops_per_second, bytes_per_second, ..row })
}

fn arranged(rows: Vec<Row>, Arrangement { by, order }: Arrangement) -> Vec<Row> {
    let name = |row: &Row| match by {
        "opcode" => row.opcode.clone().unwrap_or("(not in the HLO)".into()),
        "op" => row.op.clone().unwrap_or("(no source op)".into()),
        "line" => row.place().unwrap_or("(no source line)".into()),
        _ => row.name.clone(),
    };
    let groups = rows.into_iter().into_group_map_by(|row| (row.module.clone(), name(row)));
    let rows = groups.into_iter().filter_map(|((_, name), rows)| merged(name, rows)).map(|row| match row.place() {
        Some(place) if by == "line" => Row { link: Some(Link::new("source", [&place])), ..row },
        _ => row,
    });
    let figure = |row: &Row| match order {
        "flops" => row.flops,
        "bytes" => row.bytes,
        _ => None,
    };
    rows.sorted_by_cached_key(|row| (Reverse((figure(row), row.nanos)), row.name.clone(), row.module.clone())).collect()
}

impl Row {
    /// Such as `project/train.py:12`.
    pub fn place(&self) -> Option<String> {
        Some(format!("{}:{}", self.file.as_ref()?, self.line?))
    }
}
