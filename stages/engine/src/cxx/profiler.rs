//! The profiler that XProf uses.

use std::ptr;

use super::{Object, Pointer, checked, exports, message};
use crate::api::Api;

exports! {
    struct Exports {
        fn new_options(Pointer, Pointer) = "_ZN10tensorflow14ProfileOptionsC1EPN6google8protobuf5ArenaE";
        fn end_options(Pointer) = "_ZN10tensorflow14ProfileOptionsD1Ev";
        fn start(Pointer, Pointer) = "_ZN3tsl15ProfilerSession6CreateERKN10tensorflow14ProfileOptionsE";
        fn end_session(Pointer) = "_ZNSt10unique_ptrIN3tsl15ProfilerSessionESt14default_deleteIS1_EED2Ev";
        fn collect(Pointer, Pointer, Pointer) = "_ZN3tsl15ProfilerSession11CollectDataEPN10tensorflow8profiler6XSpaceE";
        fn new_space(Pointer, Pointer) = "_ZN10tensorflow8profiler6XSpaceC1EPN6google8protobuf5ArenaE";
        fn end_space(Pointer) = "_ZN10tensorflow8profiler6XSpaceD1Ev";
        fn space_bytes(Pointer) -> usize = "_ZNK10tensorflow8profiler6XSpace12ByteSizeLongEv";
    }
}

/// The `host_tracer_level` that has each of these.
#[derive(Clone, Copy)]
pub enum Events {
    XlaInstructions = 1,
    /// The level below has only the ops that TensorFlow finds slow.
    TensorFlowOps = 3,
}

pub struct Profiler<'a> {
    api: &'a Api,
    exports: Exports,
}

impl<'a> Profiler<'a> {
    pub fn new(api: &'a Api) -> Result<Self, String> {
        Ok(Self { api, exports: Exports::bind(api)? })
    }

    /// Gives the result of `work`, and a serialized `XSpace` of what ran meanwhile.
    pub fn trace<T>(&self, events: Events, work: impl FnOnce() -> Result<T, String>) -> Result<(T, Vec<u8>), String> {
        let Self { api, exports } = self;
        // The fields `host_tracer_level` and `version` of `ProfileOptions`. With no version, the defaults would be taken.
        let settings = [0x10, events as u8, 0x28, 1];
        // SAFETY: each object is made by a function of its class, goes with that class's destructor, and outlives the
        // calls that get it. The session is a `unique_ptr`, whose one word points to the object.
        unsafe {
            let options = Object::new(Some(exports.end_options), |room| (exports.new_options)(room, ptr::null_mut()));
            message::read(api, options.pointer(), &settings)?;
            let session = Object::new(Some(exports.end_session), |room| (exports.start)(room, options.pointer()));
            let result = work()?;
            let space = Object::new(Some(exports.end_space), |room| (exports.new_space)(room, ptr::null_mut()));
            checked(api, |status| (exports.collect)(status, *session.pointer().cast(), space.pointer()))?;
            Ok((result, message::write(api, space.pointer(), (exports.space_bytes)(space.pointer()))?))
        }
    }
}
