//! Which function of the generated code does the work of an instruction, or which library does.

use std::collections::HashMap;

use itertools::Itertools;
use tfx_hlo::{Instruction, Module};

/// What XLA writes into the config of a fusion, or the target of a custom call, to hand it to a library.
const LIBRARIES: [(&str, &str); 7] = [
    ("__ynn_fusion", "YNNPACK"),
    ("__xnn_fusion", "XNNPACK"),
    ("__onednn", "oneDNN"),
    ("__cublas", "cuBLAS"),
    ("__cudnn", "cuDNN"),
    ("__cub$", "CUB"),
    ("\"lapack_", "LAPACK"),
];

/// Each number is a place among the symbols.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Code {
    Own(usize),
    /// That of the fusion or the small loop around it.
    Inside(usize),
    /// XLA compiles fusions that are alike only once. It can tell them apart by their buffers, so it is one of these.
    Shared(Vec<usize>),
    Library(String),
}

pub struct Owners {
    /// By symbol, the index of its instruction.
    instructions: Vec<Option<usize>>,
    /// By the index of an instruction.
    symbols: HashMap<usize, usize>,
    /// By computation.
    structures: Vec<u64>,
    /// By structure, the symbols of the fusions that have it.
    alike: HashMap<u64, Vec<usize>>,
    /// An older XLA makes one function of the whole program.
    whole: Option<usize>,
}

impl Owners {
    /// `symbols` names each function that XLA generated for the optimized `module`.
    pub fn new<'s>(module: &Module, symbols: impl IntoIterator<Item = &'s str>) -> Self {
        // PTX allows no dot and no dash in a name.
        let spelled = |each: Instruction| (each.name().replace(['.', '-'], "_"), each.index);
        let kernels = || module.instructions().filter(|each| each.computation().fusion().is_none());
        // A sort's comparator has the name of its computation.
        let callers = module.computations().filter_map(|each| Some((each.name().into(), each.callers().next()?.index)));
        let exact = kernels().map(|each| (each.name().into(), each.index));
        let by_name: HashMap<String, usize> = callers.chain(kernels().map(spelled)).chain(exact).collect();
        let owner =
            |symbol: &&str| by_name.get(*symbol).or_else(|| by_name.get(symbol.strip_suffix("_kernel")?)).copied();

        let names = symbols.into_iter().collect_vec();
        let instructions = names.iter().map(owner).collect_vec();
        let owned = || instructions.iter().enumerate().filter_map(|(symbol, index)| Some(((*index)?, symbol)));
        let structures = tfx_hlo::structures(module);
        let alike =
            owned().filter_map(|(index, symbol)| Some((structure(&structures, module.instruction(index)?)?, symbol)));
        Self {
            whole: names.iter().position(|name| module.entry().is_some_and(|entry| entry.name() == *name)),
            symbols: owned().rev().collect(),
            alike: alike.into_group_map(),
            structures,
            instructions,
        }
    }

    /// The index of the instruction that a symbol was generated for.
    pub fn instruction_of(&self, symbol: usize) -> Option<usize> {
        *self.instructions.get(symbol)?
    }

    /// `None` if it needs no code, or if the dump does not tell.
    pub fn code_of(&self, instruction: Instruction) -> Option<Code> {
        if let Some(&symbol) = self.symbols.get(&instruction.index) {
            return Some(Code::Own(symbol));
        }
        let callers = std::iter::successors(Some(instruction), |each| each.computation().callers().next());
        let around =
            callers.take(instruction.module().computations().len()).find_map(|each| self.symbols.get(&each.index));
        if let Some(&symbol) = around.or(self.whole.as_ref()) {
            return Some(Code::Inside(symbol));
        }
        let kernel = instruction.outside_fusions();
        let shared = || self.alike.get(&structure(&self.structures, kernel)?).cloned().map(Code::Shared);
        Code::of_library(kernel).or_else(shared).or_else(|| runtime(kernel).map(|name| Code::Library(name.into())))
    }
}

impl Code {
    /// Where the HLO itself says that a library does the work.
    pub fn of_library(kernel: Instruction) -> Option<Self> {
        let target = kernel.attribute("custom_call_target");
        let mark = target.or(kernel.attribute("backend_config").filter(|_| kernel.opcode() == "fusion"))?;
        let known = LIBRARIES.iter().find(|(part, _)| mark.contains(part)).map(|(_, name)| (*name).into());
        known.or_else(|| Some(format!("the custom call {}", target?.trim_matches('"')))).map(Self::Library)
    }

    /// The first symbol that it may be.
    pub fn symbol(&self) -> Option<usize> {
        match self {
            Self::Own(symbol) | Self::Inside(symbol) => Some(*symbol),
            Self::Shared(symbols) => symbols.first().copied(),
            Self::Library(_) => None,
        }
    }
}

fn structure(structures: &[u64], fusion: Instruction) -> Option<u64> {
    let (_, body) = fusion.callees().next().filter(|_| fusion.opcode() == "fusion")?;
    structures.get(body.index).copied()
}

/// What XLA calls for an instruction that it has generated no code for.
fn runtime(kernel: Instruction) -> Option<&'static str> {
    const COLLECTIVES: [&str; 3] = ["all-", "collective-", "reduce-scatter"];
    match kernel.opcode() {
        // On a card, these two have become custom calls or fusions.
        "dot" | "convolution" => Some("Eigen"),
        "copy" | "fft" | "sort" => Some("XLA's runtime"),
        opcode => COLLECTIVES.iter().any(|start| opcode.starts_with(start)).then_some("XLA's runtime"),
    }
}
