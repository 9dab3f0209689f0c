//! What a module takes and gives.

use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_hlo::{Instruction, Module, arrays};
use tfx_model::{DType, Shape, Value, did_you_mean};
use tfx_shapes::{Binding, InputValue};

use super::size::{self, Constraint, Size, Sizes};

#[derive(Debug, Default)]
pub struct Interface {
    pub parameters: Vec<Parameter>,
    /// The names of its results, as far as its text has them.
    pub results: Vec<String>,
    pub(super) constraints: Vec<Constraint>,
    /// Whether it also takes the index of a platform, which tfx supplies.
    pub(super) hides_platform: bool,
    /// Whether the parameters are the elements of one tuple.
    pub(crate) is_tupled: bool,
    /// Whether its result has a token or a tuple in a tuple, which a plugin does not hand over.
    pub(crate) has_odd_result: bool,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    /// Other names that find it.
    pub(super) aliases: Vec<String>,
    /// Unknown for all but a plain array of a type that TensorFlow has too.
    pub dtype: DType,
    /// Its type, as the module writes it.
    pub(crate) written: String,
    /// Each with its text.
    pub(super) dims: Vec<(String, Size)>,
}

impl Interface {
    pub(super) fn of_hlo(module: &Module) -> Self {
        let Some(entry) = module.entry() else { return Self::default() };
        let own = entry.parameters().sorted_by_key(|(number, _)| *number).map(|(_, each)| each).collect_vec();
        let is_flat_tuple = |shape: &str| shape.strip_prefix('(').is_some_and(|rest| !nests(rest));
        let is_tupled = matches!(own[..], [only] if is_flat_tuple(only.shape()));
        let parameters = own.into_iter().flat_map(|each| hlo_parameters(each, is_tupled)).collect();
        let results = entry.root().into_iter().flat_map(|root| match root.opcode() {
            "tuple" => root.operands().collect(),
            _ => vec![root],
        });
        let result = entry.root().map_or("", Instruction::shape);
        let has_odd_result = result.contains("token[") || result.strip_prefix('(').is_some_and(nests);
        Self {
            has_odd_result,
            parameters,
            results: results.map(|each| each.name().into()).collect(),
            is_tupled,
            ..Self::default()
        }
    }

    pub(super) fn open_dims(&self) -> Vec<String> {
        let sizes = self.parameters.iter().flat_map(|parameter| &parameter.dims);
        sizes.flat_map(|(_, size)| size.names()).unique().map(String::from).collect()
    }

    /// The number of the parameter that has this name or number.
    pub fn find(&self, name: &str) -> Result<usize, String> {
        let names = || self.parameters.iter().map(|parameter| parameter.name.as_str());
        let bare = name.trim_start_matches('%');
        let by_number = || bare.parse().ok().filter(|&number| number < self.parameters.len());
        let by_alias = || {
            self.parameters.iter().positions(|each| each.aliases.iter().any(|alias| alias == bare)).exactly_one().ok()
        };
        let found = names().position(|each| each == bare).or_else(by_number).or_else(by_alias);
        found.ok_or_else(|| format!("there is no parameter `{name}`. {}", did_you_mean(bare, names())))
    }

    /// Whether its constraints can hold with these sizes.
    pub fn allows(&self, dims: &BTreeMap<String, i64>) -> bool {
        let sizes = self.bind(dims, &BTreeMap::new()).into_iter().map(|(name, binding)| (name, binding.size)).collect();
        self.constraints.iter().all(|constraint| constraint.holds(&sizes))
    }

    /// A dimension that is not in `dims` gets the least size that the values and the module's constraints allow.
    pub(super) fn bind(&self, dims: &Sizes, values: &BTreeMap<usize, &InputValue>) -> BTreeMap<String, Binding> {
        let start = |name: String| {
            let size = dims.get(&name).copied().unwrap_or(1);
            (name, size)
        };
        let mut sizes: Sizes = self.open_dims().into_iter().map(start).collect();
        let implied = values.iter().flat_map(|(&number, value)| self.parameters[number].implied_by(value));
        let constraints = implied.chain(self.constraints.iter().cloned()).collect_vec();
        size::raise_to_meet(&constraints, &mut sizes, |name| !dims.contains_key(name));
        sizes
            .into_iter()
            .map(|(name, size)| (name.clone(), Binding { size, assumed: !dims.contains_key(&name) }))
            .collect()
    }
}

