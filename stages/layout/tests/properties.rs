//! What must hold of any drawing, checked cell by cell.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::AtomicBool;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use tfx_layout::{Drawing, Focus, Folded, Graph, MOST_LANES, Node, Operand, Options, Point, Role, Wire};

/// `far` of 10 operands come from far before.
fn graphs(nodes: std::ops::Range<usize>, far: u8) -> impl Strategy<Value = Graph> {
    let operand = (0..1000usize, 0..10u8, prop::option::weighted(0.85, 0..5usize));
    let operands =
        prop_oneof![9 => prop::collection::vec(operand.clone(), 0..3), 1 => prop::collection::vec(operand, 0..14)];
    prop::collection::vec(("([ab]/){0,2}", 1..30usize, operands), nodes).prop_map(move |nodes| {
        let count = nodes.len();
        let each = nodes.into_iter().enumerate().map(|(index, (scope, width, operands))| Node {
            name: format!("{scope}n{index}"),
            op: "x".repeat(width),
            role: if operands.is_empty() && width % 3 == 0 { Role::Inlined("constant".into()) } else { Role::Plain },
            // Mostly from just before, sometimes from far before, and sometimes from anywhere, which makes cycles.
            operands: operands
                .into_iter()
                .map(|(pick, reach, port)| {
                    let node = match reach {
                        0 => pick % count,
                        _ if reach <= far => pick % index.max(1),
                        _ => index.saturating_sub(1 + pick % 3),
                    };
                    Operand { node, port }
                })
                .collect(),
            results: (0..5).map(|port| "t".repeat(width * port % 23)).collect(),
            ..Node::default()
        });
        Graph { name: "g".into(), nodes: each.collect(), brief: None }
    })
}

fn cells([a, b]: [Point; 2]) -> impl Iterator<Item = Point> {
    (a.x..=b.x).cartesian_product(a.y..=b.y).map(|(x, y)| Point { x, y })
}

fn is_connected(wire: &Wire) -> bool {
    let holds = |[a, b]: [Point; 2], cell: Point| (a.x..=b.x).contains(&cell.x) && (a.y..=b.y).contains(&cell.y);
    let meet = |[a, b]: [Point; 2], [c, d]: [Point; 2]| a.x <= d.x && c.x <= b.x && a.y <= d.y && c.y <= b.y;
    let (mut pending, mut left): (Vec<_>, Vec<_>) =
        wire.segments.iter().copied().partition(|&segment| holds(segment, wire.upper[0].1));
    while let Some(segment) = pending.pop() {
        pending.extend(left.extract_if(.., |other| meet(segment, *other)));
    }
    left.is_empty()
}

