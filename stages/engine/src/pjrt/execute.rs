//! Runs a program on the first device of a plugin's client.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{ptr, slice};

use tfx_proto::tensorflow::DataType::{self, *};
use tfx_proto::worker::{Argument, PjrtExecute, RUN_FAILED};

use super::{Function, Opaque, Owned, Plugin, Slice, Versioned, borrowed, versioned};
use crate::timed;

const NULL: Opaque = ptr::null_mut();

/// By `PJRT_Buffer_Type`.
#[rustfmt::skip]
const TYPES: [DataType; 26] = [
    DtInvalid, DtBool, DtInt8, DtInt16, DtInt32, DtInt64, DtUint8, DtUint16, DtUint32, DtUint64, DtHalf, DtFloat, DtDouble,
    DtBfloat16, DtComplex64, DtComplex128, DtFloat8E5m2, DtFloat8E4m3fn, DtFloat8E4m3b11fnuz, DtFloat8E5m2fnuz,
    DtFloat8E4m3fnuz, DtInt4, DtUint4, DtInvalid, DtInt2, DtUint2,
];

/// The fields of a function that tells one thing about an object.
#[repr(C)]
struct Query<T>(Opaque, T);

#[repr(C)]
struct Upload {
    client: Opaque,
    data: *const u8,
    element: c_int,
    dims: Slice<i64>,
    strides: Slice<i64>,
    /// With 0, the data is copied during the call.
    semantics: c_int,
    device: Opaque,
    memory_and_layout: [Opaque; 2],
    done: Opaque,
    buffer: Opaque,
}

#[repr(C)]
struct Execute {
    executable: Opaque,
    /// A `PJRT_ExecuteOptions`, in which zeros are the defaults.
    options: *const Versioned<[usize; 16]>,
    arguments: *const *const Opaque,
    devices: usize,
    argument_count: usize,
    results: *const *mut Opaque,
    done: *mut Opaque,
    device: Opaque,
}

#[repr(C)]
struct Download {
    buffer: Opaque,
    layout: Opaque,
    /// With none, the call tells how many bytes it needs.
    destination: *mut u8,
    bytes: usize,
    done: Opaque,
}

impl Plugin {
    /// Times its calls, and gives the results of the first, whose time includes the compile.
    pub fn execute(&self, request: &PjrtExecute) -> Result<Vec<Argument>, String> {
        let client = self.client(1)?;
        let start = Instant::now();
        let executable = self.load_program(&client, request.program.as_ref().ok_or("there is no program to run")?)?;
        self.time(&client, &executable, request, start.elapsed()).map_err(|error| format!("{RUN_FAILED}{error}"))
    }

    fn time(
        &self,
        client: &Owned,
        executable: &Owned,
        PjrtExecute { arguments, is_brief, .. }: &PjrtExecute,
        mut compile_time: Duration,
    ) -> Result<Vec<Argument>, String> {
        let result_count = self.result_count(executable)?;
        let upload = |argument| self.upload(client, argument);
        let mut inputs: Vec<Owned> = arguments.iter().map(upload).collect::<Result<_, _>>()?;
        let call = || {
            // A call uses up the arguments that the program donates.
            for (input, argument) in inputs.iter_mut().zip(arguments) {
                // SAFETY: the buffer is live, and the answer is a bool.
                if unsafe { self.call(Function::BufferIsDeleted, Query(input.raw, false)) }?.1 {
                    *input = upload(argument)?;
                }
            }
            let start = Instant::now();
            let results = self.launch(executable, &inputs, result_count)?;
            Ok((results, start.elapsed() + std::mem::take(&mut compile_time)))
        };
        timed::repeat(true, *is_brief, call, |result| self.download(result))
    }

    fn result_count(&self, loaded: &Owned) -> Result<usize, String> {
        // SAFETY: each struct is that of its function, and the executable that the first gives is ours.
        unsafe {
            let executable = self.call(Function::LoadedExecutableGetExecutable, Query(loaded.raw, NULL))?.1;
            let executable = self.own(executable, Function::ExecutableDestroy);
            Ok(self.call(Function::ExecutableNumOutputs, Query(executable.raw, 0usize))?.1)
        }
    }

