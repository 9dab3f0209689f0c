//! Object files, LLVM IR and PTX, and the instructions that their functions belong to.

#![no_main]

use tfx_hlo::Module;
use tfx_kernel::{Owners, definitions, disassemble};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(functions) = disassemble(bytes) {
        return functions.iter().for_each(|function| _ = function.vectors.describe());
    }
    // A form feed parts the HLO from its code.
    let Some((hlo, code)) = str::from_utf8(bytes).ok().and_then(|text| text.split_once('\x0c')) else { return };
    let module = Module::parse(hlo.to_owned());
    let owners = Owners::new(&module, definitions(code).iter().map(|definition| definition.symbol));
    module.instructions().for_each(|instruction| _ = owners.code_of(instruction));
});