/// Whether a tuple holds another. A layout has parentheses too, but always behind a letter or another pair.
fn nests(elements: &str) -> bool {
    elements.match_indices('(').any(|(at, _)| at == 0 || elements[..at].ends_with([' ', ',', '/']))
}

fn hlo_parameters(parameter: Instruction, is_tupled: bool) -> Vec<Parameter> {
    let (name, shape) = (parameter.name(), parameter.shape());
    let opaque = |name: String| Parameter {
        name,
        aliases: Vec::new(),
        dtype: DType::UNKNOWN,
        written: shape.into(),
        dims: Vec::new(),
    };
    if !is_tupled && (shape.starts_with('(') || arrays(shape).next().is_none()) {
        return vec![opaque(name.into())];
    }
    // XLA numbers the names that JAX gives, and keeps the whole name in the metadata.
    let stem = name.rsplit_once('.').map(|(stem, _)| stem.to_owned());
    let aliases =
        stem.into_iter().chain(parameter.metadata("op_name").map(|name| name.replace('\\', ""))).collect_vec();
    let each = arrays(shape).enumerate().map(|(index, array)| Parameter {
        aliases: aliases.clone(),
        dtype: DType::parse(array.element).filter(|_| !array.is_dynamic).unwrap_or_default(),
        dims: array.dims.iter().map(|&size| (size.to_string(), Size::Number(size as i64))).collect(),
        ..opaque(if is_tupled { format!("{name}#{index}") } else { name.into() })
    });
    each.collect()
}

impl Parameter {
    pub(super) fn sizes(&self, bindings: &BTreeMap<String, Binding>) -> Option<Vec<i64>> {
        let each = self.dims.iter().map(|(_, size)| size.at(&|name| Some(bindings.get(name)?.size)));
        each.map(|size| size.filter(|&size| size >= 0)).collect()
    }

    /// Such as `f32[b=1 (assumed),16]`.
    pub fn describe(&self, bindings: &BTreeMap<String, Binding>) -> String {
        let Some(sizes) = self.sizes(bindings).filter(|_| self.dtype != DType::UNKNOWN) else {
            return self.written.clone();
        };
        let mut dims = self.dims.iter().zip(sizes).map(|((text, size), number)| match &size.names()[..] {
            [] => number.to_string(),
            names if names.iter().any(|&name| bindings[name].assumed) => format!("{text}={number} (assumed)"),
            _ => format!("{text}={number}"),
        });
        format!("{}[{}]", self.dtype, dims.join(","))
    }

    fn implied_by(&self, value: &InputValue) -> Vec<Constraint> {
        let sizes = self.dims.iter().map(|(_, size)| size.clone());
        let fixed = Shape(Some(sizes.clone().map(|size| size.at(&|_| None)).collect()));
        match (value.own_dims(&fixed), value) {
            (None, InputValue::Words { words, .. }) => {
                vec![Constraint::equal(Size::product(sizes), words.len() as i64)]
            }
            (dims, _) => {
                sizes.zip(dims.unwrap_or_default()).map(|(size, &number)| Constraint::equal(size, number)).collect()
            }
        }
    }

    pub(super) fn fit(&self, value: &InputValue, dims: &[i64]) -> Result<Value, String> {
        let shape = Shape::of(dims);
        let fitted = match value {
            _ if self.dtype == DType::UNKNOWN => Err(format!("a value of type {} cannot be given", self.written)),
            InputValue::Words { words, .. } if shape.elements() == Some(words.len() as u64) => {
                Value::parse(self.dtype, dims.into(), words)
            }
            InputValue::Words { words, .. } => Err(format!("{} values do not fill its shape {shape}", words.len())),
            InputValue::Array(array) if array.dims != dims => {
                Err(format!("its shape is {shape}, and that of the array is {}", Shape::of(&array.dims)))
            }
            InputValue::Array(array) if array.dtype == self.dtype => Ok(Value::clone(array)),
            // NumPy makes 64-bit numbers unless told otherwise.
            InputValue::Array(array) => Value::parse(self.dtype, dims.into(), array.words()),
        }?;
        // Such an integer takes a whole byte here, of which XLA would drop the upper bits.
        let range = match self.dtype.python_name() {
            "int4" => -8..8,
            "uint4" => 0..16,
            "int2" => -2..2,
            "uint2" => 0..4,
            _ => return Ok(fitted),
        };
        match fitted.integers().into_iter().flatten().find(|number| !range.contains(number)) {
            Some(number) => Err(format!("`{number}` is no value of type {}", self.dtype)),
            None => Ok(fitted),
        }
    }
}
