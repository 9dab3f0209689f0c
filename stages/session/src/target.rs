//! What a result is about: one program, and how it is compiled. Keys are made of these.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfx_compile::{Device, Expected};
use tfx_hlo::Artifact;
use tfx_ir::{NodeRef, Versioned};
use tfx_model::{Function, Model};
use tfx_python::{Python, Quantize};
use tfx_shapes::Settings;

use crate::delegates::Delegate;
use crate::dumped::{DumpedModuleRef, Given};
use crate::engine::Engine;

#[derive(Clone, PartialEq, Hash)]
pub struct Target {
    pub program: Program,
    pub backend: Versioned<Backend>,
}

#[derive(Clone, PartialEq, Hash)]
pub enum Program {
    Function(FunctionRef),
    Module(DumpedModuleRef),
    Subgraph(SubgraphRef),
}

/// A subgraph of a TensorFlow Lite model, with what the user has said of its inputs.
#[derive(Clone, PartialEq, Hash)]
pub struct SubgraphRef {
    pub model: Versioned<tfx_tflite::Model>,
    pub index: usize,
    /// The name by which `:fn` and `:node` find it.
    pub name: String,
    pub settings: Option<Versioned<Settings>>,
    pub dims: Versioned<BTreeMap<String, i64>>,
}

impl SubgraphRef {
    pub fn subgraph(&self) -> &tfx_tflite::Subgraph {
        &self.model.subgraphs[self.index]
    }

    /// The first nodes of a subgraph are its ops, in their order.
    pub fn node_of(&self, op: usize) -> NodeRef {
        NodeRef { version: self.model.version(), graph: self.index, node: op }
    }
}

/// A TensorFlow function, with what the user has said of its inputs and outputs.
#[derive(Clone, PartialEq, Hash)]
pub struct FunctionRef {
    pub model: Versioned<Model>,
    pub index: usize,
    /// By function. Those of its callers count too, since it takes its shapes from them.
    pub(crate) settings: BTreeMap<usize, Versioned<Settings>>,
    /// The sizes of named dimensions.
    pub dims: Versioned<BTreeMap<String, i64>>,
    /// Once the user has asked for a conversion, a value may hold more samples than its input takes.
    pub(crate) may_have_samples: bool,
}

/// How a program is compiled.
#[derive(Clone)]
pub struct Backend {
    pub engine: Arc<Engine>,
    /// Until the user chooses one, a dump is shown as it was written.
    pub chosen_device: Option<Device>,
    pub default_device: Device,
    /// The device of a TensorFlow Lite model, if the user has chosen one.
    pub delegate: Option<Delegate>,
    pub xla_flags: String,
    /// False for a compile that is made only to compare with.
    pub joins_history: bool,
    /// How the stage `tflite` is quantized, if the user has said.
    pub quantize: Option<Quantize>,
    /// The one that has the converter.
    pub(crate) python: Python,
}

impl Backend {
    pub fn new(engine: Arc<Engine>, default_device: Device) -> Self {
        Self {
            engine,
            chosen_device: None,
            default_device,
            delegate: None,
            xla_flags: String::new(),
            joins_history: true,
            quantize: None,
            python: Python::default(),
        }
    }

    pub fn device(&self) -> &Device {
        self.chosen_device.as_ref().unwrap_or(&self.default_device)
    }

    /// StableHLO alone has no later stage until it is compiled.
    fn compiles(&self, module: &DumpedModuleRef) -> bool {
        let has_hlo = module.has(Artifact::Text) || module.has(Artifact::OptimizedText);
        self.chosen_device.is_some() || module.has(Artifact::StableHlo) && !has_hlo
    }
}

impl FunctionRef {
    pub fn function(&self) -> &Function {
        &self.model.functions[self.index]
    }

    pub fn settings(&self) -> Settings {
        self.settings_of(self.index)
    }

    pub(crate) fn settings_of(&self, function: usize) -> Settings {
        self.settings.get(&function).map(|settings| Settings::clone(settings)).unwrap_or_default()
    }
}

impl Target {
    pub(crate) fn of_module(module: &DumpedModuleRef, given: Given, backend: Versioned<Backend>) -> Self {
        let module = if backend.compiles(module) { module.as_source() } else { module.clone() };
        Self { program: Program::Module(module.with(given)), backend }
    }

    pub fn name(&self) -> &str {
        match &self.program {
            Program::Function(function) => &function.function().name,
            Program::Module(module) => &module.name,
            Program::Subgraph(subgraph) => &subgraph.name,
        }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.backend.engine
    }

    /// The user's own dump, if this is shown as it was written and so is not compiled.
    pub fn as_dumped(&self) -> Option<&DumpedModuleRef> {
        self.own_files().filter(|module| !self.backend.compiles(module))
    }

    /// Whether XLA makes its stages.
    pub fn is_compiled(&self) -> bool {
        self.as_dumped().is_none() && self.subgraph().is_none()
    }

    /// The files that the input itself has for this program.
    pub(crate) fn own_files(&self) -> Option<&DumpedModuleRef> {
        match &self.program {
            Program::Function(_) | Program::Subgraph(_) => None,
            Program::Module(module) => Some(module),
        }
    }

    pub fn function(&self) -> Option<&FunctionRef> {
        match &self.program {
            Program::Function(function) => Some(function),
            Program::Module(_) | Program::Subgraph(_) => None,
        }
    }

    pub fn subgraph(&self) -> Option<&SubgraphRef> {
        match &self.program {
            Program::Subgraph(subgraph) => Some(subgraph),
            Program::Function(_) | Program::Module(_) => None,
        }
    }

    /// What compiles it on the CPU, such as `TensorFlow 2.22.0`.
    pub fn cpu_engine_name(&self) -> String {
        match (&self.program, self.engine().version()) {
            (Program::Function(_), Some(version)) => format!("TensorFlow {version}"),
            (Program::Function(_), None) => "no engine yet".into(),
            (Program::Module(_), _) => "PJRT".into(),
            (Program::Subgraph(_), _) => "LiteRT".into(),
        }
    }

    pub(crate) fn expected_compile(&self) -> Option<Expected> {
        self.is_compiled().then(|| Expected {
            is_tensorflow: self.function().is_some(),
            device: self.backend.device().clone(),
            xla_flags: self.backend.xla_flags.clone(),
        })
    }
}
