//! What the user has open and has chosen. Commands change it, and front ends show it.

mod compiles;
mod computations;
mod content;
mod inquiries;
mod listing;
mod loading;
mod others;
mod runner;
mod stages;
mod subject;
mod view;
mod watch;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use tfx_compile::{Compilation, Config, Device, Error, Goal, Progress};
use tfx_hlo::{Artifact, Dump, Steps};
use tfx_model::{Function, Model, NodeId, OpenOptions, Tensor, did_you_mean, without_calls};
use tfx_shapes::{Cut, Fact, Inference, Mismatch, Place, Settings, call_site};

pub use self::compiles::{Activity, Compiles, Record};
pub use self::computations::Computations;
pub use self::content::{Content, Folds, Lines};
pub use self::listing::remarks;
pub use self::loading::Opened;
pub use self::others::Work;
pub use self::subject::{Functions, Spot, Subject};
pub use self::view::{Colouring, View};
use crate::event::Event;
use crate::preferences;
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
    FileChanged,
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
    cut: Result<Cut, String>,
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
    steps: Option<Arc<Steps>>,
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
            Update::FileChanged => self.reload(),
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

    pub fn device(&self) -> Device {
        self.device.as_ref().unwrap_or(&preferences::get().device).clone()
    }

    pub fn chosen_device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    pub fn set_device(&mut self, device: Option<Device>) {
        self.device = device;
        self.start_over();
        if self.stage == Stage::Ptx && !self.tabs().contains(&Stage::Ptx) {
            self.stage = Stage::OptimizedHlo;
        }
    }

    /// With a width, diffs are side by side.
    pub fn set_split(&mut self, width: Option<usize>) {
        self.view.split = width;
        self.work.values_mut().for_each(|work| _ = work.made.stages.remove(&Stage::Passes));
    }

    pub fn cut(&self) -> Result<&Cut, Error> {
        self.cut.as_ref().map_err(|message| Error::BadInput(message.clone()))
    }

    /// The indices of the current function, and of all that it calls.
    pub fn scope(&self) -> Vec<usize> {
        let callees = self.model.reachable(self.function().iter().flat_map(|(_, node)| node.callees()));
        let callees = callees.into_iter().filter_map(|callee| self.model.library_index(&callee.name));
        [self.function].into_iter().chain(callees.filter(|&callee| callee != self.function)).collect()
    }

    /// Like [`Session::scope`], with each function's nodes, less what the user's inputs and outputs cut away.
    pub fn cut_scope(&self) -> Result<Vec<(usize, Vec<NodeId>)>, Error> {
        let (cut, function) = (self.cut()?, self.function());
        let inputs = cut.inputs.iter().map(|input| input.tensor.node);
        let own = if cut.is_whole {
            function.nodes.clone()
        } else {
            inputs.chain(cut.nodes.iter().copied()).unique().collect()
        };
        let callees = self.model.reachable(own.iter().flat_map(|&id| function.graph[id].callees()));
        let callees = callees
            .into_iter()
            .filter_map(|callee| Some((self.model.library_index(&callee.name)?, callee.nodes.clone())));
        Ok([(self.function, own.clone())]
            .into_iter()
            .chain(callees.filter(|(index, _)| *index != self.function))
            .collect())
    }

    /// Those that are not cut away.
    pub fn mismatches(&self) -> Vec<&Mismatch> {
        let scope = self.inference().mismatches().next().and_then(|_| self.cut_scope().ok()).unwrap_or_default();
        let nodes = scope.into_iter().flat_map(|(function, nodes)| nodes.into_iter().map(move |id| (function, id)));
        nodes.filter_map(|(function, id)| self.inference().mismatch(function, id)).collect()
    }

    /// Looks in the current function, and then in those that it calls. `within` names one of them.
    pub fn find_tensor(&self, name: &str, within: Option<&String>) -> Result<(usize, Tensor)> {
        let (functions, mut scope) = (&self.model.functions, self.scope());
        if let Some(within) = within {
            let function = self.model.find_function(within).map_err(|error| anyhow!(error))?;
            ensure!(scope.contains(&function), "`{}` does not call `{within}`", self.function().name);
            scope = vec![function];
        }
        // The layers of calls around an export's real work repeat its inputs' names.
        scope.sort_by_key(|&function| listing::only_forwards(&functions[function]));
        let found = scope.iter().find_map(|&index| {
            let (function, graph) = (&functions[index], &functions[index].graph);
            let port = function.inputs.iter().chain(&function.outputs).find(|port| port.name == name);
            let shortened = || {
                function
                    .iter()
                    .find(|(_, node)| node.name().ends_with(name) && without_calls(node.name()) == name)
                    .map(|(id, _)| id)
            };
            let inner = graph
                .find_tensor(name)
                .or_else(|| Some(Tensor { node: graph.find(name).or_else(shortened)?, port: 0 }));
            Some((
                index,
                inner.filter(|tensor| function.nodes.contains(&tensor.node)).or(port.map(|port| port.tensor))?,
            ))
        });
        found.with_context(|| {
            let names = scope.iter().flat_map(|&index| functions[index].iter()).map(|(_, node)| node.name());
            format!("there is no node `{name}`. {}", did_you_mean(name, names))
        })
    }

    pub fn inference(&self) -> &Inference {
        let inputs = || self.cut.as_ref().map(Cut::facts).unwrap_or_default();
        self.inference.get_or_init(|| Inference::new(&self.model, self.function, inputs()))
    }

    /// What is inferred of a tensor of the current function, or of one that it calls.
    pub fn fact(&self, function: usize, tensor: Tensor) -> &Fact {
        self.inference().fact(Place { function, tensor })
    }

    pub fn settings(&self) -> Settings {
        self.settings_of(self.function)
    }

    fn settings_of(&self, function: usize) -> Settings {
        self.work.get(&function).map(|work| work.settings.clone()).unwrap_or_default()
    }

    /// Changes nothing if the settings do not fit the function, unless the present ones do not either.
    pub fn set_settings(&mut self, settings: Settings) -> Result<()> {
        let cut = self.cut_under(self.function, &settings, &self.dims);
        if let (Err(message), Ok(_)) = (&cut, &self.cut) {
            return Err(anyhow!("{message}"));
        }
        self.work.entry(self.function).or_default().settings = settings;
        if self.function == self.clustered {
            // Its clusters have the inputs and outputs that it had.
            self.model = self.model.as_read().clone();
            self.work.retain(|&function, _| function < self.model.functions.len());
        }
        // The functions that this one calls take their shapes from it.
        self.start_over();
        Ok(())
    }

    /// Differs after the user has chosen another model, function or setting. A reload leaves it as it is.
    pub fn choice(&self) -> u64 {
        self.edits
    }

    /// To be called after the user has changed a setting.
    pub fn start_over(&mut self) {
        self.edits += 1;
        self.forget_results();
    }

    fn forget_results(&mut self) {
        (self.compiles.running, self.compiles.inquiry) = (None, None);
        self.work.values_mut().for_each(|work| work.made = Made::default());
        self.recut();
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

    fn recut(&mut self) {
        self.view.forget_graph();
        (self.cut, self.inference) = (self.cut_under(self.function, &self.settings(), &self.dims), OnceCell::new());
    }

    pub fn cut_of(&self, function: usize) -> Result<Cut, Error> {
        self.cut_under(function, &self.settings_of(function), &self.dims).map_err(Error::BadInput)
    }

    fn cut_under(&self, function: usize, settings: &Settings, dims: &BTreeMap<String, i64>) -> Result<Cut, String> {
        let passed = call_site(&self.model, function, |caller| self.settings_of(caller));
        Cut::new(&self.model, &self.model.functions[function], settings, dims, &passed)
    }

    fn made(&mut self) -> &mut Made {
        &mut self.work.entry(self.function).or_default().made
    }
}
