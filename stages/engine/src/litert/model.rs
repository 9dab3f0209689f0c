//! A model that LiteRT has set up, and a call of it with its buffers.

use std::ffi::{CStr, CString, c_int, c_void};
use std::{ptr, slice};

use tfx_proto::worker::{Argument, LiteRtAnswer, LiteRtCall, PROFILER_FULL};

use super::LiteRt;
use super::api::{Api, Event, Handle, Layout, MAX_RANK, TensorType};

const CPU: c_int = 1;
const HOST_MEMORY: c_int = 1;
const READ_AND_WRITE: c_int = 2;
/// XNNPACK's kernels read a little past the end of a tensor.
const PADDING: usize = 128;
/// What LiteRT's profiler holds. It drops the events that follow.
const MOST_EVENTS: usize = 512 * 1024;

/// Calls a function of `Api`. With `=> _`, its last argument is where it writes the result.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {
        match ($api.$name)($($argument),*) {
            0 => Ok(()),
            status => Err(format!("LiteRt{} gave the status {status}", stringify!($name))),
        }
    };
    ($api:expr, $name:ident($($argument:expr),*) => _) => {{
        let mut result = Default::default();
        call!($api, $name($($argument,)* &mut result)).map(|()| result)
    }};
}
pub(super) use call;

struct Owned(Handle, unsafe extern "C" fn(Handle));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it is the destructor of this object, which nothing else owns.
        unsafe { (self.1)(self.0) }
    }
}

/// The fields are in the order in which they must go.
pub struct Model<'l> {
    compiled: Owned,
    _options: Owned,
    file: Owned,
    litert: &'l LiteRt,
}

/// It owns its model, which keeps pointers into the buffers and so must go first.
pub struct Call<'l> {
    model: Model<'l>,
    signature: usize,
    inputs: Vec<Handle>,
    outputs: Vec<Handle>,
    buffers: Vec<Buffer>,
}

struct Buffer {
    handle: Owned,
    bytes: usize,
    layout: Layout,
}

extern "C" fn keep(_: *mut c_void) {}

impl<'l> Model<'l> {
    /// This runs no op.
    pub fn new(litert: &'l LiteRt, path: &str, with_xnnpack: bool, has_profiler: bool) -> Result<Self, String> {
        let (api, path) = (&litert.api, CString::new(path).map_err(|error| error.to_string())?);
        let settings: [(bool, &'static CStr, &'static CStr); 2] = [
            (!with_xnnpack, c"cpu_options", c"kernel_mode = \"builtin\"\n"),
            (has_profiler, c"runtime_options_string", c"enable_profiling = true\n"),
        ];
        // SAFETY: each handle is alive, the settings are static, and the options own what is added to them.
        unsafe {
            let file = call!(api, CreateModelFromFile(litert.environment, path.as_ptr()) => _)?;
            let file = Owned(file, api.DestroyModel);
            let options = Owned(call!(api, CreateOptions() => _)?, api.DestroyOptions);
            call!(api, SetOptionsHardwareAccelerators(options.0, CPU))?;
            for (_, name, text) in settings.into_iter().filter(|(is_wanted, ..)| *is_wanted) {
                let setting = call!(api, CreateOpaqueOptions(name.as_ptr(), text.as_ptr(), keep) => _)?;
                call!(api, AddOpaqueOptions(options.0, setting))?;
            }
            let compiled = call!(api, CreateCompiledModel(litert.environment, file.0, options.0) => _)?;
            Ok(Self { compiled: Owned(compiled, api.DestroyCompiledModel), _options: options, file, litert })
        }
    }

