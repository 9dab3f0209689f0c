//! The PJRT client for the CPU that TensorFlow's library holds. Unlike a plugin's, its runs are seen by the profiler.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{ptr, slice};

use tfx_proto::worker::{Argument, PjrtCompile};

use super::{Object, Owned, Pointer, checked, exports, message, owned};
use crate::api::Api;

exports! {
    struct Exports {
        fn new_client(Pointer, *mut ClientOptions) = "_ZN3xla16GetPjRtCpuClientENS_16CpuClientOptionsE";
        fn devices(Pointer) -> Span<Pointer> = "_ZNK3xla20CommonPjRtClientImpl19addressable_devicesEv";
        fn memories(Pointer) -> Span<Pointer> = "_ZNK3xla20CommonPjRtClientImpl13memory_spacesEv";
        fn new_module(Pointer, Pointer) = "_ZN3xla14HloModuleProtoC1EPN6google8protobuf5ArenaE";
        fn end_module(Pointer) = "_ZN3xla14HloModuleProtoD1Ev";
        fn new_compile_proto(Pointer, Pointer) = "_ZN3xla19CompileOptionsProtoC1EPN6google8protobuf5ArenaE";
        fn end_compile_proto(Pointer) = "_ZN3xla19CompileOptionsProtoD1Ev";
        fn compile_options(Pointer, Pointer) = "_ZN3xla14CompileOptions9FromProtoERKNS_19CompileOptionsProtoE";
        fn compile(Pointer, Pointer, Pointer, Pointer) = "_ZN3xla16CommonPjRtClient14CompileAndLoadERKNS_14XlaComputationENS_14CompileOptionsE";
        fn new_run_proto(Pointer, Pointer) = "_ZN3xla19ExecuteOptionsProtoC1EPN6google8protobuf5ArenaE";
        fn end_run_proto(Pointer) = "_ZN3xla19ExecuteOptionsProtoD1Ev";
        fn run_options(Pointer, Pointer) = "_ZN3xla14ExecuteOptions9FromProtoERKNS_19ExecuteOptionsProtoE";
        fn element_type(Pointer, c_int, &mut c_int) = "_ZN10tensorflow23DataTypeToPrimitiveTypeENS_8DataTypeEPN3xla13PrimitiveTypeE";
        fn upload(Pointer, Pointer, *const u8, c_int, Span<i64>, NoStrides, c_int, *mut NoCallback, Pointer, Pointer) = "_ZN3xla16CommonPjRtClient20BufferFromHostBufferEPKvNS_13PrimitiveTypeEN4absl12lts_202605264SpanIKlEESt8optionalIS8_ENS_10PjRtClient19HostBufferSemanticsENS5_12AnyInvocableIFvvOEEEPNS_15PjRtMemorySpaceEPKNS_6LayoutE";
        fn is_deleted(Pointer) -> bool = "_ZNK3xla16CommonPjRtBuffer9IsDeletedEv";
        fn ready_future(Pointer, Pointer) = "_ZN3xla20CommonPjRtBufferImpl14GetReadyFutureEv";
        fn end_future(Pointer) = "_ZN3tsl8internal10FutureBaseIN4absl12lts_202605266StatusELb0EED2Ev";
        fn block(Pointer) = "_ZN3tsl15BlockUntilReadyEPNS_10AsyncValueE";
        fn execute(Pointer, Pointer, Span<Pointer>, Pointer, Pointer, Pointer, bool) = "_ZNK3xla26CommonPjRtLoadedExecutable14ExecuteShardedEN4absl12lts_202605264SpanIKPNS_10PjRtBufferEEEPNS_10PjRtDeviceERKNS_14ExecuteOptionsERSt8optionalIN3tsl6FutureIvEEEb";
        fn free(Pointer) = "_ZdlPv";
    }
}

/// `xla::CpuClientOptions`. Where it has zeros, the option is off or absent.
#[repr(C)]
#[derive(Default)]
struct ClientOptions {
    is_asynchronous: bool,
    device_count: [c_int; 2],
    most_runs_in_flight: c_int,
    process: c_int,
    collectives_and_hooks: [usize; 10],
    most_transpose_threads: c_int,
    topology: usize,
}

/// An `absl::Span`.
#[repr(C)]
struct Span<T>(*const T, usize);

/// An empty `std::optional` of a span.
#[repr(C)]
struct NoStrides([usize; 3]);

/// An empty `absl::AnyInvocable`: its state, the function that moves and ends that, and no function to call.
#[repr(C, align(16))]
struct NoCallback([usize; 2], extern "C" fn(), usize);

/// `HostBufferSemantics::kImmutableOnlyDuringCall`.
const COPIED: c_int = 0;

/// An `ExecuteOptionsProto` whose `execution_mode` is synchronous, so that a call ends with its run and gives its error.
const SYNCHRONOUS: [u8; 2] = [0x30, 2];

const NULL: Pointer = ptr::null_mut();

pub struct Executable<'a> {
    api: &'a Api,
    xla: Exports,
    options: Object,
    /// These two come before their client, so that they are dropped first.
    inputs: Vec<Owned>,
    loaded: Owned,
    client: Owned,
}

