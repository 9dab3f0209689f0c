//! Arithmetic and memory traffic, counted as XLA's cost analysis counts them, or else for one whole run.

mod arithmetic;
mod fusion;
mod lending;
mod library;
mod op;
mod shares;
mod traffic;
mod turns;

use std::iter::Sum;
use std::sync::Arc;

use itertools::Itertools;
use smallvec::SmallVec;

pub use self::lending::Lender;
use self::op::{Caller, Op};
pub use self::shares::Shares;
pub use self::traffic::sum;
use crate::{Computation, Instruction, Module, Problem, threads};

/// A figure stops at `u64::MAX`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Cost {
    pub flops: u64,
    pub transcendentals: u64,
    /// Read and written.
    pub bytes: u64,
    /// The custom calls whose arithmetic is not in `flops`.
    pub opaque_calls: u64,
    /// The other instructions of which a part is in no figure, since the text does not say enough.
    pub uncounted: u64,
}

pub struct Costs<'m> {
    module: &'m Module,
    /// Whether a loop counts for each of its turns, and a library call for the product that it works out.
    is_per_run: bool,
    /// By computation.
    totals: Vec<Cost>,
    common: Arc<Common>,
}

/// What is the same for both ways of counting.
struct Common {
    /// By computation that is a fusion's body.
    fused: Vec<Option<fusion::Traffic>>,
    /// By computation, its place in an order that has callees first wherever that can be.
    places: Vec<usize>,
    /// By instruction. It may be empty.
    kept: Vec<Kept>,
}

/// What is worked out once for an instruction, on all cores, so that no sum has to go back to its text.
#[derive(Clone, Copy, Default)]
struct Kept {
    /// Its own FLOPs, transcendentals and bytes.
    own: [u64; 3],
    /// Not if its cost is not whole, or depends on the total of another computation.
    has_own: bool,
    caller: Caller,
    /// Whether it is a loop or a custom call, which can count for more in a run.
    depends_on_way: bool,
}

/// How often a computation runs in one run of its module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Runs {
    pub count: u64,
    /// It is in a loop whose number of turns is not known, and which is counted as one turn.
    pub is_in_open_loop: bool,
}

const ONCE: Cost = Cost::from_figures([1; 5]);

impl Cost {
    const fn from_figures([flops, transcendentals, bytes, opaque_calls, uncounted]: [u64; 5]) -> Self {
        Self { flops, transcendentals, bytes, opaque_calls, uncounted }
    }

    fn figures(self) -> [u64; 5] {
        [self.flops, self.transcendentals, self.bytes, self.opaque_calls, self.uncounted]
    }

    #[inline]
    fn with(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let [own, other] = [self, other].map(Self::figures);
        Self::from_figures(std::array::from_fn(|index| combine(own[index], other[index])))
    }

    pub fn times(self, count: u64) -> Self {
        self.with(Self::from_figures([count; 5]), u64::saturating_mul)
    }

    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    pub(crate) fn less(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    /// Whether all its arithmetic is in `flops`.
    pub fn is_whole(self) -> bool {
        self.opaque_calls == 0 && self.uncounted == 0
    }

    pub fn has_overflowed(self) -> bool {
        self.figures().contains(&u64::MAX)
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Self::plus)
    }
}

impl<'m> Costs<'m> {
    /// As XLA counts, with a loop's body once.
    pub fn of(module: &'m Module) -> Self {
        Self::of_all(module, false)
    }

    pub fn per_run(module: &'m Module) -> Self {
        Self::of_all(module, true)
    }

    /// The same as [`Self::per_run`], without counting each instruction again.
    pub fn in_a_run(&self) -> Self {
        let in_a_run = |totals| Self { is_per_run: true, totals, common: self.common.clone(), ..*self };
        if !self.common.kept.iter().any(|kept| kept.depends_on_way) {
            return in_a_run(self.totals.clone());
        }
        in_a_run(vec![Cost::default(); self.totals.len()]).summed(&self.module.bottom_up())
    }

    /// Of one instruction, with no look at what it does not call.
    pub fn of_one(module: &'m Module, instruction: Instruction<'m>) -> Cost {
        let bottom_up = module.bottom_up_from(instruction.callees().map(|(_, callee)| callee.index));
        Self::before_totals(module, &bottom_up, false).summed(&bottom_up).instruction(instruction)
    }

