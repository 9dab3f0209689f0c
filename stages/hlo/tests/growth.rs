//! Modules that could never be counted if each call were followed, and ones that are large enough for several threads.

use itertools::Itertools;
use tfx_hlo::{Attribution, Cost, Costs, Diff, Extract, ExtractForm, ExtractSettings, Module};

const CALLS: [&str; 4] = [
    "call(X), to_apply=C",
    "fusion(X), kind=kLoop, calls=C",
    r#"while(X), condition=test, body=C, backend_config={"known_trip_count":{"n":"1"}}"#,
    "conditional(i, X, X), branch_computations={C, C}",
];

/// Each computation runs the one before it twice, and the first negates three numbers.
fn doubled(call: &str, levels: usize) -> Module {
    let level = |n: usize| {
        let [first, second] = ["x", "a"].map(|from| call.replace('X', from).replace('C', &format!("c{n}")));
        format!(
            "c{} {{ x = f32[3] parameter(0) i = s32[] constant(0)\na = f32[3] {first}\nb = f32[3] {second} }}\n",
            n + 1
        )
    };
    let first =
        "test { x = f32[3] parameter(0) t = pred[] constant(true) }\nc0 { x = f32[3] parameter(0) n = negate(x) }\n";
    Module::parse(first.to_owned() + &(0..levels).map(level).join(""))
}

#[test]
fn calls_that_each_call_the_next_twice_are_counted_exactly() {
    for call in CALLS {
        let module = doubled(call, 60);
        let costs = Costs::per_run(&module);
        assert_eq!((costs.total().flops, costs.total().is_whole()), (3 << 60, true), "{call}");
        assert_eq!(costs.parts(true).iter().map(|(_, cost)| *cost).sum::<Cost>().flops, 3 << 60, "{call}");
    }
}

#[test]
fn past_the_greatest_count_they_say_so_and_every_walk_ends() {
    for call in CALLS {
        let module = doubled(call, 200);
        let (costs, leaf) = (Costs::per_run(&module), module.find("n").unwrap());
        assert!(costs.total().has_overflowed());
        assert_eq!(costs.runs()[leaf.computation().index].count, u64::MAX);
        assert_eq!(Attribution::of(&module, &costs).place(leaf).line, None);
        assert!(module.collectives(&costs).is_empty() && module.slow_work_on_constants().len() <= 400);
        assert!(!Diff::new(&module, &doubled(call, 199), false).equal);
        let extract = Extract::new(module.find("b").unwrap(), ExtractSettings::default(), ExtractForm::Exact).unwrap();
        assert_eq!(extract.text.matches("negate(").count(), 1);
    }
}

#[test]
fn a_large_module_costs_the_sum_of_its_kernels() {
    let body = |n: usize| format!("b{n} {{\n p = f32[{n}] parameter(0)\n ROOT e = f32[{n}] negate(p)\n}}\n");
    let kernel =
        |n: usize| format!("x{n} = f32[{n}] parameter({n})\nk{n} = f32[{n}] fusion(x{n}), kind=kLoop, calls=b{n}\n");
    let count = 20_000;
    let module =
        Module::parse(format!("{}ENTRY e {{\n{}}}\n", (0..count).map(body).join(""), (0..count).map(kernel).join("")));
    let elements = (count * (count - 1) / 2) as u64;
    let costs = Costs::of(&module);
    assert_eq!(costs.total(), Cost { flops: elements, bytes: 2 * 4 * elements, ..Cost::default() });
    assert_eq!((costs.in_a_run().total(), &module.problems[..]), (costs.total(), &[][..]));
}

#[test]
fn a_name_in_two_computations_is_found_out() {
    let module = Module::parse("a { x = f32[] parameter(0) } b { y = f32[] parameter(0) z = abs(y) } c { z = f32[] parameter(0) x = abs(z) w = abs(x) }".to_owned());
    assert_eq!(module.namesakes(&module.bottom_up()), [true, false, true, true, true, false]);
}