/// # Safety
///
/// `object` has no other owner, and its class declares its virtual destructor before any other virtual function.
unsafe extern "C" fn delete(object: Pointer) {
    // SAFETY: the second entry in the table of such a class ends the object and frees it.
    unsafe { (**object.cast::<*const [super::Destructor; 2]>())[1](object) }
}

impl<'a> Executable<'a> {
    /// The program is a serialized `HloModuleProto`.
    pub fn compile(api: &'a Api, request: &PjrtCompile) -> Result<Self, String> {
        let xla = Exports::bind(api)?;
        let mut settings = ClientOptions { most_runs_in_flight: 32, most_transpose_threads: 8, ..Default::default() };
        // SAFETY: each object is made by a function of its class, and outlives the calls that get it. An `XlaComputation`
        // is an id and then its module. A class that is passed by value goes as a pointer. The three classes that go
        // with `delete` start with a virtual destructor.
        unsafe {
            let client = owned(api, delete, |result| (xla.new_client)(result, &mut settings))?;
            let proto = Object::new(Some(xla.end_run_proto), |room| (xla.new_run_proto)(room, NULL));
            message::read(api, proto.pointer(), &SYNCHRONOUS)?;
            let options = checked(api, |result| (xla.run_options)(result, proto.pointer()))?;

            let proto = Object::new(Some(xla.end_compile_proto), |room| (xla.new_compile_proto)(room, NULL));
            message::read(api, proto.pointer(), &request.options)?;
            let build = checked(api, |result| (xla.compile_options)(result, proto.pointer()))?;
            let computation = Object::new(None, |_| {});
            (xla.new_module)(computation.second_word(), NULL);
            let module = Owned(computation.second_word(), xla.end_module);
            message::read(api, module.0, &request.program)?;
            let compile = |result| (xla.compile)(result, client.0, computation.pointer(), build.second_word());
            Ok(Self { loaded: owned(api, delete, compile)?, inputs: Vec::new(), api, xla, options, client })
        }
    }

    /// Gives the time of one run.
    pub fn call(&mut self, arguments: &[Argument]) -> Result<Duration, String> {
        for (index, argument) in arguments.iter().enumerate() {
            match self.inputs.get(index) {
                None => self.inputs.push(self.upload(argument)?),
                // SAFETY: the buffer is live. A run uses up those that the program donates.
                Some(input) if unsafe { (self.xla.is_deleted)(input.0) } => {
                    self.inputs[index] = self.upload(argument)?
                }
                Some(_) => {}
            }
        }
        let Self { api, xla, options, inputs, loaded, client } = &*self;
        let inputs: Vec<Pointer> = inputs.iter().map(|input| input.0).collect();
        // SAFETY: all that is passed is live, and zeros are an empty `optional`, which the call is told to leave so.
        // The result is a `vector` of buffers, which starts with its first and its end. The buffers and its storage are ours.
        unsafe {
            let (device, no_future) = (first((xla.devices)(client.0))?, Object::new(None, |_| {}));
            let mut time = Duration::ZERO;
            let results = checked(api, |result| {
                let (inputs, start) = (Span(inputs.as_ptr(), inputs.len()), Instant::now());
                (xla.execute)(result, loaded.0, inputs, device, options.second_word(), no_future.pointer(), false);
                time = start.elapsed();
            })?;
            let [start, end] = *results.second_word().cast::<[*mut Pointer; 2]>();
            if !start.is_null() {
                slice::from_raw_parts(start, end.offset_from_unsigned(start)).iter().for_each(|&buffer| delete(buffer));
                (xla.free)(start.cast());
            }
            Ok(time)
        }
    }

    /// Waits until it is there, since a run would otherwise be put off, and its call return early.
    fn upload(&self, argument: &Argument) -> Result<Owned, String> {
        extern "C" fn nothing() {}
        let Self { api, xla, client, .. } = self;
        if argument.content.len() as u64 != argument.bytes {
            return Err("an argument lacks its value".into());
        }
        let (data, dims) = (argument.content.as_ptr(), Span(argument.dims.as_ptr(), argument.dims.len()));
        let (mut element, mut callback) = (0, NoCallback([0; 2], nothing, 0));
        // SAFETY: the content fills its shape, and is copied during the call. A future starts with a pointer to its value.
        unsafe {
            checked(api, |status| (xla.element_type)(status, argument.dtype, &mut element))?;
            let memory = first((xla.memories)(client.0))?;
            let buffer = owned(api, delete, |result| {
                (xla.upload)(
                    result,
                    client.0,
                    data,
                    element,
                    dims,
                    NoStrides([0; 3]),
                    COPIED,
                    &mut callback,
                    memory,
                    NULL,
                )
            })?;
            let future = Object::new(Some(xla.end_future), |room| (xla.ready_future)(room, buffer.0));
            (xla.block)(*future.pointer().cast());
            Ok(buffer)
        }
    }
}

/// # Safety
///
/// The owner of the span is live.
unsafe fn first(Span(start, length): Span<Pointer>) -> Result<Pointer, String> {
    // SAFETY: the caller's promise.
    (length > 0).then(|| unsafe { *start }).ok_or_else(|| "the client has no device".into())
}
