//! Makes a function's gradient with TensorFlow's own rules, most of which exist only in Python.

mod obstacle;

use std::{fs, io};

use itertools::Itertools;
use prost::Message;
use serde::Deserialize;
use serde_json::json;
use tfx_ir::text::count;
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::{Gradient, Model, Source, some_of};
use tfx_proto::tensorflow::GraphDef;
use tfx_shapes::{Settings, Subgraph};

use self::obstacle::Obstacle;
use crate::{Call, Error, Need, Python, Script, Watcher, request};

const SCRIPT: Script = Script {
    modules: &[&[("gradient", include_str!("../scripts/gradient.py"))], request::REPLAY],
    needs: &[Need::TENSORFLOW],
    reason: "needs a Python with TensorFlow, which has the gradient rules",
};

const REQUEST: &str = "function.pb";

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    /// The tensor of each source's gradient, if it has one.
    Made {
        results: Vec<Option<String>>,
        lost_rules: Vec<String>,
        softmaxes: Vec<bool>,
    },
    Obstacle(Obstacle),
}

/// What a gradient is taken with respect to.
struct Sources {
    /// Each one's place among the subgraph's inputs, and its name.
    each: Vec<(usize, String)>,
    noun: &'static str,
    /// Whether they are all float variables, since the file does not say which are trainable.
    is_unmarked: bool,
}

impl Python {
    /// Gives the model with the gradient of the sum of the subgraph's float outputs added to its functions.
    pub fn differentiate(
        &self,
        model: &Model,
        source: usize,
        subgraph: &Subgraph,
        settings: &Settings,
        watcher: Watcher,
    ) -> Result<Model, Diagnostic> {
        let function = &model.functions[source];
        let subject = format!("the gradient of `{}`", function.name);
        let lacks = |what: &str, advice: &str, suggestion| {
            let hint = Hint::new(advice, [suggestion]);
            Diagnostic::from(format!("`{}` has no {what}, so it has no gradient", function.name)).with_hint(hint)
        };
        let outputs = subgraph.outputs.iter().filter(|output| output.dtype.is_float()).collect_vec();
        if outputs.is_empty() {
            return Err(lacks(
                "float output",
                "Choose a float tensor, such as its logits, with {}",
                Suggestion::option("output", "NODE"),
            ));
        }
        let Sources { each: sources, noun, is_unmarked } = sources(model, source, subgraph);
        if sources.is_empty() {
            let cut = Suggestion::option("input", "NODE=SHAPE");
            return Err(lacks("trainable variable and no float input", "Make a float tensor an input with {}", cut));
        }

        let (library, nodes) = request::library(model, function, subgraph, settings, &outputs)?;
        let mut prefix = String::from("grad_");
        while model.functions.iter().any(|function| function.name.starts_with(&prefix)) {
            prefix.push('_');
        }
        let source_nodes = sources.iter().map(|(place, _)| &nodes[*place]).collect_vec();
        let arguments = json!({ "file": REQUEST, "sources": source_nodes, "prefix": prefix });
        let file = Source::of_bytes(&library.encode_to_vec()).map_err(|error| format!("{subject} {error}"))?;
        let call = Call { script: &SCRIPT, arguments, files: &[(REQUEST, &file)], sources: &[] };
        let answer = self.run(&call, watcher, |folder, value| {
            let answer = serde_json::from_value(value).map_err(io::Error::from)?;
            let bytes =
                if matches!(answer, Answer::Made { .. }) { fs::read(folder.join("gradient.pb"))? } else { Vec::new() };
            Ok::<_, Error>((answer, GraphDef::decode(bytes.as_slice()).map_err(io::Error::other)?))
        });
        let (results, lost_rules, softmaxes, graph) = match answer.map_err(|error| error.in_making(&subject))? {
            (Answer::Made { results, lost_rules, softmaxes }, graph) => (results, lost_rules, softmaxes, graph),
            (Answer::Obstacle(obstacle), _) => return Err(obstacle.explain(&function.name, noun)),
        };

        let (mut reached, mut unreached) = (Vec::new(), Vec::new());
        for ((_, name), tensor) in sources.into_iter().zip(results) {
            match tensor {
                Some(tensor) => reached.push((name, tensor)),
                None => unreached.push(name),
            }
        }
        let notes = [
            softmaxes
                .iter()
                .all(|&is_one| is_one)
                .then(|| "A softmax always sums to 1, so the results are zero but for rounding".into()),
            (!unreached.is_empty())
                .then(|| format!("No gradient reaches {}: {}", count(unreached.len(), noun), some_of(&unreached))),
            is_unmarked.then(|| "The file does not say which of them are trainable".into()),
            (!lost_rules.is_empty()).then(|| {
                let nodes = some_of(lost_rules.iter().unique());
                format!("The custom gradient of {nodes} is not used, but that of the ops inside, which may differ")
            }),
        ];
        let gradient = Gradient {
            source,
            index: model.functions.len(),
            of: outputs.iter().map(|output| output.name.clone()).collect(),
            with_respect_to: reached.iter().map(|(name, _)| name.clone()).collect(),
            noun,
            notes: notes.into_iter().flatten().collect(),
        };
        let inputs = subgraph.inputs.iter().zip(nodes).filter(|(input, _)| !input.is_variable);
        let inputs = inputs.map(|(input, node)| (input.name.clone(), node)).collect_vec();
        Ok(model.with_gradient(gradient, graph, [&inputs, &reached]))
    }
}

fn sources(model: &Model, function: usize, subgraph: &Subgraph) -> Sources {
    let trainable = model.trainable(&model.functions[function]);
    let floats = || subgraph.inputs.iter().enumerate().filter(|(_, input)| input.dtype.is_float());
    let variables = floats().filter(|(_, input)| input.is_variable).filter_map(|(place, input)| match &trainable {
        Some(names) => Some((place, names.get(&input.tensor.node)?.clone())),
        None => Some((place, input.name.clone())),
    });
    let mut each = variables.collect_vec();
    if each.is_empty() {
        let inputs = floats().filter(|(_, input)| !input.is_variable).map(|(place, input)| (place, input.name.clone()));
        return Sources { each: inputs.collect(), noun: "float input", is_unmarked: false };
    }
    // Variables that a library function takes can have one name in Python.
    let counts = each.iter().map(|(_, name)| name.clone()).counts();
    for (place, name) in each.iter_mut().filter(|(_, name)| counts[name] > 1 || name.is_empty()) {
        name.clone_from(&subgraph.inputs[*place].name);
    }
    let is_unmarked = trainable.is_none();
    Sources { each, noun: if is_unmarked { "float variable" } else { "trainable variable" }, is_unmarked }
}
