//! Keeps XLA, and on request every other rewrite, out of a run by plain TensorFlow.

use prost::Message;
use prost::encoding::{bool, bytes, int32};
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::{AttrValue, FunctionDef, NodeDef};
use tfx_proto::worker::Compile;

/// What `jit_compile=True` and a JIT scope leave on functions and nodes.
const XLA_MARKS: [&str; 2] = ["_XlaMustCompile", "_XlaCompile"];

const GRAPH_OPTIONS: u32 = 10;
const REWRITE_OPTIONS: u32 = 10;

/// Each call in a model carries a `ConfigProto` of its own, which `config` replaces.
pub fn without_xla(request: &Compile, config: Option<&[u8]>) -> Result<Compile, String> {
    unmarked(request, |node| {
        if let Some(config) = config.filter(|_| node.op.ends_with("PartitionedCall")) {
            node.attr.remove("config");
            node.attr.insert("config_proto".into(), AttrValue { value: Some(Value::S(config.into())) });
        }
    })
}

/// Without XLA's marks, and with `change` made to each node.
pub fn unmarked(request: &Compile, change: impl Fn(&mut NodeDef)) -> Result<Compile, String> {
    let mut request = request.clone();
    for bytes in &mut request.functions {
        let mut function = FunctionDef::decode(&bytes[..]).map_err(|error| error.to_string())?;
        function.attr.retain(|name, _| !XLA_MARKS.contains(&name.as_str()));
        for node in &mut function.node_def {
            node.attr.retain(|name, _| !XLA_MARKS.contains(&name.as_str()));
            change(node);
        }
        *bytes = function.encode_to_vec().into();
    }
    Ok(request)
}

/// A serialized `ConfigProto` that places nodes as Python's does, and has Grappler take even a graph of under four nodes.
pub fn always_rewriting() -> Vec<u8> {
    const ALLOW_SOFT_PLACEMENT: u32 = 7;
    const MIN_GRAPH_NODES: u32 = 17;

    let [mut rewriter, mut graph, mut config] = [const { Vec::new() }; 3];
    int32::encode(MIN_GRAPH_NODES, &-1, &mut rewriter);
    bytes::encode(REWRITE_OPTIONS, &rewriter, &mut graph);
    bytes::encode(GRAPH_OPTIONS, &graph, &mut config);
    bool::encode(ALLOW_SOFT_PLACEMENT, &true, &mut config);
    config
}

/// A serialized `ConfigProto` that turns off Grappler, and the runtime's own folding of constants and common terms.
pub fn no_rewriting() -> Vec<u8> {
    const OPTIMIZER_OPTIONS: u32 = 3;
    const OPT_LEVEL: u32 = 3;
    const L0: i32 = -1;
    const DISABLE_META_OPTIMIZER: u32 = 19;

    let [mut optimizer, mut rewriter, mut graph, mut config] = [const { Vec::new() }; 4];
    int32::encode(OPT_LEVEL, &L0, &mut optimizer);
    bool::encode(DISABLE_META_OPTIMIZER, &true, &mut rewriter);
    bytes::encode(OPTIMIZER_OPTIONS, &optimizer, &mut graph);
    bytes::encode(REWRITE_OPTIONS, &rewriter, &mut graph);
    bytes::encode(GRAPH_OPTIONS, &graph, &mut config);
    config
}
