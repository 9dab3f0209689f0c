//! The C++ functions that TensorFlow's library exports, for what its C API does not give.
//!
//! They are no stable interface, so they are bound only in the version that is tested. Each feature has a file under
//! `cxx/`, which lists its functions with [`exports!`] and binds them when it is used. So a symbol that is missing
//! loses that feature alone.
//!
//! The types follow the Itanium ABI on x86-64. `this` and references are pointers, and so is a result of a class type,
//! which comes first.

pub mod client;
pub mod hlo;
mod message;
pub mod mlir;
pub mod profiler;
pub mod tf_dialect;

use std::cell::Cell;
use std::ffi::c_void;

use libloading::os::unix::Library;
use tfx_proto::worker::{CXX_VERSION, NO_EXPORT};

use crate::api::Api;

type Pointer = *mut c_void;
type Destructor = unsafe extern "C" fn(Pointer);

/// Declares a struct of functions, each with its mangled name, and `bind`, which finds them all.
macro_rules! exports {
    (struct $table:ident { $(fn $name:ident($($argument:ty),*) $(-> $result:ty)? = $symbol:literal;)* }) => {
        struct $table {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl $table {
            fn bind(api: &$crate::api::Api) -> Result<Self, String> {
                // SAFETY: each type is that of the function in the tested version, which is the only one that is bound.
                unsafe { Ok(Self { $($name: $crate::cxx::find(api, $symbol)?,)* }) }
            }
        }
    };
}
use exports;

/// # Safety
///
/// `Function` is the type of `symbol` in [`CXX_VERSION`].
unsafe fn find<Function: Copy>(api: &Api, symbol: &str) -> Result<Function, String> {
    let version = api.version();
    if version != CXX_VERSION || !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
        return Err(format!("{NO_EXPORT}: it is {version}, and only {CXX_VERSION} on Linux x86-64 is tested"));
    }
    // SAFETY: the caller's promise. The engine was loaded into the global scope, and is never unloaded.
    let found = unsafe { Library::this().get::<Function>(symbol) };
    found.map(|function| *function).map_err(|_| format!("{NO_EXPORT}: it does not export {symbol}"))
}

/// A `std::string_view`.
#[repr(C)]
struct View(usize, *const u8);

impl View {
    fn of(bytes: &[u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr())
    }
}

/// A C++ object, which never moves, since it may point into itself.
struct Object {
    storage: Box<[Cell<u128>]>,
    destructor: Option<Destructor>,
}

impl Object {
    /// Far more than any class that is used takes.
    const BYTES: usize = 1 << 16;

    /// `construct` gets zeroed room for the object.
    ///
    /// # Safety
    ///
    /// `construct` makes an object there, which `destructor` can end when this is dropped.
    unsafe fn new(destructor: Option<Destructor>, construct: impl FnOnce(Pointer)) -> Self {
        let mut object = Self { storage: vec![Cell::new(0); Self::BYTES / size_of::<u128>()].into(), destructor: None };
        construct(object.pointer());
        object.destructor = destructor;
        object
    }

    fn pointer(&self) -> Pointer {
        self.storage.as_ptr().cast_mut().cast()
    }

    /// Where the value of a `StatusOr` starts, or the member that follows a first word.
    fn second_word(&self) -> Pointer {
        self.pointer().wrapping_byte_add(size_of::<Pointer>())
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(destructor) = self.destructor {
            // SAFETY: the promise of whoever made it.
            unsafe { destructor(self.pointer()) }
        }
    }
}

/// An object on C++'s heap, with the function that ends and frees it.
struct Owned(Pointer, Destructor);

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `owned` makes these, and its caller vouches for the pair.
        unsafe { (self.1)(self.0) }
    }
}

/// Makes a call that returns an `absl::Status` or a `StatusOr`, and gives that if it is no error. Nothing ends its value.
///
/// An error's text is never freed, since the function for that has Abseil's version in its name.
///
/// # Safety
///
/// `call` leaves one of the two where its argument points.
unsafe fn checked(api: &Api, call: impl FnOnce(Pointer)) -> Result<Object, String> {
    // SAFETY: a `TF_Status` is an `absl::Status`, with which a `StatusOr` starts.
    unsafe {
        let result = Object::new(None, call);
        api.outcome(result.pointer().cast()).map(|()| result)
    }
}

/// # Safety
///
/// `call` leaves a `StatusOr` of an owning pointer where its argument points, and `delete` frees what that holds.
unsafe fn owned(api: &Api, delete: Destructor, call: impl FnOnce(Pointer)) -> Result<Owned, String> {
    // SAFETY: the caller's promise.
    unsafe { checked(api, call).map(|result| Owned(*result.second_word().cast(), delete)) }
}
