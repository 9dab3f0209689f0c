//! Small models, written as text protos.

pub const FLOAT: &str = r#"attr { key: "T" value { type: DT_FLOAT } }"#;

/// A size of -1 is open.
pub fn placeholder(name: &str, dims: &[i64]) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    let attrs = format!(
        r#"attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} attr {{ key: "shape" value {{ shape {{ {dims}}} }} }}"#
    );
    node(name, "Placeholder", &[], &attrs)
}

pub fn node(name: &str, op: &str, inputs: &[&str], attrs: &str) -> String {
    format!("node {{ name: \"{name}\" op: \"{op}\" input: {inputs:?} {attrs} }}\n")
}

/// `y = op(x)`.
pub fn unary(op: &str) -> String {
    placeholder("x", &[-1, 4]) + &node("y", op, &["x"], FLOAT)
}

/// `y = callee(x)`, where the library function `callee` applies `op`.
pub fn calling(callee: &str, op: &str) -> String {
    let types = ["Tin", "Tout"]
        .map(|key| format!(r#"attr {{ key: "{key}" value {{ list {{ type: DT_FLOAT }} }} }}"#))
        .join(" ");
    let call = node(
        "y",
        "PartitionedCall",
        &["x"],
        &format!(r#"{types} attr {{ key: "f" value {{ func {{ name: "{callee}" }} }} }}"#),
    );
    let library = format!(
        r#"library {{ function {{
            signature {{ name: "{callee}" input_arg {{ name: "a" type: DT_FLOAT }} output_arg {{ name: "r" type: DT_FLOAT }} }}
            node_def {{ name: "inner" op: "{op}" input: "a" {FLOAT} }}
            ret {{ key: "r" value: "inner:y:0" }}
        }} }}"#
    );
    placeholder("x", &[-1, 4]) + &call + &library
}

/// Enough layers for each phase of the compile to last many frames.
pub fn deep() -> String {
    let mut text = placeholder("n0", &[8, 8]);
    for layer in 0..1500 {
        let (input, product) = (format!("n{layer}"), format!("p{layer}"));
        text += &(node(&product, "MatMul", &[&input, "n0"], FLOAT)
            + &node(&format!("n{}", layer + 1), "Tanh", &[&product], FLOAT));
    }
    text
}

/// Folded, a plain chain of scopes. Unfolded, so many wires cross that a debug build takes seconds to lay it out.
pub fn tangled() -> String {
    const WIDTH: usize = 50;
    const LAYERS: usize = 600;
    let sum = |name: &str, inputs: Vec<String>| {
        let attrs = format!(r#"{FLOAT} attr {{ key: "N" value {{ i: {} }} }}"#, inputs.len());
        node(name, "AddN", &inputs.iter().map(String::as_str).collect::<Vec<_>>(), &attrs)
    };
    let name = |layer: usize, index: usize| format!("tangle{}/layer{layer}/n{}", layer / 100, index % WIDTH);
    let mut text = placeholder("x", &[4]);
    for layer in 0..LAYERS {
        for index in 0..WIDTH {
            let inputs = match layer {
                0 => vec!["x".into()],
                _ => (0..16).map(|input| name(layer - 1, index * 31 + input * 97)).collect(),
            };
            text += &sum(&name(layer, index), inputs);
        }
    }
    text + &sum("y", (0..WIDTH).map(|index| name(LAYERS - 1, index)).collect())
}
