//! `advise`, `:collectives` and `:fusion` on compiles of tfx's own. tests/parity/test_advise.py has recorded programs.

use serde_json::{Value, json};

use crate::support::{Home, sample};

const TRANSPOSES: &str = include_str!("../cases/devices/transposes.mlir");
const FOLD: &str = include_str!("../cases/devices/fold.mlir");

#[test]
fn a_healthy_model_has_no_findings() {
    assert_eq!(Home::new().json(&["advise", &sample("mlp.pb")])["findings"], json!([]));
}

#[test]
fn slow_constant_folding_has_xlas_alarm_until_the_constant_is_an_argument() {
    let home = Home::with_plugins();
    home.write("constant.mlir", FOLD);
    let ran = home.run(&["advise", "constant.mlir", "--json"]);
    let finding = &serde_json::from_str::<Value>(&ran.out).unwrap()["findings"][0];
    assert_eq!((ran.status, &finding["kind"], &finding["line"]), (1, &json!("constant_folding"), &json!(7)));
    assert!(finding["message"].as_str().unwrap().contains("XLA's alarm"));

    home.write("argument.mlir", FOLD.replace("@sort(%6)", "@sort(%arg0)"));
    assert_eq!(home.json(&["advise", "argument.mlir"])["findings"], json!([]));
}

#[test]
fn a_collective_in_a_loop_counts_for_each_turn() {
    let home = Home::with_plugins();
    home.write(
        "loop.hlo",
        "HloModule m, replica_count=4
        sum {
          a = f32[] parameter(0)
          b = f32[] parameter(1)
          ROOT c = f32[] add(a, b)
        }
        body {
          state = (s32[], f32[1000]) parameter(0)
          i = s32[] get-tuple-element(state), index=0
          x = f32[1000] get-tuple-element(state), index=1
          one = s32[] constant(1)
          next = s32[] add(i, one)
          summed = f32[1000] all-reduce(x), replica_groups={{0,1},{2,3}}, to_apply=sum
          ROOT new = (s32[], f32[1000]) tuple(next, summed)
        }
        test {
          tested = (s32[], f32[1000]) parameter(0)
          turn = s32[] get-tuple-element(tested), index=0
          turns = s32[] constant(5)
          ROOT goes_on = pred[] compare(turn, turns), direction=LT
        }
        ENTRY e {
          first = f32[1000] parameter(0)
          zero = s32[] constant(0)
          start = (s32[], f32[1000]) tuple(zero, first)
          ROOT end = (s32[], f32[1000]) while(start), condition=test, body=body
        }",
    );
    for (device, overlapped) in [(&[][..], Value::Null), (&["--device", "cuda:h100"], json!(false))] {
        let all = home.json(&[&["explore", "loop.hlo", "-c", ":collectives"], device].concat());
        let fields = ["kind", "bytes", "executions", "group_size", "overlapped"];
        let rows = all["collectives"].as_array().unwrap().iter().map(|row| json!(fields.map(|field| &row[field])));
        assert_eq!(rows.collect::<Vec<_>>(), [json!(["all-reduce", 20_000, 5, 2, overlapped])]);
    }
}

#[test]
fn xla_says_why_it_did_not_fuse_in_a_compile_and_in_a_dump() {
    let home = Home::with_plugins();
    home.write("t.mlir", TRANSPOSES);
    let on_card = ["explore", "t.mlir", "--device", "cuda:h100", "-c"];
    let compiled = home.json(&[&on_card[..], &[":fusion"]].concat());
    let rows = compiled["unfused"].as_array().unwrap();
    let reasons = rows.iter().map(|row| row["reason"].as_str().unwrap()).collect::<Vec<_>>();
    // One for each kernel but the last, in the words of XLA's priority_fusion_dump.txt.
    let (bitcast, library) = ("not fusing because there are only bitcast users", "the producer is not fusible");
    assert_eq!(reasons, [bitcast, library, bitcast, library, "fusing it is estimated to be slower"]);
    assert!(rows[4]["fused_micros"].as_f64() > rows[4]["unfused_micros"].as_f64());

    home.run(&[&on_card[..], &[":export dump/"]].concat()).ok();
    let asked = home.json(&["explore", "dump", "-c", ":fusion multiply.4.1"]);
    assert_eq!((&asked["fused_into"], &asked["unfused"][0]["reason"]), (&rows[2]["name"], &json!(bitcast)));
    assert_eq!(asked["unfused"][1]["reason"], library);

    home.run(&["explore", "dump", "-c", ":fusion nothing"]).fails(2, &["has no `nothing`"]);
    home.run(&["explore", "t.mlir", "-c", ":fusion"]).fails(2, &["card", "--device cuda:h100"]);
    home.run(&["explore", &sample("recording"), "-c", ":fusion"]).fails(2, &["priority-fusion"]);
}
