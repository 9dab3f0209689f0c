//! What tfx chooses for a compile when the file leaves it open, and what it does not choose.

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::graphs::{FLOAT, node, placeholder};

fn attr(key: &str, value: &str) -> String {
    format!(r#"attr {{ key: "{key}" value {{ {value} }} }} "#)
}

fn typed(key: &str, dtype: &str) -> String {
    attr(key, &format!("type: {dtype}"))
}

fn unranked(name: &str, dtype: &str) -> String {
    node(name, "Placeholder", &[], &typed("dtype", dtype))
}

fn constant(name: &str, dtype: &str, dims: &[i64], elements: &str) -> String {
    let dims: String = dims.iter().map(|size| format!("dim {{ size: {size} }} ")).collect();
    let value = attr("value", &format!("tensor {{ dtype: {dtype} tensor_shape {{ {dims}}} {elements} }}"));
    node(name, "Const", &[], &(typed("dtype", dtype) + &value))
}

fn weights(name: &str, dims: &[i64]) -> String {
    constant(name, "DT_FLOAT", dims, "float_val: 2")
}

fn integers(name: &str, values: &[i64]) -> String {
    constant(name, "DT_INT32", &[values.len() as i64], &format!("int_val: {values:?}"))
}

fn dense(name: &str, input: &str, dims: [i64; 2]) -> String {
    let kernel = format!("{name}/kernel");
    weights(&kernel, &dims) + &node(name, "MatMul", &[input, &kernel], FLOAT)
}

/// With a stride of 2.
fn conv(name: &str, input: &str, filter: [i64; 4], padding: &str) -> String {
    let kernel = format!("{name}/kernel");
    let attrs = attr("strides", "list { i: [1, 2, 2, 1] }") + &attr("padding", &format!("s: \"{padding}\"")) + FLOAT;
    weights(&kernel, &filter) + &node(name, "Conv2D", &[input, &kernel], &attrs)
}

fn reshape(name: &str, input: &str, dims: &[i64]) -> String {
    let shape = format!("{name}/shape");
    integers(&shape, dims) + &node(name, "Reshape", &[input, &shape], FLOAT)
}

/// Writes `m.pbtxt`. In an older graph, a scalar's shape means an unknown one.
fn write(home: &Home, nodes: &[String]) {
    home.write("m.pbtxt", nodes.concat() + "versions { producer: 27 }");
}

/// What the compile assumed, which `check` is to agree with.
#[track_caller]
fn assumed(home: &Home, options: &[&str]) -> Value {
    let [compile, check] = ["compile", "check"].map(|command| home.json(&[&[command, "m.pbtxt"], options].concat()));
    assert_eq!((&check["blockers"], &check["assumed"]), (&json!([]), &compile["assumed"]));
    compile["assumed"].clone()
}

/// The same where the compile leaves a part out. That part still stops `jit_compile=True`, so `check` reports it.
#[track_caller]
fn assumed_of_the_rest(home: &Home, parts: &str) -> Value {
    let check = home.run(&["check", "m.pbtxt"]);
    let way_on = format!("`tfx compile` leaves out the {parts}, and tries the rest.");
    assert!(check.status == 1 && check.out.contains(&way_on), "{}{}", check.out, check.err);
    home.json(&["compile", "m.pbtxt"])["assumed"].take()
}

/// The shape of each input, found with no engine.
#[track_caller]
fn shapes(nodes: &[String]) -> Value {
    let home = Home::without_engine();
    write(&home, nodes);
    let report = home.json(&["explore", "m.pbtxt", "-c", ":output"]);
    let size = |dim: &Value| dim.as_str().map_or(dim, |name| &report["dims"][name]["size"]).clone();
    let sizes = |input: &Value| input["shape"].as_array().map(|dims| dims.iter().map(size).collect::<Vec<_>>());
    report["inputs"].as_array().unwrap().iter().map(|input| json!(sizes(input))).collect()
}

#[test]
fn an_input_takes_the_shape_that_its_readers_need() {
    let x = || unranked("x", "DT_FLOAT");
    assert_eq!(shapes(&[x(), dense("y", "x", [5000, 2])]), json!([[1, 5000]]));
    assert_eq!(shapes(&[x(), reshape("y", "x", &[-1, 28, 28, 1])]), json!([[1, 784]]));
    assert_eq!(shapes(&[x(), weights("w", &[2, 3]), node("y", "Mul", &["w", "x"], FLOAT)]), json!([[2, 3]]));
    assert_eq!(shapes(&[x(), weights("w", &[]), node("y", "Mul", &["w", "x"], FLOAT)]), json!([[]]));

    // Sizes from 25 to 28 leave 7 after two strides.
    let convs = conv("a", "x", [3, 3, 1, 4], "SAME") + &conv("b", "a", [3, 3, 4, 4], "SAME");
    assert_eq!(shapes(&[x(), convs, reshape("y", "b", &[1, 7 * 7 * 4])]), json!([[1, 28, 28, 1]]));

    // Only the mean that is subtracted has to do with the channels of `x`.
    let centred = weights("mean", &[3]) + &node("centred", "Sub", &["x", "mean"], FLOAT);
    assert_eq!(shapes(&[x(), centred, conv("y", "centred", [5, 5, 3, 4], "VALID")]), json!([[1, 5, 5, 3]]));

    let error = node("error", "Sub", &["y", "labels"], FLOAT);
    assert_eq!(shapes(&[unranked("labels", "DT_FLOAT"), x(), dense("y", "x", [6, 2]), error]), json!([[1, 2], [1, 6]]));
}

#[test]
fn a_rate_and_a_flag_are_scalars() {
    let x = || placeholder("x", &[2, 4]);
    let noise = node("noise", "RandomUniform", &["dims"], &(typed("T", "DT_INT32") + &typed("dtype", "DT_FLOAT")));
    let dropout = integers("dims", &[2, 4]) + &noise + &node("y", "AddV2", &["p", "noise"], FLOAT);
    assert_eq!(shapes(&[unranked("p", "DT_FLOAT"), dropout]), json!([[]]));
    let step = node("y", "Mul", &["x", "learning_rate"], FLOAT);
    assert_eq!(shapes(&[x(), unranked("learning_rate", "DT_FLOAT"), step]), json!([[2, 4], []]));
    let branch = node("switch", "Switch", &["x", "training"], FLOAT) + &node("y", "Neg", &["switch:1"], FLOAT);
    assert_eq!(shapes(&[x(), unranked("training", "DT_BOOL"), branch]), json!([[2, 4], []]));
}

#[test]
fn no_shape_is_made_up_where_the_graph_tells_none() {
    let scaled = weights("w", &[]) + &node("scaled", "Mul", &["x", "w"], FLOAT);
    assert_eq!(shapes(&[unranked("x", "DT_FLOAT"), scaled, node("y", "Softmax", &["scaled"], FLOAT)]), json!([null]));

    let home = Home::new();
    write(&home, &[unranked("a", "DT_FLOAT"), unranked("b", "DT_FLOAT"), node("y", "AddV2", &["a", "b"], FLOAT)]);
    home.run(&["compile", "m.pbtxt"]).fails(2, &["`--input a=` and `--input b=` for scalars"]);
    assert_eq!(assumed(&home, &["--input", "a=", "--input", "b="]), json!([]));
}

#[test]
fn an_assumed_shape_is_shown_and_gives_way_to_the_user() {
    let home = Home::new();
    write(&home, &[unranked("x", "DT_FLOAT"), dense("y", "x", [6, 2])]);
    assert_eq!(assumed(&home, &[]), json!(["x=f32[batch,6]", "batch=1"]));
    assert_eq!(home.json(&["compile", "m.pbtxt", "--dim", "batch=8"])["arguments"][0]["shape"], json!([8, 6]));
    assert_eq!(assumed(&home, &["--input", "x=3,6"]), json!([]));
    assert!(home.run(&["check", "m.pbtxt"]).ok().contains("tfx assumed x=f32[batch,6]"));
    // `shapes` tells only what is sure.
    assert_eq!(home.json(&["shapes", "m.pbtxt"])["tensors"]["x:0"]["shape"], json!(null));
}

#[test]
fn an_open_image_is_the_smallest_that_outlasts_the_convolutions() {
    let home = Home::new();
    let image = || placeholder("x", &[-1, -1, -1, 3]);
    // A window of 3 needs 3, which a stride of 2 and a window of 3 make of 7.
    write(&home, &[image(), conv("a", "x", [3, 3, 3, 4], "VALID"), conv("y", "a", [3, 3, 4, 4], "VALID")]);
    assert_eq!(assumed(&home, &[]), json!(["batch=1", "x_1=7", "x_2=7"]));
    assert_eq!(assumed(&home, &["--dim", "x_1=20"]), json!(["batch=1", "x_2=7"]));
    assert_eq!(shapes(&[image(), conv("y", "x", [3, 3, 3, 4], "SAME")]), json!([[1, 1, 1, 3]]));
}

#[test]
fn an_input_pipeline_is_left_out_in_plain_sight() {
    let home = Home::new();
    let lengths = attr("desired_samples", "i: 16") + &attr("desired_channels", "i: 2");
    let file = placeholder("file", &[]).replace("DT_FLOAT", "DT_STRING");
    write(&home, &[file, node("sound", "DecodeWav", &["file"], &lengths), dense("y", "sound", [2, 3])]);
    assert_eq!(assumed_of_the_rest(&home, "input pipeline"), json!(["sound=f32[16,2] (input pipeline left out)"]));
    for command in [&["compile"][..], &["run"], &["ir", "--stage", "hlo"]] {
        let ran = home.run(&[command, &["m.pbtxt"]].concat());
        assert!(format!("{}{}", ran.out, ran.err).contains("left out"), "{command:?}: {}{}", ran.out, ran.err);
    }
    // What needs no XLA has the whole graph, and so has a user who names the raw input.
    assert!(home.run(&["ir", "m.pbtxt", "--stage", "grappler"]).ok().contains("DecodeWav"));
    home.run(&["compile", "m.pbtxt", "--input", "file="]).fails(1, &["`file`"]);

    let types = attr("component_types", "list { type: DT_FLOAT }");
    let queue =
        node("queue", "FIFOQueueV2", &[], &(types.clone() + &attr("shapes", "list { shape { dim { size: 6 } } }")));
    let batch =
        constant("n", "DT_INT32", &[], "int_val: 32") + &node("x", "QueueDequeueManyV2", &["queue", "n"], &types);
    assert_eq!(shapes(&[queue, batch, dense("y", "x", [6, 2])]), json!([[32, 6]]));
}

#[test]
fn a_decoder_in_the_middle_stays_a_blocker_with_a_way_around() {
    let home = Home::new();
    let window = attr("window_size", "i: 4") + &attr("stride", "i: 4");
    let spectrum = node("spectrum", "AudioSpectrogram", &["wave"], &window) + &node("y", "Neg", &["spectrum"], FLOAT);
    write(&home, &[placeholder("x", &[8, 1]), node("wave", "Sin", &["x"], FLOAT), spectrum]);
    assert_eq!(home.run(&["check", "m.pbtxt"]).status, 1);
    home.run(&["compile", "m.pbtxt"]).fails(1, &["`--input spectrum=1,2,3`"]);
    assert_eq!(assumed(&home, &["--input", "spectrum=1,2,3"]), json!([]));
}

#[test]
fn a_parser_in_a_called_function_is_cut_as_advised() {
    let home = Home::new();
    let features = attr("Nsparse", "i: 0") + &attr("Ndense", "i: 1") + &attr("sparse_types", "list {}");
    let dense = attr("Tdense", "list { type: DT_FLOAT }") + &attr("dense_shapes", "list { shape { dim { size: 3 } } }");
    let body = [
        constant("names", "DT_STRING", &[0], ""),
        constant("key", "DT_STRING", &[], "string_val: 'x'"),
        weights("default", &[3]),
        node(
            "parse",
            "ParseExample",
            &["a", "names:output:0", "key:output:0", "default:output:0"],
            &(features + &dense),
        ),
        node("sine", "Sin", &["parse:dense_values:0"], FLOAT),
    ];
    let library = format!(
        "library {{ function {{
            signature {{ name: 'serve' input_arg {{ name: 'a' type: DT_STRING }} output_arg {{ name: 'r' type: DT_FLOAT }} }}
            {} ret {{ key: 'r' value: 'sine:y:0' }}
        }} }}",
        body.concat().replace("node {", "node_def {")
    );
    let examples = placeholder("examples", &[5]).replace("DT_FLOAT", "DT_STRING");
    write(&home, &[examples, node("y", "serve", &["examples"], ""), library]);
    home.run(&["compile", "m.pbtxt"]).fails(1, &["`--fn serve --input parse=5,3`"]);
    assert_eq!(assumed(&home, &["--fn", "serve", "--input", "parse=5,3"]), json!([]));
}

