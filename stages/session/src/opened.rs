//! An origin, and what it held when it was last read.

use std::sync::Arc;

use tfx_model::{OpenOptions, Stamp};
use tfx_record::{Recording, Run};

use crate::input::Input;
use crate::input::hlo::HloInput;
use crate::origin::Origin;
use crate::store::Result;

#[derive(Clone)]
pub struct Opened {
    pub origin: Origin,
    pub options: OpenOptions,
    /// Such as `model.pb`.
    pub name: String,
    pub input: Arc<Input>,
    /// The run that it was read from, if the origin is a command. This keeps that run's folder.
    pub run: Option<Arc<Run>>,
    pub(crate) stamp: Option<Stamp>,
}

impl Opened {
    /// This reads files, so it belongs in a task.
    pub fn read(origin: &Origin, options: &OpenOptions) -> Result<Self> {
        let stamp = origin.stamp();
        let run = origin.live().map(|live| live.current());
        let input = match &run {
            Some(run) => HloInput::of_recording(run.recording()).map(Input::Hlo).map_err(|_| nothing_compiled(run)),
            None => Input::read(origin.path(), options),
        };
        let input = input.map_err(|cause| format!("{origin} {cause}"))?;
        Ok(Self {
            origin: origin.clone(),
            options: options.clone(),
            name: origin.short_name(),
            input: Arc::new(input),
            run,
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

fn nothing_compiled(run: &Run) -> String {
    match run.ending() {
        None => "has compiled nothing yet".into(),
        Some(ending) if ending.status != 0 => format!("{ending}, before it compiled anything"),
        Some(ending) => format!("{ending}, and compiled nothing. {}", Recording::IF_EMPTY),
    }
}