fn check(graph: &Graph, options: &Options) -> Drawing {
    let drawing = Drawing::new(Folded::new(graph, options), &AtomicBool::new(false)).unwrap();
    let mut covered = HashSet::new();
    for rect in &drawing.boxes {
        let corners = [Point { x: rect.x, y: rect.y }, Point { x: rect.right(), y: rect.bottom() }];
        assert!(cells(corners).all(|cell| covered.insert(cell)), "boxes overlap");
        assert!(rect.x >= 0 && rect.right() < drawing.size.x && rect.bottom() < drawing.size.y);
    }
    let mut written = HashSet::new();
    for (block, port, label) in drawing.wires.iter().flat_map(|wire| &wire.upper) {
        let end = port.x + if label.is_empty() { 0 } else { 2 + label.chars().count() as i32 };
        assert!(end < drawing.boxes[*block].right(), "a label leaves its border");
        assert!((port.x..=end).all(|x| written.insert(Point { x, y: port.y })), "a label is covered");
    }

    let mut drawn = BTreeSet::new();
    // By cell and direction, the wire that goes on from there, and where it lands in that column.
    let mut used: HashMap<(Point, bool), (usize, Option<usize>)> = HashMap::new();
    for (index, wire) in drawing.wires.iter().enumerate() {
        assert!(is_connected(wire));
        let ends =
            wire.upper.iter().map(|(_, end, _)| *end).chain(wire.lower.iter().map(|(_, end)| *end)).collect_vec();
        for &[a, b] in &wire.segments {
            assert!(a.x <= b.x && a.y <= b.y && (a.x == b.x || a.y == b.y));
            assert!(
                cells([a, b]).all(|cell| ends.contains(&cell) || !covered.contains(&cell)),
                "a wire runs through a box"
            );
            let landing = wire.lower.iter().find(|(_, end)| *end == b).map(|(block, _)| *block);
            for cell in cells([a, b]) {
                let (other, its_landing) = *used.entry((cell, a.x == b.x)).or_insert((index, landing));
                assert!(other == index || landing.is_some() && landing == its_landing, "two wires run together");
            }
        }
        for ((upper, top, _), (lower, bottom)) in wire.upper.iter().cartesian_product(&wire.lower) {
            let [above, below] = [upper, lower].map(|&block| drawing.boxes[block]);
            assert!(above.contains(*top) && top.y == above.bottom() && below.contains(*bottom) && bottom.y == below.y);
            let (from, to) = if wire.flavour.goes_back { (lower, upper) } else { (upper, lower) };
            drawn.insert((*from, *to, wire.flavour.is_control));
        }
    }
    for cut in &drawing.cuts {
        drawn.insert((cut.ends().0, cut.ends().1, cut.flavour.is_control));
        for (here, there, arrow) in [(cut.upper, cut.lower, '↓'), (cut.lower, cut.upper, '↑')] {
            let mut stubs = drawing.stub_lines(here);
            assert!(stubs.any(|(stub, text)| text.starts_with(arrow) && stub.others.contains(&there)), "no stub");
        }
    }
    for (block, rect) in drawing.boxes.iter().enumerate() {
        assert_eq!(rect.height as usize, 3 + drawing.folded.blocks[block].notes.len() + drawing.stubs[block].len());
        assert!(drawing.stub_lines(block).all(|(_, text)| text.chars().count() as i32 + 4 <= rect.width));
    }
    check_sight(&drawing);
    let block = |node: usize| drawing.folded.blocks.iter().position(|block| block.nodes.contains(&node));
    let edges = graph.nodes.iter().enumerate().flat_map(|(user, node)| {
        node.operands
            .iter()
            .filter_map(move |operand| Some((block(operand.node)?, block(user)?, operand.port.is_none())))
    });
    assert_eq!(drawn, edges.filter(|(from, to, _)| from != to).collect());
    let within = graph.within(options.focus);
    assert!(
        (0..graph.nodes.len()).all(|node| !within[node] || drawing.folded.block_of[node].is_some()),
        "a node is lost"
    );
    drawing
}

/// Each part of a wire is found by a look at the lines that it is in.
fn check_sight(drawing: &Drawing) {
    for top in (0..drawing.size.y).step_by(37) {
        let lines = top..=top + 20;
        let found: HashMap<_, _> = drawing.stretches(lines.clone()).map(|each| (each.index, each)).collect();
        for (index, wire) in drawing.wires.iter().enumerate() {
            // The cell in which a wire lands is drawn as its end.
            for segment in wire.segments.iter().filter(|[a, b]| a.y <= *lines.end() && b.y >= top) {
                let lands = wire.lower.iter().any(|end| end.1 == segment[1] && end.1.y == top);
                assert!(lands || found[&index].segments.contains(segment));
            }
            assert!(wire.upper.iter().all(|end| !lines.contains(&end.1.y) || found[&index].upper.contains(end)));
            assert!(wire.lower.iter().all(|end| !lines.contains(&end.1.y) || found[&index].lower.contains(end)));
        }
    }
}