#[test]
fn a_string_result_is_left_out_unless_the_user_names_it() {
    let home = Home::new();
    let label = node("label", "AsString", &["x"], FLOAT);
    write(&home, &[placeholder("x", &[2]), node("score", "Sin", &["x"], FLOAT), label]);
    assert_eq!(assumed_of_the_rest(&home, "string results"), json!(["output=score (string results left out)"]));
    assert!(home.run(&["compile", "m.pbtxt"]).ok().contains("left out `label`"));
    home.run(&["compile", "m.pbtxt", "--output", "score,label"]).fails(1, &["`label`"]);
}

#[test]
fn a_word_in_a_name_makes_no_scalar() {
    for name in ["lr_image", "heart_rate"] {
        let nodes = [placeholder("x", &[2, 4]), unranked(name, "DT_FLOAT"), node("y", "Sub", &["x", name], FLOAT)];
        assert_eq!(shapes(&nodes), json!([[2, 4], [2, 4]]));
    }
}

#[test]
fn a_guess_shows_on_each_page_and_hides_nothing_from_a_diff() {
    let home = Home::new();
    let old = placeholder("x", &[2]) + &node("score", "Sin", &["x"], FLOAT);
    home.write("old.pbtxt", &old);
    write(&home, &[old, node("more", "Cos", &["x"], FLOAT), node("label", "AsString", &["more"], FLOAT)]);
    let gate = ["diff", "old.pbtxt", "m.pbtxt", "--max", "flops=+5%"];
    home.run(&gate).fails(2, &["no budget was checked", "string results left out", "`--output`"]);
    home.run(&[&gate[..], &["--output", "score"]].concat()).ok();
    let diff = home.run(&gate[..3]);
    assert!(diff.status == 1 && diff.out.contains("For m.pbtxt, tfx assumed output=score"), "{}", diff.out);

    write(&home, &[unranked("x", "DT_FLOAT"), dense("y", "x", [6, 2])]);
    assert!(home.run(&["explore", "m.pbtxt", "-c", ":cost"]).err.contains("tfx assumed x=f32[batch,6]"));
}
