//! What the user has open and has chosen. Commands change it, and front ends show it.

mod choices;
mod compiles;
mod computations;
mod content;
mod inquiries;
mod listing;
mod loading;
mod others;
mod record;
mod runner;
mod scope;
mod stages;
mod subject;
mod view;
mod watch;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::Result;
use itertools::Itertools;
use tfx_compile::{Compilation, Config, Device, Error, Goal, Progress};
use tfx_hlo::{Artifact, Dump, Pipeline};
use tfx_model::{Function, Model, OpenOptions};
use tfx_shapes::{Inference, Settings, Subgraph};

pub use self::compiles::{Activity, Compiles};
pub use self::computations::Computations;
pub use self::content::{Content, Folds, Lines};
pub use self::listing::remarks;
pub use self::loading::Opened;
pub use self::others::Work;
pub use self::record::{Footprint, Record};
pub use self::subject::{Functions, Spot, Subject};
pub use self::view::{Colouring, View};
use crate::event::Event;
use crate::stage::Stage;

/// How tfx is being driven.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Interactive,
    Script,
    /// One command, so that nothing is worth doing beyond it.
    OneShot,
}

/// News from another thread. The number is the generation of the job that sends it.
pub enum Update {
    Progress(u64, Progress),
    Compiled(u64, Box<Result<Compilation, Error>>),
    /// An inquiry or a layout is done.
    Answered,
    Loaded(u64, Result<Opened>),
    /// What a watched path now holds.
    Saved(PathBuf, Result<Opened>),
}

/// Something that happened by itself, which the user is to be told.
pub enum Notice {
    Reloaded(String),
    Warning(String),
    /// A compile ended, and is now the last in the history.
    Compiled,
}

pub struct Session {
    pub style: Style,
    /// Lets a command with a long report make only the form that is printed.
    pub wants_json: bool,
    pub path: PathBuf,
    pub model: Arc<Model>,
    /// With this, the model's functions stand for its modules.
    pub dump: Option<Arc<Dump>>,
    pub stage: Stage,
    /// Whether the user has chosen these, so that a comparison is to keep to them.
    pub is_stage_chosen: bool,
    pub is_function_chosen: bool,
    pub compiles: Compiles,
    pub view: View,
    /// Counts the user's cancels, for the waits that are not on the engine.
    pub cancels: u64,
    /// Sizes of named dimensions hold for all functions.
    pub dims: BTreeMap<String, i64>,
    pub xla_flags: String,
    pub min_cluster_size: Option<u32>,
    /// Until one is chosen, a dump is shown as it was written.
    device: Option<Device>,
    /// Indexes the model's functions, as do the keys of `work`.
    function: usize,
    /// The function whose clusters the model has, if it has any.
    clustered: usize,
    work: HashMap<usize, State>,
    /// The current function under its settings, which a reload can leave invalid.
    cut: Result<Subgraph, String>,
    /// Of the current function, made when it is first looked at.
    inference: OnceCell<Inference>,
    /// Counts the user's changes to the model and the settings.
    edits: u64,
    loader: loading::Loader,
    events: Sender<Event>,
}

/// One function's settings, and what has been made of it under them.
#[derive(Default)]
struct State {
    settings: Settings,
    made: Made,
}

#[derive(Default)]
struct Made {
    stages: HashMap<Stage, Arc<Content>>,
    compilations: HashMap<Goal, Compilation>,
    steps: Option<Arc<Pipeline>>,
    /// The step whose diff the stage `passes` shows.
    pass: Option<usize>,
    /// Stands until something changes or the user asks again, so that a failed compile is not retried in a loop.
    failure: Option<Error>,
}

impl Session {
    pub fn open(
        path: &Path,
        options: OpenOptions,
        config: Config,
        style: Style,
        events: Sender<Event>,
    ) -> Result<Self> {
        let opened = Opened::read(path, &options)?;
        let (function, loader, Opened { model, dump, .. }) =
            (opened.default_function(), loading::Loader::new(options, opened.stamp), opened);
        if style == Style::OneShot {
            // The process ends sooner than the model could be freed.
            std::mem::forget(model.clone());
        }
        let mut session = Self {
            style,
            wants_json: false,
            path: path.into(),
            function,
            dump,
            is_stage_chosen: false,
            is_function_chosen: false,
            model,
            stage: Stage::Graph,
            compiles: Compiles::new(config, events.clone()),
            view: View::default(),
            cancels: 0,
            dims: BTreeMap::new(),
            xla_flags: String::new(),
            min_cluster_size: None,
            device: None,
            clustered: 0,
            work: HashMap::new(),
            cut: Err(String::new()),
            inference: OnceCell::new(),
            edits: 0,
            loader,
            events,
        };
        session.select_function(function);
        Ok(session)
    }