    /// XNNPACK is the only delegate that is asked for, so all that is delegated is its.
    pub fn delegation(&self) -> Result<LiteRtAnswer, String> {
        let api = &self.litert.api;
        // SAFETY: the metrics belong to the compiled model, and each index is below their number.
        unsafe {
            let metrics = call!(api, CompiledModelGetDelegationMetrics(self.compiled.0) => _)?;
            let nodes = call!(api, GetDelegationMetricsTotalNodeCount(metrics) => _)? as u64;
            let mut answer = LiteRtAnswer { nodes, ..LiteRtAnswer::default() };
            for index in 0..call!(api, GetNumDelegationMetricsAccelerators(metrics) => _)? {
                let each = call!(api, GetDelegationMetricsAccelerator(metrics, index) => _)?;
                answer.delegated += call!(api, GetAcceleratorDelegationMetricsDelegatedNodeCount(each) => _)? as u64;
                answer.partitions += call!(api, GetAcceleratorDelegationMetricsPartitionCount(each) => _)? as u64;
            }
            Ok(answer)
        }
    }

    fn output_layouts(&self, signature: usize, outputs: usize, allocates: bool) -> Result<Vec<Layout>, String> {
        let (api, mut layouts) = (&self.litert.api, vec![Layout::default(); outputs]);
        let (model, room) = (self.compiled.0, layouts.as_mut_ptr());
        if outputs > 0 {
            // SAFETY: there is room for that many layouts.
            unsafe { call!(api, GetCompiledModelOutputTensorLayouts(model, signature, outputs, room, allocates))? };
        }
        Ok(layouts)
    }

    /// Zeros, with the element type of one of the model's tensors.
    fn buffer(&self, tensor: Handle, layout: Layout, bytes: usize) -> Result<Buffer, String> {
        let (api, environment, bytes) = (&self.litert.api, self.litert.environment, bytes + PADDING);
        // SAFETY: the tensor belongs to the model, and the type is only read during the call.
        let handle = unsafe {
            let mut kind: TensorType = call!(api, GetRankedTensorType(tensor) => _)?;
            kind.layout = layout;
            call!(api, CreateManagedTensorBuffer(environment, HOST_MEMORY, &kind, bytes) => _)?
        };
        let buffer = Buffer { handle: Owned(handle, api.DestroyTensorBuffer), bytes, layout };
        buffer.with_bytes(api, |bytes| bytes.fill(0))?;
        Ok(buffer)
    }
}

impl Buffer {
    fn with_bytes<T>(&self, api: &Api, work: impl FnOnce(&mut [u8]) -> T) -> Result<T, String> {
        let mut address = ptr::null_mut();
        // SAFETY: the buffer was made with this size, and nothing else touches it while it is locked.
        unsafe {
            call!(api, LockTensorBuffer(self.handle.0, &mut address, READ_AND_WRITE))?;
            let result = work(slice::from_raw_parts_mut(address.cast(), self.bytes));
            call!(api, UnlockTensorBuffer(self.handle.0)).map(|()| result)
        }
    }
}

impl<'l> Call<'l> {
    pub fn new(model: Model<'l>, request: &LiteRtCall) -> Result<Self, String> {
        let (api, compiled, place) = (&model.litert.api, model.compiled.0, request.signature as usize);
        let mut buffers = Vec::new();
        // SAFETY: the signature, its tensors and the requirements belong to the model, and LiteRT checks each index.
        unsafe {
            let signature = call!(api, GetModelSignature(model.file.0, place) => _)?;
            for (index, Argument { dims, content, .. }) in request.inputs.iter().enumerate() {
                let too_large = || format!("an input has over {MAX_RANK} dimensions, or a size past 32 bits");
                let layout = Layout::of(dims).ok_or_else(too_large)?;
                if request.resized.contains(&(index as u64)) {
                    let sizes = layout.dimensions.as_ptr();
                    call!(api, CompiledModelResizeInputTensor(compiled, place, index, sizes, dims.len()))?;
                }
                let tensor = call!(api, GetSignatureInputTensorByIndex(signature, index) => _)?;
                let buffer = model.buffer(tensor, layout, content.len())?;
                buffer.with_bytes(api, |bytes| bytes[..content.len()].copy_from_slice(content))?;
                buffers.push(buffer);
            }
            let outputs = call!(api, GetNumSignatureOutputs(signature) => _)?;
            for (index, layout) in model.output_layouts(place, outputs, true)?.into_iter().enumerate() {
                let needs = call!(api, GetCompiledModelOutputBufferRequirements(compiled, place, index) => _)?;
                let bytes = call!(api, GetTensorBufferRequirementsBufferSize(needs) => _)?;
                let tensor = call!(api, GetSignatureOutputTensorByIndex(signature, index) => _)?;
                buffers.push(model.buffer(tensor, layout, bytes)?);
            }
        }
        let mut inputs: Vec<Handle> = buffers.iter().map(|buffer| buffer.handle.0).collect();
        let outputs = inputs.split_off(request.inputs.len());
        Ok(Self { model, signature: place, inputs, outputs, buffers })
    }

