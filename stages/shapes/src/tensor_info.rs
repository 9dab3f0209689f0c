//! What is known of one tensor.

use std::fmt;

use itertools::Itertools;
use tfx_model::{DType, Shape, Value};

use crate::Dim;
use crate::trace::Origin;

/// The elements of a larger tensor are not followed.
pub const MAX_ELEMENTS: usize = 256;

pub type Dims = Vec<Dim>;

#[derive(Clone, Debug, Default)]
pub struct TensorInfo {
    pub dtype: DType,
    /// `None` for an unknown rank.
    pub shape: Option<Dims>,
    pub content: Content,
    /// Whether some of the shape is from the file's `_output_shapes`, and was not inferred.
    pub stored: bool,
    /// Where the rank was lost.
    pub(crate) unranked: Option<Origin>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Content {
    #[default]
    Unknown,
    /// In row-major order. A boolean is 0 or 1.
    Integers(Dims),
    Floats(Vec<f64>),
    /// The value of a variable, or the parts of a queue's element.
    Handle(Vec<TensorInfo>),
    List(Box<List>),
}

/// A tensor list, or the flow of a TF1 tensor array.
#[derive(Clone, Debug, PartialEq)]
pub struct List {
    pub length: Dim,
    /// What every element is declared to be.
    pub declared: TensorInfo,
    /// What holds of all that were put in, once there is one.
    pub written: Option<TensorInfo>,
}

impl TensorInfo {
    pub const UNKNOWN: Self =
        Self { dtype: DType::UNKNOWN, shape: None, content: Content::Unknown, stored: false, unranked: None };

    pub(crate) fn shaped(shape: Option<Dims>) -> Self {
        Self { shape, ..Self::UNKNOWN }
    }

    pub(crate) fn of(dims: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        Self::shaped(Some(dims.into_iter().map(Into::into).collect()))
    }

    pub(crate) fn scalar() -> Self {
        Self::shaped(Some(Vec::new()))
    }

    pub(crate) fn number(value: Dim) -> Self {
        Self::scalar().holding(Content::Integers(vec![value]))
    }

    pub(crate) fn vector(values: impl IntoIterator<Item = impl Into<Dim>>) -> Self {
        let values: Dims = values.into_iter().map(Into::into).collect();
        Self::of([values.len() as i64]).holding(Content::Integers(values))
    }

    /// As a file states it.
    pub fn stated(dtype: DType, shape: &Shape) -> Self {
        let dims =
            shape.0.as_ref().map(|sizes| sizes.iter().map(|size| size.map_or(Dim::UNKNOWN, Dim::from)).collect());
        Self { dtype, ..Self::shaped(dims) }
    }

    pub(crate) fn handle(parts: Vec<Self>) -> Self {
        Self::scalar().holding(Content::Handle(parts))
    }

    pub(crate) fn holding(self, content: Content) -> Self {
        Self { content, ..self }
    }

    /// The same type and shape, with other elements.
    pub(crate) fn like(&self) -> Self {
        Self { dtype: self.dtype, ..Self::shaped(self.shape.clone()) }
    }

    pub fn sizes(&self) -> Option<Vec<i64>> {
        self.shape.as_ref()?.iter().map(Dim::number).collect()
    }

    /// The number of elements, if they are few enough to follow.
    pub(crate) fn few(&self) -> Option<usize> {
        let small = |dim: &Dim| usize::try_from(dim.number()?).ok().filter(|&size| size <= MAX_ELEMENTS);
        let mut sizes = self.shape.as_ref()?.iter().map(small);
        sizes.try_fold(1, |count: usize, size| count.checked_mul(size?)).filter(|&count| count <= MAX_ELEMENTS)
    }

    /// Each element, known or not.
    pub fn integers(&self) -> Option<Dims> {
        match &self.content {
            Content::Integers(values) => Some(values.clone()),
            _ => self.few().map(|count| vec![Dim::UNKNOWN; count]),
        }
    }

    /// Whether each size is a number, or an expression in the inputs' sizes.
    pub fn is_known(&self) -> bool {
        self.shape.as_ref().is_some_and(|dims| dims.iter().all(Dim::is_known))
    }

    /// Such as `[batch,32]`, for up to `limit` integers of which any is known.
    pub fn elements(&self, limit: usize) -> Option<String> {
        let Content::Integers(values) = &self.content else { return None };
        let word = |value: &Dim| match value.number() {
            Some(truth) if self.dtype == DType::BOOL => (truth != 0).to_string(),
            _ => value.to_string(),
        };
        let words =
            (values.len() <= limit && values.iter().any(Dim::is_known)).then(|| values.iter().map(word).join(","))?;
        Some(if self.shape.as_ref()?.is_empty() { words } else { format!("[{words}]") })
    }

