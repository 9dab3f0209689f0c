//! What must hold of any drawing, checked cell by cell.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::AtomicBool;

use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tfx_layout::{Drawing, Focus, Folded, Graph, Node, Operand, Options, Point, Role, Wire};

fn graphs() -> impl Strategy<Value = Graph> {
    let operand = (0..1000usize, 0..10u8, prop::option::weighted(0.85, 0..5usize));
    let operands =
        prop_oneof![9 => prop::collection::vec(operand.clone(), 0..3), 1 => prop::collection::vec(operand, 0..14)];
    prop::collection::vec(("([ab]/){0,2}", 1..30usize, operands), 0..70).prop_map(|nodes| {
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
                        1..4 => pick % index.max(1),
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
    let mut left: HashSet<Point> = wire.segments.iter().copied().flat_map(cells).collect();
    let mut pending = vec![wire.upper[0].1];
    while let Some(point) = pending.pop() {
        if left.remove(&point) {
            pending.extend(
                wire.segments.iter().filter(|&&segment| cells(segment).contains(&point)).copied().flat_map(cells),
            );
        }
    }
    left.is_empty()
}

fn check(graph: &Graph, options: &Options) {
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
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn boxes_stand_apart_and_each_wire_joins_its_own(graph in graphs(), all_open: Option<bool>, focus in 0..8usize, width in prop::option::of(0..250usize)) {
        let focus = match focus {
            0 => Focus::Around(5, 2),
            1 => Focus::Between(3, 20),
            _ => Focus::Whole,
        };
        check(&graph, &Options { all_open, focus, width, ..Options::default() });
    }
}

#[test]
fn a_chain_takes_three_lines_a_box_and_a_fan_fills_the_window() {
    let size = |read: fn(usize) -> usize, width| {
        let node = |index: usize| Node {
            name: format!("n{index}"),
            op: "x".repeat(20),
            operands: (index > 0).then(|| Operand { node: read(index), port: Some(0) }).into_iter().collect(),
            results: vec!["f32[8]".into()],
            ..Node::default()
        };
        let graph = Graph { name: "g".into(), nodes: (0..25).map(node).collect(), brief: None };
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
