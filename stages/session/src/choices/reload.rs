//! Carries the user's choices over to a new save of the input, or to a new run of the program.

use std::collections::HashSet;

use tfx_hlo::Artifact;

use super::Choices;
use crate::input::Input;
use crate::opened::Opened;
use crate::store::{Result, Task};

impl Choices {
    /// Keeps the unit and the settings, under the names that a new save gives them. Also says what changed, if that is
    /// worth a message.
    pub fn reloaded(&self, task: &Task, opened: Opened) -> Result<(Self, Option<String>)> {
        if self.gradient().is_some() {
            let (choices, message) = self.without_gradient().carried_over(opened);
            return Ok((choices.with_gradient_like(task, self)?, Some(message)));
        }
        let runs = self.opened.run.as_ref().zip(opened.run.as_ref());
        let Some((shown, new)) = runs.map(|(shown, new)| (shown.number, new.number)) else {
            let (choices, message) = self.without_gradient().carried_over(opened);
            let choices = if choices.input().recording().is_some() { choices.on_main_unit(task)? } else { choices };
            return Ok((choices, Some(message)));
        };
        if new != shown && !self.gives_way_to(&opened) {
            return Ok((self.clone(), None));
        }
        let last_run = if new == shown { self.last_run.clone() } else { Some(self.opened.clone()) };
        let message = (new != shown).then(|| format!("this is run {new}. `:diff` compares it with run {shown}"));
        Ok((Self { last_run, ..self.carried_over(opened).0 }.on_main_unit(task)?, message))
    }

    /// A new run starts with small modules, and may fail. The user stays with the old one until it has more to show.
    fn gives_way_to(&self, new_run: &Opened) -> bool {
        let Some(input) = new_run.input.as_hlo() else { return true };
        let counterpart = new_run.input.counterparts(self.input()).get(self.unit_index()).copied().flatten();
        let has_ended = new_run.input.recording().is_some_and(|recording| recording.ending().is_some());
        let has_own = |input: &Input| input.units().iter().any(|unit| !unit.is_small);
        // Where an edit has renamed the function, the run may never end, and never compile it.
        let known = self.input().units().iter().map(|unit| &unit.lasting_name).collect::<HashSet<_>>();
        counterpart.is_some_and(|unit| input.modules[unit].has(Artifact::OptimizedText))
            || counterpart.is_none()
                && input.units.iter().any(|unit| !unit.is_small && !known.contains(&unit.lasting_name))
            || has_ended && (has_own(&new_run.input) || !has_own(self.input()))
    }

    fn carried_over(&self, opened: Opened) -> (Self, String) {
        let mut message = format!("reloaded {}: {}", opened.name, opened.input.changes_since(self.input()));
        let old_unit = match self.input() {
            Input::TensorFlow(input) => input.source_of(self.unit_index()),
            Input::Hlo(_) | Input::Tflite(_) => self.unit_index(),
        };
        let (mut choices, counterparts) = self.carried_to(opened);
        match counterparts.get(old_unit).copied().flatten() {
            Some(unit) if self.chosen_unit.is_some() => choices.choose_unit(unit),
            Some(unit) => choices.default_unit = unit,
            None => message += &format!(". `{}` is gone", self.input().units()[old_unit].name),
        }
        (choices, message)
    }
}
