//! `:cost`, on HLO in every form. The figures are those of jaxlib 0.10.2, unless a test works them out.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::Home;

fn case(name: &str) -> String {
    std::fs::read_to_string(crate::support::case(&format!("{name}.hlo"))).unwrap()
}

fn entry(instructions: &str) -> String {
    format!("HloModule m\nENTRY e {{\n{instructions}\n}}\n")
}

/// The JSON and the page.
fn ask(text: &str, command: &str) -> (Value, String) {
    let home = Home::without_engine();
    home.write("m.hlo", text);
    (home.json(&["explore", "m.hlo", "-c", command]), home.run(&["explore", "m.hlo", "-c", command]).ok())
}

fn figures(cost: &Value) -> [u64; 3] {
    ["flops", "transcendentals", "bytes"].map(|figure| cost[figure].as_u64().unwrap())
}

fn missing(cost: &Value) -> Vec<String> {
    let each = cost["missing"].as_array().unwrap().iter();
    each.map(|each| format!("{}: {}", each["line"], each["message"].as_str().unwrap())).collect()
}

#[test]
fn each_form_and_each_op_costs_what_xla_says() {
    for (name, expected) in [
        ("cost/inferred_shape", [1024, 0, 768]),
        ("cost/inline_computation", [7, 0, 40]),
        ("cost/nested_operand", [8, 0, 80]),
        ("cost/run_on", [8, 0, 112]),
        ("cost/scatter", [512, 0, 6176]),
        ("cost/conditional", [0, 1000, 8000]),
        ("cost/async_sugar", [524_288, 0, 65_552]),
        ("cost/rng_bits", [0, 1002, 4032]),
        ("cost/whole_window", [107, 0, 6404]),
        ("cost/gather", [0, 0, 16_000]),
        ("cost/transpose_bitcast", [0, 0, 0]),
        ("cost/tuple_operand", [0, 0, 16_028]),
    ] {
        let (cost, _) = ask(&case(name), ":cost");
        assert_eq!((figures(&cost["total"]), &cost["partial"]), (expected, &json!(false)), "{name}");
    }
}

#[test]
fn a_custom_call_is_opaque_when_it_is_asynchronous_too() {
    let (cost, page) = ask(&case("cost/custom_call_start"), ":cost");
    assert!(cost["total"]["opaque_calls"] == 1 && page.contains("unknown FLOPs"), "{page}");
}

#[test]
fn a_fragment_has_the_cost_of_what_is_there_and_says_what_is_not() {
    // The whole has a dot [1024, 0, 896], a tanh [0, 32, 256] and a reduce [24, 0, 164].
    for (name, expected, lacks) in [
        ("paste/elided", [24, 32, 420], &["12: part of the text is left out", "13: there is no operand `d`"][..]),
        ("paste/instructions", [1024, 32, 1152], &["1: there is no operand `x`", "1: there is no operand `w`"]),
        ("paste/entry_only", [1024, 32, 1316], &["7: there is no computation `sum`"]),
    ] {
        let (cost, page) = ask(&case(name), ":cost");
        assert_eq!((figures(&cost["total"]), &cost["partial"]), (expected, &json!(true)), "{name}");
        assert_eq!(missing(&cost), lacks);
        assert!(page.starts_with("hlo, partial: ") && lacks.iter().all(|lack| page.contains(lack)), "{page}");
    }
}

#[test]
fn what_cannot_be_counted_is_named() {
    for (instructions, reason) in [
        ("a = f32[?,8] parameter(0)\nr = f32[?,8] negate(a)", "size"),
        ("a = f32[batch,8] parameter(0)\nr = f32[batch,8] negate(a)", "size"),
        ("a = f32[8] parameter(0)\nr = f32[8] fft(a), fft_type=FFT, fft_length={...}", "left out"),
        ("a = f32[8] parameter(0)\nr = f32[8] novel-op(a)", "opcode"),
        ("a = f32[8] parameter(0)\nr = reshape(a)", "shape"),
        (
            "a = f32[8] parameter(0)\nr = f32[] dot(a, a), lhs_contracting_dims={3}, rhs_contracting_dims={3}",
            "attributes",
        ),
    ] {
        let (cost, page) = ask(&entry(instructions), ":cost");
        let told = missing(&cost).into_iter().exactly_one().unwrap();
        assert!(told.starts_with("4: ") && told.contains(reason) && cost["total"]["uncounted"] == 1, "{told}");
        assert!(page.starts_with("hlo, partial: ") && page.contains(&told), "{page}");
    }
    let (cost, _) = ask("f {\n a = f32[] constant(0)\n}\ng {\n a = f32[] constant(0)\n}", ":cost");
    assert_eq!(missing(&cost), ["1: nothing here calls `f`, so it is not counted"]);
}

