//! What the user has opened, and has chosen to compile. A copy is cheap, so each command gets its own.

mod gradient;
mod pairing;
mod reload;

use std::collections::BTreeMap;
use std::sync::Arc;

use tfx_compile::{Clustering, Device};
use tfx_ir::{Diagnostic, Hint, Suggestion, Versioned};
use tfx_shapes::{Settings, Spec, Subgraph};

pub use self::pairing::ComparedUnit;
use crate::dumped::{DumpedModuleRef, Given};
use crate::engine::RunMode;
use crate::input::Input;
use crate::input::tensorflow::TensorFlowInput;
use crate::input::unit::Unit;
use crate::main_unit::main_unit;
use crate::opened::Opened;
use crate::store::{Result, Task};
use crate::target::{Backend, FunctionRef, Program, SubgraphRef, Target};

#[derive(Clone)]
pub struct Choices {
    pub opened: Opened,
    chosen_unit: Option<usize>,
    /// The input's default when it was first opened. A reload moves the user to another only in a recording.
    default_unit: usize,
    /// The run that was shown before this one, if the origin is a command.
    last_run: Option<Opened>,
    /// By unit.
    settings: BTreeMap<usize, Versioned<Settings>>,
    pub dims: Versioned<BTreeMap<String, i64>>,
    pub backend: Versioned<Backend>,
    pub min_cluster_size: Option<u32>,
    pub is_watching: bool,
}

impl Choices {
    pub fn new(opened: Opened, backend: Backend) -> Self {
        let backend = Backend { python: opened.options.python.clone(), ..backend };
        Self {
            default_unit: opened.input.default_unit(),
            opened,
            chosen_unit: None,
            last_run: None,
            settings: BTreeMap::new(),
            dims: Versioned::default(),
            backend: Versioned::new(backend),
            min_cluster_size: None,
            is_watching: false,
        }
    }

    pub fn input(&self) -> &Input {
        &self.opened.input
    }

    pub fn unit_index(&self) -> usize {
        self.chosen_unit.unwrap_or(self.default_unit)
    }

    pub fn unit(&self) -> &Unit {
        &self.input().units()[self.unit_index()]
    }

    /// Whether the user has named the current unit.
    pub fn has_chosen_unit(&self) -> bool {
        self.chosen_unit.is_some()
    }

    pub fn choose_unit(&mut self, index: usize) {
        // Clusters can have gone since the index was looked up.
        if index < self.input().units().len() {
            self.chosen_unit = Some(index);
        }
    }

    /// Makes the costliest module of a dump the default. This reads HLO, so it belongs in a task.
    pub fn on_main_unit(mut self, task: &Task) -> Result<Self> {
        if self.chosen_unit.is_none() && self.input().as_hlo().is_some() {
            self.default_unit = main_unit(task, self.input())?;
        }
        Ok(self)
    }

    /// The same for an input that has just been opened. Scripts rely on a plain dump's last module.
    pub fn on_first_unit(self, task: &Task) -> Result<Self> {
        let is_interactive = self.backend.engine.mode == RunMode::Interactive;
        if is_interactive || self.input().recording().is_some() { self.on_main_unit(task) } else { Ok(self) }
    }

    pub fn target(&self) -> Target {
        self.target_of(self.unit_index())
    }

    pub fn target_of(&self, unit: usize) -> Target {
        match self.input() {
            Input::TensorFlow(input) => {
                Target { program: Program::Function(self.function_in(input, unit)), backend: self.backend.clone() }
            }
            Input::Hlo(input) => {
                let given = Given { dims: BTreeMap::clone(&self.dims), settings: self.settings.get(&unit).cloned() };
                Target::of_module(&input.modules[unit], given, self.backend.clone())
            }
            Input::Tflite(input) => {
                let (model, name) = (input.model.clone(), input.units[unit].name.clone());
                let (settings, dims) = (self.settings.get(&unit).cloned(), self.dims.clone());
                let program = Program::Subgraph(SubgraphRef { model, index: unit, name, settings, dims });
                Target { program, backend: self.backend.clone() }
            }
        }
    }

    fn function_in(&self, input: &TensorFlowInput, index: usize) -> FunctionRef {
        let model = input.model_of(index).clone();
        let settings = self.settings.range(..model.functions.len()).map(|(&unit, settings)| (unit, settings.clone()));
        let may_have_samples = self.backend.quantize.is_some();
        FunctionRef { settings: settings.collect(), model, index, dims: self.dims.clone(), may_have_samples }
    }

    /// The model and its current function, for what works only on TensorFlow. `subject` names that in the error.
    pub fn tensorflow(&self, subject: &str) -> Result<(&TensorFlowInput, FunctionRef)> {
        match self.input() {
            Input::TensorFlow(input) => Ok((input, self.function_in(input, self.unit_index()))),
            other => {
                let message =
                    format!("{subject} is for a TensorFlow model, and {} is {}", self.opened.name, other.description());
                let hint = Hint::new(
                    "Open the model that it was made from, or see what it has with {}",
                    [Suggestion::Subcommand("info")],
                );
                Err(Diagnostic::from(message).with_hint(hint))
            }
        }
    }

