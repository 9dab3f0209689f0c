//! The producers of the stages that have code for each kernel.

use tfx_ir::NodeRef;

pub(crate) struct KernelLines;

impl KernelLines {
    pub fn node_on(&self, _: usize) -> Option<NodeRef> {
        None
    }

    pub fn line_of(&self, _: NodeRef) -> Option<usize> {
        None
    }
}
