//! When each tensor is alive, and the arena that holds them, by the rules of the runtime's `arena_planner.cc`.

use std::cmp::Reverse;

use itertools::Itertools;
use tfx_hlo::sum;

use crate::arithmetic::{is_one_of, product, rows, unpacks_once};
use crate::{Op, Subgraph};

const ALIGNMENT: u64 = 64;

/// Placing buffers takes quadratic time, so more than these get no estimate.
const MOST_PLACED: usize = 30_000;

pub struct Arena {
    /// An estimate, since only the large scratch memory of kernels is known.
    pub bytes: Option<u64>,
    /// As the reference kernels need it, nearly.
    pub bytes_without_scratch: Option<u64>,
    /// What lasts between runs, outside the arena: states, and weights that are unpacked once.
    pub kept_bytes: u64,
    /// By op. A subgraph with no ops has one step.
    pub live_bytes: Vec<u64>,
    pub buffers: Vec<Buffer>,
    /// The tensors whose size can change, and which count at the size that the file starts with.
    pub open_sizes: usize,
    /// The tensors of strings and the like, which are in no figure.
    pub unsized_tensors: usize,
}

/// The memory of a tensor, and of those that are written over it.
pub struct Buffer {
    pub bytes: u64,
    /// Each tensor that it holds in turn, with the op that writes it. An input has none. Scratch memory holds no tensor.
    pub tensors: Vec<(usize, Option<usize>)>,
    pub first_step: usize,
    /// `None` for an input, an output, or a result that nothing reads. The runtime frees none of them.
    pub last_step: Option<usize>,
}

impl Buffer {
    pub fn is_alive_at(&self, step: usize) -> bool {
        self.first_step <= step && self.last_step.is_none_or(|last| step <= last)
    }
}

impl Arena {
    pub fn of(subgraph: &Subgraph) -> Self {
        let mut is_kept = subgraph.tensors.iter().map(|tensor| tensor.is_variable).collect_vec();
        let unpacked = subgraph.ops.iter().filter(|op| unpacks_once(subgraph, op)).flat_map(|op| &op.outputs);
        unpacked.for_each(|&tensor| is_kept[tensor] = true);
        let kept = subgraph.tensors.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept);
        let mut buffers = buffers(subgraph, &is_kept);
        let estimate = |buffers: &[Buffer]| (buffers.len() <= MOST_PLACED).then(|| placed(buffers));
        let (bytes_without_scratch, without_scratch) = (estimate(&buffers), buffers.len());
        for (step, op) in subgraph.ops.iter().enumerate() {
            let each = |bytes| Buffer { bytes, tensors: Vec::new(), first_step: step, last_step: Some(step) };
            buffers.extend(scratch(subgraph, op).into_iter().flatten().flatten().map(each));
        }
        let tensors = || buffers.iter().flat_map(|each| &each.tensors).map(|&(tensor, _)| &subgraph.tensors[tensor]);
        Self {
            bytes: if buffers.len() == without_scratch { bytes_without_scratch } else { estimate(&buffers) },
            bytes_without_scratch,
            kept_bytes: sum(kept.filter_map(|(tensor, _)| tensor.bytes())),
            live_bytes: live_bytes(&buffers, subgraph.ops.len().max(1)),
            open_sizes: tensors().filter(|tensor| tensor.is_dynamic.contains(&true)).count(),
            unsized_tensors: tensors().filter(|tensor| tensor.bytes().is_none()).count(),
            buffers,
        }
    }

    /// The first of the steps that have the most.
    pub fn peak_step(&self) -> usize {
        self.live_bytes.iter().position_min_by_key(|&&bytes| Reverse(bytes)).unwrap_or(0)
    }
}

/// How many of an op's first inputs its result can lie over, and whether it changes their bytes.
fn in_place(op: &Op) -> (usize, bool) {
    match () {
        () if op.code.starts_with("STABLEHLO_") => (0, false),
        () if is_one_of("RESHAPE SQUEEZE EXPAND_DIMS BITCAST", op) => (1, false),
        () if is_one_of("ADD SUB MUL DIV", op) => (2, true),
        () if is_one_of("SOFTMAX DYNAMIC_UPDATE_SLICE", op) => (1, true),
        () => (0, false),
    }
}

/// The large temporaries of the built-in kernels, on one thread.
fn scratch(subgraph: &Subgraph, op: &Op) -> Option<[Option<u64>; 3]> {
    let (input, weights, output) = (subgraph.input_of(op, 0)?, subgraph.input_of(op, 1)?, subgraph.output_of(op, 0)?);
    // With dynamic range, the kernel quantizes its input, and sums in 32 bits.
    let is_hybrid = input.dtype.is_float() && !weights.dtype.is_float();
    let [quantized, sums] = [input.elements(), product([4, output.elements()])].map(|bytes| is_hybrid.then_some(bytes));
    Some(match &*op.code {
        "CONV_2D" => {
            let &[_, height, width, depth] = &weights.shape[..] else { return None };
            let steps = ["stride_w", "stride_h", "dilation_w_factor", "dilation_h_factor"];
            let is_pointwise =
                [height, width] == [1; 2] && steps.iter().all(|name| op.options.integer(name) == Some(1));
            let element = if is_hybrid { 1 } else { input.dtype.bits()? / 8 };
            [(!is_pointwise).then(|| product([rows(output), height, width, depth, element])), quantized, sums]
        }
        "FULLY_CONNECTED" => [quantized, sums, None],
        // It has room to transpose either side.
        "BATCH_MATMUL" => [input.bytes(), weights.bytes().filter(|_| !weights.is_constant()), quantized],
        _ => return None,
    })
}

