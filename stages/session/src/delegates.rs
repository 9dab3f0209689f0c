//! Where each op of a TensorFlow Lite model runs under a delegate, which is the runtime's word for an accelerator.

use std::fmt;
use std::sync::Arc;

use tfx_hlo::Cost;
use tfx_ir::Overlay;
use tfx_ir::text::{count, size};
use tfx_tflite::{Op, Partition, Placement};

use crate::choices::Choices;
use crate::graphs::instruction::flops_text;
use crate::litert::{Xnnpack, xnnpack_of};
use crate::stages::stage::Stage;
use crate::stages::tflite::subgraph_of;
use crate::store::{Result, Task};
use crate::target::{Backend, SubgraphRef};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delegate {
    #[default]
    Gpu,
    Xnnpack,
}

impl Delegate {
    pub const NAMES: [&str; 2] = ["gpu", "xnnpack"];

    /// On a CPU the runtime uses XNNPACK by default.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().as_str() {
            "gpu" => Some(Self::Gpu),
            "xnnpack" | "cpu" => Some(Self::Xnnpack),
            _ => None,
        }
    }
}

impl fmt::Display for Delegate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(Self::NAMES[*self as usize])
    }
}

pub struct Delegation {
    pub delegate: Delegate,
    /// `None` where the runtime gives only counts.
    pub placement: Option<Placement>,
    pub runtime: Option<Arc<Xnnpack>>,
}

impl Delegation {
    pub fn of(task: &Task, backend: &Backend, subgraph: &SubgraphRef) -> Result<Self> {
        let delegate = backend.delegate.unwrap_or_default();
        let runtime =
            (delegate == Delegate::Xnnpack).then(|| xnnpack_of(task, &backend.engine, subgraph)).transpose()?;
        let placement = match &runtime {
            None => Some(Placement::on_gpu(subgraph.subgraph())),
            Some(runtime) => runtime.takes.as_ref().map(|takes| Placement::given(subgraph.subgraph(), takes)),
        };
        Ok(Self { delegate, placement, runtime })
    }

    pub fn device_of(&self, partition: &Partition) -> String {
        if partition.is_delegated { self.delegate.to_string() } else { "cpu".into() }
    }
}

/// What its ops call is not counted, and is marked so.
pub fn partition_cost(subgraph: &SubgraphRef, partition: &Partition) -> Cost {
    let own = subgraph.subgraph();
    let calls = |op: &Op| Cost { uncounted: op.callees.len() as u64, ..Cost::default() };
    partition.ops.iter().map(|&op| &own.ops[op]).flat_map(|op| [tfx_tflite::cost_of(own, op), calls(op)]).sum()
}

/// Labels each op with its partition, such as `gpu 1`, and with that one's figures.
pub(crate) fn overlay(task: &Task, choices: &Choices) -> Result<Overlay<String>> {
    let target = choices.target();
    let subgraph = subgraph_of(task, &target)?.ok_or_else(|| Stage::TFLITE.missing_from(&target))?;
    let delegation = Delegation::of(task, &target.backend, &subgraph)?;
    let placement = delegation
        .placement
        .as_ref()
        .ok_or("the runtime does not tell which ops XNNPACK takes. `:check` has its counts")?;
    let labels = placement.partitions.iter().zip(1..).flat_map(|(partition, number)| {
        let cost = partition_cost(&subgraph, partition);
        let [bytes_in, bytes_out] = [partition.bytes_in, partition.bytes_out].map(size);
        let crossing = match delegation.delegate {
            Delegate::Gpu => format!(", {bytes_in} copied in and {bytes_out} out"),
            Delegate::Xnnpack => String::new(),
        };
        let (device, ops) = (delegation.device_of(partition), count(partition.ops.len(), "op"));
        let label = format!("{device} {number}: {ops}, {} FLOPs{crossing}", flops_text(cost));
        partition.ops.iter().map(move |&op| (op, label.clone()))
    });
    Ok(Overlay::new(subgraph.model.version(), labels.map(|(op, label)| (subgraph.node_of(op), label))))
}
