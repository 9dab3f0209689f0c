//! A subgraph with its weights in it, as constants.

use std::sync::Arc;

use itertools::Itertools;
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{Checkpoint, Function, Model, Value, some_of};
use tfx_proto::tensorflow::attr_value::Value as Attr;
use tfx_proto::tensorflow::{FunctionDefLibrary, NodeDef};
use tfx_shapes::{Input, Settings, Subgraph};

use crate::Error;
use crate::request::{self, STORED, attr};

/// An input of the converted file, and the name of its node.
pub type Fed<'a> = (&'a Input, String);

pub fn library<'a>(
    model: &Model,
    function: &Function,
    subgraph: &'a Subgraph,
) -> Result<(FunctionDefLibrary, Vec<Fed<'a>>), Diagnostic> {
    let name = &function.name;
    let refuse = |message: String, advice: &str, option, argument: &str| {
        Err(Diagnostic::from(message).with_hint(Hint::new(advice, [Suggestion::option(option, argument)])))
    };
    if subgraph.outputs.is_empty() {
        return refuse(format!("`{name}` has no output to convert"), "Choose one with {}", "output", "NODE");
    }
    if subgraph.updates_variables {
        let message = format!("`{name}` updates variables, and tfx converts with the weights frozen");
        return refuse(message, "Choose a function that only reads them, with {}", "fn", "NAME");
    }
    let outputs = subgraph.outputs.iter().collect_vec();
    let (mut library, _) = request::library(model, function, subgraph, &Settings::default(), &outputs)?;
    for node in library.function.iter_mut().flat_map(|function| &mut function.node_def) {
        node.attr.remove(STORED);
        model.restore(node).map_err(|error| Error::from(error).about(format!("`{name}`")))?;
    }

    let checkpoint = Checkpoint::through_calls(model, function);
    let (mut fed, mut unsaved) = (Vec::new(), Vec::new());
    let nodes = library.function.last_mut().into_iter().flat_map(|entry| &mut entry.node_def);
    for (input, node) in subgraph.inputs.iter().zip(nodes) {
        let shape = subgraph.given_shape(input);
        if input.is_variable {
            let given = input.value.clone().map(Arc::unwrap_or_clone);
            match given.or_else(|| checkpoint.as_ref()?.value(input.tensor.node)) {
                Some(value) => *node = constant(&node.name, &value),
                None => unsaved.push(&input.name),
            }
        } else if shape.0.is_none() {
            let message = format!("the file does not give the shape of `{}`", input.name);
            return refuse(message, "Type it as {}", "input", &format!("{}=1,8", input.name));
        } else {
            node.attr.retain(|name, _| name == "dtype");
            node.attr.insert("shape".into(), attr(Attr::Shape(shape.to_proto().into())));
            fed.push((input, node.name.clone()));
        }
    }
    if let Some(first) = unsaved.first() {
        let message = format!("no checkpoint has a value for {}, so `{name}` cannot be converted", some_of(&unsaved));
        let advice = "Choose a signature of a model that has its checkpoint, or give each value as {}";
        return refuse(message, advice, "value", &format!("{first}=@FILE.npy"));
    }
    Ok((library, fed))
}

pub fn constant(name: &str, value: &Value) -> NodeDef {
    let attrs = [("dtype", Attr::Type(value.dtype.number())), ("value", Attr::Tensor(value.to_proto().into()))];
    let attr = attrs.into_iter().map(|(name, value)| (name.into(), attr(value))).collect();
    NodeDef { name: name.into(), op: "Const".into(), attr, ..NodeDef::default() }
}
