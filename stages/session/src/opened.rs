//! An origin, and what it held when it was last read.

use std::sync::Arc;

use tfx_model::Stamp;
use tfx_record::{Recording, Run};

use crate::input::hlo::HloInput;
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
    /// The run that it was read from, if the origin is a command. This keeps that run's folder.
    pub run: Option<Arc<Run>>,
    pub(crate) stamp: Option<Stamp>,
}

impl Opened {
    pub fn read(task: &Task, origin: &Origin, options: &ReadOptions) -> Result<Self> {
        let stamp = origin.stamp();
        let (found, run) = find(origin, options)?;
        let input = match found {
            Found::Input(input) => input,
            Found::Keras(file) => Arc::new(keras::trace(task, origin, &file, options)?),
        };
        Ok(Self { run, ..Self::new(origin, options, input, stamp) })
    }

    /// `None` if it takes Python, whose seconds of work belong in a task.
    pub fn read_quickly(origin: &Origin, options: &ReadOptions) -> Result<Option<Self>> {
        let stamp = origin.stamp();
        Ok(match find(origin, options)? {
            (Found::Input(input), run) => Some(Self { run, ..Self::new(origin, options, input, stamp) }),
            (Found::Keras(_), _) => None,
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
        Self {
            origin: origin.clone(),
            options: Arc::new(options.clone()),
            name: origin.short_name(),
            input,
            run: None,
            stamp,
        }
    }
}

/// With the run that it is from, if the origin is a command.
fn find(origin: &Origin, options: &ReadOptions) -> Result<(Found, Option<Arc<Run>>)> {
    let run = origin.live().map(|live| live.current());
    let found = match &run {
        Some(run) => match HloInput::of_recording(run.recording()) {
            Ok(input) => Ok(Found::Input(Arc::new(Input::Hlo(input)))),
            Err(_) => Err(nothing_compiled(run)),
        },
        None => Input::read(origin.path(), &options.model),
    };
    Ok((found.map_err(|cause| format!("{origin} {cause}"))?, run))
}

fn nothing_compiled(run: &Run) -> String {
    match run.ending() {
        None => "has compiled nothing yet".into(),
        Some(ending) if ending.status != 0 => format!("{ending}, before it compiled anything"),
        Some(ending) => format!("{ending}, and compiled nothing. {}", Recording::IF_EMPTY),
    }
}
