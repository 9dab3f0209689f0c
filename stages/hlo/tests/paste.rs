//! The modules of a text are found whatever surrounds them.

use std::path::Path;

use itertools::Itertools;
use tfx_hlo::{Artifact, Dump, Module, fingerprint};

const HLO: &str = include_str!("../../../tests/cases/paste/plain.hlo");
const MLIR: &str = r#"#loc1 = loc("x['a']")
module @jit_f attributes {mhlo.num_partitions = 1 : i32} {
  func.func public @main(%x: tensor<4xf32> loc(#loc1)) -> tensor<4xf32> {
    %0 = "stablehlo.sort"(%x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %1 = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %1 : tensor<i1>
    }) : (tensor<4xf32>) -> tensor<4xf32> loc(#loc2)
    return %0 : tensor<4xf32>
  }
} loc(#loc1)
#loc2 = loc("sort")
"#;

fn found(text: &str) -> Vec<(Artifact, String)> {
    let modules = Dump::file(Path::new("paste"), text.into()).map(|dump| dump.modules).unwrap_or_default();
    let each = modules.iter().map(|module| {
        let kinds = [Artifact::Text, Artifact::OptimizedText, Artifact::StableHlo];
        kinds.into_iter().find_map(|kind| Some((kind, module.text(kind).unwrap()?.to_string()))).unwrap()
    });
    each.collect()
}

fn words(text: &str) -> Vec<&str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect()
}

fn wrappings(text: &str) -> Vec<String> {
    let each_line = |mark: &dyn Fn(usize) -> String| -> String {
        text.lines()
            .enumerate()
            .map(|(index, line)| format!("{}\n", format!("{}{line}", mark(index)).trim_end()))
            .collect()
    };
    let json = format!("{text:?}");
    let python = format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n"));
    let bare = text.trim_end();
    vec![
        text.into(),
        format!("It's slow (see \"this\"):\n\n```mlir\n{text}```\n\nAny idea? {{ thanks\n"),
        format!("Here it is:\n{text}\nx = run(module)\n# Versions\njax: 0.10\n"),
        format!("*** Begin module_0000.f.before_optimizations.txt ***\n{text}\n*** End it ***\nallocation 0: size 4\n"),
        format!("source = \"\"\"\n{text}\"\"\"\nrun(source)\n"),
        format!("source = '''{text}'''\n"),
        format!("TEST(A, B) {{\n  auto text = R\"(\n{text})\";\n  Run(text);\n}}\n"),
        format!(
            "I0102 03:04:05.6 77 dump.cc:9] HloModule dump enabled with path prefix: , suffix: x\nI0102 a.cc:1] {bare}\nI0102 done\n"
        ),
        each_line(&|_| "> ".into()),
        each_line(&|_| "> > ".into()),
        each_line(&|_| "    ".into()),
        each_line(&|_| "E   ".into()),
        each_line(&|line| format!("{:>4}\t", line + 1)),
        each_line(&|line| format!("[rank0]: I0102 03:04:{}.5 {:>5} a.cc:72] ", line * 7, line * 99)),
        each_line(&|_| "\x1b[36m(pid=12)\x1b[0m ".into()),
        format!("> Why?\n> ```\n{}> ```\n\nBecause.\n", each_line(&|_| "> ".into())),
        text.replace(' ', "\u{a0}"),
        format!("Out[3]: b{python}\n"),
        format!("{{\"level\": \"it's fine\", \"hlo\": {json}, \"n\": 1}}"),
        format!("{{\"message\": {:?}}}", format!("got {python}")),
        format!("\"text\": [\n{}\n]", text.split_inclusive('\n').map(|line| format!("  {line:?}")).join(",\n")),
    ]
}

#[test]
fn what_surrounds_a_module_is_left_out() {
    let entry = &HLO[HLO.find("ENTRY").unwrap()..];
    let headless = &HLO[HLO.find("%sum").unwrap()..];
    let instructions = include_str!("../../../tests/cases/paste/instructions.hlo");
    let hlo = [HLO, headless, entry, instructions].map(|text| (Artifact::Text, text));
    let mut wrong = Vec::new();
    for (kind, text) in hlo.into_iter().chain([(Artifact::StableHlo, MLIR)]) {
        for wrapped in wrappings(text) {
            let all = found(&wrapped);
            if !matches!(&all[..], [(found_kind, found)] if *found_kind == kind && words(found) == words(text)) {
                wrong.push(format!("{wrapped}\ngave {all:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn a_clean_text_stays_as_it_is() {
    let spread = "HloModule m,\n  entry_computation_layout={\n(f32[])->f32[]}\nENTRY e\n{\n  a = f32[] parameter(0)\n  \
        ROOT b = f32[] custom-call(a), custom_call_target=\"x\", backend_config={\n \"a\": {\n },\n \"b\": {\n }\n \"c\": 1\n }\n}";
    let holds_module =
        "HloModule m\nENTRY e {\n  ROOT b = f32[] custom-call(), backend_config=\"HloModule n\\nmodule @a {\\n}\"\n}\n";
    let commented = format!("// RUN: x\n// CHECK: HloModule other\n\n{HLO}\n// CHECK: func.func @main() {{\n");
    let aliased = format!("#CSR = #sparse_tensor.encoding<{{\n  posWidth = 32\n}}>\n{MLIR}");
    let one_line = "HloModule m ENTRY e { ROOT a = f32[] parameter(0) }";
    for text in [
        HLO,
        MLIR,
        spread,
        holds_module,
        &commented,
        &aliased,
        one_line,
        &one_line[12..],
        "e\n{\n a = f32[] parameter(0)\n}\n",
    ] {
        assert_eq!(found(text).into_iter().map(|(_, text)| text).collect_vec(), [text]);
    }
}

#[test]
fn each_module_of_a_text_is_found_with_its_line() {
    let text = format!("Before:\n```\n{MLIR}```\nAfter:\n{HLO}and again\n{HLO}");
    let modules = Dump::file(Path::new("issue.md"), text.into()).unwrap().modules;
    let places = modules.iter().map(|module| (module.name.as_str(), module.first_line)).collect_vec();
    assert_eq!(places, [("jit_f", 2), ("tiny", 2 + 12 + 2), ("tiny#2", 2 + 12 + 2 + 16 + 1)]);
}

#[test]
fn the_parts_of_a_test_file_are_modules() {
    let headless = "e {\n  a = f32[] parameter(0)\n}\n";
    let function =
        "sdy.mesh @m = <[]>\nfunc.func @f(%a: tensor<f32>)\n    -> tensor<f32> {\n  return %a : tensor<f32>\n}\n";
    let parts = [headless, headless, HLO, function, function];
    let all = found(&parts.join("// -----\n"));
    assert_eq!(all.iter().map(|(_, text)| text.trim_start_matches("// -----\n")).collect_vec(), parts);
}

#[test]
fn damage_within_a_module_is_never_left_out() {
    let lines = HLO.lines().collect_vec();
    let whole = fingerprint(&Module::parse(HLO.to_owned()));
    for junk in ["W0102 other.cc:1] a warning", "}", "```", "oops {"] {
        for at in 1..lines.len() {
            let text = lines[..at].iter().chain([&junk]).chain(&lines[at..]).join("\n");
            let [(_, text)] = &found(&text)[..] else { panic!("{text}") };
            let module = Module::parse(text.clone());
            assert!(module.damage().is_some() || fingerprint(&module) == whole, "{text}");
        }
    }
}

#[test]
fn prose_holds_no_module() {
    let texts = [
        "My HloModule is slow.\n",
        "Look at this HloModule\nplease\n",
        "x = a[0]\ny = f(x)\n",
        "declare module {\n}\n",
        "Used values:\n from instruction: %a = f32[] parameter(0)\n",
        "// func.func\n",
    ];
    for text in texts {
        assert_eq!(found(text), [], "{text}");
    }
}

#[test]
fn no_cut_or_splice_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(13);
    let texts = [wrappings(HLO), wrappings(MLIR), wrappings(&HLO[HLO.find("%sum").unwrap()..])].concat();
    for _ in 0..1500 {
        let mut part = || {
            let text = &texts[random.usize(..texts.len())];
            let [a, b] = [0; 2].map(|_| text.floor_char_boundary(random.usize(..=text.len())));
            &text[a.min(b)..a.max(b)]
        };
        let text = [part(), "é", part(), part()].concat();
        assert!(found(&text).iter().all(|(_, module)| !module.is_empty()), "{text}");
    }
}
