//! Drawings with more wires than there is room for.

use std::fs;

use itertools::Itertools;

use crate::support::Home;
use crate::support::graphs::{FLOAT, node, placeholder};
use crate::support::pty::Pty;

const LENGTH: usize = 100;

/// A chain, and a second one that reads it in reverse.
fn there_and_back() -> Home {
    let mut text = placeholder("there0", &[4]) + &node(&format!("back{LENGTH}"), "Neg", &["there100"], FLOAT);
    for index in 0..LENGTH {
        let (there, back) = (format!("there{index}"), format!("back{}", index + 1));
        text += &node(&format!("there{}", index + 1), "Tanh", &[&there], FLOAT);
        text += &node(&format!("back{index}"), "Sub", &[&back, &there], FLOAT);
    }
    let home = Home::without_engine();
    home.write("m.pbtxt", text);
    home
}

#[test]
fn a_crowd_of_wires_is_named_at_both_ends_and_no_export_loses_an_edge() {
    let home = there_and_back();
    let page = home.run(&["explore", "m.pbtxt", "-c", ":draw"]).ok();
    // The wire from `there{i}` passes 201 - 2i rows, which are fewer than 32 from 85 on.
    for index in 0..85 {
        assert!(page.contains(&format!("↓ to back{index} ")) && page.contains(&format!("↑1 from there{index} ")));
    }
    assert!(!page.contains("to back85") && page.contains("the wires of 85 long edges"), "{page}");
    assert!(page.lines().filter(|line| line.contains('│')).all(|line| line.chars().count() <= 80), "{page}");

    // One into each `Tanh`, the `Neg` and the output, and two into each `Sub`.
    let edges = 3 * LENGTH + 2;
    assert_eq!(home.json(&["explore", "m.pbtxt", "-c", ":draw"])["edges"].as_array().unwrap().len(), edges);
    home.run(&["explore", "m.pbtxt", "-c", ":export m.svg"]).ok();
    let (dot, picture) =
        (home.run(&["ir", "m.pbtxt", "--stage", "graph_dot"]).ok(), fs::read_to_string(home.path("m.svg")).unwrap());
    assert_eq!((dot.matches(" -> ").count(), dot.matches("class=stub").count()), (edges, 85));
    assert_eq!((picture.matches("class=\"edge").count(), picture.matches("↓ to back").count()), (edges - 85, 85));
}

#[test]
fn keys_follow_an_edge_that_has_no_wire() {
    let home = there_and_back();
    let mut pty = Pty::start(&home, (80, 24), &["explore", "m.pbtxt"]);
    pty.sees("┃ ↓ to back0").sees("85 edges as ↑↓").send("jl").sees("┃ ↑1 from there0");
    pty.send("kl").sees("┃ Placeholder  there0").send("q").exits(0);
}

#[test]
fn a_long_tuples_type_is_not_repeated_for_each_reader() {
    const PARTS: usize = 2000;
    let reads = (0..PARTS).map(|index| format!("  p{index} = f32[8] get-tuple-element(all), index={index}\n")).join("");
    let home = Home::without_engine();
    let all = vec!["f32[8]"; PARTS].join(", ");
    home.write("m.hlo", format!("HloModule m\nENTRY e {{\n  all = ({all}) parameter(0)\n{reads}}}\n"));
    let drawing = home.json(&["explore", "m.hlo", "-c", ":draw"]);
    let labels = drawing["edges"].as_array().unwrap().iter().map(|edge| edge["label"].as_str().unwrap()).collect_vec();
    assert_eq!(labels, vec![format!("({}…", &all[..199]); PARTS]);
}
