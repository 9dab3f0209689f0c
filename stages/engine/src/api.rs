//! The part of TensorFlow's C API that tfx calls, as `c_api.h` and `eager/c_api.h` declare it.

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_int, c_uchar, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LAZY};

macro_rules! opaque {
    ($($name:ident),*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}

opaque!(Status, Tensor, ContextOptions, Context, Op, Handle, SessionOptions, Session, OpLibrary);

#[repr(C)]
pub struct Buffer {
    data: *const u8,
    length: usize,
}

type Names = *const *const c_char;

pub type Deallocator = extern "C" fn(*mut c_void, usize, *mut c_void);

macro_rules! api {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Api {
            fn resolve(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the one in TensorFlow's headers, whose C API is stable.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

api! {
    fn TF_Version() -> *const c_char;
    fn TF_NewStatus() -> *mut Status;
    fn TF_DeleteStatus(*mut Status);
    fn TF_GetCode(*const Status) -> c_int;
    fn TF_Message(*const Status) -> *const c_char;
    fn TF_NewTensor(c_int, *const i64, c_int, *mut c_void, usize, Deallocator, *mut c_void) -> *mut Tensor;
    fn TF_DeleteTensor(*mut Tensor);
    fn TF_LoadLibrary(*const c_char, *mut Status) -> *mut OpLibrary;
    fn TF_GetAllOpList() -> *mut Buffer;
    fn TF_GetAllRegisteredKernels(*mut Status) -> *mut Buffer;
    fn TF_DeleteBuffer(*mut Buffer);
    fn TF_NewSessionOptions() -> *mut SessionOptions;
    fn TF_DeleteSessionOptions(*mut SessionOptions);
    fn TF_NewDeprecatedSession(*const SessionOptions, *mut Status) -> *mut Session;
    fn TF_DeleteDeprecatedSession(*mut Session, *mut Status);
    fn TF_ExtendGraph(*mut Session, *const c_void, usize, *mut Status);
    fn TF_Run(*mut Session, *const Buffer, Names, *const *const Tensor, c_int, Names, *mut *mut Tensor, c_int, Names, c_int, *mut Buffer, *mut Status);
    fn TFE_NewContextOptions() -> *mut ContextOptions;
    fn TFE_ContextOptionsSetConfig(*mut ContextOptions, *const c_void, usize, *mut Status);
    fn TFE_DeleteContextOptions(*mut ContextOptions);
    fn TFE_NewContext(*const ContextOptions, *mut Status) -> *mut Context;
    fn TFE_DeleteContext(*mut Context);
    fn TFE_ContextAddFunctionDef(*mut Context, *const c_char, usize, *mut Status);
    fn TFE_NewTensorHandle(*const Tensor, *mut Status) -> *mut Handle;
    fn TFE_TensorHandleResolve(*mut Handle, *mut Status) -> *mut Tensor;
    fn TF_TensorType(*const Tensor) -> c_int;
    fn TF_NumDims(*const Tensor) -> c_int;
    fn TF_Dim(*const Tensor, c_int) -> i64;
    fn TF_TensorByteSize(*const Tensor) -> usize;
    fn TF_TensorData(*const Tensor) -> *const u8;
    fn TFE_DeleteTensorHandle(*mut Handle);
    fn TFE_NewOp(*mut Context, *const c_char, *mut Status) -> *mut Op;
    fn TFE_DeleteOp(*mut Op);
    fn TFE_OpSetDevice(*mut Op, *const c_char, *mut Status);
    fn TFE_OpAddInput(*mut Op, *mut Handle, *mut Status);
    fn TFE_OpSetAttrBool(*mut Op, *const c_char, c_uchar);
    fn TFE_OpSetAttrInt(*mut Op, *const c_char, i64);
    fn TFE_OpSetAttrType(*mut Op, *const c_char, c_int);
    fn TFE_OpSetAttrTypeList(*mut Op, *const c_char, *const c_int, c_int);
    fn TFE_OpSetAttrString(*mut Op, *const c_char, *const c_void, usize);
    fn TFE_OpSetAttrShape(*mut Op, *const c_char, *const i64, c_int, *mut Status);
    fn TFE_OpSetAttrFunctionName(*mut Op, *const c_char, *const c_char, usize);
    fn TFE_Execute(*mut Op, *mut *mut Handle, *mut c_int, *mut Status);
}

/// The loader's own words.
pub fn cause(error: libloading::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}

impl Api {
    pub fn load(path: &Path) -> Result<&'static Self, String> {
        // SAFETY: this runs the library's initializers. It is an engine that the user installed or
        // named, and this process exists to contain it.
        let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_GLOBAL) }.map_err(cause)?;
        // Never unloaded, so the function pointers stay valid.
        let library = Box::leak(Box::new(library));
        Ok(Box::leak(Box::new(Self::resolve(library).map_err(cause)?)))
    }

    pub fn version(&self) -> String {
        // SAFETY: TF_Version returns a static C string.
        unsafe { CStr::from_ptr((self.TF_Version)()) }.to_string_lossy().into_owned()
    }

    pub fn load_ops(&self, path: &Path) -> Result<(), String> {
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: this runs the initializers of a library that the user named. It stays loaded.
        self.checked(|status| unsafe { (self.TF_LoadLibrary)(name.as_ptr(), status) }).map(drop)
    }

    /// A serialized `OpList`.
    pub fn ops(&self) -> Vec<u8> {
        // SAFETY: the call has no preconditions, and gives a buffer that is ours.
        unsafe { self.take((self.TF_GetAllOpList)()) }
    }

    /// A serialized `KernelList`.
    pub fn kernels(&self) -> Result<Vec<u8>, String> {
        // SAFETY: the status is live, and the buffer is ours.
        self.checked(|status| unsafe { self.take((self.TF_GetAllRegisteredKernels)(status)) })
    }

    /// # Safety
    ///
    /// `buffer` is from TensorFlow, or null, and is not used again.
    unsafe fn take(&self, buffer: *mut Buffer) -> Vec<u8> {
        // SAFETY: a buffer's data has its length, and is copied before the buffer is deleted.
        unsafe {
            let filled = buffer.as_ref().filter(|buffer| !buffer.data.is_null());
            let bytes = filled.map(|buffer| std::slice::from_raw_parts(buffer.data, buffer.length).to_vec());
            (self.TF_DeleteBuffer)(buffer);
            bytes.unwrap_or_default()
        }
    }

    /// Makes a call that reports through a `TF_Status`.
    pub fn checked<T>(&self, call: impl FnOnce(*mut Status) -> T) -> Result<T, String> {
        // SAFETY: the status lives from here until it is deleted below, and its message is copied first.
        unsafe {
            let status = (self.TF_NewStatus)();
            let value = call(status);
            let result = self.outcome(status).map(|()| value);
            (self.TF_DeleteStatus)(status);
            result
        }
    }

    /// # Safety
    ///
    /// `status` is live.
    pub unsafe fn outcome(&self, status: *const Status) -> Result<(), String> {
        // SAFETY: the caller's promise. The message is a C string that the status owns.
        unsafe {
            match (self.TF_GetCode)(status) {
                0 => Ok(()),
                _ => Err(CStr::from_ptr((self.TF_Message)(status)).to_string_lossy().into_owned()),
            }
        }
    }
}
