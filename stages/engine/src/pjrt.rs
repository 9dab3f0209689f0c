//! A PJRT plugin, and its compiler. The structs are those of `pjrt_c_api.h`.

mod execute;

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::{mem, ptr, slice};

use libloading::Library;
use tfx_proto::worker::PjrtCompile;

use crate::api::cause;

type Opaque = *mut c_void;

/// Each function's place in `PJRT_Api`, which only ever grows at its end.
#[derive(Clone, Copy)]
enum Function {
    ErrorDestroy = 0,
    ErrorMessage = 1,
    PluginInitialize = 3,
    EventDestroy = 5,
    EventAwait = 8,
    ClientCreate = 10,
    ClientDestroy = 11,
    ClientAddressableDevices = 16,
    ClientCompile = 20,
    ClientBufferFromHostBuffer = 22,
    ExecutableDestroy = 40,
    ExecutableNumOutputs = 44,
    LoadedExecutableDestroy = 50,
    LoadedExecutableGetExecutable = 51,
    LoadedExecutableExecute = 55,
    BufferDestroy = 58,
    BufferElementType = 59,
    BufferUnpaddedDimensions = 61,
    BufferIsDeleted = 68,
    BufferToHostBuffer = 70,
    TopologyCreate = 82,
    TopologyDestroy = 83,
    Compile = 89,
}

/// The two fields that each struct starts with, and then its own.
#[repr(C)]
struct Versioned<T> {
    size: usize,
    extension: Opaque,
    fields: T,
}

#[repr(C)]
struct Api {
    version: Versioned<[c_int; 2]>,
    functions: [Option<unsafe extern "C" fn(Opaque) -> Opaque>; Function::Compile as usize + 1],
}

#[repr(C)]
struct Slice<T>(*const T, usize);

#[repr(C)]
struct Message(Opaque, Slice<u8>);

/// A name, a type, and a value with its length.
#[repr(C)]
struct NamedValue<Value>(Slice<u8>, c_int, Value);

const STRING: c_int = 0;
const INTEGER: c_int = 1;

#[repr(C)]
struct Program {
    code: Slice<u8>,
    format: Slice<u8>,
}

#[repr(C)]
struct CreateTopology {
    name: Slice<u8>,
    options: Slice<Versioned<NamedValue<Slice<u8>>>>,
    topology: Opaque,
}

#[repr(C)]
struct CreateClient {
    options: Slice<Versioned<NamedValue<[i64; 2]>>>,
    store_callbacks: [Opaque; 4],
    client: Opaque,
    later_callback: [Opaque; 2],
}

/// `results` is the client and the executable of a topology's compile, or the executable of a client's.
#[repr(C)]
struct Compile<const N: usize> {
    target: Opaque,
    program: *const Versioned<Program>,
    options: Slice<u8>,
    results: [Opaque; N],
}

fn versioned<T>(fields: T) -> Versioned<T> {
    Versioned { size: mem::size_of::<Versioned<T>>(), extension: ptr::null_mut(), fields }
}

fn borrowed<T>(items: &[T]) -> Slice<T> {
    Slice(items.as_ptr(), items.len())
}

fn program(request: &PjrtCompile) -> Versioned<Program> {
    versioned(Program { code: borrowed(&request.program), format: borrowed(request.format.as_bytes()) })
}

pub struct Plugin(&'static Api);

/// An object of a plugin, with the function that destroys it.
struct Owned<'p> {
    plugin: &'p Plugin,
    raw: Opaque,
    destroy: Function,
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        // SAFETY: the promise that `Plugin::own` was given.
        let _ = unsafe { self.plugin.call(self.destroy, self.raw) };
    }
}

impl Plugin {
    pub fn load(path: &Path) -> Result<Self, String> {
        // SAFETY: running the plugin's initializers is what this process is for. It is never unloaded.
        let library = Box::leak(Box::new(unsafe { Library::new(path) }.map_err(cause)?));
        // SAFETY: `GetPjrtApi` has this type, and gives a static table that starts with its own size.
        let api = unsafe {
            let table = library.get::<unsafe extern "C" fn() -> *const Versioned<Api>>("GetPjrtApi").map_err(cause)?();
            if table.is_null() || *table.cast::<usize>() < mem::size_of::<Versioned<Api>>() {
                return Err("its PJRT API is too old".into());
            }
            &(*table).fields
        };
        if api.version.fields[0] != 0 {
            return Err("its PJRT API is of another major version".into());
        }
        let plugin = Self(api);
        // SAFETY: this function's struct has no fields of its own.
        unsafe { plugin.call(Function::PluginInitialize, ()) }.map(|()| plugin)
    }

