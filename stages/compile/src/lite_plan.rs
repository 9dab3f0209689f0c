//! A call of a TensorFlow Lite subgraph: the name, the shape and the given value of each input.

use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_ir::text::printable;
use tfx_ir::{Diagnostic, Hint, Suggestion, Versioned};
use tfx_model::{DType, Shape, did_you_mean, some_of};
use tfx_shapes::{Binding, Dim, InputValue, Settings, Spec, assumed_sizes};
use tfx_tflite::{Model, Subgraph, Tensor};

use crate::{Argument, Error, Role};

const BATCH: &str = "batch";

pub struct LitePlan {
    pub model: Versioned<Model>,
    pub index: usize,
    /// In the subgraph's order.
    pub inputs: Vec<LiteInput>,
    pub results: Vec<String>,
    /// The size of each open dimension.
    pub bindings: BTreeMap<String, Binding>,
}

pub struct LiteInput {
    /// Its value is the one that the user gave.
    pub argument: Argument,
    /// Such as `x = f32[batch=1 (assumed),16]`.
    pub description: String,
    pub is_quantized: bool,
    /// Whether its shape is not the one that the file starts with.
    pub is_resized: bool,
}

impl LitePlan {
    pub fn new(
        model: &Versioned<Model>,
        index: usize,
        settings: &Settings,
        dims: &BTreeMap<String, i64>,
    ) -> Result<Self, Diagnostic> {
        let subgraph = &model.subgraphs[index];
        let signature = model.signatures.iter().find(|signature| signature.subgraph == index);
        let names = names_of(subgraph, &subgraph.inputs, signature.map(|signature| &*signature.inputs));
        let results = names_of(subgraph, &subgraph.outputs, signature.map(|signature| &*signature.outputs));
        let tensors = subgraph.inputs.iter().map(|&tensor| &subgraph.tensors[tensor]).collect_vec();
        let specs = by_place(&settings.inputs, &names, &tensors)?;
        let values = by_place(&settings.values, &names, &tensors)?;

        let mut open = Vec::new();
        for (place, (name, tensor)) in names.iter().zip(&tensors).enumerate() {
            let narrowed = narrowed(name, tensor, specs.get(&place).copied(), values.get(&place).copied());
            open.push(narrowed.map_err(|error| format!("`{name}`: {error}"))?);
        }
        // A batch that is given for one input holds for the others.
        let with_open_batch = open.iter().zip(&tensors).filter(|(_, tensor)| tensor.is_dynamic.first() == Some(&true));
        let batch = with_open_batch.filter_map(|((_, shape), _)| shape.first()?.number()).next();

        let (mut inputs, mut bindings) = (Vec::new(), BTreeMap::new());
        for ((mut argument, shape), tensor) in open.into_iter().zip(tensors) {
            let mut words = Vec::new();
            for (dim, &start) in shape.iter().zip(&tensor.shape) {
                if let Some(size) = dim.number() {
                    argument.shape.push(size);
                    words.push(size.to_string());
                    continue;
                }
                let name = dim.to_string();
                let (given, implied) = (dims.get(&name).copied(), batch.filter(|_| name == BATCH));
                let binding = Binding { size: given.or(implied).unwrap_or(start as i64), assumed: given.is_none() };
                let Binding { size, assumed } = *bindings.entry(name.clone()).or_insert(binding);
                argument.shape.push(size);
                words.push(format!("{name}={size}{}", if assumed { " (assumed)" } else { "" }));
            }
            let value = argument.value.as_ref().map(|value| format!(" {value}")).unwrap_or_default();
            inputs.push(LiteInput {
                description: format!("{} = {}[{}]{value}", argument.name, tensor.dtype, words.join(",")),
                is_quantized: is_quantized(tensor),
                is_resized: !argument.shape.iter().map(|&size| size as u64).eq(tensor.shape.iter().copied()),
                argument,
            });
        }
        Ok(Self { model: model.clone(), index, inputs, results, bindings })
    }

    pub fn subgraph(&self) -> &Subgraph {
        &self.model.subgraphs[self.index]
    }

    /// Such as `batch=1`.
    pub fn assumed(&self) -> Vec<String> {
        assumed_sizes(&self.bindings)
    }

    /// The names of the inputs and results whose integers stand for other numbers.
    pub fn quantized(&self) -> Vec<&str> {
        let inputs = self.inputs.iter().filter(|input| input.is_quantized).map(|input| &input.argument.name);
        let results = self.results.iter().zip(self.outputs()).filter(|(_, tensor)| is_quantized(tensor));
        inputs.chain(results.map(|(name, _)| name)).map(String::as_str).collect()
    }

    pub(crate) fn outputs(&self) -> impl Iterator<Item = &Tensor> {
        self.subgraph().outputs.iter().map(|&tensor| &self.subgraph().tensors[tensor])
    }

    /// The number by which LiteRT calls the subgraph.
    pub(crate) fn signature(&self) -> Result<usize, Error> {
        let signatures = &self.model.signatures;
        let own = signatures.iter().position(|signature| signature.subgraph == self.index);
        own.or((signatures.is_empty() && self.index == 0).then_some(0)).ok_or_else(|| {
            let keys = || signatures.iter().map(|signature| printable(&signature.key));
            let (message, hint) = match keys().next() {
                Some(key) => (
                    format!("LiteRT runs only a signature's subgraph, and this model has {}", some_of(keys())),
                    Hint::new("Choose one with {}", [Suggestion::option("fn", key)]),
                ),
                None => (
                    "LiteRT runs only the first subgraph of a model that has no signatures".into(),
                    Hint::new("Choose that one, which {} lists first", [Suggestion::Subcommand("info")]),
                ),
            };
            Error::BadInput(Diagnostic::from(message).with_hint(hint))
        })
    }