    fn upload(&self, client: &Owned, argument: &Argument) -> Result<Owned<'_>, String> {
        let element = TYPES.iter().position(|&each| each as i32 == argument.dtype);
        let element = element.ok_or("the plugin takes no argument of this type")? as c_int;
        if argument.content.len() as u64 != argument.bytes {
            return Err("an argument lacks its value".into());
        }
        // SAFETY: each struct is that of its function. The client owns its list of devices, and the content fills its shape.
        unsafe {
            let devices = self.call(Function::ClientAddressableDevices, Query(client.raw, borrowed::<Opaque>(&[])))?.1;
            let upload = Upload {
                client: client.raw,
                data: argument.content.as_ptr(),
                element,
                dims: borrowed(&argument.dims),
                strides: Slice(ptr::null(), 0),
                semantics: 0,
                device: *items(&devices).first().ok_or("the plugin has no device")?,
                memory_and_layout: [NULL; 2],
                done: NULL,
                buffer: NULL,
            };
            let Upload { done, buffer, .. } = self.call(Function::ClientBufferFromHostBuffer, upload)?;
            let buffer = self.own(buffer, Function::BufferDestroy);
            self.await_event(done).map(|()| buffer)
        }
    }

    /// Waits for the run's end.
    fn launch(&self, executable: &Owned, inputs: &[Owned], result_count: usize) -> Result<Vec<Owned<'_>>, String> {
        let arguments: Vec<Opaque> = inputs.iter().map(|input| input.raw).collect();
        let mut results = vec![NULL; result_count];
        let mut done = NULL;
        let execute = Execute {
            executable: executable.raw,
            options: &versioned([0; 16]),
            arguments: &arguments.as_ptr(),
            devices: 1,
            argument_count: arguments.len(),
            results: &results.as_mut_ptr(),
            done: &mut done,
            device: NULL,
        };
        // SAFETY: there is a list of arguments, room for each result and an event for the one device. All three are ours.
        unsafe {
            self.call(Function::LoadedExecutableExecute, execute)?;
            let results = results.into_iter().map(|result| self.own(result, Function::BufferDestroy)).collect();
            self.await_event(done).map(|()| results)
        }
    }

    /// A token, or an array of a type that TensorFlow lacks, comes with no content.
    fn download(&self, buffer: &Owned) -> Result<Argument, String> {
        // SAFETY: each struct is that of its function. The buffer owns its sizes, and the copy has ended before its
        // destination is used or dropped.
        unsafe {
            let element = self.call(Function::BufferElementType, Query::<c_int>(buffer.raw, 0))?.1;
            let dtype = TYPES.get(element as usize).copied().unwrap_or(DtInvalid);
            let dims = self.call(Function::BufferUnpaddedDimensions, Query(buffer.raw, borrowed::<i64>(&[])))?.1;
            let copy = |destination, bytes| {
                let download = Download { buffer: buffer.raw, layout: NULL, destination, bytes, done: NULL };
                self.call(Function::BufferToHostBuffer, download)
            };
            let mut content = vec![0; if dtype == DtInvalid { 0 } else { copy(ptr::null_mut(), 0)?.bytes }];
            if !content.is_empty() {
                self.await_event(copy(content.as_mut_ptr(), content.len())?.done)?;
            }
            // A small integer comes in a byte of its own, without its sign.
            let spare_bits = match dtype {
                DtInt4 => 4,
                DtInt2 => 6,
                _ => 0,
            };
            for byte in content.iter_mut().filter(|_| spare_bits > 0) {
                *byte = ((*byte << spare_bits).cast_signed() >> spare_bits).cast_unsigned();
            }
            Ok(Argument { dtype: dtype.into(), dims: items(&dims).into(), content, ..Argument::default() })
        }
    }

    /// # Safety
    /// `event` is a `PJRT_Event` that is not used again.
    unsafe fn await_event(&self, event: Opaque) -> Result<(), String> {
        // SAFETY: the caller's promise.
        unsafe {
            let event = self.own(event, Function::EventDestroy);
            self.call(Function::EventAwait, event.raw).map(drop)
        }
    }
}

/// # Safety
/// The plugin has filled the slice, and its owner is live.
unsafe fn items<T>(&Slice(start, length): &Slice<T>) -> &[T] {
    // SAFETY: the caller's promise. An empty one can start at null.
    if length == 0 { &[] } else { unsafe { slice::from_raw_parts(start, length) } }
}
