//! What is known of an instruction.

use itertools::Itertools;
use tfx_hlo::{Array, Costs, Instruction, Module, arrays, size_of};
use tfx_views::text::{count, size};

use super::cost::flops;
use crate::commands::inspect::list;
use crate::report::Page;

pub fn instruction(page: &mut Page, module: &Module, instruction: Instruction) {
    let row = |name: &str, value: String| (name.to_owned(), value);
    let (shape, cost) = (instruction.shape(), Costs::of_one(module, instruction));
    let padded = arrays(shape).map(|array| array.padded_bytes()).fold(0, u64::saturating_add);
    let figures = [
        Some(row(instruction.opcode(), shape.into())),
        Some(row("size", size(size_of(shape)))),
        (padded > size_of(shape)).then(|| row("padded to", size(padded))),
        (cost.flops > 0 || cost.opaque_calls > 0).then(|| row("FLOPs", flops(cost))),
        (cost.transcendentals > 0).then(|| row("transcendentals", cost.transcendentals.to_string())),
        (cost.bytes > 0).then(|| row("reads and writes", size(cost.bytes))),
        instruction.computation().fusion().map(|fusion| row("fused into", fusion.name().into())),
    ];
    page.section(instruction.name(), list(figures.into_iter().flatten()));
    let origin = instruction
        .metadata("op_name")
        .map(|name| row(name, instruction.metadata("op_type").unwrap_or_default().into()));
    page.section(
        "From",
        list(origin.into_iter().chain(instruction.source().map(|source| row("line", source.to_string())))),
    );
    page.section("Layout", list(arrays(shape).exactly_one().ok().iter().flat_map(layout)));
    page.section("Sharding", list(instruction.attribute("sharding").map(|text| (sharding(text), String::new()))));
    let literal = (instruction.opcode() == "constant").then(|| row(instruction.arguments(), String::new()));
    page.section("Value", list(literal));
    page.section("Operands", list(instruction.operands().map(|operand| row(operand.name(), operand.shape().into()))));
    page.section("Users", list(instruction.users().map(|user| row(user.name(), user.opcode().into()))));
    page.section(
        "Attributes",
        list(
            instruction
                .attributes()
                .filter(|(name, _)| *name != "metadata")
                .map(|(name, value)| row(name, value.into())),
        ),
    );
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
        ("dynamic", array.is_dynamic.then(|| "sizes are upper bounds".into())),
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