    pub(crate) fn ensure_runnable(&self) -> Result<(), Error> {
        self.signature()?;
        let tensors = self.subgraph().inputs.iter().map(|&tensor| &self.subgraph().tensors[tensor]);
        let mut inputs = self.inputs.iter().map(|input| &input.argument).zip(tensors);
        let Some((odd, tensor)) = inputs.find(|(input, _)| input.dtype.size().is_none()) else { return Ok(()) };
        let has_flex = self.model.subgraphs.iter().flat_map(|each| &each.ops).any(|op| op.flex_op().is_some());
        let flex = if has_flex { ", and LiteRT's library lacks the Flex delegate that the model needs" } else { "" };
        let message = format!(
            "tfx cannot make a value for `{}`, which is {}{flex}. Run the model from your own program, or convert the \
             part of it that takes numbers",
            odd.name,
            tensor.type_text()
        );
        Err(Error::BadInput(message.into()))
    }
}

/// Unknown for a type whose elements are packed, or that TensorFlow lacks.
pub(crate) fn dtype_of(tensor: &Tensor) -> DType {
    let is_packed = tensor.dtype.bits().is_some_and(|bits| bits < 8);
    DType::parse(&tensor.dtype.to_string()).filter(|_| !is_packed).unwrap_or(DType::UNKNOWN)
}

fn is_quantized(tensor: &Tensor) -> bool {
    tensor.quantization.is_some() && dtype_of(tensor).is_integer() && tensor.dtype.bits() <= Some(16)
}

/// Each has its name in the signature, or else its tensor's, or else its number.
fn names_of(subgraph: &Subgraph, tensors: &[usize], signature: Option<&[(String, usize)]>) -> Vec<String> {
    let in_signature: BTreeMap<usize, &String> =
        signature.into_iter().flatten().map(|(name, tensor)| (*tensor, name)).collect();
    let own = tensors.iter().map(|tensor| in_signature.get(tensor).copied().unwrap_or(&subgraph.tensors[*tensor].name));
    let repeats = own.clone().counts();
    let name = |(place, name): (usize, &String)| match name.is_empty() || repeats[name] > 1 {
        true => place.to_string(),
        false => printable(name).into(),
    };
    own.enumerate().map(name).collect()
}

/// An input also answers to its tensor's name, and to its number.
fn by_place<'s, T>(
    given: &'s BTreeMap<String, T>,
    names: &[String],
    tensors: &[&Tensor],
) -> Result<BTreeMap<usize, &'s T>, String> {
    let mut places = BTreeMap::new();
    for (name, setting) in given {
        let by_tensor = || tensors.iter().position(|tensor| tensor.name == *name);
        let by_number = || name.parse().ok().filter(|&number| number < names.len());
        let place = names.iter().position(|each| each == name).or_else(by_tensor).or_else(by_number);
        let advice = || did_you_mean(name, names.iter().map(String::as_str));
        let place = place.ok_or_else(|| format!("there is no input `{name}`. {}", advice()))?;
        if places.insert(place, setting).is_some() {
            return Err(format!("`{}` is set under two names. Use one of them", names[place]));
        }
    }
    Ok(places)
}

/// An input that has no sizes yet, and its shape with a name for each size that is still open.
fn narrowed(
    name: &str,
    tensor: &Tensor,
    spec: Option<&Spec>,
    value: Option<&InputValue>,
) -> Result<(Argument, Vec<Dim>), String> {
    let dtype = dtype_of(tensor);
    let stated = tensor.shape.iter().zip(&tensor.is_dynamic);
    let mut dims =
        stated.map(|(&size, &is_open)| if is_open { Dim::UNKNOWN } else { (size as i64).into() }).collect_vec();
    if let Some(spec) = spec {
        let fits = spec.dtype.is_none_or(|given| given == dtype) && narrow(&mut dims, &spec.dims);
        fits.then_some(()).ok_or_else(|| format!("it is {}, and {spec} does not fit that", tensor.type_text()))?;
    }
    let shape = Shape(Some(dims.iter().map(Dim::number).collect()));
    let advice = if is_quantized(tensor) { ". It is quantized, so give the integers themselves" } else { "" };
    let value = value.map(|value| value.fit(dtype, &shape)).transpose().map_err(|error| error + advice)?;
    if let Some(value) = &value
        && !narrow(&mut dims, &value.dims.iter().map(|&size| size.into()).collect_vec())
    {
        return Err(format!("its shape is {shape}, and a value of shape {} does not fit that", Shape::of(&value.dims)));
    }
    let stem = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
    for (axis, dim) in dims.iter_mut().enumerate().filter(|(_, dim)| !dim.is_known()) {
        *dim = if axis == 0 { Dim::symbol(BATCH) } else { Dim::symbol(&format!("{stem}_{axis}")) };
    }
    Ok((Argument { name: name.into(), role: Role::Parameter, dtype, shape: Vec::new(), value }, dims))
}

/// Fills what is open from `given`, and tells whether the two agree.
fn narrow(dims: &mut [Dim], given: &[Dim]) -> bool {
    let agree = |(own, given): (&Dim, &Dim)| own.number().zip(given.number()).is_none_or(|(own, given)| own == given);
    let fits = dims.len() == given.len() && dims.iter().zip(given).all(agree);
    for (own, given) in dims.iter_mut().zip(given).filter(|(own, given)| own.number().is_none() && given.is_known()) {
        *own = given.clone();
    }
    fits
}
