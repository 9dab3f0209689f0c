//! Inputs past a limit. `benches/limits.py` tries them all, with those that take gigabytes.

use std::fs::File;

use crate::support::{Home, graphs, sample};

#[test]
fn a_large_file_is_not_read_as_a_config_or_a_card() {
    let home = Home::without_engine();
    File::create(home.path("large")).unwrap().set_len(1 << 40).unwrap();
    for [option, value] in [["--config", "large"], ["--device", "cuda:large"]] {
        home.run(&["shapes", &sample("mlp.pb"), option, value]).fails(2, &["large", "limit of 64 MiB"]);
    }
}

#[test]
fn a_tensor_whose_elements_cannot_be_counted_is_named() {
    const SIZE: i64 = 1 << 22;
    let home = Home::new();
    let nodes = [
        graphs::placeholder("x", &[SIZE, 1, 1]),
        graphs::placeholder("y", &[SIZE, 1]),
        graphs::placeholder("z", &[SIZE]),
        graphs::node("square", "AddV2", &["x", "y"], graphs::FLOAT),
        graphs::node("cube", "AddV2", &["square", "z"], graphs::FLOAT),
    ];
    home.write("m.pbtxt", nodes.concat());
    home.run(&["compile", "m.pbtxt"]).fails(2, &["`cube`", "[4194304,4194304,4194304]", "2^63 elements"]);
}
