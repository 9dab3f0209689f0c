//! What is known of one HLO instruction.

use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_hlo::{Array, Cost, Costs, Instruction, arrays, is_known, size_of};
use tfx_ir::Section;
use tfx_ir::text::{count, magnitude, size};

/// Such as `7.45 G`, or `7.45 G + ?` where a custom call or a gap in the text hides some arithmetic.
pub fn flops_text(cost: Cost) -> String {
    match (cost.is_whole(), cost.flops) {
        (true, flops) => magnitude(flops),
        (false, 0) => "unknown".into(),
        (false, flops) => format!("{} + ?", magnitude(flops)),
    }
}

pub(super) fn details(instruction: Instruction) -> Vec<Section> {
    let row = |name: &str, value: String| (name.to_owned(), value);
    let shape = instruction.shape();
    let cost = Costs::of_one(instruction.module(), instruction);
    let padded = arrays(shape).map(|array| array.padded_bytes()).fold(0, u64::saturating_add);
    let figures = [
        Some(row(instruction.opcode(), shape.into())),
        Some(row("size", if is_known(shape) { size(size_of(shape)) } else { "unknown".into() })),
        (padded > size_of(shape)).then(|| row("padded to", size(padded))),
        (cost.flops > 0 || !cost.is_whole()).then(|| row("FLOPs", flops_text(cost))),
        (cost.transcendentals > 0).then(|| row("transcendentals", magnitude(cost.transcendentals))),
        (cost.bytes > 0)
            .then(|| row("reads and writes", size(cost.bytes) + if cost.uncounted > 0 { " + ?" } else { "" })),
        instruction.computation().fusion().map(|fusion| row("fused into", fusion.name().into())),
    ];
    let op_type = instruction.metadata("op_type").unwrap_or_default();
    let source_op = instruction.metadata("op_name").map(|name| row(name, op_type.into()));
    let source_line = instruction.source().map(|source| row("line", source.to_string()));
    let literal = (instruction.opcode() == "constant").then(|| row(instruction.arguments(), String::new()));
    let attributes = instruction.attributes().filter(|(name, _)| *name != "metadata");
    vec![
        Section::new(instruction.name(), figures.into_iter().flatten()),
        Section::new("From", source_op.into_iter().chain(source_line)),
        Section::new("Layout", arrays(shape).exactly_one().ok().iter().flat_map(layout)),
        Section::new("Sharding", instruction.attribute("sharding").map(|text| (sharding(text), String::new()))),
        Section::new("Value", literal),
        Section::new("Operands", instruction.operands().map(|operand| row(operand.name(), operand.shape().into()))),
        Section::new("Users", instruction.users().map(|user| row(user.name(), user.opcode().into()))),
        Section::new("Attributes", attributes.map(|(name, value)| row(name, value.into()))),
    ]
}

#[derive(serde::Serialize)]
pub(super) struct InstructionJson<'m> {
    function: &'m str,
    node: &'m str,
    op: &'m str,
    shape: &'m str,
    source: Option<String>,
    inputs: Vec<&'m str>,
    attributes: BTreeMap<&'m str, &'m str>,
    cost: Cost,
}

pub(super) fn as_json(instruction: Instruction<'_>) -> InstructionJson<'_> {
    InstructionJson {
        function: instruction.computation().name(),
        node: instruction.name(),
        op: instruction.opcode(),
        shape: instruction.shape(),
        source: instruction.source().map(|source| source.to_string()),
        inputs: instruction.operands().map(Instruction::name).collect(),
        attributes: instruction.attributes().collect(),
        cost: Costs::of_one(instruction.module(), instruction),
    }
}

fn layout(array: &Array) -> Vec<(String, String)> {
    let order = array.minor_to_major();
    let order = match order[..] {
        [] | [_] => None,
        _ if order.iter().rev().copied().eq(0..order.len()) => Some("row-major".into()),
        _ => Some(format!("dims {} from outermost to contiguous", order.iter().rev().join(", "))),
    };
    let facts = [
        ("order", order),
        ("tiles", array.marked('T').map(|tile| tile.iter().join("×"))),
        ("memory space", array.marked('S').map(|space| space.iter().join(""))),
        (
            "dynamic",
            array
                .is_dynamic
                .then(|| if array.is_unbounded { "a size has no bound" } else { "sizes are upper bounds" }.into()),
        ),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some((name.into(), fact?))).collect()
}

fn sharding(text: &str) -> String {
    let tiles = text.strip_prefix("{devices=[").and_then(|rest| rest.split_once(']'));
    let Some(mut parts) =
        tiles.map(|(parts, _)| parts.split(',').filter_map(|part| part.parse::<usize>().ok()).collect_vec())
    else {
        return if text == "{replicated}" { "each device has it whole".into() } else { text.into() };
    };
    let copies = text
        .contains("last_tile_dim")
        .then(|| parts.pop())
        .flatten()
        .map(|copies| format!("each part on {}", count(copies, "device")));
    parts
        .iter()
        .enumerate()
        .filter(|(_, parts)| **parts > 1)
        .map(|(axis, parts)| format!("dim {axis} in {parts} parts"))
        .chain(copies)
        .join(", ")
}
