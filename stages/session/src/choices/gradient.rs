//! Turns the current function into its gradient, which is one more unit, and back.

use std::sync::Arc;

use tfx_ir::{Diagnostic, Hint, Suggestion, Versioned};
use tfx_model::{Gradient, Model};
use tfx_python::Watcher;
use tfx_shapes::Settings;

use super::Choices;
use crate::analysis::GivenSubgraphOf;
use crate::input::Input;
use crate::input::tensorflow::TensorFlowInput;
use crate::store::{Result, Task};

impl Choices {
    /// The gradient that the current unit is, or is a part of.
    pub fn gradient(&self) -> Option<&Gradient> {
        let Input::TensorFlow(input) = self.input() else { return None };
        input.model.gradient.as_deref().filter(|gradient| input.source_of(self.unit_index()) >= gradient.index)
    }

    /// With the gradient of the current function as the current unit, in place of any earlier one.
    pub fn with_gradient(&self, task: &Task) -> Result<Self> {
        if let Input::Hlo(_) = self.input() {
            let (name, what) = (&self.opened.name, self.input().description());
            let message = format!("a gradient is made of a TensorFlow or Keras model, and {name} is {what}");
            let advice = "Take the gradient in the program that made it, such as with `jax.grad`, and record that";
            return Err(Diagnostic::from(message).with_hint(advice.into()));
        }
        let (input, function) = self.tensorflow("a gradient")?;
        if input.source_of(function.index) != function.index {
            let source = &input.units[input.source_of(function.index)].unambiguous_name;
            let hint = Hint::new("Choose {} first", [Suggestion::option("fn", source)]);
            return Err(Diagnostic::from("a gradient is made of a function, not of its cluster").with_hint(hint));
        }
        let mut choices = self.without_gradient();
        let (_, function) = choices.tensorflow("a gradient")?;
        let subgraph = task.need(&GivenSubgraphOf(function.clone()))?;
        let settings = function.settings();
        let report = &|step: &str| task.set_label(format!("making the gradient ({step})"));
        let watcher = Watcher { cancelled: task.cancelled(), report };
        let python = &self.opened.options.python;
        let model = python.differentiate(&function.model, function.index, &subgraph, &settings, watcher)?;

        let index = function.model.functions.len();
        let settings = fitting(settings, &model, index, &Settings::default());
        choices.replace_model(model, index, index);
        choices.settings.insert(index, Versioned::new(settings));
        Ok(choices)
    }

    /// With the file's own functions alone. The shapes and values that a gradient has been given go to its source.
    pub fn without_gradient(&self) -> Self {
        let mut choices = self.clone();
        let Input::TensorFlow(input) = self.input() else { return choices };
        let Some(&Gradient { source, index, .. }) = input.model.gradient.as_deref() else { return choices };
        let unit = if self.gradient().is_some() { source } else { input.source_of(self.unit_index()) };
        choices.replace_model(input.model.without_gradient(), index, unit);
        if self.gradient().is_some() {
            let settings_of = |unit| self.function_in(input, unit).settings();
            let settings = fitting(settings_of(index), &input.model, source, &settings_of(source));
            choices.settings.insert(source, Versioned::new(settings));
        }
        choices
    }

    /// The gradient of the current function, with the results that `other` has chosen of its own gradient.
    pub(super) fn with_gradient_like(&self, task: &Task, other: &Self) -> Result<Self> {
        let mut choices = self.with_gradient(task)?;
        if let Some(settings) = other.gradient().and_then(|gradient| other.settings.get(&gradient.index)) {
            choices.set_settings(settings.clone());
        }
        Ok(choices)
    }

    /// The first `kept` units are the same in both models.
    fn replace_model(&mut self, model: Model, kept: usize, current: usize) {
        self.opened.input = Arc::new(Input::TensorFlow(TensorFlowInput::new(Versioned::new(model))));
        self.settings.retain(|&unit, _| unit < kept);
        self.default_unit = current;
        self.chosen_unit = self.chosen_unit.map(|_| current);
    }
}

/// The shapes and values that name an input of a function, with the outputs and the cuts of its `own` settings.
fn fitting(mut settings: Settings, model: &Model, index: usize, own: &Settings) -> Settings {
    let function = &model.functions[index];
    let is_input = |name: &String| {
        function.inputs.iter().any(|port| port.name == *name)
            || function.graph.find(name).is_some_and(|id| function.graph[id].is_variable())
            || own.inputs.contains_key(name)
            || own.values.contains_key(name)
    };
    settings.inputs.retain(|name, _| is_input(name));
    settings.values.retain(|name, _| is_input(name));
    Settings { outputs: own.outputs.clone(), ..settings }
}
