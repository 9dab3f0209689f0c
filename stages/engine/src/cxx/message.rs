//! Moves a protocol buffer between its bytes and its C++ object.

use std::ffi::c_int;

use super::{Pointer, exports};
use crate::api::Api;

exports! {
    struct Messages {
        fn parse(Pointer, *const u8, c_int) -> bool = "_ZN6google8protobuf11MessageLite14ParseFromArrayEPKvi";
        fn serialize(Pointer, *mut u8, c_int) -> bool = "_ZNK6google8protobuf11MessageLite16SerializeToArrayEPvi";
    }
}

const TOO_LARGE: &str = "as a proto, it is past the limit of 2 GiB";

/// # Safety
///
/// `message` is a live message.
pub unsafe fn read(api: &Api, message: Pointer, bytes: &[u8]) -> Result<(), String> {
    let length = c_int::try_from(bytes.len()).map_err(|_| TOO_LARGE)?;
    // SAFETY: the caller's promise. The bytes go with their length, and are copied.
    let is_read = unsafe { (Messages::bind(api)?.parse)(message, bytes.as_ptr(), length) };
    is_read.then_some(()).ok_or_else(|| "the engine cannot read it as a proto".into())
}

/// # Safety
///
/// `message` is a live message, whose `ByteSizeLong` is `length`.
pub unsafe fn write(api: &Api, message: Pointer, length: usize) -> Result<Vec<u8>, String> {
    let room = c_int::try_from(length).map_err(|_| TOO_LARGE)?;
    let mut bytes = vec![0; length];
    // SAFETY: the caller's promise. The bytes go with their length.
    let is_written = unsafe { (Messages::bind(api)?.serialize)(message, bytes.as_mut_ptr(), room) };
    is_written.then_some(bytes).ok_or_else(|| TOO_LARGE.into())
}