    pub fn handle(&mut self, update: Update) -> Option<Notice> {
        match update {
            Update::Progress(generation, progress) => self.on_progress(generation, progress),
            Update::Compiled(generation, outcome) => return self.on_compiled(generation, *outcome),
            Update::Loaded(generation, model) => return self.on_loaded(generation, model),
            Update::Saved(path, model) => return self.on_saved(path, model),
            Update::Answered => {}
        }
        None
    }

    /// For another thread, to have waiting commands asked again.
    pub fn waker(&self) -> impl Fn() + Send + use<> {
        let events = self.events.clone();
        move || drop(events.send(Event::Session(Update::Answered)))
    }

    /// The last part of the path that says which model this is.
    pub fn name(&self) -> String {
        let path = std::path::absolute(&self.path).unwrap_or_default();
        let parts = path.iter().rev().map(|part| part.to_string_lossy());
        parts.into_iter().find(|part| !part.starts_with("saved_model.pb")).unwrap_or_default().into()
    }

    pub fn function(&self) -> &Function {
        &self.model.functions[self.function]
    }

    pub fn function_index(&self) -> usize {
        self.function
    }

    /// The function of the model's file that the current one is, or was made from by clustering.
    pub fn origin(&self) -> usize {
        if self.function < self.model.as_read().functions.len() { self.function } else { self.clustered }
    }

    pub fn select_function(&mut self, index: usize) {
        if index != self.function {
            (self.edits, self.compiles.inquiry) = (self.edits + 1, None);
        }
        self.function = index;
        self.view.forget_places();
        self.recut();
        let tabs = self.tabs();
        if self.dump.is_some() && !tabs.contains(&self.stage.drawn()) {
            // Opening a file starts no compile.
            let last =
                if self.is_compiled_here() && self.device.is_none() { Stage::StableHlo } else { Stage::OptimizedHlo };
            self.stage = tabs.into_iter().rfind(|&tab| tab <= last).unwrap_or(Stage::Hlo);
        }
    }

    /// The stages that `next` and `prev` step through.
    pub fn tabs(&self) -> Vec<Stage> {
        let has = |artifact| self.stored().is_some_and(|module| module.has(artifact));
        let is_live = self.is_compiled_here();
        let tabs = [
            (Stage::Graph, self.dump.is_none()),
            (Stage::StableHlo, has(Artifact::StableHlo)),
            (Stage::Hlo, is_live || has(Artifact::Text)),
            (Stage::Passes, is_live || self.stored().is_some_and(|module| module.has_passes())),
            (Stage::OptimizedHlo, is_live || has(Artifact::OptimizedText)),
            (Stage::OptimizedHloDot, is_live || has(Artifact::OptimizedText)),
            (Stage::HloDot, !is_live && !has(Artifact::OptimizedText)),
            (Stage::Ptx, if is_live { self.device() != Device::Cpu } else { has(Artifact::Ptx) }),
        ];
        tabs.into_iter().filter(|(_, is_there)| *is_there).map(|(stage, _)| stage).sorted().collect()
    }

    /// False for a dump that is shown as it was written.
    pub fn is_compiled_here(&self) -> bool {
        let is_source = |module: &tfx_hlo::DumpedModule| !module.has(Artifact::Text) && module.has(Artifact::StableHlo);
        self.device.is_some() || self.stored().is_none_or(is_source)
    }

    /// With a width, diffs are side by side.
    pub fn set_split(&mut self, width: Option<usize>) {
        self.view.split = width;
        self.work.values_mut().for_each(|work| _ = work.made.stages.remove(&Stage::Passes));
    }

    /// Rewrites advice about an option as advice about its command, where commands are what is typed.
    pub fn phrase(&self, message: &str) -> String {
        if self.style != Style::Interactive {
            return message.into();
        }
        let options = ["fn", "input", "value", "dim", "output", "device"].into_iter();
        options.fold(message.replace("`tfx check`", "`:check`"), |message, option| {
            message.replace(&format!("`--{option}"), &format!("`:{option}"))
        })
    }

    fn made(&mut self) -> &mut Made {
        &mut self.work.entry(self.function).or_default().made
    }
}
