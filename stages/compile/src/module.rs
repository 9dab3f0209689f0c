//! A program that is no TensorFlow function: StableHLO or HLO, in any form. A PJRT plugin compiles it.

mod interface;
mod main_function;
pub(crate) mod mistakes;
pub(crate) mod replica_groups;
mod size;

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use tfx_hlo::{Artifact, DumpedModule, Module};
use tfx_ir::text::count;
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{Value, some_of};
use tfx_shapes::{Binding, InputValue, assumed_sizes};

pub use self::interface::{Interface, Parameter};
use self::main_function::Main;
use self::size::Sizes;
use crate::{Argument, Device, Error, Role, Signature};

/// The form of a module that a compile starts from.
#[derive(Debug)]
pub struct Source {
    pub dump: DumpedModule,
    /// `None` for StableHLO in which no `main` is found.
    interface: Option<Interface>,
    pub(crate) artifact: Artifact,
    pub(crate) form: Form,
}

#[derive(Debug)]
pub(crate) enum Form {
    StableHlo {
        text: Arc<String>,
        main: Option<Main>,
    },
    /// For a proto, this is its text.
    Hlo(Box<Module>),
}

/// A source at the sizes and for the platform that it is compiled with.
#[derive(Debug)]
pub struct ModulePlan {
    pub source: Arc<Source>,
    pub bindings: BTreeMap<String, Binding>,
    /// One for each parameter, with the value that the user gave.
    pub arguments: Vec<(Argument, Option<Value>)>,
    pub caveats: Vec<Diagnostic>,
    /// Which of its platforms it is compiled as, if it has several and that is settled ahead of a run.
    platform: Option<usize>,
}

impl Source {
    /// `printed` is the text of the module's bytecode, if it has that.
    pub fn new(dump: &DumpedModule, printed: Option<String>) -> Result<Self, Error> {
        let artifact =
            dump.source().ok_or_else(|| Error::BadInput(dump.why_not_compilable().unwrap_or_default().into()))?;
        Self::of(dump, artifact, printed)
    }

    fn of(dump: &DumpedModule, artifact: Artifact, printed: Option<String>) -> Result<Self, Error> {
        let text = match printed {
            Some(text) => Arc::new(text),
            None => dump.text(text_of(artifact)).map_err(Error::io("read the program"))?.unwrap_or_default(),
        };
        let (interface, form) = if artifact == Artifact::StableHlo {
            let main = Main::find(&text);
            let knows_platforms = platforms(dump).is_some();
            (main.as_ref().map(|main| main.interface(&text, knows_platforms)), Form::StableHlo { text, main })
        } else {
            let module = Module::parse(text);
            (Some(Interface::of_hlo(&module)), Form::Hlo(module.into()))
        };
        Ok(Self { dump: dump.clone(), interface, artifact, form })
    }

    /// Its optimized HLO, with whole constants if it has those.
    pub(crate) fn optimized(dump: &DumpedModule) -> Result<Self, Error> {
        let artifact =
            if dump.has(Artifact::OptimizedProto) { Artifact::OptimizedProto } else { Artifact::OptimizedText };
        Self::of(dump, artifact, None)
    }

    pub fn stablehlo(&self) -> Option<&Arc<String>> {
        match &self.form {
            Form::StableHlo { text, .. } => Some(text),
            Form::Hlo(_) => None,
        }
    }

    pub fn interface(&self) -> Result<&Interface, Error> {
        self.interface.as_ref().ok_or_else(|| {
            let message =
                format!("tfx does not find the arguments of `{}`. It needs `func.func @main(…)`", self.dump.name);
            Error::BadInput(message.into())
        })
    }

    /// The names of the dimensions that can be given a size.
    pub fn open_dims(&self) -> Vec<String> {
        self.interface.iter().flat_map(Interface::open_dims).collect()
    }

    pub(crate) fn is_optimized(&self) -> bool {
        text_of(self.artifact) == Artifact::OptimizedText
    }

    /// Whether its shapes are those of one device already. XLA's partitioner marks the entry's name.
    pub(crate) fn is_partitioned(&self) -> bool {
        let Form::Hlo(module) = &self.form else { return false };
        self.is_optimized() || module.entry().is_some_and(|entry| entry.name().contains("_spmd"))
    }

    fn caveats(&self) -> Vec<String> {
        let again =
            "it was optimized before, and is now optimized again, so this can differ from a compile of its source";
        self.zeros().into_iter().chain(self.is_optimized().then(|| again.into())).collect()
    }

    /// A note on the constants whose values it lacks.
    pub(crate) fn zeros(&self) -> Option<String> {
        let Form::Hlo(module) = &self.form else { return None };
        let is_text = text_of(self.artifact) == self.artifact;
        let elided = module.instructions().filter(|each| each.is_elided_constant());
        let elided = elided.filter(|_| is_text).map(|each| each.name()).collect_vec();
        (!elided.is_empty()).then(|| {
            format!(
                "zeros stand for {} that the text writes as `{{...}}` ({}), so the compiled program and its results can differ. \
                 A dump with `--xla_dump_hlo_as_proto` has their values",
                count(elided.len(), "constant"),
                some_of(&elided)
            )
        })
    }
}

fn text_of(artifact: Artifact) -> Artifact {
    match artifact {
        Artifact::Proto => Artifact::Text,
        Artifact::OptimizedProto => Artifact::OptimizedText,
        text => text,
    }
}

