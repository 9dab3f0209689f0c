//! Inputs, variables and optimizers.

use tfx_model::{DType, Node, Shape};

use super::array::shape_of;
use super::op::{Op, common};
use super::slicing::{gather, gather_nd};
use super::{Patterns, Rules};
use crate::TensorInfo;

pub const PATTERNS: Patterns = &[
    (
        "ApplyAdaMax ApplyAdadelta ApplyAdagrad ApplyAdagradDA ApplyAdagradV2 ApplyAdam ApplyAddSign ApplyCenteredRMSProp
        ApplyFtrl ApplyFtrlV2 ApplyGradientDescent ApplyMomentum ApplyPowerSign ApplyProximalAdagrad
        ApplyProximalGradientDescent ApplyRMSProp DestroyTemporaryVariable ScatterAdd ScatterDiv ScatterMax ScatterMin
        ScatterMul ScatterNdAdd ScatterNdMax ScatterNdMin ScatterNdSub ScatterNdUpdate ScatterSub ScatterUpdate
        SparseApplyAdadelta SparseApplyAdagrad SparseApplyAdagradDA SparseApplyAdagradV2 SparseApplyCenteredRMSProp
        SparseApplyFtrl SparseApplyFtrlV2 SparseApplyMomentum SparseApplyProximalAdagrad SparseApplyProximalGradientDescent
        SparseApplyRMSProp StridedSliceAssign
        CollectiveReduce CollectiveReduceV2 CrossReplicaSum NcclAllReduce TPUReplicatedOutput XlaAllReduce",
        "[*s] -> [*s]",
    ),
    ("AssignAdd AssignSub", "[*s] [*s] -> [*s]"),
    ("CountUpTo IsVariableInitialized MutexLock MutexV2 ResourceCountUpTo VarIsInitializedOp XlaReplicaId", "-> []"),
];

pub const RULES: Rules = &[
    ("_Arg Placeholder PlaceholderV2 VarHandleOp", |op| Ok(vec![argument(op.node)])),
    ("ImmutableConst PlaceholderWithDefault TemporaryVariable", |op| Ok(op.stated("shape"))),
    ("Variable VariableV2", |op| Ok(vec![TensorInfo::stated(DType::UNKNOWN, &op.node.declared_shape())])),
    ("Assign", |op| {
        Ok(vec![TensorInfo::shaped(if op.flag("validate_shape") {
            common([op.info(0), op.info(1)])?
        } else {
            op.dims(1).ok()
        })])
    }),
    ("AssignAddVariableOp AssignSubVariableOp", |op| common([&held(op), op.info(1)]).map(|_| Vec::new())),
    ("ReadVariableOp", |op| Ok(vec![held(op)])),
    ("VariableShape", |op| Ok(vec![shape_of(&held(op))])),
    ("ResourceGather", |op| gather(op, &held(op))),
    ("ResourceGatherNd", |op| gather_nd(op, &held(op))),
    ("SymbolicGradient", |op| {
        Ok(op.inputs.iter().map(|input| input.parts().first().unwrap_or(input).like()).collect())
    }),
    ("XlaCallModule", |op| Ok(op.stated("Sout"))),
];

/// What an input or a variable's handle declares of itself.
pub fn argument(node: &Node) -> TensorInfo {
    match node.variable_type() {
        Some((dtype, shape)) => TensorInfo::handle(vec![TensorInfo::stated(dtype, &shape)]),
        None if node.op() == Node::ARGUMENT && node.outputs == [DType::RESOURCE] => {
            TensorInfo::stated(DType::RESOURCE, &Shape::of(&[]))
        }
        None => TensorInfo::stated(DType::UNKNOWN, &node.declared_shape()),
    }
}

/// The value of the variable that is operand 0.
fn held(op: &Op) -> TensorInfo {
    op.info(0).parts().first().cloned().unwrap_or_default()
}
