//! What is alive at one step, by buffer and by line. This is also the JSON of `:memory`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use tfx_hlo::{Attribution, Buffer, Costs, Donation, Instruction, Memory, Module, Phase, size_of};
use tfx_ir::SourceLoc;
use tfx_model::without_calls;
use tfx_session::{DumpedModuleRef, Key, Result, StageText, Task};

/// All that is the same at each step, so that moving the cursor reads no file again.
pub struct Plan {
    pub memory: Memory,
    pub module: Arc<Module>,
    pub dump: DumpedModuleRef,
    attribution: Attribution,
}

#[derive(Clone, Hash)]
pub struct PlanOf {
    pub dump: DumpedModuleRef,
    pub hlo: StageText,
}

impl Key for PlanOf {
    type Value = Option<Arc<Plan>>;
    const KEPT: usize = 1;

    fn label(&self) -> String {
        "reading the buffer assignment".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let Some(memory) = self.dump.memory().map_err(|error| error.to_string())? else { return Ok(None) };
        let module = task.need(&self.hlo)?.module().cloned().unwrap_or_default();
        let attribution = Attribution::of(&module, &Costs::per_run(&module));
        Ok(Some(Arc::new(Plan { memory, module, dump: self.dump.clone(), attribution })))
    }
}

#[derive(Serialize)]
pub struct Usage<'a> {
    pub total_bytes: u64,
    pub host_bytes: u64,
    pub allocated: &'a BTreeMap<&'static str, u64>,
    pub live_bytes: Vec<u64>,
    pub peak_step: Option<usize>,
    peak_live_bytes: Option<u64>,
    /// The one that `buffers` and `lines` are for.
    pub step: Option<usize>,
    pub buffers: Vec<LiveBuffer<'a>>,
    pub lines: Vec<Sum<'a>>,
    pub arguments: Vec<Argument>,
}

#[derive(Serialize)]
pub struct LiveBuffer<'a> {
    /// What XLA names it after, which can be a loop.
    instruction: &'a str,
    pub shape: &'a str,
    pub bytes: u64,
    pub kind: &'a str,
    origin: Option<String>,
    /// The kernel that computes what it holds, or the argument's name.
    pub made_by: String,
    #[serde(flatten)]
    pub owner: Owner<'a>,
    pub phase: Option<&'static str>,
    #[serde(skip)]
    pub maker: Option<Instruction<'a>>,
}

/// What a buffer is summed under: its line, else its layer, or for an argument whether that is donated.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Owner<'a> {
    file: Option<&'a str>,
    line: Option<u32>,
    pub scope: Option<&'a str>,
    pub donation: Option<Donation>,
}

#[derive(Serialize)]
pub struct Sum<'a> {
    #[serde(flatten)]
    pub owner: Owner<'a>,
    pub bytes: u64,
    pub buffers: usize,
    #[serde(skip)]
    pub largest: Option<Instruction<'a>>,
}

#[derive(Serialize)]
pub struct Argument {
    name: String,
    pub bytes: u64,
    pub donation: Donation,
}

impl Owner<'_> {
    pub fn source(&self) -> Option<SourceLoc> {
        Some(SourceLoc { file: self.file?.into(), line: self.line? })
    }
}

impl<'a> Usage<'a> {
    /// With no step, at the peak.
    pub fn at(plan: &'a Plan, step: Option<usize>) -> Self {
        let Plan { memory, module, .. } = plan;
        let (live_bytes, peak_step) = (memory.live_bytes(), memory.peak_step());
        let step = step.or(peak_step);
        let donations = module.donations();
        let by_number: HashMap<_, _> = donations.iter().map(|(each, is)| (each.parameter_number(), *is)).collect();
        let by_name: HashMap<&str, _> = module.instructions().map(|each| (each.name(), each)).collect();
        let buffers = memory.made_by(module, step).into_iter().map(|(buffer, maker)| LiveBuffer {
            origin: by_name.get(buffer.instruction.as_str()).copied().map(origin),
            ..live_buffer(plan, buffer, maker, by_number.get(&buffer.argument).copied())
        });
        let buffers = buffers.collect_vec();
        let arguments = donations.iter().map(|&(each, donation)| Argument {
            name: argument_name(each),
            bytes: size_of(each.shape()),
            donation,
        });
        Self {
            total_bytes: memory.total(),
            host_bytes: memory.host_bytes,
            allocated: &memory.allocated,
            peak_live_bytes: peak_step.map(|step| live_bytes[step]),
            live_bytes,
            peak_step,
            step,
            lines: sums(&buffers),
            buffers,
            arguments: arguments.sorted_by_key(|argument| Reverse(argument.bytes)).collect(),
        }
    }
}

/// `donation` is that of the argument whose memory it is in.
fn live_buffer<'a>(
    plan: &'a Plan,
    buffer: &'a Buffer,
    maker: Option<Instruction<'a>>,
    donation: Option<Donation>,
) -> LiveBuffer<'a> {
    // The memory of a donated argument holds other things once the argument has been read.
    let computed = maker.filter(|maker| donation.is_none() || maker.opcode() != "parameter");
    let owner = computed.map_or(Owner { donation, ..Owner::default() }, |maker| {
        let place = plan.attribution.place(maker);
        match &place.line {
            Some(line) => Owner { file: Some(&line.file), line: Some(line.line), ..Owner::default() },
            None => Owner { scope: Some(place.scope.as_str()).filter(|scope| !scope.is_empty()), ..Owner::default() },
        }
    });
    let made_by = match (computed, maker) {
        (Some(maker), _) => maker.outside_fusions().name().into(),
        (None, Some(argument)) => argument_name(argument),
        (None, None) => buffer.instruction.clone(),
    };
    LiveBuffer {
        instruction: &buffer.instruction,
        shape: &buffer.shape,
        bytes: buffer.bytes,
        kind: buffer.kind,
        origin: None,
        made_by,
        owner,
        phase: computed.map(|maker| Phase::name(plan.attribution.phase(maker))),
        maker,
    }
}

fn origin(instruction: Instruction) -> String {
    let op = instruction.metadata("op_name").map(without_calls);
    op.into_iter().chain(instruction.source().map(|source| source.to_string())).join(" ")
}

/// JAX gives the path that the user wrote, such as `weights['embed']`. TensorFlow gives all arguments one name.
fn argument_name(parameter: Instruction) -> String {
    let written = parameter.metadata("op_name").filter(|name| *name != tfx_hlo::TENSORFLOW_ARGUMENT);
    written.unwrap_or(parameter.name()).replace("\\'", "'")
}

fn sums<'a>(buffers: &[LiveBuffer<'a>]) -> Vec<Sum<'a>> {
    let mut sums = IndexMap::new();
    for &LiveBuffer { owner, bytes, maker, .. } in buffers {
        let sum = sums.entry(owner).or_insert(Sum { owner, bytes: 0, buffers: 0, largest: maker });
        sum.bytes = sum.bytes.saturating_add(bytes);
        sum.buffers += 1;
    }
    sums.into_values().sorted_by_key(|sum| Reverse(sum.bytes)).collect()
}