    /// XLA leaves the results in its dump folder.
    pub fn compile(&self, request: &PjrtCompile) -> Result<(), String> {
        let Some(card) = &request.card else {
            return self.load_program(&self.client(request.devices)?, request).map(drop);
        };
        let null = ptr::null_mut();
        let text = |name: &str, value: &str| {
            versioned(NamedValue(borrowed(name.as_bytes()), STRING, borrowed(value.as_bytes())))
        };
        let settings = [text("target_config", card), text("topology", &request.topology)];
        let create = CreateTopology { name: borrowed(b""), options: borrowed(&settings), topology: null };
        let (program, options) = (&program(request), borrowed(&request.options));
        // SAFETY: each struct is that of its function, all that it points to outlives the call, and what it gives is ours.
        unsafe {
            let topology = self.own(self.call(Function::TopologyCreate, create)?.topology, Function::TopologyDestroy);
            let compile = Compile { target: topology.raw, program, options, results: [null; 2] };
            self.call(Function::ExecutableDestroy, self.call(Function::Compile, compile)?.results[1]).map(drop)
        }
    }

    /// The CPU plugin's has only a few devices, unless it is asked for more.
    fn client(&self, devices: i64) -> Result<Owned<'_>, String> {
        let null = ptr::null_mut();
        let count = (devices > 1).then(|| versioned(NamedValue(borrowed(b"cpu_device_count"), INTEGER, [devices, 1])));
        let create = CreateClient {
            options: borrowed(count.as_slice()),
            store_callbacks: [null; 4],
            client: null,
            later_callback: [null; 2],
        };
        // SAFETY: the struct is that of the function, and the client is ours.
        unsafe { Ok(self.own(self.call(Function::ClientCreate, create)?.client, Function::ClientDestroy)) }
    }

    /// Compiles it for the client's own devices.
    fn load_program<'c>(&'c self, client: &'c Owned, request: &PjrtCompile) -> Result<Owned<'c>, String> {
        let (program, options) = (&program(request), borrowed(&request.options));
        let compile = Compile { target: client.raw, program, options, results: [ptr::null_mut()] };
        // SAFETY: the struct is that of the function, all that it points to outlives the call, and the executable is ours.
        unsafe {
            Ok(self.own(self.call(Function::ClientCompile, compile)?.results[0], Function::LoadedExecutableDestroy))
        }
    }

    /// # Safety
    /// `raw` has no other owner, and `destroy` is the function for its type.
    unsafe fn own(&self, raw: Opaque, destroy: Function) -> Owned<'_> {
        Owned { plugin: self, raw, destroy }
    }

    /// # Safety
    /// `fields` must be those of the function's struct, with valid pointers.
    unsafe fn call<T>(&self, function: Function, fields: T) -> Result<T, String> {
        let entry = |function: Function| self.0.functions[function as usize].ok_or("the plugin lacks a function");
        let mut arguments = versioned(fields);
        // SAFETY: the caller's promise.
        let error = unsafe { entry(function)?((&raw mut arguments).cast()) };
        if error.is_null() {
            return Ok(arguments.fields);
        }
        let mut message = versioned(Message(error, borrowed(b"")));
        let mut destroy = versioned(error);
        // SAFETY: the text is the error's, and is copied before that is destroyed. Neither function returns a value,
        // and none is read.
        unsafe {
            let void = |function| {
                mem::transmute::<unsafe extern "C" fn(Opaque) -> Opaque, unsafe extern "C" fn(Opaque)>(function)
            };
            void(entry(Function::ErrorMessage)?)((&raw mut message).cast());
            let Slice(start, length) = message.fields.1;
            let text = String::from_utf8_lossy(slice::from_raw_parts(start, length)).into_owned();
            void(entry(Function::ErrorDestroy)?)((&raw mut destroy).cast());
            Err(text)
        }
    }
}