    /// Those that the results have now, which a run can change.
    pub fn output_layouts(&self) -> Result<Vec<Layout>, String> {
        self.model.output_layouts(self.signature, self.outputs.len(), false)
    }

    /// For before the first run, since XNNPACK keeps the buffers' addresses.
    pub fn grow_outputs(&mut self, layouts: &[Layout]) -> Result<(), String> {
        let api = &self.model.litert.api;
        let elements =
            |layout: &Layout| layout.dims().iter().fold(1usize, |all, &size| all.saturating_mul(size.max(1) as usize));
        for (index, layout) in layouts.iter().copied().take(self.outputs.len()).enumerate() {
            let old = &mut self.buffers[self.inputs.len() + index];
            if elements(&layout) > elements(&old.layout) {
                // SAFETY: the signature and its tensors belong to the model, and LiteRT checks each index.
                let tensor = unsafe {
                    let signature = call!(api, GetModelSignature(self.model.file.0, self.signature) => _)?;
                    call!(api, GetSignatureOutputTensorByIndex(signature, index) => _)?
                };
                let bytes = (old.bytes - PADDING).div_ceil(elements(&old.layout)).checked_mul(elements(&layout));
                *old = self.model.buffer(
                    tensor,
                    layout,
                    bytes.filter(|&bytes| bytes < 1 << 31).ok_or("a result has over 2 GiB")?,
                )?;
                self.outputs[index] = old.handle.0;
            }
        }
        Ok(())
    }

    pub fn run(&self) -> Result<(), String> {
        let Self { model, signature, inputs, outputs, .. } = self;
        let (api, compiled, from, to) = (&model.litert.api, model.compiled.0, inputs.as_ptr(), outputs.as_ptr());
        // SAFETY: each list has that many buffers, which outlive the model.
        unsafe { call!(api, RunCompiledModel(compiled, *signature, inputs.len(), from, outputs.len(), to)) }
    }

    /// Those of the last run.
    pub fn outputs(&self) -> Result<Vec<Argument>, String> {
        let layouts = self.output_layouts()?;
        let each = self.buffers[self.inputs.len()..].iter().zip(layouts).map(|(buffer, layout)| {
            let content = buffer.with_bytes(&self.model.litert.api, |bytes| bytes.to_vec())?;
            Ok(Argument { dims: layout.dims(), content, ..Argument::default() })
        });
        each.collect()
    }

    /// What happened during `work`, with its tag, in the order in which it began. The model must have a profiler.
    pub fn events(&self, work: impl FnOnce() -> Result<(), String>) -> Result<Vec<(Event, String)>, String> {
        let api = &self.model.litert.api;
        // SAFETY: the profiler belongs to the compiled model, and there is room for as many events as it has.
        // A tag is a C string that lasts until the profiler starts again.
        unsafe {
            let profiler = call!(api, CompiledModelGetProfiler(self.model.compiled.0) => _)?;
            call!(api, StartProfiler(profiler))?;
            work()?;
            call!(api, StopProfiler(profiler))?;
            let count = call!(api, GetNumProfilerEvents(profiler) => _)?;
            let mut events = vec![Event::default(); count.max(0) as usize];
            if events.len() >= MOST_EVENTS {
                return Err(PROFILER_FULL.into());
            }
            if count > 0 {
                call!(api, GetProfilerEvents(profiler, count, events.as_mut_ptr()))?;
            }
            let tag =
                |event: &Event| (!event.tag.is_null()).then(|| CStr::from_ptr(event.tag).to_string_lossy().into());
            Ok(events.iter().map(|event| (*event, tag(event).unwrap_or_default())).collect())
        }
    }
}