    fn of_all(module: &'m Module, is_per_run: bool) -> Self {
        let bottom_up = module.bottom_up();
        let mut costs = Self::before_totals(module, &bottom_up, is_per_run);
        let mut kept = vec![Kept::default(); module.instructions().len()];
        threads::fill(&mut kept, |index, slot| {
            *slot = module.instruction(index).map(|each| costs.to_keep(each)).unwrap_or_default();
        });
        if let Some(common) = Arc::get_mut(&mut costs.common) {
            common.kept = kept;
        }
        costs.summed(&bottom_up)
    }

    fn before_totals(module: &'m Module, bottom_up: &[Computation<'m>], is_per_run: bool) -> Self {
        let count = module.computations().len();
        let mut places = vec![usize::MAX; count];
        for (place, computation) in bottom_up.iter().enumerate() {
            places[computation.index] = place;
        }
        let common = Common { fused: fusion::Traffic::of_all(bottom_up, count), places, kept: Vec::new() };
        Self { module, is_per_run, totals: vec![Cost::default(); count], common: Arc::new(common) }
    }

    fn summed(mut self, bottom_up: &[Computation<'m>]) -> Self {
        for computation in bottom_up {
            self.totals[computation.index] = computation.instructions().map(|each| self.instruction(each)).sum();
        }
        self
    }

    fn to_keep(&self, instruction: Instruction<'m>) -> Kept {
        // In optimized HLO, these are half of all instructions.
        if matches!(instruction.opcode(), "parameter" | "constant") && instruction.callees().next().is_none() {
            return Kept { has_own: true, ..Kept::default() };
        }
        let op = Op::of(instruction);
        let applies_a_body = op.instruction.callees().next().is_some() && !matches!(op.opcode, "fusion" | "call");
        let own = (!applies_a_body && op.opcode != "custom-call").then(|| self.count(&op));
        let own = own.filter(|own| own.is_whole()).map(|own| [own.flops, own.transcendentals, own.bytes]);
        let depends_on_way = matches!(op.opcode, "while" | "custom-call");
        Kept { own: own.unwrap_or_default(), has_own: own.is_some(), caller: Caller::of(&op), depends_on_way }
    }

    #[inline]
    fn caller(&self, instruction: Instruction<'m>) -> Caller {
        self.common.kept.get(instruction.index).map_or_else(|| Caller::of(&Op::of(instruction)), |kept| kept.caller)
    }

    pub fn total(&self) -> Cost {
        self.module.entry().map_or(Cost::default(), |entry| self.totals[entry.index])
    }

    /// The computations whose cost is this instruction's, each with how many times each figure of it counts.
    fn bodies(&self, instruction: Instruction<'m>) -> SmallVec<[(Computation<'m>, Cost); 2]> {
        let callees = instruction.callees().map(|(_, callee)| callee);
        match self.caller(instruction) {
            Caller::Loop if let Some(turns) = self.is_per_run.then(|| turns::turns(instruction)).flatten() => {
                // The condition is tested once more, to end the loop.
                let runs = |key| turns.saturating_add((key == "condition").into());
                instruction.callees().map(|(key, callee)| (callee, ONCE.times(runs(key)))).collect()
            }
            Caller::Call | Caller::Loop => callees.map(|callee| (callee, ONCE)).collect(),
            Caller::Fusion => callees.map(|callee| (callee, Cost { bytes: 0, ..ONCE })).collect(),
            Caller::Conditional => {
                // Each figure is that of the branch in which it is greatest.
                let branches = callees.collect_vec();
                let greatest = [0, 1, 2, 3, 4].map(|figure| {
                    branches.iter().position_max_by_key(|branch| self.totals[branch.index].figures()[figure])
                });
                let counted = |index| Cost::from_figures(greatest.map(|branch| u64::from(branch == Some(index))));
                branches.iter().enumerate().map(|(index, &branch)| (branch, counted(index))).collect()
            }
            Caller::None => SmallVec::new(),
        }
    }

    /// Without its bodies.
    #[inline]
    fn own(&self, instruction: Instruction<'m>) -> Cost {
        match self.common.kept.get(instruction.index).filter(|kept| kept.has_own).map(|kept| kept.own) {
            Some([flops, transcendentals, bytes]) => Cost { flops, transcendentals, bytes, ..Cost::default() },
            None => self.count(&Op::of(instruction)),
        }
    }

    fn count(&self, op: &Op<'m>) -> Cost {
        let body = || self.common.fused[op.instruction.callee("calls")?.index].as_ref();
        let bytes = match op.opcode {
            "fusion" if let Some(body) = body() => body.bytes,
            _ => traffic::bytes(op),
        };
        let in_library = self.is_per_run.then(|| library::arithmetic(op)).flatten();
        let arithmetic = in_library.or_else(|| arithmetic::of(op, &self.totals));
        let arithmetic = arithmetic.unwrap_or(Cost { uncounted: 1, ..Cost::default() });
        Cost {
            bytes,
            uncounted: arithmetic.uncounted.max((op.gap().is_some() || self.recurses(op)).into()),
            ..arithmetic
        }
    }

    fn recurses(&self, op: &Op<'m>) -> bool {
        let places = &self.common.places;
        op.instruction.callees().any(|(_, callee)| places[callee.index] >= places[op.instruction.computation().index])
    }

    /// Why a part of its own cost is in no figure.
    fn gap(&self, op: &Op<'m>) -> Option<&'static str> {
        if self.recurses(op) {
            return Some("it calls a computation that leads back to it");
        }
        op.gap().or_else(|| arithmetic::of(op, &self.totals).is_none().then_some("its attributes cannot be counted"))
    }

    /// With all that it calls.
    pub fn instruction(&self, instruction: Instruction<'m>) -> Cost {
        if self.caller(instruction) == Caller::None {
            return self.own(instruction);
        }
        let bodies = self.bodies(instruction).into_iter();
        let inside = bodies.map(|(body, counted)| self.totals[body.index].with(counted, u64::saturating_mul));
        inside.fold(self.own(instruction), Cost::plus)
    }

    /// By computation, how often it runs. Each branch of a conditional is taken to run.
    pub fn runs(&self) -> Vec<Runs> {
        let mut runs = vec![Runs::default(); self.totals.len()];
        if let Some(entry) = self.module.entry() {
            runs[entry.index].count = 1;
        }
        for computation in self.module.bottom_up().into_iter().rev() {
            let outer = runs[computation.index];
            for caller in computation.calls().filter(|_| outer.count > 0) {
                let is_loop = self.caller(caller) == Caller::Loop;
                let is_open = is_loop && turns::turns(caller).is_none();
                for (body, counted) in self.bodies(caller) {
                    let inner = &mut runs[body.index];
                    let times = if is_loop { counted.flops } else { 1 };
                    inner.count = inner.count.saturating_add(outer.count.saturating_mul(times));
                    inner.is_in_open_loop |= outer.is_in_open_loop || is_open;
                }
            }
        }
        runs
    }

    /// The loops that run, and whose number of turns is not known. Their bodies count once.
    pub fn open_loops(&self, runs: &[Runs]) -> Vec<Instruction<'m>> {
        let loops = self.module.instructions().filter(|&each| self.caller(each) == Caller::Loop);
        loops.filter(|&each| runs[each.computation().index].count > 0 && turns::turns(each).is_none()).collect()
    }

    /// Each reason why the total is not that of the whole program, by line.
    pub fn missing(&self) -> Vec<Problem> {
        let module = self.module;
        let mut missing = module.problems.clone();
        if self.total().uncounted > 0 {
            let reached = module.bottom_up_from(module.entry().map(|entry| entry.index).into_iter());
            for instruction in reached.iter().flat_map(|computation| computation.instructions()) {
                let line = instruction.line() + 1;
                let is_told = module.problems.binary_search_by_key(&line, |problem| problem.line).is_ok();
                if let Some(gap) = self.gap(&Op::of(instruction)).filter(|_| !is_told) {
                    let message = format!("`{:.80}` is not counted in full, since {gap}", instruction.name());
                    missing.push(Problem { line, message });
                }
            }
        }
        // In a whole module, a computation that nothing calls never runs. In a fragment, its caller may be elsewhere.
        if !module.problems.is_empty() || !module.is_entry_marked {
            let uncalled =
                module.computations().filter(|each| each.index != module.entry && each.callers().next().is_none());
            missing.extend(uncalled.map(|each| Problem {
                line: each.lines().start + 1,
                message: match each.name() {
                    "" => "these instructions are in no computation, so they are not counted".into(),
                    name => format!("nothing here calls `{name:.80}`, so it is not counted"),
                },
            }));
        }
        missing.sort_by_key(|problem| problem.line);
        missing
    }
}
