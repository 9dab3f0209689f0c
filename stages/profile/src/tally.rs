//! Sums events by module and instruction.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use tfx_hlo::{Time, Times};

use crate::ProfiledModule;
use crate::outline::Outline;
use crate::plane::Plane;

/// The kernels of a CUDA graph all name the graph as their instruction.
const GRAPH: &str = "command_buffer";

#[derive(Default)]
pub struct Tally {
    modules: Vec<Module>,
    by_name: FxHashMap<String, FxHashMap<Option<u64>, usize>>,
    by_id: FxHashMap<u64, usize>,
    pub sums: Vec<Sum>,
}

#[derive(Default)]
pub struct Module {
    name: String,
    program_id: Option<u64>,
    hlo_proto: Option<Vec<u8>>,
    device: Option<String>,
    /// The index of a sum, by the instruction and then by the kind of event, since one can have several kernels.
    sums: FxHashMap<String, FxHashMap<u64, usize>>,
    /// Only a TPU has events for whole runs.
    pub runs: Sum,
}

#[derive(Default)]
pub struct Sum {
    kernel: String,
    pub picos: u128,
    pub calls: u64,
}

impl Sum {
    pub fn add(&mut self, picos: u64) {
        self.picos += u128::from(picos);
        self.calls += 1;
    }
}

pub fn as_nanos(picos: u128) -> u64 {
    // The cap lets sums of them be taken without a thought of overflow. It is 52 days.
    (picos / 1000).min(1 << 52) as u64
}

/// The parts of `jit_step(12)`.
pub fn name_and_id(name: &str) -> (&str, Option<u64>) {
    let parts = name.strip_suffix(')').and_then(|name| name.rsplit_once('('));
    let id = |id: &str| id.parse().ok().or_else(|| id.parse().ok().map(i64::cast_unsigned));
    parts.and_then(|(name, number)| Some((name, Some(id(number)?)))).unwrap_or((name, None))
}

impl Tally {
    pub fn take_modules(&mut self, plane: &mut Plane) {
        for kind in plane.kinds.values_mut().filter(|kind| kind.hlo_proto.is_some()) {
            let (name, id) = name_and_id(&kind.name);
            let module = self.find(Some(name), id);
            self.modules[module].hlo_proto = kind.hlo_proto.take();
        }
    }

    /// The module that an event names, which is added if it is new. Some events give only the name or only the id.
    pub fn find(&mut self, name: Option<&str>, id: Option<u64>) -> usize {
        let by_id = id.filter(|_| name.is_none()).and_then(|id| self.by_id.get(&id));
        let name = name.unwrap_or("module");
        let by_name = || {
            let namesakes = self.by_name.get(name)?;
            namesakes.get(&id).or_else(|| namesakes.values().exactly_one().ok().filter(|_| id.is_none()))
        };
        if let Some(&known) = by_id.or_else(by_name) {
            return known;
        }
        let index = self.modules.len();
        self.modules.push(Module { name: name.into(), program_id: id, ..Module::default() });
        self.by_name.entry(name.into()).or_default().insert(id, index);
        self.by_id.extend(id.map(|id| (id, index)));
        index
    }

    /// `None` if it has times from another device, since devices are never added together.
    pub fn on(&mut self, module: usize, device: &str) -> Option<&mut Module> {
        let module = &mut self.modules[module];
        (module.device.get_or_insert_with(|| device.into()) == device).then_some(module)
    }

    /// The index of the sum for one kind of event of an instruction.
    pub fn sum_of(&mut self, module: usize, instruction: &str, plane: &Plane, kind: u64) -> Option<usize> {
        let next = self.sums.len();
        let sums = &mut self.on(module, &plane.name)?.sums;
        if let Some(&known) = sums.get(instruction).and_then(|kinds| kinds.get(&kind)) {
            return Some(known);
        }
        sums.entry(instruction.into()).or_default().insert(kind, next);
        let kernel = plane.kinds.get(&kind).filter(|_| instruction.starts_with(GRAPH)).map(|kind| kind.name.clone());
        self.sums.push(Sum { kernel: kernel.unwrap_or_default(), ..Sum::default() });
        Some(next)
    }

    /// Given a number for each sum, gives each the least of those of its module.
    pub fn least_by_module(&self, numbers: &[u64]) -> Vec<u64> {
        let mut least = vec![u64::MAX; self.sums.len()];
        for module in &self.modules {
            let sums = || module.sums.values().flat_map(FxHashMap::values);
            let number = sums().filter_map(|&sum| numbers.get(sum)).min().copied().unwrap_or(u64::MAX);
            sums().for_each(|&sum| least[sum] = number);
        }
        least
    }

    pub fn finish(self) -> Vec<ProfiledModule> {
        let modules = self.modules.into_iter().map(|module| ProfiledModule {
            times: module.times(&self.sums),
            name: module.name,
            program_id: module.program_id,
            hlo_proto: module.hlo_proto,
        });
        let modules = modules.filter(|module| module.times.is_some() || module.hlo_proto.is_some());
        modules.sorted_by(|a, b| (a.program_id, &a.name).cmp(&(b.program_id, &b.name))).collect()
    }
}

impl Module {
    fn times(&self, sums: &[Sum]) -> Option<Times> {
        let device = self.device.clone()?;
        let outline = self.hlo_proto.as_deref().and_then(|proto| Outline::of(proto).ok()).unwrap_or_default();
        let kernels = self.sums.iter().flat_map(|(instruction, kinds)| {
            let kernels = kinds.values().map(|&sum| &sums[sum]).filter(|sum| sum.calls > 0);
            kernels.map(|sum| (outline.instruction_of(&sum.kernel).unwrap_or(instruction), sum))
        });
        let kernels = kernels.into_group_map();
        // One call can launch a kernel several times.
        let calls = |kernels: &[&Sum]| kernels.iter().map(|sum| sum.calls).min().unwrap_or(0);
        // A trace can begin or end in the middle of a run, and can drop events, so the instructions need not agree.
        let counts = outline.entry.iter().filter_map(|name| Some(calls(kernels.get(name)?))).sorted().collect_vec();
        let has_runs = self.runs.calls > 0;
        let runs = if has_runs { Some(self.runs.calls) } else { counts.get(counts.len() / 2).copied() };
        let time = |name: &str, kernels: &[&Sum]| {
            let seen = kernels.iter().map(|sum| sum.calls).max().min(runs).filter(|_| outline.entry.contains(name));
            let nanos = as_nanos(kernels.iter().map(|sum| sum.picos).sum());
            Time { nanos, calls: calls(kernels).max(seen.unwrap_or(0)), bound: None }
        };
        let by_instruction: FxHashMap<String, Time> =
            kernels.iter().map(|(&name, kernels)| (name.into(), time(name, kernels))).collect();
        (!by_instruction.is_empty()).then(|| Times {
            device,
            runs,
            wall_nanos: has_runs.then(|| as_nanos(self.runs.picos)),
            by_instruction,
            ..Times::default()
        })
    }
}