/// Each node reads those that `read` gives.
fn graph_of(count: usize, read: impl Fn(usize) -> Vec<usize>) -> Graph {
    let node = |index: usize| Node {
        name: format!("n{index}"),
        op: "x".repeat(20),
        operands: read(index).into_iter().filter(|_| index > 0).map(|node| Operand { node, port: Some(0) }).collect(),
        results: vec!["f32[8]".into()],
        ..Node::default()
    };
    Graph { name: "g".into(), nodes: (0..count).map(node).collect(), brief: None }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn boxes_stand_apart_and_each_wire_joins_its_own(graph in graphs(0..70, 3), all_open: Option<bool>, focus in 0..8usize, width in prop::option::of(0..250usize)) {
        let focus = match focus {
            0 => Focus::Around(5, 2),
            1 => Focus::Between(3, 20),
            _ => Focus::Whole,
        };
        check(&graph, &Options { all_open, focus, width, ..Options::default() });
    }
}

#[test]
fn the_same_holds_in_a_crowd() {
    let mut runner = TestRunner::deterministic();
    let cuts = [None, Some(80)].map(|width| {
        let graph = graphs(150..170, 5).new_tree(&mut runner).unwrap().current();
        check(&graph, &Options { all_open: Some(true), width, ..Options::default() }).cuts.len()
    });
    assert!(cuts.iter().all(|&cuts| cuts > 0), "{cuts:?}");
}

#[test]
fn a_chain_that_is_read_back_keeps_its_wires_until_they_are_a_crowd() {
    let drawn = |half: usize| {
        let read = |index: usize| [index.saturating_sub(1)].into_iter().chain((index > half).then(|| 2 * half - index));
        check(&graph_of(2 * half + 1, |index| read(index).collect()), &Options::default())
    };
    assert!(drawn(MOST_LANES).cuts.is_empty());
    let crowded = drawn(100);
    // The wire from node i passes 199 - 2i rows, which are fewer than 32 from node 84 on.
    assert_eq!(
        crowded.cuts.iter().map(|cut| cut.ends()).sorted().collect_vec(),
        (0..84).map(|i| (i, 200 - i)).collect_vec()
    );
    let lines = |block| crowded.stub_lines(block).map(|(_, text)| text).collect_vec();
    assert_eq!([lines(7), lines(193)], [["↓ to n193"], ["↑1 from n7"]]);
}

#[test]
fn arithmetic_on_weights_moves_to_its_layer_rather_than_lose_its_wires() {
    // After the input, each layer has two weights, their product, and the sum of that and the layer before.
    let read = |index: usize| match index % 4 {
        3 => vec![index - 2, index - 1],
        0 if index > 0 => vec![index - 4, index - 1],
        _ => Vec::new(),
    };
    assert_eq!(check(&graph_of(4 * 60 + 1, read), &Options::default()).cuts, []);
}

#[test]
fn wires_that_each_overlap_the_last_do_not_climb_outward() {
    let graph = graph_of(150, |index| vec![index.saturating_sub(1), index.saturating_sub(20)]);
    let drawing = check(&graph, &Options::default());
    assert!(drawing.cuts.is_empty() && drawing.size.x as usize <= 40 + 4 * MOST_LANES, "{:?}", drawing.size);
}

#[test]
fn a_chain_takes_three_lines_a_box_and_a_fan_fills_the_window() {
    let size = |read: fn(usize) -> usize, width| {
        let graph = graph_of(25, |index| vec![read(index.max(1))]);
        let folded = Folded::new(&graph, &Options { width: Some(width), ..Options::default() });
        Drawing::new(folded, &AtomicBool::new(false)).unwrap().size
    };
    assert_eq!(size(|index| index - 1, 80).y, 25 * 3);
    for width in [80, 160, 240] {
        // A box is 29 columns wide, and the wire that feeds the rows runs beside them.
        assert!((width - 36..=width).contains(&(size(|_| 0, width).x as usize)), "{width}");
    }
}

#[test]
fn a_layout_can_be_cancelled() {
    let graph = Graph { nodes: vec![Node::default()], ..Graph::default() };
    assert!(Drawing::new(Folded::new(&graph, &Options::default()), &AtomicBool::new(true)).is_none());
}
