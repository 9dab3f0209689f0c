//! Why the converter takes no function, and what to do about it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tfx_ir::{Diagnostic, Hint, Kind, Suggestion};

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Refusal {
    /// Those that only the Flex delegate can run.
    pub flex_ops: Vec<Refused>,
    /// Those that not even Flex has.
    pub custom_ops: Vec<Refused>,
    /// In the words of TensorFlow, where it names no op.
    pub cause: Option<String>,
    #[serde(skip)]
    pub(crate) open_dims: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Refused {
    pub op: String,
    pub nodes: Vec<String>,
}

impl Refusal {
    pub fn explain(&self, function: &str) -> Diagnostic {
        let kinds = [("the Flex delegate", &self.flex_ops), ("a custom op", &self.custom_ops)];
        let needs = kinds.into_iter().filter(|(_, ops)| !ops.is_empty());
        let needs =
            needs.map(|(what, ops)| format!("it needs {what} for {}", ops.iter().map(|each| &each.op).join(", ")));
        let reasons = needs.chain(self.cause.clone()).join(", and ");
        Diagnostic::new(Kind::Finding, format!("`{function}` cannot be converted: {reasons}"))
            .with_hint(self.next_step())
    }

    pub fn next_step(&self) -> Hint {
        let has_lists = self.flex_ops.iter().any(|each| each.op.starts_with("TensorList"));
        if has_lists && !self.open_dims.is_empty() {
            let sizes = self.open_dims.iter().map(|name| Suggestion::option("dim", format!("{name}=1")));
            let places = self.open_dims.iter().map(|_| "{}").join(" ");
            return Hint::new(
                format!("A loop's lists need no Flex once their shapes are fixed, as with {places}"),
                sizes,
            );
        }
        let cuts = [Suggestion::option("output", "NODE"), Suggestion::option("input", "NODE=SHAPE")];
        let advice = "Write that part with other ops, or leave it out with {} or {}";
        match self.flex_ops.is_empty() {
            true => Hint::new(advice, cuts),
            false => {
                let flex = "For an app that links Flex, convert in Python with `tf.lite.OpsSet.SELECT_TF_OPS`";
                Hint::new(format!("{advice}. {flex}"), cuts)
            }
        }
    }
}
