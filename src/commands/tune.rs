//! `:tune`.

mod report;

use anyhow::{Result, anyhow, ensure};
use clap::Parser;
use tfx_search::tune::{self as search, Search, settings};

use crate::commands::command::Call;
use crate::commands::context::Context;
use crate::commands::job::{Job, Order};
use crate::commands::report::Report;
use crate::commands::run;

/// In the cache. It is all that is left of a search that is cancelled.
const REPORT_SO_FAR: &str = "last-tune.json";

/// What `tfx tune` takes besides the program.
#[derive(Clone, clap::Args)]
pub struct TuneOptions {
    /// Flags of your own, which are tried together; may be repeated
    #[arg(long = "try", value_name = "FLAGS", allow_hyphen_values = true)]
    tried: Vec<String>,
    /// Try only your own flags
    #[arg(long)]
    only: bool,
    /// How often each setting runs before the leader is chosen
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u16).range(2..=1000))]
    rounds: u16,
    /// How far a result may move, as a share of its size; `inf` accepts any
    #[arg(long, value_name = "SHARE", default_value_t = 1e-4)]
    tolerance: f64,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct Typed {
    #[command(flatten)]
    options: TuneOptions,
}

impl TuneOptions {
    pub fn job(self) -> Job {
        Job::new("running tune", Order::Blocking, move |context| self.tune(context))
    }

    fn tune(&self, context: &Context) -> Result<Report> {
        ensure!(self.tolerance >= 0.0, "a tolerance is 0 or more. Name one such as `--tolerance 1e-4`");
        let settings = settings::to_try(&context.choices.backend.xla_flags, &self.tried, self.only)?;
        run::begin(context)?;
        context.if_outdated("the tuning stopped, since the model or its settings changed");
        let cache = context.engine().ask(context.task, |compiler, _| Ok(compiler.cache().cloned()))?;
        let keep = |search: &Search| {
            if let Some((cache, json)) = cache.as_ref().zip(serde_json::to_vec(&report::as_json(search)).ok()) {
                // A full disk is no reason to give up the search.
                let _ = cache.keep_report(REPORT_SO_FAR, &json);
            }
        };
        let search = search::run(context.task, &context.target(), settings, self.rounds, self.tolerance, &keep)?;
        context.report(|| report::page(context, &search), || report::as_json(&search))
    }
}

pub fn tune(context: &mut Context, call: &Call) -> Result<Report> {
    // XLA's flags need no `--try` before them.
    let words = call.arguments.iter().filter(|word| *word != "--try");
    let words = words.map(|word| if word.starts_with("--xla") { format!("--try={word}") } else { word.clone() });
    let typed = Typed::try_parse_from(words).map_err(|error| {
        let text = error.to_string();
        let cause = text.strip_prefix("error: ").and_then(|text| text.lines().next());
        anyhow!(
            "{}. Name flags that start with `--xla`, and any of `--only`, `--rounds N` and `--tolerance SHARE`",
            cause.unwrap_or("`:tune` has no such option")
        )
    })?;
    typed.options.tune(context)
}
