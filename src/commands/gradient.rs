//! `:grad`, which turns a function into its gradient.

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use tfx_ir::text::count;
use tfx_model::{Gradient, some_of};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::report::Report;

#[derive(Serialize)]
struct GradientJson<'a> {
    function: &'a str,
    gradient: Option<&'a Gradient>,
}

pub fn grad(context: &mut Context, call: &Call) -> Result<Report> {
    let is_on = context.choices.gradient().is_some();
    let wanted = call.switch(is_on)?;
    if wanted != is_on {
        let choices = &context.choices;
        let changed = if wanted { choices.with_gradient(context.task)? } else { choices.without_gradient() };
        context.change_choices(move |choices| choices.take_function_from(&changed));
    }
    let (function, gradient) = (&context.choices.unit().name, context.choices.gradient());
    let message = gradient.map_or(format!("this is {function} itself"), describe);
    context.note(message, GradientJson { function, gradient })
}

/// Says of what it is the gradient, and with respect to what.
pub fn describe(Gradient { of, with_respect_to, noun, notes, .. }: &Gradient) -> String {
    let sources = match &with_respect_to[..] {
        [only] => format!("the {noun} `{only}`"),
        all => count(all.len(), noun),
    };
    let sentence = format!("this is the gradient of the sum of {}, with respect to {sources}", some_of(of));
    [&sentence].into_iter().chain(notes).join(". ")
}
