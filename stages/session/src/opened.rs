//! An origin, and what it held when it was last read.

use std::sync::Arc;

use tfx_model::Stamp;

use crate::input::{Found, Input, ReadOptions, keras};
use crate::origin::Origin;
use crate::store::{Result, Task};

#[derive(Clone)]
pub struct Opened {
    pub origin: Origin,
    pub options: Arc<ReadOptions>,
    /// Such as `model.pb`.
    pub name: String,
    pub input: Arc<Input>,
    pub(crate) stamp: Option<Stamp>,
}

impl Opened {
    pub fn read(task: &Task, origin: &Origin, options: &ReadOptions) -> Result<Self> {
        let stamp = origin.stamp();
        let input = match find(origin, options)? {
            Found::Input(input) => input,
            Found::Keras(file) => Arc::new(keras::trace(task, origin, &file, options)?),
        };
        Ok(Self::new(origin, options, input, stamp))
    }

    /// `None` if it takes Python, whose seconds of work belong in a task.
    pub fn read_quickly(origin: &Origin, options: &ReadOptions) -> Result<Option<Self>> {
        let stamp = origin.stamp();
        Ok(match find(origin, options)? {
            Found::Input(input) => Some(Self::new(origin, options, input, stamp)),
            Found::Keras(_) => None,
        })
    }

    /// Reads what is to be compared with `first`, with the same options. A file that has no tags needs none.
    pub fn read_like(task: &Task, origin: &Origin, first: &Self) -> Result<Self> {
        Self::read(task, origin, &first.options).or_else(|error| {
            let has_tags = !first.options.model.tags.is_empty();
            let untagged = has_tags.then(|| Self::read(task, origin, &first.options.without_tags()).ok());
            untagged.flatten().filter(|opened| !opened.input.has_tags()).ok_or(error)
        })
    }

    fn new(origin: &Origin, options: &ReadOptions, input: Arc<Input>, stamp: Option<Stamp>) -> Self {
        Self { origin: origin.clone(), options: Arc::new(options.clone()), name: origin.short_name(), input, stamp }
    }
}

fn find(origin: &Origin, options: &ReadOptions) -> Result<Found> {
    Ok(Input::read(origin.path(), &options.model).map_err(|cause| format!("{origin} {cause}"))?)
}
