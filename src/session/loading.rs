//! Opens another model, or the same one again, off the front end's thread.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use itertools::Itertools;
use tfx_compile::Error;
use tfx_hlo::{Dump, OpenError as HloError};
use tfx_model::{Changes, Model, OpenOptions, Source, Stamp, counterparts};
use tfx_views::text::count;

use super::watch::Watch;
use super::{Notice, Session, Update};
use crate::event::Event;

#[derive(Default)]
pub struct Loader {
    options: OpenOptions,
    stamp: Option<Stamp>,
    generation: u64,
    /// The path on its way in, and whether the user asked for it.
    wanted: Option<(PathBuf, bool)>,
    /// How the load that the user asked for ended.
    outcome: Option<Result<String>>,
    watch: Option<Watch>,
}

/// What a path holds.
pub struct Opened {
    pub model: Arc<Model>,
    pub dump: Option<Arc<Dump>>,
    pub(super) stamp: Option<Stamp>,
}

impl Loader {
    pub fn new(options: OpenOptions, stamp: Option<Stamp>) -> Self {
        Self { options, stamp, ..Self::default() }
    }
}

impl Opened {
    /// What is no model is tried as HLO. If it is neither, the model's error says what it is.
    pub fn read(path: &Path, options: &OpenOptions) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let stamp = Stamp::at(path);
        let (error, dump) = match Source::open(path).map(Arc::new) {
            Err(error) => (error, if path.is_dir() { Dump::folder(path) } else { Err(HloError::NotHlo) }),
            Ok(source) => match Model::read(&source, options) {
                Ok(model) => return Ok(Self { model: Arc::new(model), dump: None, stamp }),
                Err(error) => (error, hlo_in(&source)),
            },
        };
        match dump {
            Ok(dump) => Ok(Self {
                model: Arc::new(Model::of_modules(dump.modules.iter().map(|module| module.name.clone()))),
                dump: Some(Arc::new(dump)),
                stamp,
            }),
            Err(HloError::NotHlo) => Err(anyhow!("{name} {error}")),
            Err(error) => Err(anyhow!("{name} {error}")),
        }
    }

    /// A program's own work is compiled last, after the small functions that set it up.
    pub(super) fn default_function(&self) -> usize {
        self.dump
            .as_ref()
            .filter(|dump| dump.is_folder)
            .map_or(self.model.default_function(), |dump| dump.modules.len() - 1)
    }
}

fn hlo_in(source: &Source) -> Result<Dump, HloError> {
    let read = |length| source.read_at(0, length).map_err(|_| HloError::NotHlo);
    // Past protobuf's limit it can only be text.
    if source.length > tfx_proto::MAX_MESSAGE_BYTES {
        Dump::file(&source.path, read(1 << 18)?)?;
    }
    if source.length > Dump::MAX_BYTES {
        Err(HloError::TooLarge(source.length))
    } else {
        Dump::file(&source.path, read(source.length)?)
    }
}

impl Session {
    pub fn is_loading(&self) -> bool {
        self.loader.wanted.is_some()
    }

    /// [`Session::opened`] tells how it went.
    pub fn open_another(&mut self, path: PathBuf) -> Result<()> {
        ensure!(path != Path::new("-"), "standard input can be opened only from the command line");
        self.loader.outcome = None;
        self.load(path, true);
        Ok(())
    }

    pub fn opened(&mut self) -> Option<Result<String>> {
        self.loader.outcome.take()
    }

    pub(super) fn reload(&mut self) {
        if !self.is_opening_another() {
            self.load(self.path.clone(), false);
        }
    }

    fn is_opening_another(&self) -> bool {
        matches!(self.loader.wanted, Some((_, true)))
    }

    fn load(&mut self, path: PathBuf, asked: bool) {
        self.loader.generation += 1;
        self.loader.wanted = Some((path.clone(), asked));
        let mut options = self.loader.options.clone();
        options.tags.retain(|_| path == self.path);
        let (generation, events) = (self.loader.generation, self.events.clone());
        thread::spawn(move || {
            events.send(Event::Session(Update::Loaded(generation, Opened::read(&path, &options)))).is_ok()
        });
    }

