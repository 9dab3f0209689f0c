//! Why a function has no gradient, and what to do about it.

use serde::Deserialize;
use tfx_ir::{Diagnostic, Hint, Suggestion};

#[derive(Deserialize)]
pub struct Obstacle {
    kind: Kind,
    node: String,
    op: String,
    detail: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    NoRule,
    FailedRule,
    NoFlow,
    UnboundedLoop,
    Tf1ControlFlow,
    Unreadable,
}

impl Obstacle {
    /// `noun` is what the gradient is taken with respect to.
    pub fn explain(self, function: &str, noun: &str) -> Diagnostic {
        let Self { kind, node, op, detail } = self;
        let around = |start: &str| {
            let cuts = [Suggestion::option("output", "NODE"), Suggestion::option("input", "NODE=SHAPE")];
            Hint::new(format!("{start} the gradient of the part before it with {{}}, or after it with {{}}"), cuts)
        };
        let (cause, hint) = match kind {
            Kind::NoRule => (
                format!("TensorFlow has no gradient rule for {op}, the op of node `{node}`"),
                around("Wrap its result in `tf.stop_gradient`, or take"),
            ),
            Kind::FailedRule => (format!("one of TensorFlow's rules fails with: {detail}"), around("Take")),
            Kind::NoFlow if node.is_empty() => (
                format!("its float outputs depend on no {noun}"),
                Hint::new("Choose another tensor with {}", [Suggestion::option("output", "NODE")]),
            ),
            Kind::NoFlow => (format!("node `{node}` ({op}) passes none on, so none reaches a {noun}"), around("Take")),
            Kind::UnboundedLoop => (
                format!("the loop `{node}` has no bound, and XLA needs one to keep a value from each iteration"),
                "Pass `maximum_iterations` to its `tf.while_loop`, or begin the body of a Python loop with \
                 `tf.autograph.experimental.set_loop_options(maximum_iterations=N)`, and save the model again"
                    .into(),
            ),
            Kind::Tf1ControlFlow => (
                format!(
                    "node `{node}` ({op}) is not part of a whole TF1 loop or conditional, which tfx cannot differentiate"
                ),
                around("Save the model after `tf.compat.v1.enable_control_flow_v2()`, or take"),
            ),
            Kind::Unreadable => (format!("TensorFlow cannot build node `{node}` ({op}): {detail}"), around("Take")),
        };
        Diagnostic::from(format!("`{function}` has no gradient: {cause}")).with_hint(hint)
    }
}
