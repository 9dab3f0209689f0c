//! Shape rules, on graphs of registered ops with any operands and attributes.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use prost::Message;
use tfx_model::{DType, Shape, Value, ops};
use tfx_proto::tensorflow::attr_value::{ListValue, Value as Attr};
use tfx_proto::tensorflow::{AttrValue, GraphDef, NodeDef, OpDef, VersionDef};

const WORDS: [&str; 8] = ["SAME", "VALID", "EXPLICIT", "NHWC", "NCHW", "NDHWC", "ab,bc->ac", "...a,a...->..."];

static OPS: LazyLock<Vec<&OpDef>> = LazyLock::new(|| ops::all().collect());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut choices, mut nodes) = (Unstructured::new(bytes), Vec::new());
    while !choices.is_empty() {
        let Ok(node) = node(&mut choices, nodes.len()) else { return };
        nodes.push(node);
    }
    let versions = Some(VersionDef { producer: 1000, ..VersionDef::default() });
    tfx_fuzz::infer(&tfx_fuzz::file_of(&GraphDef { node: nodes, versions, ..GraphDef::default() }.encode_to_vec()));
});

fn node(choices: &mut Unstructured, index: usize) -> Result<NodeDef> {
    let name = match choices.int_in_range(0..=4)? {
        0 => "Placeholder",
        1 => "Const",
        2 => *choices.choose(&["Shape", "Pack", "Mul", "AddV2", "FloorDiv", "StridedSlice"])?,
        _ => &choices.choose(&OPS)?.name,
    };
    let op = ops::find(name).unwrap();
    let mut node = NodeDef { name: format!("n{index}"), op: name.into(), ..NodeDef::default() };
    for attr in &op.attr {
        node.attr.insert(attr.name.clone(), AttrValue { value: Some(attribute(choices, &attr.r#type)?) });
    }
    let more = if op.input_arg.iter().any(|input| !input.number_attr.is_empty()) { 3 } else { 0 };
    for _ in 0..op.input_arg.len() + choices.int_in_range(0..=more)? {
        node.input.push(format!("n{}", index.saturating_sub(choices.int_in_range(1..=8)?)));
    }
    Ok(node)
}

fn attribute(choices: &mut Unstructured, kind: &str) -> Result<Attr> {
    Ok(match kind {
        "int" => Attr::I(number(choices)?),
        "bool" => Attr::B(choices.arbitrary()?),
        "string" if choices.arbitrary()? => Attr::S(choices.choose(&WORDS)?.as_bytes().to_vec()),
        "string" => Attr::S(choices.bytes(choices.len().min(9))?.to_vec()),
        "type" => Attr::Type(choices.choose(&[DType::I64, DType::VARIANT, DType::RESOURCE])?.number()),
        "shape" => Attr::Shape(Shape::of(&numbers(choices)?).to_proto().into()),
        "tensor" => {
            let values = numbers(choices)?;
            let dims = match values.len() as i64 {
                1 if choices.arbitrary()? => vec![],
                count if count % 2 == 0 && choices.arbitrary()? => vec![count / 2, 2],
                count => vec![count],
            };
            let bytes = values.into_iter().flat_map(i64::to_le_bytes).collect();
            Attr::Tensor(Value { dtype: DType::I64, dims, bytes }.to_proto().into())
        }
        "list(int)" => Attr::List(ListValue { i: numbers(choices)?, ..ListValue::default() }.into()),
        _ => {
            let count = choices.int_in_range(0..=2)?;
            let shape = vec![Shape::of(&numbers(choices)?).to_proto(); count];
            Attr::List(ListValue { r#type: vec![DType::I64.number(); count], shape, ..ListValue::default() }.into())
        }
    })
}

fn number(choices: &mut Unstructured) -> Result<i64> {
    match choices.int_in_range(-3..=12)? {
        -3 => choices.arbitrary(),
        12 => choices.choose(&[i64::MIN, i64::MAX, i32::MAX.into(), 1 << 32, 300]).copied(),
        small => Ok(small),
    }
}

fn numbers(choices: &mut Unstructured) -> Result<Vec<i64>> {
    (0..choices.int_in_range(0..=8)?).map(|_| number(choices)).collect()
}