fn buffers(subgraph: &Subgraph, is_kept: &[bool]) -> Vec<Buffer> {
    let count = subgraph.tensors.len();
    let bytes = |tensor: usize| subgraph.tensors[tensor].bytes().unwrap_or(0);
    let (mut uses, mut is_input, mut is_output) = (vec![0_usize; count], vec![false; count], vec![false; count]);
    subgraph.inputs.iter().for_each(|&tensor| is_input[tensor] = true);
    subgraph.outputs.iter().for_each(|&tensor| is_output[tensor] = true);
    let read = subgraph.ops.iter().flat_map(|op| op.inputs.iter().flatten());
    read.chain(&subgraph.inputs).chain(&subgraph.outputs).for_each(|&tensor| uses[tensor] += 1);

    let (mut buffers, mut homes) = (Vec::<Buffer>::new(), vec![None::<usize>; count]);
    let inputs = subgraph.inputs.iter().map(|&tensor| (tensor, None));
    let results =
        subgraph.ops.iter().enumerate().flat_map(|(at, op)| op.outputs.iter().map(move |&each| (each, Some(at))));
    for (tensor, writer) in inputs.chain(results) {
        if homes[tensor].is_some() || is_kept[tensor] || subgraph.tensors[tensor].is_constant() {
            continue;
        }
        let op = writer.map(|at| &subgraph.ops[at]).filter(|op| op.outputs[0] == tensor && !is_output[tensor]);
        let shared = op.and_then(|op| {
            let (shareable, changes) = in_place(op);
            let can_change = |input: usize| bytes(input) == bytes(tensor) && bytes(input) > 4 && uses[input] == 1;
            let mut inputs = op.inputs.iter().take(shareable).flatten().filter(|&&input| !is_input[input]);
            let home = inputs.find_map(|&input| homes[input].filter(|_| !changes || can_change(input)))?;
            let first = buffers[home].tensors[0].0;
            (bytes(first) == bytes(tensor) && (!changes || uses[first] == 1)).then_some(home)
        });
        let home = shared.unwrap_or_else(|| {
            let first_step = writer.unwrap_or(0);
            buffers.push(Buffer { bytes: bytes(tensor), tensors: Vec::new(), first_step, last_step: None });
            buffers.len() - 1
        });
        buffers[home].tensors.push((tensor, writer));
        homes[tensor] = Some(home);
    }
    for (step, op) in subgraph.ops.iter().enumerate() {
        for home in op.inputs.iter().flatten().filter_map(|&tensor| homes[tensor]) {
            buffers[home].last_step = Some(step.max(buffers[home].first_step));
        }
    }
    for home in subgraph.inputs.iter().chain(&subgraph.outputs).filter_map(|&tensor| homes[tensor]) {
        buffers[home].last_step = None;
    }
    buffers
}

fn live_bytes(buffers: &[Buffer], steps: usize) -> Vec<u64> {
    let mut changes = vec![0_i128; steps + 1];
    for buffer in buffers {
        changes[buffer.first_step] += i128::from(buffer.bytes);
        changes[buffer.last_step.map_or(steps, |last| last + 1)] -= i128::from(buffer.bytes);
    }
    let running = changes[..steps].iter().scan(0, |live, change| {
        *live += change;
        Some(u64::try_from(*live).unwrap_or(u64::MAX))
    });
    running.collect()
}

/// Those that are always alive come first, and then the largest. Each takes the smallest gap that it fits.
fn placed(buffers: &[Buffer]) -> u64 {
    let order = buffers.iter().filter(|buffer| buffer.bytes > 0).sorted_by_key(|buffer| match buffer {
        Buffer { first_step: 0, last_step: None, .. } => (false, Reverse(0), buffer.tensors[0].0),
        _ => (true, Reverse(buffer.bytes), buffer.first_step),
    });
    let aligned = |offset: u64| offset.checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
    let mut by_offset: Vec<(u64, &Buffer)> = Vec::new();
    for buffer in order {
        let (mut end, mut best) = (0, None::<(u64, u64)>);
        for &(offset, other) in &by_offset {
            if other.is_alive_at(buffer.first_step) || buffer.is_alive_at(other.first_step) {
                let gap = offset.saturating_sub(aligned(end));
                if gap >= buffer.bytes && best.is_none_or(|(smallest, _)| gap < smallest) {
                    best = Some((offset - end, aligned(end)));
                }
                end = end.max(offset.saturating_add(other.bytes));
            }
        }
        let offset = best.map_or(aligned(end), |(_, offset)| offset);
        by_offset.insert(by_offset.partition_point(|&(other, _)| other <= offset), (offset, buffer));
    }
    by_offset.iter().map(|(offset, buffer)| offset.saturating_add(buffer.bytes)).max().unwrap_or(0)
}
