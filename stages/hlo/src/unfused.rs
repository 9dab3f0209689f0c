//! Why a card's compiler left an instruction unfused, from the log of its pass `priority-fusion`.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::scan::field;
use crate::{Computation, Instruction};

/// The last thing that the pass decided about fusing an instruction into its users.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// In XLA's own words.
    Forbidden(String),
    /// XLA's estimates in microseconds, fused and unfused. The log may have only the change since an earlier estimate.
    Slower(Option<[f32; 2]>),
}

#[derive(Default)]
pub struct FusionLog {
    /// By the name that the pass knew, for those that were left when it ended.
    refusals: FxHashMap<String, Refusal>,
    /// Those names by the stem of the op that gives their result. `None` where several have one stem.
    by_stem: FxHashMap<String, Option<String>>,
}

/// XLA renames a fusion after the pass. An op that is copied into a fusion keeps all of its name but the last number.
fn stem(name: &str) -> &str {
    name.rsplit_once('.').filter(|(_, last)| last.parse::<u64>().is_ok()).map_or(name, |(stem, _)| stem)
}

impl Refusal {
    /// While an instruction waits to be fused, XLA estimates only what has changed about it.
    fn may_be_waiting(&self) -> bool {
        matches!(self, Self::Slower(times) if times.is_none_or(|[fused, unfused]| fused <= unfused))
    }
}

impl FusionLog {
    /// A `FusionProcessDumpProto` as XLA prints it.
    pub fn parse(text: &str) -> Self {
        let (mut refusals, mut roots) =
            (FxHashMap::<String, Refusal>::default(), FxHashMap::<String, String>::default());
        let mut fused = FxHashSet::default();
        let steps = text.split("hlo_module_before_fusion:").next().unwrap_or_default().split("fusion_steps {");
        for step in steps.skip(1) {
            let fields = step.lines().filter_map(|line| line.trim().split_once(": "));
            let fields = fields.map(|(key, value)| format!("{key}={value}")).join(" ");
            let get = |key| field(&fields, key);
            let Some(producer) = get("producer_name").map(String::from) else { continue };
            if let Some((fusion, consumer)) = get("fusion_name").zip(get("consumer_name")) {
                let root = roots.remove(consumer).unwrap_or_else(|| consumer.into());
                roots.insert(fusion.into(), root);
                fused.extend((fusion != consumer).then(|| consumer.to_owned()));
                fused.insert(producer);
                continue;
            }
            let refusal = if step.trim_start().starts_with("producer_ineligible") {
                Refusal::Forbidden(get("reason").unwrap_or_default().replace("\\'", "'").replace("\\\"", "\""))
            } else {
                let times =
                    ["us_fused", "us_unfused"].map(|key| get(key).and_then(|us| us.parse().ok()).unwrap_or(0.0));
                let is_whole = !refusals.get(&producer).is_some_and(Refusal::may_be_waiting);
                Refusal::Slower(is_whole.then_some(times))
            };
            fused.remove(&producer);
            refusals.insert(producer, refusal);
        }
        refusals.retain(|name, _| !fused.contains(name));
        let mut by_stem = FxHashMap::default();
        for name in refusals.keys() {
            let root = stem(roots.get(name).unwrap_or(name));
            by_stem.entry(root.into()).and_modify(|only| *only = None).or_insert(Some(name.clone()));
        }
        Self { refusals, by_stem }
    }

    pub fn is_empty(&self) -> bool {
        self.refusals.is_empty()
    }

    /// For a kernel of the optimized module. `None` if the log cannot be tied to it, as when a later pass made it.
    pub fn refusal(&self, kernel: Instruction) -> Option<&Refusal> {
        self.refusals.get(kernel.name()).or_else(|| {
            let root = kernel.callee("calls").and_then(Computation::root)?;
            let results = if root.opcode() == "tuple" { root.operands().collect() } else { vec![root] };
            // A name with a single number, such as `bitcast.7`, is one that a later pass has made up.
            let stems = results.into_iter().map(|each| (each, stem(each.name())));
            let own = stems.filter(|&(each, stem)| stem != each.opcode() || each.name().ends_with(".0"));
            own.filter_map(|(_, stem)| self.refusals.get(self.by_stem.get(stem)?.as_ref()?)).next()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Module;

    #[test]
    fn a_change_in_an_estimate_is_not_taken_for_the_estimate() {
        let step = |name: &str, fused: u32, unfused: u32| {
            format!(
                "fusion_steps {{\r\n update_priority {{\r\n producer_name: \"{name}\"\r\n us_fused: {fused}\r\n \
                 us_unfused: {unfused}\r\n }}\r\n}}\r\n"
            )
        };
        let log = FusionLog::parse(&[step("a", 1, 2), step("a", 9, 1), step("b", 3, 2), step("b", 5, 2)].concat());
        let module = Module::parse("a = f32[] parameter(0)\nb = f32[] negate(a)".to_owned());
        let refusals = ["a", "b"].map(|name| log.refusal(module.find(name).unwrap()).cloned());
        assert_eq!(refusals, [Some(Refusal::Slower(None)), Some(Refusal::Slower(Some([5.0, 2.0])))]);
    }
}
