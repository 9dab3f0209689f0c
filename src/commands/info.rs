//! `:info`, which each kind of input answers in its own way.

use anyhow::Result;
use serde_json::value::{RawValue, to_raw_value};
use tfx_session::Input;

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;
use crate::commands::{hlo, model_info, tflite};

pub fn info(context: &mut Context, _: &Call) -> Result<Report> {
    describe(context)
}

pub fn describe(context: &Context) -> Result<Report> {
    match context.choices.input() {
        Input::TensorFlow(input) => model_info::report(context, &input.model),
        Input::Hlo(input) => hlo::info::report(context, input),
        Input::Tflite(input) => tflite::info::report(context, input),
    }
}

/// The field `functions` alone.
pub fn functions_as_json(context: &Context) -> Result<Box<RawValue>> {
    Ok(match context.choices.input() {
        Input::TensorFlow(input) => to_raw_value(&model_info::functions(&input.model))?,
        Input::Hlo(input) => to_raw_value(&hlo::info::describe(context, input)?.functions)?,
        Input::Tflite(input) => tflite::info::functions(context, input)?,
    })
}