    pub fn backend_with(&self, change: impl FnOnce(&mut Backend)) -> Versioned<Backend> {
        let mut backend = Backend::clone(&self.backend);
        change(&mut backend);
        Versioned::new(backend)
    }

    /// The current unit on another device, for a compile that stays out of the history.
    pub fn target_on(&self, device: Device) -> Target {
        let mut other = self.clone();
        other.backend = self.backend_with(|backend| {
            backend.chosen_device = Some(device);
            backend.joins_history = false;
        });
        other.target()
    }

    /// Sets the inputs and outputs of the current function. Clusters that were made with the old ones go.
    pub fn set_settings(&mut self, settings: Versioned<Settings>) {
        let unit = self.unit_index();
        self.settings.insert(unit, settings);
        if let Input::TensorFlow(input) = self.input()
            && input.cluster_source() == Some(unit)
        {
            let plain = TensorFlowInput::new(input.model.clone());
            self.settings.retain(|&unit, _| unit < plain.units.len());
            self.opened.input = Arc::new(Input::TensorFlow(plain));
        }
    }

    /// Adds the clusters of the current function to the units, in place of any earlier ones.
    pub fn with_clusters(&self, clustering: &Clustering, subgraph: &Subgraph) -> Result<Self> {
        let (input, function) = self.tensorflow("clustering")?;
        let host = &clustering.model.functions[clustering.host];
        let is_there = |name: &String| host.inputs.iter().any(|input| input.name == *name);
        let inputs = subgraph.inputs.iter().filter(|input| is_there(&input.name));
        let inputs =
            inputs.filter_map(|input| Some((input.name.clone(), Spec { dtype: None, dims: input.dims.clone()? })));
        let values = function.settings().values.into_iter().filter(|(name, _)| is_there(name));
        let host_settings = Settings { inputs: inputs.collect(), values: values.collect(), ..Settings::default() };

        let mut choices = self.clone();
        choices.opened.input =
            Arc::new(Input::TensorFlow(input.with_clusters(clustering.model.clone(), function.index)));
        choices.settings.retain(|&unit, _| unit < clustering.host);
        choices.settings.insert(clustering.host, Versioned::new(host_settings));
        Ok(choices)
    }

    /// Takes the units that `with_clusters` has added to another copy.
    pub fn take_units_from(&mut self, clustered: &Self) {
        self.opened.input = clustered.opened.input.clone();
        self.settings = clustered.settings.clone();
    }

    /// The same, with its current unit too.
    pub fn take_function_from(&mut self, other: &Self) {
        self.take_units_from(other);
        (self.chosen_unit, self.default_unit) = (other.chosen_unit, other.default_unit);
    }

    /// The choices for another input. Sizes, the device and the flags stay.
    pub fn with_another(&self, opened: Opened) -> Self {
        let default_unit = opened.input.default_unit();
        Self { opened, default_unit, chosen_unit: None, last_run: None, settings: BTreeMap::new(), ..self.clone() }
    }

    /// Also gives each old unit's counterpart.
    fn carried_to(&self, opened: Opened) -> (Self, Vec<Option<usize>>) {
        let counterparts = opened.input.counterparts(self.input());
        let moved =
            |(&unit, settings): (&usize, &Versioned<Settings>)| Some(((*counterparts.get(unit)?)?, settings.clone()));
        let settings = self.settings.iter().filter_map(moved).collect();
        (Self { settings, ..self.with_another(opened) }, counterparts)
    }

    /// The module of this name in the open dump, as it was written.
    pub fn dumped_unit(&self, name: &str) -> Option<&DumpedModuleRef> {
        let input = self.input().as_hlo()?;
        input.modules.get(input.find(name).ok()?)
    }

    /// With its label, the current module's counterpart in the run before, or else the last compile of the same function
    /// before it.
    pub fn earlier_dumped_unit(&self) -> Option<(String, &DumpedModuleRef)> {
        let input = self.input().as_hlo()?;
        let in_last_run = || {
            let last = self.last_run.as_ref()?;
            let old = last.input.as_hlo()?;
            let unit = old.counterparts(input)[self.unit_index()];
            let unit = unit.or_else(|| old.dump.find_function(input.modules[self.unit_index()].function()))?;
            Some((format!("run {}", last.run.as_ref()?.number), &old.modules[unit]))
        };
        in_last_run().or_else(|| {
            let (earlier, rest) = input.modules.split_at(self.unit_index());
            let module = earlier.iter().rfind(|module| module.function() == rest[0].function())?;
            Some((module.name.clone(), module))
        })
    }
}
