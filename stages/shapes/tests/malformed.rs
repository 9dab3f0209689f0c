//! Every op, with operands and attributes that make no sense.

use std::collections::BTreeMap;

use fastrand::Rng;
use prost::Message;
use tfx_model::{DType, Model, OpenOptions, Shape, Value, ops};
use tfx_proto::tensorflow::attr_value::{ListValue, Value as Attr};
use tfx_proto::tensorflow::{AttrValue, GraphDef, NodeDef, OpDef, VersionDef};
use tfx_shapes::{Inference, Settings, Subgraph};

const NUMBERS: [i64; 14] = [0, 0, 1, 1, 1, 2, 2, 3, -1, -2, 300, i32::MAX as i64, i64::MAX, i64::MIN];
const WORDS: [&str; 9] = ["", "SAME", "VALID", "EXPLICIT", "NHWC", "NCHW", "NCHW_VECT_C", "ab,...b->é", "a.,b->ab"];

fn numbers(rng: &mut Rng) -> Vec<i64> {
    (0..rng.usize(..6)).map(|_| rng.choice(NUMBERS).unwrap()).collect()
}

fn node(name: usize, op: &str, input: Vec<String>, attrs: Vec<(&str, Attr)>) -> NodeDef {
    let attr = attrs.into_iter().map(|(name, value)| (name.into(), AttrValue { value: Some(value) })).collect();
    NodeDef { name: format!("n{name}"), op: op.into(), input, attr, ..NodeDef::default() }
}

fn source(rng: &mut Rng, name: usize) -> NodeDef {
    let dtype = ("dtype", Attr::Type(DType::I64.number()));
    if rng.bool() {
        return node(
            name,
            "Placeholder",
            vec![],
            vec![dtype, ("shape", Attr::Shape(Shape::of(&numbers(rng)).to_proto().into()))],
        );
    }
    let dims: Vec<i64> = (0..rng.choice([0, 0, 1, 1, 1, 2]).unwrap()).map(|_| rng.i64(0..5)).collect();
    let bytes = (0..dims.iter().product()).flat_map(|_| rng.choice(NUMBERS).unwrap().to_le_bytes()).collect();
    let value = Value { dtype: DType::I64, dims, bytes }.to_proto();
    node(name, "Const", vec![], vec![dtype, ("value", Attr::Tensor(Box::new(value)))])
}

fn misuse(rng: &mut Rng, name: usize, op: &OpDef, sources: usize) -> NodeDef {
    let attrs = op.attr.iter().filter_map(|attr| {
        let value = match attr.r#type.as_str() {
            _ if rng.u8(..8) == 0 => return None,
            "int" => Attr::I(rng.choice(NUMBERS).unwrap()),
            "bool" => Attr::B(rng.bool()),
            "string" => Attr::S(rng.choice(WORDS).unwrap().into()),
            "type" => Attr::Type(DType::I64.number()),
            "shape" => Attr::Shape(Shape::of(&numbers(rng)).to_proto().into()),
            _ => Attr::List(Box::new(ListValue {
                i: numbers(rng),
                r#type: vec![DType::I64.number(); rng.usize(..3)],
                shape: vec![Shape::of(&numbers(rng)).to_proto(); rng.usize(..3)],
                ..ListValue::default()
            })),
        };
        Some((attr.name.as_str(), value))
    });
    let attrs = attrs.collect();
    let operands = 0..(op.input_arg.len() + rng.choice([0, 1, 1, 1, 1, 3]).unwrap()).saturating_sub(1);
    let input =
        operands.map(|_| format!("n{}", if rng.u8(..6) == 0 { rng.usize(..name) } else { rng.usize(..sources) }));
    node(name, &op.name, input.collect(), attrs)
}

#[test]
fn no_node_makes_a_rule_panic() {
    const SOURCES: usize = 300;
    for seed in 0..4 {
        let rng = &mut Rng::with_seed(seed);
        let mut nodes: Vec<NodeDef> = (0..SOURCES).map(|name| source(rng, name)).collect();
        for _ in 0..10 {
            for op in ops::all().filter(|op| op.name != "Placeholder") {
                nodes.push(misuse(rng, nodes.len(), op, SOURCES));
            }
        }
        let versions = Some(VersionDef { producer: 1000, ..VersionDef::default() });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, GraphDef { node: nodes, versions, ..GraphDef::default() }.encode_to_vec()).unwrap();
        let model = Model::open(file.path(), &OpenOptions::default()).unwrap();
        let subgraph = Subgraph::new(&model, model.main(), &Settings::default(), &BTreeMap::new(), &[]).unwrap();
        assert!(Inference::new(&model, 0, subgraph.input_infos()).mismatches().count() > 100);
    }
}
