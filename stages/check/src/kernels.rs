//! The engine's kernel registry.

use rustc_hash::{FxHashMap, FxHashSet};
use tfx_model::{Attrs, DType};
use tfx_proto::tensorflow::kernel_def::AttrConstraint;
use tfx_proto::tensorflow::{KernelDef, KernelList};

use crate::Fault;

#[derive(Debug, Default)]
pub struct Kernels {
    xla: FxHashMap<String, Vec<KernelDef>>,
    /// The ops that TensorFlow itself can run, and so fold.
    cpu: FxHashSet<String>,
}

impl Kernels {
    pub fn new(list: KernelList) -> Self {
        let mut kernels = Self::default();
        for kernel in list.kernel {
            match kernel.device_type.as_str() {
                tfx_proto::XLA_CPU if kernel.label.is_empty() => {
                    kernels.xla.entry(kernel.op.clone()).or_default().push(kernel)
                }
                "CPU" | "DEFAULT" => {
                    kernels.cpu.insert(kernel.op);
                }
                _ => {}
            }
        }
        kernels
    }

    pub(crate) fn knows(&self, op: &str) -> bool {
        self.xla.contains_key(op) || self.can_fold(op)
    }

    pub(crate) fn can_fold(&self, op: &str) -> bool {
        self.cpu.contains(op)
    }

    pub(crate) fn fault(&self, op: &str, attrs: Attrs) -> Option<Fault> {
        let dtypes = |name: &str| attrs.dtypes(name).unwrap_or_else(|| attrs.dtype(name).into_iter().collect());
        self.type_fault(op, dtypes)
    }

    /// Whether `op` takes `dtype` for each of its types.
    pub(crate) fn takes(&self, op: &str, dtype: DType) -> bool {
        dtype == DType::UNKNOWN || self.type_fault(op, |_| vec![dtype]).is_none()
    }

    fn type_fault(&self, op: &str, dtypes: impl Fn(&str) -> Vec<DType>) -> Option<Fault> {
        let Some(kernels) = self.xla.get(op) else { return Some(Fault::NoKernel) };
        let broken = |constraint: &AttrConstraint| {
            let holder = [(String::new(), constraint.allowed_values.clone()?)].into();
            let allowed = Attrs::new(&holder).dtypes("")?;
            let dtype = dtypes(&constraint.name).into_iter().find(|dtype| !allowed.contains(dtype))?;
            Some(Fault::Type { attr: constraint.name.clone(), dtype })
        };
        let faults: Option<Vec<Fault>> =
            kernels.iter().map(|kernel| kernel.constraint.iter().find_map(broken)).collect();
        faults?.pop()
    }
}
