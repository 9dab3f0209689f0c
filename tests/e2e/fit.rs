//! The largest size that fits.

use serde_json::{Value, json};

use crate::support::graphs::unary;
use crate::support::{Home, sample};

#[test]
fn the_size_fits_the_card_and_the_next_does_not() {
    let home = Home::with_plugins();
    home.write(
        "m.mlir",
        "func.func public @main(%x: tensor<?x1048576xf32>) -> tensor<?x1048576xf32> {
           %y = stablehlo.negate %x : tensor<?x1048576xf32>
           return %y : tensor<?x1048576xf32>
         }",
    );
    let found = home.json(&["fit", "m.mlir", "--vary", "batch", "--device", "cuda:h100"]);
    let size = found["size"].as_u64().unwrap();
    // A row of the input and one of the output take 4 MiB each.
    assert_eq!(size, found["memory_bytes"].as_u64().unwrap() >> 23);
    assert!(found["compiles"].as_u64().unwrap() <= 8 && found["jax_mem_fraction"] == 1.0, "{found}");
    for (size, fits) in [(size, true), (size + 1, false)] {
        let ran =
            home.run(&["compile", "m.mlir", "--device", "cuda:h100", "--json", "--dim", &format!("batch={size}")]);
        assert_eq!(serde_json::from_str::<Value>(&ran.out).unwrap()["fits"], fits);
    }
}

#[test]
fn a_tensorflow_model_fits_a_given_amount_or_says_why_not() {
    let home = Home::new();
    home.write("m.pbtxt", unary("Neg"));
    // Each row is 16 bytes in and 16 out.
    assert_eq!(home.json(&["explore", "m.pbtxt", "-c", ":fit batch 1020B"])["size"], 31);
    assert_eq!(home.json(&["fit", "m.pbtxt", "--memory", "1020B", "--step", "8"])["size"], 24);
    let ran = home.run(&["fit", "m.pbtxt", "--memory", "10B"]);
    assert!(ran.status == 1 && ran.out.contains("Not even batch=1 fits"), "{}", ran.out);
    home.run(&["fit", "m.pbtxt"]).fails(2, &["--device cuda:h100", "--memory 16GB"]);
    home.run(&["fit", "m.pbtxt", "--vary", "bach"]).fails(2, &["no open dimension", "`batch`"]);
    home.run(&["fit", "--", "sh", "train.sh"]).fails(2, &["no `{batch}`"]);
}

#[test]
fn a_command_is_run_at_each_size_and_stopped_at_its_module() {
    let home = Home::with_plugins();
    // It replays one real module whatever the size, and would then never end.
    let to = r#""$TFX_RECORDING/process_1""#;
    let copy = format!("cp -r {}/process_*/module_0000.* new", sample("recording"));
    home.write("main.sh", format!("echo $1 >> sizes; mkdir -p {to} new; {copy}; mv new/* {to}; exec sleep 600"));
    let options = ["fit", "--memory", "1GB", "--json", "--fn", "jit_recur"];
    let ran = home.run(&[&options[..], &["--", "sh", "main.sh", "n={batch}"]].concat());
    let found: Value = serde_json::from_str(&ran.out).expect(&ran.err);
    assert_eq!((ran.status, &found["size"], &found["bound"]), (1, &Value::Null, &json!("unknown")));
    assert_eq!(std::fs::read_to_string(home.path("sizes")).unwrap(), "n=1\nn=8\nn=512\n");
}
