//! The parser, and what is worked out from a module.

use tfx_hlo::{Costs, Module, without_metadata};
use tfx_ir::SourceLoc;

const TEXT: &str = r#"// A comment, with a { and a "
HloModule m, entry_computation_layout={(f32[2,4]{1,0})->f32[]}

FileNames
1 "train.py"

FileLocations
1 {file_name_id=1 function_name_id=1 line=12}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

sum { a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b) }

ENTRY %main (x: f32[2,4]) -> f32[] {
  %x = f32[2,4]{1,0:T(8,128)} parameter(0), sharding={devices=[2,1]<=[2]}
  %pair = (f32[<=4,3], /*index=1*/s32[]) novel-op(f32[2,4]{1,0} %x),
      never_seen={a="}, \"b" c=[1,2]}, // and a comment
      other=mesh['a'=2] {'a'}
  %dot = f32[2,3] dot(%x, %pair#0), lhs_contracting_dims={1}, rhs_contracting_dims={0}, metadata={op_name="a, b" stack_frame_id=1}
  %zero = f32[] constant(0)
  ROOT %total = f32[] reduce(%dot, /*index=1*/%zero), dimensions={0,1}, to_apply=sum
}
"#;

#[test]
fn old_and_new_syntax_is_read() {
    let module = Module::parse(TEXT.to_owned());
    assert_eq!((&module.problems[..], module.name(), module.instructions().len()), (&[][..], "m", 8));
    let pair = module.find("pair").unwrap();
    let dot = module.find("%dot").unwrap();
    assert_eq!(
        pair.attributes().collect::<Vec<_>>(),
        [("never_seen", r#"{a="}, \"b" c=[1,2]}"#), ("other", "mesh['a'=2] {'a'}")]
    );
    assert_eq!(
        (dot.operand_shape(1), dot.metadata("op_name"), dot.source()),
        ("f32[<=4,3]", Some("a, b"), Some(SourceLoc { file: "train.py".into(), line: 12 }))
    );
    assert_eq!(module.on_line(21).map(|each| each.name()), Some("dot"));
    // 2*2*3*4 for the product, and 5 additions for 6 elements.
    assert_eq!(Costs::of(&module).total().flops, 48 + 5);
    assert!(
        without_metadata(TEXT).contains("rhs_contracting_dims={0}\n") && !without_metadata(TEXT).contains("train.py")
    );
}

#[test]
fn damage_costs_its_line_alone() {
    let damaged = Module::parse(TEXT.replace("constant(0)", "constant(0"));
    assert_eq!(damaged.problems.iter().map(|problem| problem.line).collect::<Vec<_>>(), [23, 24]);
    assert_eq!(damaged.instructions().len(), 7);
    let cut = Module::parse(TEXT[..TEXT.find("%zero").unwrap() + 12].to_owned());
    assert_eq!((cut.instructions().len(), cut.problems[0].line), (6, 23));
}

#[test]
fn no_edit_of_the_text_causes_a_panic() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..3000 {
        let mut text: Vec<char> = TEXT.chars().collect();
        for _ in 0..3 {
            let at = rng.usize(..text.len());
            let glyph = rng.choice("(){}[]\",=#%/*\n\\ 9é".chars().collect::<Vec<_>>()).unwrap();
            text.splice(at..text.len().min(at + rng.usize(..9)), [glyph]);
        }
        let module = Module::parse(text.into_iter().collect::<String>());
        assert_eq!(Costs::of(&module).total(), Costs::of(&module).total());
        assert!(tfx_hlo::Diff::new(&module, &Module::parse(TEXT.to_owned()), true).instructions[1] == 8);
    }
}