fn platforms(dump: &DumpedModule) -> Option<&[String]> {
    Some(&dump.bytecode.as_ref()?.export.as_ref()?.platforms)
}

impl ModulePlan {
    /// Of `dims`, it takes those that it has. `values` goes by a parameter's name or number.
    pub fn new(
        source: Arc<Source>,
        device: &Device,
        dims: &BTreeMap<String, i64>,
        values: &BTreeMap<String, InputValue>,
    ) -> Result<Self, Error> {
        let none = Interface::default();
        let interface = if values.is_empty() { source.interface().unwrap_or(&none) } else { source.interface()? };
        let bad_input = |message: String| Error::BadInput(message.into());
        let values: BTreeMap<usize, &InputValue> =
            values.iter().map(|(name, value)| Ok((interface.find(name)?, value))).try_collect().map_err(bad_input)?;
        let bindings = interface.bind(dims, &values);
        let arguments = interface.parameters.iter().enumerate().map(|(number, parameter)| {
            let Parameter { name, dtype, .. } = parameter;
            let shape =
                parameter.sizes(&bindings).ok_or_else(|| format!("at these sizes, `{name}` has no valid shape"))?;
            let value = values.get(&number).map(|value| parameter.fit(value, &shape)).transpose();
            let value = value.map_err(|error| format!("input `{name}`: {error}"))?;
            Ok((Argument { name: name.clone(), role: Role::Parameter, dtype: *dtype, shape, value: None }, value))
        });
        let arguments = arguments.try_collect().map_err(bad_input)?;

        let (index, other_platform) = choose_platform(&source.dump, device, interface.hides_platform);
        let caveats = source.caveats().into_iter().chain(other_platform).map(Diagnostic::from).collect();
        let platform = interface.hides_platform.then_some(index);
        Ok(Self { source, bindings, arguments, caveats, platform })
    }

    /// For a module that is no bytecode, and of which the user has said nothing.
    pub(crate) fn plain(dump: &DumpedModule) -> Result<Self, Error> {
        Self::of(Source::new(dump, None)?)
    }

    pub(crate) fn of(source: Source) -> Result<Self, Error> {
        Self::new(source.into(), &Device::Cpu, &BTreeMap::new(), &BTreeMap::new())
    }

    pub fn whole_signature(&self) -> Signature {
        let arguments = self.arguments.iter().map(|(argument, _)| argument.clone()).collect();
        Signature { function: self.source.dump.name.clone(), arguments }
    }

    /// It lists the arguments only where they can differ from one compile to the next.
    pub fn signature(&self) -> Signature {
        match self.bindings.is_empty() {
            true => Signature { function: self.source.dump.name.clone(), arguments: Vec::new() },
            false => self.whole_signature(),
        }
    }

    /// The dimensions that got no size, such as `batch=1`.
    pub fn assumed(&self) -> Vec<String> {
        assumed_sizes(&self.bindings)
    }

    /// For StableHLO that leaves a size or its platform open, the text in which `main` does not.
    pub(crate) fn settled_text(&self) -> Option<String> {
        let Form::StableHlo { text, main: Some(main) } = &self.source.form else { return None };
        let given = self.arguments.iter().map(|(argument, _)| (argument.name.as_str(), &argument.shape[..]));
        (self.platform.is_some() || !self.bindings.is_empty()).then(|| main.settle(text, given, self.platform))
    }

    /// For an error of the engine's about [`ModulePlan::settled_text`]. A size that breaks a constraint can fail before XLA checks that.
    pub(crate) fn unsettled(&self, error: &str) -> Error {
        let sizes: Sizes = self.bindings.iter().map(|(name, binding)| (name.clone(), binding.size)).collect();
        let listed = sizes.iter().map(|(name, size)| format!("{name}={size}")).join(", ");
        let mut constraints = self.source.interface.iter().flat_map(|interface| &interface.constraints);
        let broken = constraints.find(|constraint| !constraint.holds(&sizes));
        let module = &self.source.dump.name;
        let message = match broken {
            Some(constraint) => format!("`{module}` needs {}, and gets {listed}", constraint.rule),
            None if sizes.is_empty() => {
                format!("XLA cannot fix the platform of `{module}`: {}", mistakes::in_mlir(error))
            }
            None => format!("XLA refuses `{module}` at {listed}: {}", mistakes::in_mlir(error)),
        };
        let culprit = broken.and_then(|constraint| constraint.size.names().first().copied());
        let name = culprit.or_else(|| sizes.keys().next().map(String::as_str));
        let hint = name.map(|name| Hint::new("{} gives a size", [Suggestion::option("dim", format!("{name}=SIZE"))]));
        Error::refused(message, hint, None)
    }
}

/// The index of the platform whose lowering is compiled, and a note if that may not be the device's.
fn choose_platform(dump: &DumpedModule, device: &Device, is_needed: bool) -> (usize, Option<String>) {
    let wanted = device.platform();
    let Some(platforms) = platforms(dump) else {
        let note = "it is for several platforms and does not name them, so the first is compiled. \
            The file of `jax.export`'s `serialize()` names them";
        return (0, is_needed.then(|| note.into()));
    };
    let own = platforms.iter().position(|platform| platform == wanted);
    let note = platforms.first().filter(|_| own.is_none()).map(|first| {
        format!(
            "it was exported for {}, so this is what JAX lowers for {first}. Export it with `platforms=[\"{wanted}\"]` to get the device's own",
            platforms.join(" and ")
        )
    });
    (own.unwrap_or(0), note)
}
