//! The forms of HLO that only people write. tests/parity/test_grammar.py holds them against XLA's parser.

use tfx_hlo::{Cost, Costs, Diff, Module};

const TEXT: &str = r#"HloModule m: ENTRY e {
  a = f32 [ 4 /* [9] */ , 6 ] { 0, 1 } parameter( /* 7 */ 0 ), metadata={op_name='it"s }' op_type="b"}z = f32[] constant(0)
  b = add(a /* , z */, f32[4,6] negate(abs(%a)))
  r = reduce(b, z), dimensions={ 0 /* ,1 */ }, to_apply={
    x = f32[] parameter(0) y = f32[] parameter(1)
    ROOT s = call(x, y), to_apply={ p = f32[] parameter(0) q = f32[] parameter(1) m = maximum(p, q) }
  }
  k = f32[2] custom-call(), custom_call_target="k", literal=f32[2] {1, 2} t = transpose(b), dimensions={1,0}
  w = reduce-window(a, z), window={size= 2x3
    stride=2x1 pad=0_1x0_0}, to_apply={ x = f32[] parameter(0) y = f32[] parameter(1) s = add(x, y) }
  i = f32[1,9,2] parameter(1)
  c = convolution(i, f32[3,2,5] constant({...})), window={size=3 lhs_dilate=2}, dim_labels=b0f_0io->b0f
  g = gather(a, s32[3,1] parameter(2)), offset_dims={1}, collapsed_slice_dims={0}, index_vector_dim=1, slice_sizes={1,6}
  f = f32[6] fusion(tuple(r, z)), kind=kLoop, calls={ p = (f32[6], f32[]) parameter(0) n = f32[6] negate(p#0) }
  ROOT all = tuple(r, t)
}"#;

#[test]
fn what_the_text_leaves_out_is_worked_out() {
    let module = Module::parse(TEXT.to_owned());
    assert_eq!((&module.problems[..], module.name(), module.entry().unwrap().name()), (&[][..], "m", "e"));
    let named = |name| module.find(name).unwrap();
    assert_eq!(
        ["r", "t", "w", "c", "g", "all"].map(|name| named(name).shape()),
        ["f32[6]", "f32[6,4]{1,0}", "f32[2,4]", "f32[1,15,5]", "f32[3,6]", "(f32[6], f32[6,4]{1,0})"]
    );
    assert_eq!((named("a").parameter_number(), named("a").metadata("op_name")), (Some(0), Some("it\"s }")));
    assert_eq!(named("k").attribute("literal"), Some("f32[2] {1, 2}"));
    assert_eq!(named("b").operands().map(|operand| operand.opcode()).collect::<Vec<_>>(), ["parameter", "negate"]);
    assert_eq!([2, 3, 7].map(|line| module.on_line(line).unwrap().name()), ["b", "r", "k"]);
    assert_eq!(module.on_line(4).unwrap().computation().callers().next().unwrap().name(), "r");
    // 24 elements become 6, by one `maximum` each.
    assert_eq!(Costs::of_one(&module, named("r")).flops, 18);
}

#[test]
fn a_wide_dilation_is_counted_exactly() {
    let text = "c = f32[1,1,1] convolution(f32[1,2,1] i, f32[1001,1,1] k), window={size=1001 lhs_dilate=1000}, dim_labels=b0f_0io->b0f";
    // The kernel's two ends meet the input, and the rest meets holes.
    assert_eq!(Costs::of(&Module::parse(text.to_owned())).total().flops, 2 * 2);
}

#[test]
fn nesting_without_end_is_reported() {
    let operands = format!("e {{ a = f32[] parameter(0) r = {}a{} }}", "abs(".repeat(2000), ")".repeat(2000));
    let calls =
        format!("e {{ {}r = f32[] constant(0){} }}", "r = f32[] call(), to_apply={ ".repeat(500), "}".repeat(500));
    let doubled: String = (0..60).map(|n| format!("t{} = tuple(t{n}, t{n})\n", n + 1)).collect();
    for text in [operands, calls, format!("t0 = f32[] constant(0)\n{doubled}")] {
        assert!(Module::parse(text).damage().is_some());
    }
}

#[test]
fn after_any_edit_the_parts_of_the_cost_add_up_and_each_gap_is_told() {
    let mut rng = fastrand::Rng::with_seed(13);
    let whole = Module::parse(TEXT.to_owned());
    let edits: Vec<_> =
        "( ) { } [ ] \" ' , = # % /* // \n \\ 0 é … ... ? x -  99999999999999999999 4294967296".split(' ').collect();
    for _ in 0..1000 {
        let mut text = TEXT.to_owned();
        for _ in 0..rng.usize(1..4) {
            let start = rng.usize(..text.len());
            let range = text.floor_char_boundary(start)..text.floor_char_boundary(start + rng.usize(..4));
            text.replace_range(range, edits[rng.usize(..edits.len())]);
        }
        let module = Module::parse(text);
        let costs = Costs::of(&module);
        for into_fusions in [false, true] {
            let sum: Cost = costs.parts(into_fusions).into_iter().map(|(_, cost)| cost).sum();
            assert_eq!(sum, costs.total(), "{}", module.text);
        }
        assert!(costs.total().uncounted == 0 || !costs.missing().is_empty(), "{}", module.text);
        assert_eq!(costs.lenders(|_| true).len(), Diff::new(&module, &whole, true).instructions[0]);
    }
}
