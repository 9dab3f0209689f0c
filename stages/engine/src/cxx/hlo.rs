//! XLA's parser of HLO text.

use std::ffi::c_int;

use super::{Object, Pointer, View, exports, message, owned};
use crate::api::Api;

exports! {
    struct Parser {
        fn new_config(Pointer) = "_ZN3xla15HloModuleConfigC2Ev";
        fn end_config(Pointer) = "_ZN3xla15HloModuleConfigD2Ev";
        fn parse(Pointer, View, Pointer, &ParserOptions) = "_ZN3xla30ParseAndReturnUnverifiedModuleESt17basic_string_viewIcSt11char_traitsIcEERKNS_15HloModuleConfigERKNS_16HloParserOptionsE";
        fn delete_module(Pointer) = "_ZN3xla9HloModuleD0Ev";
        fn make_proto(Pointer, Pointer, ProtoOptions) = "_ZN3xla12MakeHloProtoERKNS_9HloModuleENS_15HloProtoOptionsE";
        fn end_proto(Pointer) = "_ZN3xla8HloProtoD1Ev";
        fn proto_bytes(Pointer) -> usize = "_ZNK3xla8HloProto12ByteSizeLongEv";
    }
}

/// `xla::HloParserOptions`.
#[repr(C)]
struct ParserOptions {
    fills_missing_layouts: bool,
    fills_elided_constants_at_random: bool,
    keeps_auto_layouts: bool,
    max_depth: c_int,
}

/// `xla::HloProtoOptions`. With zeros, nothing is shared between instructions, which an older plugin could not read.
#[repr(C)]
struct ProtoOptions([u64; 3]);

/// A serialized `HloProto`. XLA checks the shapes only when it compiles that.
pub fn parse(api: &Api, text: &[u8]) -> Result<Vec<u8>, String> {
    let xla = Parser::bind(api)?;
    let options = ParserOptions {
        fills_missing_layouts: true,
        fills_elided_constants_at_random: false,
        keeps_auto_layouts: false,
        max_depth: 8192,
    };
    // SAFETY: each object is made by a function of its class and goes with that class's destructor, each outlives the
    // calls that get it, and the bytes have the length that is passed with them.
    unsafe {
        let config = Object::new(Some(xla.end_config), |room| (xla.new_config)(room));
        let parse = |result| (xla.parse)(result, View::of(text), config.pointer(), &options);
        let module = owned(api, xla.delete_module, parse)?;
        let proto = Object::new(Some(xla.end_proto), |room| (xla.make_proto)(room, module.0, ProtoOptions([0; 3])));
        message::write(api, proto.pointer(), (xla.proto_bytes)(proto.pointer()))
    }
}
