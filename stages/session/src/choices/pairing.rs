//! Pairs the current unit with its counterpart in another input, for a diff.

use tfx_hlo::Artifact;
use tfx_model::Function;

use super::Choices;
use crate::input::Input;
use crate::input::hlo::HloInput;
use crate::opened::Opened;
use crate::store::{Result, Task};
use crate::target::Target;

/// One side of a comparison. It has no target if only the other side has this unit.
pub struct ComparedUnit {
    pub label: String,
    pub target: Option<Target>,
}

impl Choices {
    /// What is compared with what in a diff with another input, which gets the same choices.
    ///
    /// Two dumps are compared whole, unless the user has chosen a module or, but for a gate, a device.
    /// For a gate, a chosen device compiles each side that has a source, and a baseline, which has none, stays as it is.
    pub fn pair_with(
        &self,
        task: &Task,
        other: Opened,
        other_label: &str,
        is_gate: bool,
    ) -> Result<Vec<[ComparedUnit; 2]>> {
        let plain = self.without_gradient();
        let (mut theirs, _) = plain.carried_to(other);
        theirs.backend = self.backend_with(|backend| backend.joins_history = false);
        let our_target = self.target();
        let unit = match (self.input(), &*theirs.opened.input.clone()) {
            (Input::Hlo(ours), Input::Hlo(other)) if self.chosen_unit.is_none() && !our_target.is_compiled() => {
                let pairs = ours.dump.pairs(&other.dump).into_iter();
                return Ok(pairs.map(|[old, new]| [self.compared(old), theirs.compared(new)]).collect());
            }
            (Input::Hlo(ours), Input::Hlo(other))
                if is_gate
                    && self.chosen_unit.is_none()
                    && (has_several(ours) || ours.dump.is_folder && has_several(other)) =>
            {
                // JAX's modules for single ops are not worth a compile each.
                let is_own =
                    |input: &HloInput, unit: Option<usize>| unit.is_some_and(|unit| !input.units[unit].is_small);
                let pairs = ours.dump.pairs(&other.dump).into_iter();
                let own = pairs.filter(|&[old, new]| is_own(ours, old) || is_own(other, new));
                return Ok(own.map(|[old, new]| [self.gated(old), theirs.gated(new)]).collect());
            }
            (Input::Hlo(ours), Input::Hlo(other)) => {
                let missing = || no_module_of(ours.dump.modules[self.unit_index()].function());
                let unit = ours.dump.partner(self.unit_index(), &other.dump).ok_or_else(missing)?;
                if !other.modules[unit].has_source() || !is_gate && other.modules[unit].has(Artifact::OptimizedText) {
                    theirs.show_as_dumped();
                }
                unit
            }
            (_, Input::Hlo(other)) => {
                theirs.show_as_dumped();
                other.dump.find_function(&self.unit().name).ok_or_else(|| no_module_of(&self.unit().name))?
            }
            (Input::TensorFlow(ours), Input::TensorFlow(other)) if self.chosen_unit.is_some() => {
                // The other file has no clusters, so it gives the function that ours was made from.
                let name = &ours.units[ours.source_of(plain.unit_index())].unambiguous_name;
                other.find(name).or_else(|_| other.find(Function::stem(name)))?
            }
            (_, Input::TensorFlow(_) | Input::Tflite(_)) => theirs.default_unit,
        };
        if let Some(settings) = plain.settings.get(&plain.unit_index()) {
            theirs.settings.insert(unit, settings.clone());
        }
        theirs.choose_unit(unit);
        // HLO is compared as it is, since it may be that of a gradient already.
        if self.gradient().is_some() && theirs.input().as_hlo().is_none() {
            theirs = theirs.with_gradient_like(task, self)?;
        }
        let mut ours = self.clone();
        if is_gate && our_target.own_files().is_some_and(|module| !module.has_source()) {
            ours.show_as_dumped();
        }
        Ok(vec![[
            ComparedUnit { label: self.opened.name.clone(), target: Some(ours.target()) },
            ComparedUnit { label: other_label.into(), target: Some(theirs.target()) },
        ]])
    }

    fn compared(&self, unit: Option<usize>) -> ComparedUnit {
        let label = unit.map_or("nothing", |unit| &self.input().units()[unit].name);
        ComparedUnit { label: label.into(), target: unit.map(|unit| self.target_of(unit)) }
    }

    /// A module that has no source, as in a baseline, stays as it is.
    fn gated(&self, unit: Option<usize>) -> ComparedUnit {
        let mut choices = self.clone();
        if self.input().as_hlo().zip(unit).is_some_and(|(input, unit)| !input.modules[unit].has_source()) {
            choices.show_as_dumped();
        }
        choices.compared(unit)
    }

    /// StableHLO is still compiled, for the same device.
    fn show_as_dumped(&mut self) {
        self.backend = self.backend_with(|backend| {
            backend.default_device = backend.device().clone();
            backend.chosen_device = None;
        });
    }
}

fn has_several(input: &HloInput) -> bool {
    input.units.iter().filter(|unit| !unit.is_small).nth(1).is_some()
}

fn no_module_of(function: &str) -> String {
    format!("the other dump has no module of `{function}`")
}
