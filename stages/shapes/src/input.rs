//! One input of a function: what the file, its caller and the user say of it.

use std::sync::Arc;

use tfx_model::{DType, Function, NodeId, Port, Shape, Tensor, Value};

use crate::tensor_info::{Content, Dims};
use crate::{Dim, InputValue, Samples, Spec, TensorInfo};

pub const BATCH: &str = "batch";

#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub tensor: Tensor,
    /// For a variable, `dtype` and `dims` are those of its value.
    pub is_variable: bool,
    pub dtype: DType,
    /// Each is known, by a name if need be. `None` for an unknown rank.
    pub dims: Option<Dims>,
    pub value: Option<Arc<Value>>,
    /// In place of `value`, where the settings take values as samples.
    pub samples: Option<Arc<Value>>,
    /// What it holds at the call site.
    pub(crate) content: Content,
    pub assumed: Option<Assumed>,
}

/// What tfx has chosen for an input, since nobody else has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Assumed {
    Shape,
    /// It is a result of the input pipeline, and stands in for that.
    Cut,
}

/// Beside the function's own file.
pub(crate) struct Sources<'a> {
    pub spec: Option<&'a Spec>,
    pub input_value: Option<&'a InputValue>,
    pub is_samples: bool,
    pub passed: Option<&'a TensorInfo>,
    pub saved_shape: &'a dyn Fn(NodeId) -> Option<Shape>,
}

impl Input {
    pub(crate) fn new(function: &Function, port: &Port, sources: Sources) -> Result<Self, String> {
        let Sources { spec, input_value, is_samples, passed, saved_shape } = sources;
        let node = &function.graph[port.tensor.node];
        let is_variable = port.dtype == DType::RESOURCE || node.is_variable();
        let passed = if is_variable { passed.and_then(|handle| handle.parts().first()) } else { passed };
        let (declared_dtype, mut declared) = match is_variable {
            true => node.variable_type().unwrap_or_default(),
            false => (port.dtype, port.shape.clone()),
        };
        let is_untouched = spec.is_none() && input_value.is_none();
        if is_variable && is_untouched && declared.sizes().is_none() {
            declared = saved_shape(port.tensor.node).unwrap_or(declared);
        }
        let dtype = match spec.and_then(|spec| spec.dtype) {
            Some(dtype) if ![dtype, DType::UNKNOWN].contains(&declared_dtype) => {
                return Err(format!("its type is {declared_dtype}, not {dtype}"));
            }
            None if declared_dtype == DType::UNKNOWN => passed.map(|passed| passed.dtype).unwrap_or_default(),
            dtype => dtype.unwrap_or(declared_dtype),
        };

        let mut info = TensorInfo::stated(dtype, &declared);
        if let Some(spec) = spec {
            narrow(&mut info, &spec.dims)
                .ok_or_else(|| format!("its shape is {declared}, and {spec} does not fit that"))?;
        }
        let shape = Shape(info.shape.as_ref().map(|dims| dims.iter().map(Dim::number).collect()));
        let value = input_value.map(|input_value| input_value.fit(dtype, &shape)).transpose()?;
        let is_samples = is_samples && !is_variable && shape.0.is_some();
        let (value, samples) = if is_samples { (None, value) } else { (value, None) };
        if let Some(samples) = &samples {
            Samples::within(&samples.dims, &shape)?;
        }
        if let Some(value) = &value {
            let misfit =
                || format!("its shape is {shape}, and a value of shape {} does not fit that", Shape::of(&value.dims));
            narrow(&mut info, &value.dims.iter().map(|&size| size.into()).collect::<Dims>()).ok_or_else(misfit)?;
        }
        if let Some(passed) = passed {
            info.refine(passed);
        }
        // A Keras model's labels can share a size with an input, which is then given as `tokens_1`.
        let shared = |axis: usize| {
            str::from_utf8(node.attrs().list("_dim_names")?.s.get(axis)?).ok().filter(|name| !name.is_empty())
        };
        for (axis, dim) in info.shape.iter_mut().flatten().enumerate().filter(|(_, dim)| !dim.is_known()) {
            *dim = match axis {
                _ if let Some(name) = shared(axis) => Dim::symbol(&as_word(name)),
                _ if is_variable => Dim::symbol(&as_word(&format!("{}_{axis}", port.name))),
                0 => Dim::symbol(BATCH),
                _ => Dim::symbol(&dim_name(function, &port.name, axis)),
            };
        }
        let content = match (&value, passed) {
            (Some(value), _) => Content::of(value),
            (None, Some(passed)) if is_untouched => passed.content.clone(),
            _ => Content::Unknown,
        };
        let (name, tensor) = (port.name.clone(), port.tensor);
        Ok(Self { name, tensor, is_variable, dtype, dims: info.shape, value, samples, content, assumed: None })
    }

    pub(crate) fn info(&self) -> TensorInfo {
        TensorInfo { dtype: self.dtype, ..TensorInfo::shaped(self.dims.clone()).holding(self.content.clone()) }
    }

    pub(crate) fn symbols(&self) -> Vec<String> {
        let mut symbols = Vec::new();
        self.info().each_dim(&mut |dim| symbols.extend(dim.symbols().into_iter().map(String::from)));
        symbols
    }
}

/// Such as `images_1`. The input's scopes are left out, unless they tell it from another.
pub(crate) fn dim_name(function: &Function, input: &str, axis: usize) -> String {
    fn last_part(name: &str) -> &str {
        name.rsplit('/').next().unwrap_or_default()
    }
    let has_namesake =
        || function.inputs.iter().any(|other| other.name != input && last_part(&other.name) == last_part(input));
    let stem = if !input.contains('/') || has_namesake() { input } else { last_part(input) };
    as_word(&format!("{stem}_{axis}"))
}

fn as_word(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric(), "_")
}

/// Fills what is open in `info` from `given`, unless they disagree.
fn narrow(info: &mut TensorInfo, given: &[Dim]) -> Option<()> {
    let dims = info.shape.get_or_insert_with(|| given.to_vec());
    if dims.len() != given.len() {
        return None;
    }
    *dims = dims.iter().zip(given).map(|(dim, given)| dim.meet(given)).collect::<Option<_>>()?;
    Some(())
}
