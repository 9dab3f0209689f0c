//! Why LiteRT did not run a model, in words, and what to do next.

use itertools::Itertools;
use tfx_ir::text::{elide, printable};
use tfx_ir::{Diagnostic, Hint, Suggestion};
use tfx_model::some_of;
use tfx_proto::worker::{PROFILER_FULL, RUN_FAILED};
use tfx_tflite::{Model, Op};

use crate::Error;
use crate::worker::AFTER_A_CRASH;

const LONGEST_CAUSE: usize = 300;

pub struct Failure {
    /// What a call returned, or else the crash or the timeout.
    pub error: Result<String, Error>,
    /// What LiteRT logged.
    pub complaints: Vec<String>,
    /// How many runs ended before it, if any was asked for.
    pub calls: Option<usize>,
    pub is_resized: bool,
}

impl Failure {
    pub fn is_timeout(&self) -> bool {
        matches!(self.error, Err(Error::TimedOut(_)))
    }

    /// In LiteRT's own words, where it had any.
    pub fn cause(&self) -> String {
        let complaints = self.complaints.iter().filter(|words| !words.is_empty()).unique().take(2);
        let said = complaints.map(|words| words.trim_end_matches('.')).join(". ");
        let cause = match &self.error {
            Err(Error::TimedOut(limit)) => format!("it was stopped after {limit:?}"),
            Err(crash) => crash.to_string().trim_end_matches(AFTER_A_CRASH).into(),
            Ok(_) if let Some(op) = self.stub() => format!("there is no built-in kernel for the custom op `{op}`"),
            Ok(error) if said.is_empty() => error.trim_start_matches(RUN_FAILED).into(),
            Ok(_) => said,
        };
        elide(&printable(&cause), LONGEST_CAUSE).into()
    }

    /// LiteRT knows a few custom ops by name alone, and leaves them to a delegate.
    pub fn stub(&self) -> Option<&str> {
        let mut after = self.complaints.iter().skip_while(|words| !words.starts_with("Stub operation invoked"));
        after.find_map(|words| Some(words.split_once('(')?.1.split_once(") failed")?.0))
    }

    /// For a model that XNNPACK has run.
    pub fn explain_built_in(&self, model: &Model) -> Error {
        if self.is_timeout() || self.error.as_ref().is_ok_and(|error| error == PROFILER_FULL) {
            return self.explain(model);
        }
        let message = format!("only the built-in kernels time each op, and {}", self.cause_in_built_in());
        let hint = Hint::new("XNNPACK runs the model, so {} can time it as a whole", [Suggestion::Subcommand("run")]);
        Error::BadInput(Diagnostic::from(message).with_hint(hint))
    }

    fn cause_in_built_in(&self) -> String {
        if self.stub().is_some() { self.cause() } else { format!("they failed: {}", self.cause()) }
    }

    pub fn explain(&self, model: &Model) -> Error {
        let says = |mark: &str| self.complaints.iter().any(|words| words.contains(mark));
        let codes = |is_meant: fn(&Op) -> bool| {
            let ops = model.subgraphs.iter().flat_map(|subgraph| &subgraph.ops).filter(|op| is_meant(op));
            ops.map(|op| printable(op.flex_op().unwrap_or(&op.code)).into_owned()).unique().collect_vec()
        };
        let (flex, loops) = (codes(|op| op.flex_op().is_some()), codes(|op| op.code.ends_with("WHILE")));
        let mut custom = codes(|op| op.is_custom);
        custom.retain(|code| says(code));
        let variables = model.subgraphs.iter().flat_map(|each| &each.tensors).filter(|each| each.is_variable).count();
        let (value, timeout) = (|| Suggestion::option("value", "NAME=VALUE"), "allow more time with `--timeout SECS`");
        let plain = |advice: &str| Hint::new(advice, []);
        let (message, hint) = match &self.error {
            Err(Error::TimedOut(limit)) if self.calls == Some(0) && !loops.is_empty() => (
                format!("the first run had not ended after {limit:?}, so a loop may be endless on these inputs"),
                Hint::new(format!("Give inputs that end it with {{}}, or {timeout}"), [value()]),
            ),
            Err(Error::TimedOut(limit)) => {
                (format!("LiteRT was stopped after {limit:?}"), plain("Allow more with `--timeout SECS`"))
            }
            Ok(error) if error == PROFILER_FULL => (
                "one run has more ops than LiteRT's profiler can hold".into(),
                Hint::new("Give its loops fewer turns with {}", [value()]),
            ),
            Ok(_) if !flex.is_empty() && (says("Flex") || says("Select TensorFlow op")) => (
                format!("the model needs the Flex delegate for {}, and LiteRT's library has none", some_of(&flex)),
                plain("Run it in a program that links that delegate, or convert it without `SELECT_TF_OPS`"),
            ),
            Ok(_) if says("allocation_type == kTfLiteArenaRw") && says("for output") => (
                "a result's size is known only during the run, and LiteRT's C API cannot hand such a result over"
                    .into(),
                plain("Run it with `tf.lite.Interpreter`, or pad the result to a fixed size"),
            ),
            Ok(_) if !custom.is_empty() && (says("unresolved custom op") || self.stub().is_some()) => (
                format!("LiteRT has no kernel for the custom op {}", some_of(&custom)),
                plain("Run the model in the program that registers it, or convert it with built-in ops alone"),
            ),
            Ok(_) if variables > 0 && says("ariable") => (
                "the model keeps its state in variable tensors, which LiteRT's C API refuses".into(),
                plain("Run it with `tf.lite.Interpreter`, or convert it with its state as inputs and outputs"),
            ),
            Ok(error) if error.starts_with(RUN_FAILED) => (
                format!("LiteRT's run failed on these inputs: {}", self.cause()),
                Hint::new("Give others with {}", [value()]),
            ),
            _ if self.is_resized => (
                format!("LiteRT cannot set the model up at these sizes: {}", self.cause()),
                Hint::new("Give others with {}", [Suggestion::option("input", "NAME=SHAPE")]),
            ),
            _ => (
                format!("LiteRT {}: {}", if self.error.is_ok() { "refuses the model" } else { "failed" }, self.cause()),
                plain("Convert it again with a current converter, or run it in the runtime that it was made for"),
            ),
        };
        Error::BadInput(Diagnostic::from(message).with_hint(hint))
    }
}