    pub(super) fn on_saved(&mut self, path: PathBuf, model: Result<Opened>) -> Option<Notice> {
        if path != self.path || self.is_opening_another() {
            return None;
        }
        self.loader.wanted = Some((path, false));
        self.on_loaded(self.loader.generation, model)
    }

    pub(super) fn on_loaded(&mut self, generation: u64, model: Result<Opened>) -> Option<Notice> {
        let (path, asked) = self.loader.wanted.take_if(|_| generation == self.loader.generation)?;
        let outcome =
            model.and_then(|model| if path == self.path { Ok(self.refresh(model)) } else { self.replace(path, model) });
        match outcome {
            _ if asked => self.loader.outcome = Some(outcome),
            Ok(message) => return Some(Notice::Reloaded(message)),
            Err(error) => {
                let error = error.to_string();
                let cause = error.split(". ").next().unwrap_or_default();
                if let Some(failure @ Error::ModelChanged) = &mut self.made().failure {
                    *failure = Error::Io(format!("{failure}, and now {cause}"));
                }
                return Some(Notice::Warning(format!("{cause}. Keeping the last good model")));
            }
        }
        None
    }

    fn replace(&mut self, path: PathBuf, opened: Opened) -> Result<String> {
        (self.function, self.path, self.loader.stamp) = (opened.default_function(), path, opened.stamp);
        (self.model, self.dump, self.is_function_chosen) = (opened.model, opened.dump, false);
        self.loader.options.tags.clear();
        self.work.clear();
        self.start_over();
        self.select_function(self.function);
        self.set_watching(self.is_watching())?;
        Ok(format!("opened {}: {}", self.name(), count(self.model.functions.len(), "function")))
    }

    /// Keeps the user's function and settings, under the names that the new export gives them.
    fn refresh(&mut self, Opened { model, dump, stamp }: Opened) -> String {
        let changes = match model.functions.len().checked_sub(self.model.functions.len()) {
            Some(added @ 1..) if dump.is_some() => format!(
                "{} added, the last `{}`",
                count(added, "module"),
                model.functions[model.functions.len() - 1].name
            ),
            _ if dump.is_some() => "its files changed".into(),
            _ => describe(&Changes::between(self.model.as_read(), &model)),
        };
        let mut message = format!("reloaded {}: {changes}", self.name());
        self.select_function(self.origin());
        self.work.retain(|&function, _| function < self.model.as_read().functions.len());
        let counterparts = counterparts(self.model.as_read(), &model);
        if counterparts[self.function].is_none() {
            message += &format!(". `{}` is gone", self.function().name);
        }
        self.edits += u64::from(counterparts[self.function].is_none());
        self.function = counterparts[self.function].unwrap_or_else(|| model.default_function());
        self.work = self.work.drain().filter_map(|(index, work)| Some((counterparts[index]?, work))).collect();
        (self.model, self.dump, self.loader.stamp) = (model, dump, stamp);
        self.view.forget_places();
        self.forget_results();
        message
    }

    pub fn is_watching(&self) -> bool {
        self.loader.watch.is_some()
    }

    pub fn set_watching(&mut self, on: bool) -> Result<()> {
        ensure!(!on || self.path != Path::new("-"), "standard input cannot be watched");
        let Loader { options, stamp, watch, .. } = &mut self.loader;
        *watch = on.then(|| Watch::start(self.path.clone(), options.clone(), *stamp, self.events.clone()));
        Ok(())
    }
}

fn describe(changes: &Changes) -> String {
    const NAMED: usize = 2;
    let kinds = [
        (&changes.nodes_changed, "node", "changed"),
        (&changes.nodes_added, "node", "added"),
        (&changes.nodes_removed, "node", "removed"),
        (&changes.functions_added, "function", "added"),
        (&changes.functions_removed, "function", "removed"),
    ];
    let mut parts = kinds.into_iter().filter(|(names, ..)| !names.is_empty()).map(|(names, noun, verb)| {
        let more = if names.len() > NAMED { ", …" } else { "" };
        format!("{} {verb} ({}{more})", count(names.len(), noun), names.iter().take(NAMED).join(", "))
    });
    Some(parts.join(", "))
        .filter(|parts| !parts.is_empty())
        .unwrap_or("the same nodes, though weights may differ".into())
}
