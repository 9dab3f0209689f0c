//! An origin, and what it held when it was last read.

use std::sync::Arc;

use tfx_model::{OpenOptions, Stamp};

use crate::input::Input;
use crate::origin::Origin;
use crate::store::Result;

#[derive(Clone)]
pub struct Opened {
    pub origin: Origin,
    pub options: OpenOptions,
    /// Such as `model.pb`.
    pub name: String,
    pub input: Arc<Input>,
    pub(crate) stamp: Option<Stamp>,
}

impl Opened {
    /// This reads files, so it belongs in a task.
    pub fn read(origin: &Origin, options: &OpenOptions) -> Result<Self> {
        let stamp = origin.stamp();
        let input = Input::read(origin.path(), options).map_err(|cause| format!("{origin} {cause}"))?;
        Ok(Self {
            origin: origin.clone(),
            options: options.clone(),
            name: origin.short_name(),
            input: Arc::new(input),
            stamp,
        })
    }

    /// Reads what is to be compared with `first`, with the same options. A file that has no tags needs none.
    pub fn read_like(origin: &Origin, first: &Self) -> Result<Self> {
        Self::read(origin, &first.options).or_else(|error| {
            let untagged = Self::read(origin, &OpenOptions { tags: Vec::new(), ..first.options.clone() });
            untagged.ok().filter(|opened| !opened.input.has_tags()).ok_or(error)
        })
    }
}
