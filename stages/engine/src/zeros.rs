//! Tensors that take no memory until they are written, since a compile reads only its constants.

use std::ffi::{c_int, c_void};
use std::ptr;

use rustix::mm::{self, MapFlags, ProtFlags};
use tfx_proto::worker::{Argument, NO_ROOM};

use crate::api::{self, Api};

pub struct Tensor {
    api: &'static Api,
    raw: *mut api::Tensor,
}

impl Tensor {
    /// Zeros, or the argument's content where it has one.
    pub fn new(api: &'static Api, argument: &Argument) -> Result<Self, String> {
        let bytes = (argument.bytes as usize).max(argument.content.len());
        let protection = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: a new anonymous mapping overlaps nothing.
        let data = unsafe { mm::mmap_anonymous(ptr::null_mut(), bytes.max(1), protection, flags) }
            .map_err(|error| format!("{NO_ROOM} for an argument of {bytes} bytes: {error}"))?;
        // SAFETY: the mapping has room for the content, and TensorFlow takes it over with `unmap`.
        let raw = unsafe {
            ptr::copy_nonoverlapping(argument.content.as_ptr(), data.cast(), argument.content.len());
            let dims = &argument.dims;
            (api.TF_NewTensor)(argument.dtype, dims.as_ptr(), dims.len() as c_int, data, bytes, unmap, ptr::null_mut())
        };
        if raw.is_null() {
            return Err(format!("TensorFlow cannot make a tensor of shape {:?}", argument.dims));
        }
        Ok(Self { api, raw })
    }

    pub fn raw(&self) -> *const api::Tensor {
        self.raw
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        // SAFETY: this is the tensor's one owner; handles hold their own reference to its buffer.
        unsafe { (self.api.TF_DeleteTensor)(self.raw) }
    }
}

extern "C" fn unmap(data: *mut c_void, bytes: usize, _: *mut c_void) {
    // SAFETY: TensorFlow calls this once, with the mapping that `Tensor::new` gave it, when done with it.
    let _ = unsafe { mm::munmap(data, bytes.max(1)) };
}
