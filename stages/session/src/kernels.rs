//! The machine code of a target, and what it tells of each instruction.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use tfx_compile::{Device, Goal};
use tfx_hlo::{Artifact, Instruction};
use tfx_ir::text::size;
use tfx_ir::{Diagnostic, NodeRef, Section, Versioned};
use tfx_kernel::{Code, Function, Owners, Vectors, definitions, disassemble};

use crate::compile::dump_of;
use crate::content::Content;
use crate::dumped::{DumpedModuleRef, unreadable};
use crate::stages::stage::{Stage, StageText};
use crate::store::{Key, Result, Task};
use crate::target::Target;

/// All the functions that XLA generated for a module.
pub(crate) struct Kernels {
    /// A card's have only their names.
    pub functions: Vec<Function>,
    pub is_ptx: bool,
    pub owners: Owners,
}

/// `None` for a dump that was not given its code.
pub(crate) fn kernels_of(task: &Task, target: &Target, hlo: &Versioned<Content>) -> Result<Option<Arc<Kernels>>> {
    let dump = dump_of(task, target, Goal::Compiled)?;
    // A program that only calls libraries leaves no file.
    let is_for_the_cpu = target.is_compiled() && *target.backend.device() == Device::Cpu;
    let has_code = is_for_the_cpu || dump.has(Artifact::ObjectCode) || dump.has(Artifact::Ptx);
    if has_code { task.need(&KernelsIn { dump, hlo: hlo.clone() }) } else { Ok(None) }
}

#[derive(Clone, Hash)]
struct KernelsIn {
    dump: DumpedModuleRef,
    hlo: Versioned<Content>,
}

impl Key for KernelsIn {
    type Value = Option<Arc<Kernels>>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "reading the kernels".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let Some(module) = self.hlo.module() else { return Ok(None) };
        let ptx = self.dump.text(Artifact::Ptx).map_err(unreadable)?;
        let named = |symbol: &str| Function { symbol: symbol.into(), ..Function::default() };
        let mut functions = ptx.iter().flat_map(|ptx| definitions(ptx)).map(|each| named(each.symbol)).collect_vec();
        for file in self.dump.read_each(Artifact::ObjectCode) {
            task.check()?;
            let (name, bytes) = file.map_err(unreadable)?;
            functions.extend(disassemble(&bytes).map_err(|error| Diagnostic::from(format!("{name} {error}")))?);
        }
        let owners = Owners::new(module, functions.iter().map(|function| function.symbol.as_str()));
        Ok(Some(Arc::new(Kernels { functions, is_ptx: ptx.is_some(), owners })))
    }
}

/// What does the work of one instruction of the optimized HLO.
#[derive(Default, Serialize)]
pub struct KernelFacts {
    /// Its function in the generated code. There are several where the dump does not tell which one it shares.
    pub symbols: Vec<String>,
    /// Whether that function was generated for another fusion that is alike.
    pub is_shared: bool,
    pub library: Option<String>,
    pub bytes: Option<usize>,
    pub vectors: Option<Vectors>,
    /// The stage that has its code.
    #[serde(skip)]
    pub stage: Option<Stage>,
}

impl KernelFacts {
    /// `None` for a node of another stage, and for an instruction of which nothing is known.
    pub fn of(task: &Task, target: &Target, node: NodeRef) -> Result<Option<Self>> {
        let hlo = task.need(&StageText::plain(target, Stage::OPTIMIZED_HLO))?;
        let Some(instruction) = hlo.computations().and_then(|all| all.get(node)) else { return Ok(None) };
        Ok(Self::in_kernels(kernels_of(task, target, &hlo)?.as_deref(), instruction))
    }

    pub(crate) fn in_kernels(kernels: Option<&Kernels>, instruction: Instruction) -> Option<Self> {
        let code = match kernels {
            Some(kernels) => kernels.owners.code_of(instruction),
            None => Code::of_library(instruction.outside_fusions()),
        }?;
        let symbols = match &code {
            Code::Library(name) => return Some(Self { library: Some(name.clone()), ..Self::default() }),
            Code::Own(symbol) | Code::Inside(symbol) => vec![*symbol],
            Code::Shared(symbols) => symbols.clone(),
        };
        let kernels = kernels?;
        let functions = symbols.iter().filter_map(|&symbol| kernels.functions.get(symbol)).collect_vec();
        let machine_code = || functions.iter().filter(|_| !kernels.is_ptx);
        Some(Self {
            symbols: functions.iter().map(|function| function.symbol.clone()).collect(),
            is_shared: matches!(code, Code::Shared(_)),
            library: None,
            bytes: machine_code().map(|function| function.bytes).all_equal_value().ok(),
            vectors: machine_code().map(|function| &function.vectors).all_equal_value().ok().cloned(),
            stage: Some(if kernels.is_ptx { Stage::PTX } else { Stage::ASM }),
        })
    }

    pub fn section(&self) -> Section {
        let code = (!self.symbols.is_empty()).then(|| self.symbols.join(" or "));
        let rows = [
            ("a library does the work:", self.library.clone()),
            (if self.is_shared { "shares the code of" } else { "code" }, code),
            ("size", self.bytes.map(|bytes| size(bytes as u64))),
            ("vectors", self.vectors.as_ref().map(Vectors::describe)),
        ];
        Section::new("Kernel", rows.into_iter().filter_map(|(name, value)| Some((name.into(), value?))))
    }
}