    /// What a handle holds.
    pub fn parts(&self) -> &[Self] {
        if let Content::Handle(parts) = &self.content { parts } else { &[] }
    }

    /// Visits each size and element, in what it holds too.
    pub(crate) fn each_dim(&mut self, visit: &mut dyn FnMut(&mut Dim)) {
        self.shape.iter_mut().flatten().for_each(&mut *visit);
        match &mut self.content {
            Content::Integers(values) => values.iter_mut().for_each(visit),
            Content::Handle(parts) => {
                for part in parts.iter_mut() {
                    part.each_dim(visit);
                }
            }
            Content::List(list) => {
                visit(&mut list.length);
                for element in list.written.iter_mut().chain([&mut list.declared]) {
                    element.each_dim(visit);
                }
            }
            Content::Unknown | Content::Floats(_) => {}
        }
    }

    /// What holds of both.
    pub(crate) fn join(&self, other: &Self) -> Self {
        let pairwise =
            |a: &Dims, b: &Dims| (a.len() == b.len()).then(|| a.iter().zip(b).map(|(a, b)| a.join(b)).collect());
        let content = match (&self.content, &other.content) {
            (Content::Integers(a), Content::Integers(b)) if self.shape == other.shape => {
                pairwise(a, b).map_or(Content::Unknown, Content::Integers)
            }
            (Content::Floats(a), Content::Floats(b)) if a == b && self.shape == other.shape => self.content.clone(),
            (Content::Handle(a), Content::Handle(b)) if a.len() == b.len() => {
                Content::Handle(a.iter().zip(b).map(|(a, b)| a.join(b)).collect())
            }
            (Content::List(a), Content::List(b)) => Content::List(Box::new(List {
                length: a.length.join(&b.length),
                declared: a.declared.join(&b.declared),
                written: a.written.iter().chain(&b.written).cloned().reduce(|a, b| a.join(&b)),
            })),
            _ => Content::Unknown,
        };
        Self {
            dtype: self.dtype,
            shape: self.shape.as_ref().zip(other.shape.as_ref()).and_then(|(a, b)| pairwise(a, b)),
            content,
            stored: false,
            unranked: self.unranked.or(other.unranked),
        }
    }

    /// Fills what is unknown here from `other`, which describes the same tensor. Tells whether that added anything.
    pub(crate) fn refine(&mut self, other: &Self) -> bool {
        match (&mut self.shape, &other.shape) {
            (None, Some(_)) => {
                self.shape.clone_from(&other.shape);
                true
            }
            (Some(ours), Some(theirs)) if ours.len() == theirs.len() => {
                let gaps = ours.iter_mut().zip(theirs).filter(|(ours, theirs)| !ours.is_known() && theirs.is_known());
                gaps.map(|(ours, theirs)| ours.clone_from(theirs)).count() > 0
            }
            _ => false,
        }
    }
}

impl Content {
    pub(crate) fn of(value: &Value) -> Self {
        match value.dtype {
            _ if value.bytes.len() > MAX_ELEMENTS * value.dtype.size().unwrap_or(1) => Self::Unknown,
            DType::F32 | DType::F64 => value.floats().map_or(Self::Unknown, Self::Floats),
            _ => value
                .integers()
                .map_or(Self::Unknown, |values| Self::Integers(values.into_iter().map(Dim::from).collect())),
        }
    }
}

impl List {
    pub fn element(&self) -> TensorInfo {
        let mut element = self.declared.clone();
        if let Some(written) = &self.written {
            element.refine(written);
        }
        element
    }
}

impl PartialEq for TensorInfo {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.content == other.content
    }
}

/// Such as `f32[batch,32]`, `&f32[32]` for a variable's handle, and `list[12]<f32[batch]>`.
impl fmt::Display for TensorInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.content, &self.shape) {
            (Content::Handle(parts), _) if self.dtype == DType::RESOURCE && parts.len() == 1 => {
                write!(f, "&{}", parts[0])
            }
            (Content::List(list), _) if self.dtype == DType::VARIANT => {
                write!(f, "list[{}]<{}>", list.length, list.element())
            }
            (_, None) => write!(f, "{}[*]", self.dtype),
            (_, Some(dims)) => write!(f, "{}[{}]", self.dtype, dims.iter().format(",")),
        }
    }
}
