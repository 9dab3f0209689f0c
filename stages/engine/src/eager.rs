//! Safe types over TensorFlow's eager API.

use std::ffi::{CStr, c_int};
use std::ptr;

use prost::bytes::Bytes;
use tfx_proto::worker::Argument;

use crate::api::{self, Api};
use crate::zeros::Tensor;

pub struct Context {
    api: &'static Api,
    raw: *mut api::Context,
}

pub struct Handle<'c> {
    context: &'c Context,
    raw: *mut api::Handle,
}

struct Op<'c> {
    context: &'c Context,
    raw: *mut api::Op,
}

pub enum Attr<'a> {
    Bool(bool),
    Int(i64),
    Type(i32),
    Types(&'a [i32]),
    Text(&'a [u8]),
    Shape(&'a [i64]),
    Function(&'a str),
}

impl Context {
    pub fn new(api: &'static Api) -> Result<Self, String> {
        Self::with_config(api, &[])
    }

    /// `config` is a serialized `ConfigProto`.
    pub fn with_config(api: &'static Api, config: &[u8]) -> Result<Self, String> {
        // SAFETY: the options live across the calls that use them, and the bytes are parsed during their call.
        let raw = unsafe {
            let options = (api.TFE_NewContextOptions)();
            let raw = api
                .checked(|status| {
                    (api.TFE_ContextOptionsSetConfig)(options, config.as_ptr().cast(), config.len(), status)
                })
                .and_then(|()| api.checked(|status| (api.TFE_NewContext)(options, status)));
            (api.TFE_DeleteContextOptions)(options);
            raw
        }?;
        Ok(Self { api, raw })
    }

    pub fn raw(&self) -> *mut api::Context {
        self.raw
    }

    pub fn add_functions(&self, functions: &[Bytes]) -> Result<(), String> {
        functions.iter().try_for_each(|function| {
            // SAFETY: the context is live, and the bytes are parsed during the call.
            self.api.checked(|status| unsafe {
                (self.api.TFE_ContextAddFunctionDef)(self.raw, function.as_ptr().cast(), function.len(), status)
            })
        })
    }

    pub fn tensor(&self, argument: &Argument) -> Result<Handle<'_>, String> {
        let tensor = Tensor::new(self.api, argument)?;
        // SAFETY: the tensor is live, and the handle takes its own reference.
        let raw = self.api.checked(|status| unsafe { (self.api.TFE_NewTensorHandle)(tensor.raw(), status) })?;
        Ok(Handle { context: self, raw })
    }

    /// Runs one op, which has `OUTPUTS` results, on the CPU.
    pub fn execute<const OUTPUTS: usize>(
        &self,
        name: &CStr,
        attrs: &[(&CStr, Attr)],
        inputs: &[&Handle],
    ) -> Result<[Handle<'_>; OUTPUTS], String> {
        self.execute_for(name, attrs, inputs, OUTPUTS)?.try_into().map_err(|_| format!("{name:?} gave too few results"))
    }

    pub fn execute_for(
        &self,
        name: &CStr,
        attrs: &[(&CStr, Attr)],
        inputs: &[&Handle],
        results: usize,
    ) -> Result<Vec<Handle<'_>>, String> {
        let api = self.api;
        // SAFETY: the context is live and the name is a C string.
        let raw = api.checked(|status| unsafe { (api.TFE_NewOp)(self.raw, name.as_ptr(), status) })?;
        let op = Op { context: self, raw };
        // SAFETY: the op is live and the device is a C string.
        api.checked(|status| unsafe { (api.TFE_OpSetDevice)(op.raw, c"/device:CPU:0".as_ptr(), status) })?;
        // Attributes come first and inputs one by one: TFE_OpAddInputList crashes on an empty list.
        for (name, value) in attrs {
            op.set(name, value)?;
        }
        for input in inputs {
            // SAFETY: the op and the handle are live.
            api.checked(|status| unsafe { (api.TFE_OpAddInput)(op.raw, input.raw, status) })?;
        }
        let mut outputs = vec![ptr::null_mut(); results];
        let mut count = results as c_int;
        // SAFETY: TensorFlow writes at most `count` handles, which then are ours.
        api.checked(|status| unsafe { (api.TFE_Execute)(op.raw, outputs.as_mut_ptr(), &mut count, status) })?;
        Ok(outputs.into_iter().take(count as usize).map(|raw| Handle { context: self, raw }).collect())
    }
}

impl Handle<'_> {
    pub fn read(&self) -> Result<Argument, String> {
        let api = self.context.api;
        // SAFETY: the handle is live, and the tensor is ours.
        let tensor = api.checked(|status| unsafe { (api.TFE_TensorHandleResolve)(self.raw, status) })?;
        // SAFETY: the tensor's data has its byte size, and is copied before the tensor is deleted.
        unsafe {
            let dtype = (api.TF_TensorType)(tensor);
            let bytes = (api.TF_TensorByteSize)(tensor);
            let dims = (0..(api.TF_NumDims)(tensor)).map(|axis| (api.TF_Dim)(tensor, axis)).collect();
            let content = if bytes == 0 {
                Vec::new()
            } else {
                std::slice::from_raw_parts((api.TF_TensorData)(tensor), bytes).to_vec()
            };
            (api.TF_DeleteTensor)(tensor);
            Ok(Argument { dtype, dims, bytes: bytes as u64, content, is_variable: false })
        }
    }
}

impl Op<'_> {
    fn set(&self, name: &CStr, value: &Attr) -> Result<(), String> {
        let api = self.context.api;
        let op = self.raw;
        let name = name.as_ptr();
        // SAFETY: the op is live, each slice goes with its length, and TensorFlow copies what it is given.
        api.checked(|status| unsafe {
            match *value {
                Attr::Bool(value) => (api.TFE_OpSetAttrBool)(op, name, value.into()),
                Attr::Int(value) => (api.TFE_OpSetAttrInt)(op, name, value),
                Attr::Type(dtype) => (api.TFE_OpSetAttrType)(op, name, dtype),
                Attr::Types(dtypes) => (api.TFE_OpSetAttrTypeList)(op, name, dtypes.as_ptr(), dtypes.len() as c_int),
                Attr::Text(text) => (api.TFE_OpSetAttrString)(op, name, text.as_ptr().cast(), text.len()),
                Attr::Shape(dims) => (api.TFE_OpSetAttrShape)(op, name, dims.as_ptr(), dims.len() as c_int, status),
                Attr::Function(text) => (api.TFE_OpSetAttrFunctionName)(op, name, text.as_ptr().cast(), text.len()),
            }
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: ops and handles borrow the context, so none is left.
        unsafe { (self.api.TFE_DeleteContext)(self.raw) }
    }
}

impl Drop for Handle<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the handle's one owner.
        unsafe { (self.context.api.TFE_DeleteTensorHandle)(self.raw) }
    }
}

impl Drop for Op<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the op's one owner.
        unsafe { (self.context.api.TFE_DeleteOp)(self.raw) }
    }
}
