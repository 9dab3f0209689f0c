//! HLO text and protos, through all that reads a module.

#![no_main]

use tfx_hlo::{Attribution, Costs, Diff, Extract, ExtractForm, ExtractSettings, Module, Partitioning};

const SCRIPT: &str = "info,stage,cost,cost line,memory,draw,fold,stage dot,outline,source,collectives,advise";

fn outline(module: &Module) -> String {
    let instructions = module.instructions().map(|each| {
        let operands: Vec<usize> = each.operands().map(|operand| operand.index).collect();
        (each.line(), each.text(), each.attribute("metadata"), operands)
    });
    format!("{:?} {:?}", instructions.collect::<Vec<_>>(), module.problems).replace("\\t", " ")
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if tfx_fuzz::takes_the_long_way(bytes) {
        tfx_fuzz::explore(&tfx_fuzz::file_of(bytes), bytes, SCRIPT.split(','));
    }
    let text = String::from_utf8_lossy(bytes);
    let (whole, half) = (text.to_string(), text[..text.floor_char_boundary(text.len() / 2)].to_owned());
    let [whole, half] = [whole, half].map(Module::parse);
    // XLA prints no tab, so with one before each `=` no instruction takes the parser's short way.
    assert_eq!(outline(&whole), outline(&Module::parse(text.replace(" = ", "\t= "))));
    let costs = Costs::per_run(&whole);
    let _ = (Costs::of(&whole), Attribution::of(&whole, &costs), whole.collectives(&costs), whole.donations());
    let _ = (Diff::new(&half, &whole, true), Partitioning::of_hlo(&whole, bytes));
    if let Some(root) = whole.entry().and_then(|entry| entry.root()) {
        let settings = ExtractSettings { depth: bytes.len() % 3, is_stripped: bytes.len().is_multiple_of(2) };
        let _ = [ExtractForm::Portable, ExtractForm::Exact].map(|form| Extract::new(root, settings, form));
    }
});
