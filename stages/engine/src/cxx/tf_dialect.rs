//! TensorFlow's importer into MLIR, which `tf.mlir.experimental.convert_function` calls.

use prost::Message;
use tfx_proto::tensorflow::{FunctionDef, OpDef};
use tfx_proto::worker::Compile;

use super::{Object, Pointer, exports};
use crate::api::{self, Api};
use crate::eager::Context;

exports! {
    struct Importer {
        fn import(Pointer, &Text, &Text, bool, *mut api::Context, *mut api::Status) = "_ZN10tensorflow14ImportFunctionERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEES7_bP11TFE_ContextP10TSL_Status";
        fn end_string(Pointer) = "_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED1Ev";
    }
}

/// Python's default. It leaves the executor's dialect, inlines what it can, and infers shapes.
const PIPELINE: &[u8] = b"tf-standard-pipeline\0";

/// A `std::string`.
#[repr(C)]
struct Text {
    data: *const u8,
    length: usize,
    capacity: [usize; 2],
}

impl Text {
    /// One that is only to be read. `ended` has a zero after the text.
    fn of(ended: &[u8]) -> Self {
        let length = ended.len().saturating_sub(1);
        Self { data: ended.as_ptr(), length, capacity: [length, 0] }
    }
}

/// The entry and what it calls, as text with locations.
pub fn import(api: &'static Api, request: &Compile) -> Result<Vec<u8>, String> {
    let tensorflow = Importer::bind(api)?;
    let context = Context::new(api)?;
    context.add_functions(&request.functions)?;
    // The importer reads only the name, and takes that function from the context.
    let signature = Some(OpDef { name: request.entry.clone(), ..OpDef::default() });
    let named = [FunctionDef { signature, ..FunctionDef::default() }.encode_to_vec(), vec![0]].concat();
    // SAFETY: the arguments outlive the call, which makes a string even if it fails. That is copied before it is ended.
    unsafe {
        let result = api.checked(|status| {
            Object::new(Some(tensorflow.end_string), |room| {
                (tensorflow.import)(room, &Text::of(&named), &Text::of(PIPELINE), true, context.raw(), status)
            })
        })?;
        let text = &*result.pointer().cast::<Text>();
        Ok(std::slice::from_raw_parts(text.data, text.length).into())
    }
}
