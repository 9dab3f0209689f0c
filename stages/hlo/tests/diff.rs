//! What makes a diff, and what never does, on seeded random modules.

use fastrand::Rng;
use tfx_hlo::{Diff, Module, Row};

#[derive(Clone)]
struct Made {
    opcode: &'static str,
    size: usize,
    literal: usize,
    attribute: usize,
    operands: Vec<usize>,
}

/// The last computation is the entry. Each can call the one before it.
fn program(rng: &mut Rng) -> Vec<Vec<Made>> {
    let instruction = |rng: &mut Rng, computation: usize, index: usize| {
        let opcode = if index < 2 {
            "parameter"
        } else {
            rng.choice(["constant", "add", "add", "multiply", if computation > 0 { "call" } else { "add" }]).unwrap()
        };
        let operands = if ["parameter", "constant"].contains(&opcode) { 0 } else { 2 };
        Made {
            opcode,
            size: rng.usize(1..3),
            literal: if index < 2 { index } else { rng.usize(..2) },
            attribute: rng.usize(..2),
            operands: (0..operands).map(|_| rng.usize(..index)).collect(),
        }
    };
    (0..rng.usize(1..4))
        .map(|computation| (0..rng.usize(3..14)).map(|index| instruction(rng, computation, index)).collect())
        .collect()
}

/// With new names and metadata, and in another order that keeps each operand before its user.
fn text(program: &[Vec<Made>], rng: &mut Rng) -> Module {
    let mut text = format!("HloModule m{}\n", rng.u8(..));
    let computations: Vec<String> = program.iter().map(|_| format!("c{}", rng.u64(..))).collect();
    for (number, body) in program.iter().enumerate() {
        text += &format!("{}{} {{\n", if number + 1 == program.len() { "ENTRY " } else { "" }, computations[number]);
        let names: Vec<String> = body.iter().map(|_| format!("%v.{}", rng.u64(..))).collect();
        let mut left: Vec<usize> = (0..body.len()).collect();
        while !left.is_empty() {
            let ready: Vec<usize> = left
                .iter()
                .copied()
                .filter(|&index| body[index].operands.iter().all(|operand| !left.contains(operand)))
                .collect();
            let index = rng.choice(ready).unwrap();
            left.retain(|&other| other != index);
            let Made { opcode, size, literal, attribute, operands } = &body[index];
            let arguments = if operands.is_empty() {
                literal.to_string()
            } else {
                operands.iter().map(|&operand| names[operand].clone()).collect::<Vec<_>>().join(", ")
            };
            let callee =
                if *opcode == "call" { format!(", to_apply={}", computations[number - 1]) } else { String::new() };
            let root = if index + 1 == body.len() { "ROOT " } else { "" };
            text += &format!(
                "  {root}{} = f32[{size}] {opcode}({arguments}), a={attribute}{callee}, metadata={{op_name=\"{}\"}}\n",
                names[index],
                rng.u8(..)
            );
        }
        text += "}\n";
    }
    Module::parse(text)
}

#[test]
fn names_metadata_and_order_make_no_diff() {
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let program = program(rng);
        let old = text(&program, rng);
        let new = text(&program, rng);
        assert!(old.problems.is_empty() && Diff::new(&old, &new, false).equal, "{}\n{}", old.text, new.text);
    }
}

#[test]
fn each_change_makes_a_diff() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let old = program(rng);
        let mut new = old.clone();
        let computation = rng.usize(..old.len());
        let index = rng.usize(2..old[computation].len());
        let changed = &mut new[computation][index];
        match rng.u8(..4) {
            0 => changed.size += 2,
            1 => changed.attribute += 2,
            _ if changed.operands.is_empty() => changed.literal += 2,
            2 => changed.opcode = "subtract",
            // The two parameters can never stand in for each other, nor for anything else.
            _ => changed.operands[0] = usize::from(changed.operands[0] == 0),
        }
        let old = text(&old, rng);
        let new = text(&new, rng);
        let diff = Diff::new(&old, &new, false);
        assert!(
            !diff.equal && diff.rows.iter().any(|row| matches!(row, Row::Changed(..))),
            "{}\n{}",
            old.text,
            new.text
        );
    }
}

#[test]
fn sharing_and_schedules_count_and_elided_constants_are_told() {
    let module = |header: &str, first: &str, second: &str, sum: &str| {
        Module::parse(format!(
            "HloModule m{header}\ne {{\n {first} = f32[99] constant({{...}})\n {second} = f32[99] constant({{...}})\n ROOT s = f32[99] add({sum})\n}}"
        ))
    };
    let diff = Diff::new(&module("", "a", "b", "a, b"), &module("", "b", "a", "a, b"), false);
    assert_eq!((diff.equal, diff.elided_constants), (true, 2));
    assert!(!Diff::new(&module("", "a", "b", "a, b"), &module("", "a", "b", "a, a"), false).equal);
    let scheduled = ", is_scheduled=true";
    assert!(!Diff::new(&module(scheduled, "a", "b", "a, b"), &module(scheduled, "b", "a", "a, b"), false).equal);
}

/// The changed rows, each with the names of its two sides.
fn changed(old: &str, new: &str) -> Vec<[String; 2]> {
    let [old, new] = [old, new].map(|body| Module::parse(format!("e {{\n x = f32[8] parameter(0)\n{body}\n}}")));
    let name =
        |module: &Module, index: Option<usize>| index.and_then(|index| Some(module.instruction(index)?.name().into()));
    let changes = Diff::new(&old, &new, false).changes.into_iter();
    changes.map(|[before, after]| [name(&old, before), name(&new, after)].map(Option::unwrap_or_default)).collect()
}

#[test]
fn only_related_instructions_are_paired() {
    let slice = |name: &str, size: usize, start: usize, op: &str| {
        format!(
            "ROOT {name} = f32[{size}] slice(x), slice={{[{start}:{}]}}, metadata={{op_name=\"{op}\"}}",
            start + size
        )
    };
    let old = slice("a", 2, 0, "f/split");
    assert_eq!(changed(&old, &slice("b", 2, 1, "f/checkpoint/split")), [["a", "b"]]);
    assert_eq!(changed(&old, &slice("b", 2, 1, "f/roll")), [["a", ""], ["", "b"]]);
    assert_eq!(changed(&old, &slice("b", 5, 0, "g/split")), [["a", ""], ["", "b"]]);
}

#[test]
fn the_compact_form_never_hides_the_change() {
    let text = |old: &str, new: &str| {
        let [old, new] = [old, new].map(|line| Module::parse(format!("e {{\n ROOT {line}\n}}")));
        Diff::new(&old, &new, false).text(None)
    };
    assert!(text("a = f32[2]{0} iota()", "a = s32[2]{0} iota()").contains("+ ROOT %a = s32[2] iota()"));
    assert!(text("a = f32[2] iota()", "a = f32[2]{0} iota()").contains("+ ROOT %a = f32[2]{0} iota()"));
    assert!(
        text("a = f32[2] iota(), backend_config=\"x\"", "b = f32[2] iota(), backend_config=\"y\"").contains("\"y\"")
    );
}
