//! The least time that each kernel can take on a card.

mod needs;

use tfx_compile::{Goal, Rates};
use tfx_hlo::{Artifact, Bound, Costs, Instruction, Module, Time, Times, arrays};

use self::needs::Needs;
use crate::compile::dump_of;
use crate::dumped::dumped_module;
use crate::store::{Result, Task};
use crate::target::Target;

/// These launch no kernel of their own.
const NO_KERNELS: [&str; 15] = [
    "parameter",
    "constant",
    "tuple",
    "get-tuple-element",
    "bitcast",
    "while",
    "call",
    "conditional",
    "after-all",
    "add-dependency",
    "opt-barrier",
    "domain",
    "async-start",
    "fusion-start",
    "call-start",
];

/// `None` for the CPU.
pub(crate) fn floors(task: &Task, target: &Target) -> Result<Option<Times>> {
    let device = target.backend.device();
    let Some(rates) = device.rates() else { return Ok(None) };
    let module = dumped_module(task, &dump_of(task, target, Goal::Compiled)?, Artifact::OptimizedText)?;
    let module = module.filter(|module| module.unread().is_none());
    Ok(module.map(|module| Times { device: device.to_string(), ..floors_of(&module, &rates) }))
}

fn floors_of(module: &Module, rates: &Rates) -> Times {
    let costs = Costs::per_run(module);
    let runs = costs.runs();
    let is_sure = sure_to_run(module);
    let outer = module.computations().filter(|each| each.fusion().is_none());
    let run = outer.filter(|each| is_sure[each.index] && runs[each.index].count > 0);
    let floors = run.flat_map(|each| each.instructions()).filter(|&each| is_kernel(each)).map(|kernel| {
        let (needs, calls) = (Needs::of(kernel), runs[kernel.computation().index].count);
        let memory = rates.nanos_to_move(needs.read, needs.written);
        // The matrix units work beside the others.
        let each = needs
            .parts
            .iter()
            .map(|&(part, share)| arithmetic(part, costs.instruction(part).flops as f64 * share, rates));
        let (matrix, other) = each.fold((0.0, 0.0), |sum, each| (sum.0 + each.0, sum.1 + each.1));
        let compute = f64::max(matrix, other);
        let bound = Some(if compute > memory { Bound::Compute } else { Bound::Memory });
        (kernel.name().into(), Time { nanos: (compute.max(memory) * calls as f64) as u64, calls, bound })
    });
    Times { runs: Some(1), is_estimate: true, by_instruction: floors.collect(), ..Times::default() }
}

/// By computation. Any one branch of a conditional may not run, so it adds nothing to a floor.
fn sure_to_run(module: &Module) -> Vec<bool> {
    let mut is_sure = vec![true; module.computations().len()];
    for computation in module.bottom_up().into_iter().rev() {
        let is_sure_caller = |each: Instruction| each.opcode() != "conditional" && is_sure[each.computation().index];
        is_sure[computation.index] = computation.callers().all(is_sure_caller);
    }
    is_sure
}

fn is_kernel(instruction: Instruction) -> bool {
    let opcode = instruction.opcode();
    let only_allocates =
        instruction.attribute("custom_call_target").is_some_and(|target| target.contains("AllocateBuffer"));
    !(NO_KERNELS.contains(&opcode) || opcode.ends_with("-done") || opcode == "async-update" || only_allocates)
}

/// The nanoseconds in the matrix units, and in the others. XLA's count for any other op is too rough for a floor.
fn arithmetic(part: Instruction, flops: f64, rates: &Rates) -> (f64, f64) {
    let element = |shape| arrays(shape).next().map_or("", |array| array.element);
    match part.opcode() {
        "dot" | "convolution" | "custom-call" => {
            // An algorithm can round wide operands to a narrow type.
            let algorithm = part
                .attribute("algorithm")
                .or_else(|| part.attribute("backend_config")?.split("ALG_").nth(1)?.split('"').next());
            let algorithm = algorithm.unwrap_or_default().to_lowercase();
            let rounded = ["f16", "f8"].into_iter().filter(|narrow| algorithm.contains(narrow));
            let elements = [0, 1].map(|index| element(part.operand_shape(index))).into_iter().chain(rounded);
            (elements.map(|element| rates.nanos_to_multiply(flops, element)).fold(f64::INFINITY, f64::min), 0.0)
        }
        "add" | "subtract" | "multiply" | "divide" => (0.0, rates.nanos_to_compute(flops, element(part.shape()))),
        _ => (0.0, 0.0),
    }
}

#[cfg(test)]
mod tests {
    use tfx_compile::Device;

    use super::*;

    /// An A100 has 1,555 bytes a nanosecond, a cache of 41.9 MB, and 312,000 FLOPs a nanosecond in 16 bits.
    fn check(text: &str, expected: &[(&str, f64, Bound)]) {
        let rates = "cuda:a100".parse::<Device>().unwrap().rates().unwrap();
        let floors = floors_of(&Module::parse(text.to_owned()), &rates).by_instruction;
        assert_eq!(floors.len(), expected.len(), "{floors:?}");
        for &(name, nanos, bound) in expected {
            let floor = floors[name];
            assert!(
                (floor.nanos as f64 - nanos).abs() <= 1.0 + nanos / 500.0 && floor.bound == Some(bound),
                "{name}: {floor:?}"
            );
        }
    }

    #[test]
    fn a_product_is_bound_by_compute_and_a_sum_by_memory() {
        check(
            "a = bf16[10000,10000] parameter(0)
             x = f32[1000000000] parameter(1)
             small = f32[1000000] parameter(2)
             product = bf16[10000,10000] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0}
             twice = f32[1000000000] add(x, x)
             cached = f32[1000000] negate(small)",
            &[
                ("product", 2e12 / 312e3, Bound::Compute),
                ("twice", (8e9 - 2.0 * 41.9e6) / 1555.0, Bound::Memory),
                ("cached", 8e6 / 1555.0 / 2.5, Bound::Memory),
            ],
        );
    }

    #[test]
    fn what_a_kernel_need_not_touch_is_not_counted() {
        check(
            r#"HloModule m
            window { p = f32[1000000000] parameter(0)
              n = f32[1000000000] negate(p)
              ROOT s = f32[1000000] slice(n), slice={[0:1000000]} }
            update { q = f32[1000000000] parameter(0)
              u = f32[1000000] parameter(1)
              zero = s32[] constant(0)
              ROOT d = f32[1000000000] dynamic-update-slice(q, u, zero) }
            branch { b = f32[1000000] parameter(0)
              ROOT maybe = f32[1000000] negate(b) }
            ENTRY e { x = f32[1000000000] parameter(0)
              which = s32[] parameter(1)
              part = f32[1000000] fusion(x), kind=kLoop, calls=window
              in_place = f32[1000000000] fusion(x, part), kind=kLoop, calls=update
              opaque = (f32[1000000], s8[33554432]) custom-call(part), custom_call_target="mine"
              ROOT c = f32[1000000] conditional(which, part), branch_computations={branch} }"#,
            &["part", "in_place", "opaque"].map(|name| (name, 8e6 / 1555.0 / 2.5, Bound::Memory)),
        );
    }
}
