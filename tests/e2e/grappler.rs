//! The graph as Grappler leaves it, and its optimizers.

use prost::Message;
use serde_json::Value;
use tfx_proto::tensorflow::GraphDef;

use crate::support::pty::Pty;
use crate::support::{Home, sample};

/// The JSON of each command.
fn script(home: &Home, model: &str, commands: &[&str]) -> Vec<Value> {
    let commands = commands.iter().flat_map(|command| ["-c", command]);
    let arguments: Vec<&str> = ["explore", model, "--json"].into_iter().chain(commands).collect();
    home.run(&arguments).ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_fusion_is_a_step_and_the_other_stages_keep_xlas_passes() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    let commands = [":stage grappler", ":pass remapper", ":stage passes", ":stage graph", ":pass next", ":stage next"];
    let [graph, remapper, list, _, xla, _] = &script(&home, &mlp, &commands)[..] else { panic!() };
    assert!(graph["text"].as_str().unwrap().contains("activation = f32[batch,32] _FusedMatMul(x,"), "{graph}");

    // MatMul, BiasAdd and Relu become one node, and so do the second MatMul and its BiasAdd.
    let step = &remapper["passes"][remapper["pass"].as_u64().unwrap() as usize];
    assert!(step["pass"] == "remapper" && step["change"] == -3 && step["micros"].is_u64(), "{step}");
    let diff = remapper["text"].as_str().unwrap();
    assert!(diff.contains("- activation = Relu(hidden/BiasAdd)\n+ activation = _FusedMatMul("), "{diff}");
    assert!(list["pass"].is_null() && xla["stage"] == "passes", "{list}\n{xla}");

    assert_eq!(script(&home, &mlp, &[":stage next"])[0]["stage"], "hlo");
    assert!(home.run(&["ir", &mlp, "--stage", "grappler_dot"]).ok().contains("_FusedMatMul"));
    home.run(&["ir", &mlp, "--stage", "grappler", "--device", "cuda:h100"]).fails(2, &["`--device cpu`"]);
    home.run(&["ir", &sample("jax_dump"), "--stage", "grappler"]).fails(2, &["only on a TensorFlow model"]);

    // Only the cache can give the same times again, and a size that the user gives makes another entry.
    assert_eq!(home.json(&["ir", &mlp, "--stage", "grappler_passes"])["passes"], remapper["passes"]);
    let entries = || home.path("cache/compiles").read_dir().unwrap().count();
    let before = entries();
    assert!(home.run(&["ir", &mlp, "--stage", "grappler", "--dim", "batch=3"]).ok().contains("f32[3,32]"));
    assert!(entries() > before);
}

#[test]
fn a_function_never_runs_with_results_or_without() {
    let home = Home::new();
    let text = |name: &str, value: &str| {
        let tensor = format!("tensor {{ dtype: DT_STRING tensor_shape {{}} string_val: '{value}' }}");
        let attrs =
            format!("attr {{ key: 'dtype' value {{ type: DT_STRING }} }} attr {{ key: 'value' value {{ {tensor} }} }}");
        format!("node_def {{ name: '{name}' op: 'Const' {attrs} }}")
    };
    let write = "node_def { name: 'write' op: 'WriteFile' input: 'path:output:0' input: 'text:output:0' }";
    let body =
        format!("{} {} {write} control_ret {{ key: 'write' value: 'write' }}", text("path", "ran"), text("text", "x"));
    let silent = format!("function {{ signature {{ name: 'silent' control_output: 'write' }} {body} }}");
    let signature = "signature { name: 'giving' output_arg { name: 'y' type: DT_STRING } control_output: 'write' }";
    let giving = format!("function {{ {signature} {body} ret {{ key: 'y' value: 'text:output:0' }} }}");
    home.write("writes.pbtxt", format!("library {{ {silent} {giving} }}"));
    for function in ["silent", "giving"] {
        let graph = home.run(&["ir", "writes.pbtxt", "--fn", function, "--stage", "grappler"]).ok();
        assert!(graph.contains("WriteFile(path, text)") && !graph.contains("tfx_"), "{graph}");
        home.run(&["ir", "writes.pbtxt", "--fn", function, "--stage", "grappler_passes"]).ok();
    }
    assert!(!home.path("ran").exists());
}

#[test]
fn the_selection_follows_a_node_into_its_fusion_and_the_keys_step() {
    let home = Home::new();
    let mut pty = Pty::start(&home, (160, 40), &["explore", &sample("mlp.pb")]);
    pty.sees("? help").send(":node logits/MatMul\r").sees("logits/BiasAdd BiasAdd");
    pty.send("]").sees("[grappler]").sees(r#"fused_ops ["BiasAdd"]"#);
    pty.send(":node activation\r").sees(r#"fused_ops ["BiasAdd","Relu"]"#);
    pty.send("[").sees("[graph]").sees("Relu f32[batch,32]");
    pty.send("]>").sees("pass 1 of").send("\x0f").sees("These changed no node");
    pty.send("q").exits(0);
}

#[test]
fn a_pb_file_gets_the_graph_and_never_a_listing() {
    let (home, model) = (Home::new(), sample("mlp.pb"));
    for options in [&[][..], &["--no-cache"]] {
        home.run(&[&["explore", &model, "-c", ":export g.pb grappler"], options].concat()).ok();
        let graph = GraphDef::decode(std::fs::read(home.path("g.pb")).unwrap().as_slice()).unwrap();
        assert_eq!(graph.node.iter().find(|node| node.name == "activation").unwrap().op, "_FusedMatMul");
    }
    for command in [":export g.pbtxt grappler", ":export h.pb graph", ":export m.tflite tflite"] {
        home.run(&["explore", &model, "-c", command]).fails(2, &["a listing", ".txt"]);
    }
}
