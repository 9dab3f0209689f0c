//! The part of LiteRT's C API that tfx calls, as the headers in `litert/c` declare it.

use std::ffi::{c_char, c_int, c_void};

use libloading::os::unix::Library;

/// Each of LiteRT's objects is an opaque pointer.
pub type Handle = *mut c_void;

pub const MAX_RANK: usize = 8;

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// The lowest 7 bits are the rank, and the next tells whether there are strides.
    pub bits: u32,
    pub dimensions: [i32; MAX_RANK],
    strides: [u32; MAX_RANK],
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TensorType {
    element: c_int,
    pub layout: Layout,
}

/// `ProfiledEventData`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Event {
    pub(super) tag: *const c_char,
    pub kind: c_int,
    pub start_micros: u64,
    pub micros: u64,
    memory: [usize; 6],
    pub op: u64,
    pub subgraph: u64,
    source: c_int,
}

macro_rules! api {
    (with status { $(fn $name:ident($($argument:ty),*);)* } destructors { $($destructor:ident),* }) => {
        #[allow(non_snake_case)]
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> c_int,)*
            $(pub $destructor: unsafe extern "C" fn(Handle),)*
        }

        impl Api {
            pub fn resolve(library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is that of the one version of LiteRT which tfx loads.
                unsafe {
                    Ok(Self {
                        $($name: *library.get(concat!("LiteRt", stringify!($name)))?,)*
                        $($destructor: *library.get(concat!("LiteRt", stringify!($destructor)))?,)*
                    })
                }
            }
        }
    };
}

api! {
    with status {
        fn CreateEnvironment(c_int, *const c_void, *mut Handle);
        fn CreateModelFromFile(Handle, *const c_char, *mut Handle);
        fn CreateOptions(*mut Handle);
        fn SetOptionsHardwareAccelerators(Handle, c_int);
        fn CreateOpaqueOptions(*const c_char, *const c_char, extern "C" fn(*mut c_void), *mut Handle);
        fn AddOpaqueOptions(Handle, Handle);
        fn CreateCompiledModel(Handle, Handle, Handle, *mut Handle);
        fn CompiledModelGetDelegationMetrics(Handle, *mut Handle);
        fn GetDelegationMetricsTotalNodeCount(Handle, *mut c_int);
        fn GetNumDelegationMetricsAccelerators(Handle, *mut usize);
        fn GetDelegationMetricsAccelerator(Handle, usize, *mut Handle);
        fn GetAcceleratorDelegationMetricsDelegatedNodeCount(Handle, *mut c_int);
        fn GetAcceleratorDelegationMetricsPartitionCount(Handle, *mut c_int);
        fn GetModelSignature(Handle, usize, *mut Handle);
        fn GetNumSignatureOutputs(Handle, *mut usize);
        fn GetSignatureInputTensorByIndex(Handle, usize, *mut Handle);
        fn GetSignatureOutputTensorByIndex(Handle, usize, *mut Handle);
        fn GetRankedTensorType(Handle, *mut TensorType);
        fn CompiledModelResizeInputTensor(Handle, usize, usize, *const c_int, usize);
        fn GetCompiledModelOutputTensorLayouts(Handle, usize, usize, *mut Layout, bool);
        fn GetCompiledModelOutputBufferRequirements(Handle, usize, usize, *mut Handle);
        fn GetTensorBufferRequirementsBufferSize(Handle, *mut usize);
        fn CreateManagedTensorBuffer(Handle, c_int, *const TensorType, usize, *mut Handle);
        fn LockTensorBuffer(Handle, *mut *mut c_void, c_int);
        fn UnlockTensorBuffer(Handle);
        fn RunCompiledModel(Handle, usize, usize, *const Handle, usize, *const Handle);
        fn CompiledModelGetProfiler(Handle, *mut Handle);
        fn StartProfiler(Handle);
        fn StopProfiler(Handle);
        fn GetNumProfilerEvents(Handle, *mut c_int);
        fn GetProfilerEvents(Handle, c_int, *mut Event);
    }
    destructors { DestroyModel, DestroyOptions, DestroyCompiledModel, DestroyTensorBuffer }
}

impl Layout {
    pub fn of(dims: &[i64]) -> Option<Self> {
        let mut layout = Self { bits: u32::try_from(dims.len()).ok()?, ..Self::default() };
        for (place, &size) in layout.dimensions.get_mut(..dims.len())?.iter_mut().zip(dims) {
            *place = size.try_into().ok()?;
        }
        Some(layout)
    }

    pub fn dims(&self) -> Vec<i64> {
        self.dimensions.iter().take((self.bits & 0x7f) as usize).map(|&size| size.into()).collect()
    }
}