#[test]
fn a_line_that_is_not_hlo_is_never_passed_over() {
    let home = Home::without_engine();
    for rest in ["b = f32[4] copy(a), sharding={replicated} and so on", "/* b = f32[4] copy(a)"] {
        home.write("m.hlo", entry(&format!("a = f32[4] parameter(0)\n{rest}")));
        home.run(&["explore", "m.hlo", "-c", ":cost"]).fails(2, &["line 4"]);
    }
}

#[test]
fn an_asynchronous_collective_is_one_transfer() {
    let gather = "dimensions={0}, replica_groups={}";
    let wrapped = format!("calls={{ p = f32[8] parameter(0) g = f32[32] all-gather(p), {gather} }}");
    for steps in [
        format!("d = f32[32] all-gather(a), {gather}"),
        format!("s = (f32[8], f32[32]) all-gather-start(a), {gather}\nd = f32[32] all-gather-done(s)"),
        format!("s = ((f32[8]), f32[32]) async-start(a), {wrapped}\nd = f32[32] async-done(s)"),
    ] {
        let (cost, _) = ask(&entry(&format!("a = f32[8] parameter(0)\n{steps}")), ":cost opcode");
        let row = cost["rows"].as_array().unwrap().iter().exactly_one().unwrap();
        assert_eq!(figures(row), [0, 0, (8 + 32) * 4], "{steps}");
    }
}

#[test]
fn a_count_that_overflows_says_so() {
    let level = |n: u32| {
        format!(
            "c{} {{ p = f32[] parameter(0) a = f32[] call(p), to_apply=c{n} b = f32[] call(a), to_apply=c{n} }}\n",
            n + 1
        )
    };
    let nested = |depth| {
        format!("HloModule m\nc0 {{ p = f32[] parameter(0) r = f32[] abs(p) }}\n{}", (0..depth).map(level).join(""))
    };
    let (cost, page) = ask(&nested(70), ":cost");
    assert!(cost["overflowed"] == true && page.contains("over 18.45 E FLOPs") && page.contains("overflowed"), "{page}");
    let (cost, _) = ask(&nested(50), ":cost");
    assert_eq!((&cost["overflowed"], &cost["total"]["flops"]), (&json!(false), &json!(1u64 << 50)));
    let (cost, _) = ask(&entry("a = pred[4294967296,4294967296] parameter(0)\nr = copy(a)"), ":cost");
    assert_eq!(cost["overflowed"], true);
}

#[test]
fn an_instruction_with_no_source_op_has_that_of_its_user_and_a_product_keeps_its_bytes() {
    let text = entry(
        r#"a = f32[8,8] parameter(0), metadata={op_name="XLA_Args"}
        r = f32[8,8] fusion(a), kind=kOutput, metadata={op_name="Relu"}, calls={
          p = f32[8,8] parameter(0)
          d = f32[8,8] dot(p, p), lhs_contracting_dims={1}, rhs_contracting_dims={0}
          t = f32[8,8] transpose(d), dimensions={1,0}, metadata={op_name="MatMul"}
          ROOT m = f32[8,8] abs(t), metadata={op_name="Relu"}
        }"#,
    );
    let (cost, page) = ask(&text, ":cost op");
    let rows = cost["rows"].as_array().unwrap().iter();
    let rows = rows.map(|row| (row["name"].as_str().unwrap(), figures(row), row["inferred"] != 0)).collect_vec();
    assert_eq!(rows, [("MatMul", [2 * 8 * 8 * 8, 0, 2 * 256], true), ("Relu", [64, 0, 0], false)]);
    assert!(page.contains("2 inferred"), "{page}");
}

#[test]
fn a_computation_that_calls_itself_has_no_whole_cost() {
    let body = "{ p = f32[4] parameter(0)\n ROOT r = f32[4] call(p), to_apply=c }";
    let (cost, _) = ask(&format!("HloModule m\nc {body}\nENTRY e {body}"), ":cost");
    assert_eq!(cost["partial"], true);
    assert!(matches!(&missing(&cost)[..], [only] if only.starts_with("3: ") && only.contains("leads back")), "{cost}");
}
