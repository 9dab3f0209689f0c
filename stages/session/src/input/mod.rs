//! What an origin holds. Each kind of input has a file beside this one, and an arm in each `match` here.

pub mod hlo;
pub mod keras;
mod profile;
pub mod tensorflow;
pub mod tflite;
pub mod unit;

use std::path::Path;
use std::sync::Arc;

use tfx_hlo::{Dump, OpenError as HloError};
use tfx_ir::Versioned;
use tfx_model::{Function, KerasFile, Model, OpenOptions, Source};
use tfx_python::{Python, Trust};
use tfx_record::Recording;

use self::hlo::HloInput;
use self::tensorflow::TensorFlowInput;
use self::tflite::TfliteInput;
use self::unit::{Group, Unit};

pub enum Input {
    TensorFlow(TensorFlowInput),
    Hlo(HloInput),
    Tflite(TfliteInput),
}

#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub model: OpenOptions,
    pub python: Python,
    pub trust: Trust,
}

impl ReadOptions {
    /// Tags belong to one file.
    pub fn without_tags(&self) -> Self {
        Self { model: OpenOptions { tags: Vec::new(), ..self.model.clone() }, ..self.clone() }
    }
}

/// What reading gives without another process.
pub(crate) enum Found {
    Input(Arc<Input>),
    Keras(KerasFile),
}

impl Input {
    /// What is no model is tried as HLO. The error is the rest of a sentence that begins with the path.
    pub(crate) fn read(path: &Path, options: &OpenOptions) -> Result<Found, String> {
        let found = |input| Ok(Found::Input(Arc::new(input)));
        if Recording::is_at(path) {
            return found(Self::Hlo(HloInput::of_recording(Recording::open(path)?)?));
        }
        let (model_error, dump) = match Source::open(path).map(Arc::new) {
            Err(error) if path.is_dir() => match Dump::folder(path) {
                Err(HloError::NotHlo) if let Some(input) = profile::in_folder(path) => return found(Self::Hlo(input?)),
                dump => (error, dump),
            },
            Err(error) => return Err(error.to_string()),
            Ok(source) if tfx_tflite::Model::is_in(&source) => {
                let model = tfx_tflite::Model::read(&source).map_err(|error| error.to_string())?;
                return found(Self::Tflite(TfliteInput::new(Versioned::new(model))));
            }
            Ok(source) if profile::is_one(&source) => return found(Self::Hlo(profile::read(&source)?)),
            Ok(source) if let Some(file) = KerasFile::recognise(&source).transpose() => {
                return file.map(Found::Keras).map_err(|error| error.to_string());
            }
            Ok(source) => match Model::read(&source, options) {
                Ok(model) => return found(Self::TensorFlow(TensorFlowInput::new(Versioned::new(model)))),
                Err(error) => (error, HloInput::read_file(&source)),
            },
        };
        match dump {
            Ok(dump) => found(Self::Hlo(HloInput::new(dump))),
            Err(HloError::NotHlo) => Err(model_error.to_string()),
            Err(error) => Err(error.to_string()),
        }
    }

    pub fn as_hlo(&self) -> Option<&HloInput> {
        match self {
            Self::TensorFlow(_) | Self::Tflite(_) => None,
            Self::Hlo(input) => Some(input),
        }
    }

    pub fn recording(&self) -> Option<&Recording> {
        self.as_hlo()?.recording.as_ref()
    }

    /// What it is, for a sentence such as "m.pb is HLO".
    pub fn description(&self) -> &'static str {
        match self {
            Self::TensorFlow(_) => "a TensorFlow model",
            Self::Hlo(input) if input.profile.is_some() => "a profile",
            Self::Hlo(_) => "HLO",
            Self::Tflite(_) => "a TensorFlow Lite model",
        }
    }

    /// There is at least one.
    pub fn units(&self) -> &[Unit] {
        match self {
            Self::TensorFlow(input) => &input.units,
            Self::Hlo(input) => &input.units,
            Self::Tflite(input) => &input.units,
        }
    }

    pub fn groups(&self) -> &[Group] {
        match self {
            Self::TensorFlow(input) => &input.groups,
            Self::Hlo(input) => &input.groups,
            Self::Tflite(input) => &input.groups,
        }
    }

    pub fn default_unit(&self) -> usize {
        match self {
            Self::TensorFlow(input) => input.model.default_function(),
            Self::Hlo(input) => input.default_unit(),
            Self::Tflite(_) => 0,
        }
    }

    pub fn find_unit(&self, name: &str) -> Result<usize, String> {
        match self {
            Self::TensorFlow(input) => input.find(name),
            Self::Hlo(input) => input.find(name),
            Self::Tflite(input) => input.find(name),
        }
    }

    /// Whether `name` could be that of an auto-cluster which has not been made yet.
    pub fn may_be_cluster(&self, name: &str) -> bool {
        match self {
            Self::TensorFlow(input) => Function::stem(name) == "cluster" && input.cluster_source().is_none(),
            Self::Hlo(_) | Self::Tflite(_) => false,
        }
    }

    pub(crate) fn has_tags(&self) -> bool {
        match self {
            Self::TensorFlow(input) => !input.model.tags.is_empty(),
            Self::Hlo(_) | Self::Tflite(_) => false,
        }
    }

    /// The file that was read, where the origin is a folder that holds it.
    pub fn inner_file(&self) -> Option<&Path> {
        match self {
            Self::TensorFlow(input) => Some(input.model.file()),
            Self::Hlo(input) => input.profile.as_deref(),
            Self::Tflite(_) => None,
        }
    }

    /// For each unit that `old`'s file has, the one that stands for it here.
    pub(crate) fn counterparts(&self, old: &Self) -> Vec<Option<usize>> {
        match (self, old) {
            (Self::TensorFlow(new), Self::TensorFlow(old)) => tfx_model::counterparts(&old.model, &new.model),
            (Self::Hlo(new), Self::Hlo(old)) => new.counterparts(old),
            (Self::Tflite(new), Self::Tflite(old)) => new.counterparts(old),
            _ => Vec::new(),
        }
    }

    pub(crate) fn changes_since(&self, old: &Self) -> String {
        match (self, old) {
            (Self::TensorFlow(new), Self::TensorFlow(old)) => new.changes_since(old),
            (Self::Hlo(new), Self::Hlo(old)) => new.changes_since(old),
            (Self::Tflite(new), Self::Tflite(old)) => new.changes_since(old),
            _ => format!("it is now {}", self.description()),
        }
    }
}
