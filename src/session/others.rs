//! Compiles of something else than what is open, to hold it against.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tfx_compile::{Compilation, Compiler, Error, Input, Job, Plan, TaskContext};
use tfx_shapes::{Subgraph, call_site};

use super::{Opened, Session};

/// For [`Session::inquire`].
pub type Work = Box<dyn FnOnce(&mut Compiler, TaskContext) -> Result<Compilation, Error> + Send>;

impl Session {
    /// The function of the same name in another file, under the same settings.
    pub fn compile_counterpart(&self, other: &Opened) -> Result<Work> {
        let (model, name) = (&other.model, &self.function().name);
        if let Some(dump) = &other.dump {
            let function = self.stored().map_or(name.as_str(), |module| module.function());
            let module = match self.dump.as_ref().filter(|_| self.stored().is_some()) {
                Some(ours) => ours.partner(self.function, dump),
                None => dump.find_function(function),
            }
            .map(|index| &dump.modules[index])
            .with_context(|| format!("the other dump has no module of `{function}`"))?;
            if !module.has(tfx_hlo::Artifact::Text) && !module.has(tfx_hlo::Artifact::OptimizedText) {
                let job = self.job_from(Input::Module(module.clone()));
                return Ok(Box::new(move |compiler, watcher| compiler.run(&job, watcher)));
            }
            let compilation = Compilation::stored(module);
            return Ok(Box::new(move |_, _| Ok(compilation)));
        }
        let named = model.find_function(name).or_else(|_| model.find_function(tfx_model::Function::stem(name)));
        let function = if self.is_function_chosen && self.dump.is_none() {
            named.map_err(|error| anyhow!(error))?
        } else {
            model.default_function()
        };
        let passed = call_site(model, function, |_| Default::default());
        let cut = Subgraph::new(model, &model.functions[function], &self.settings(), &self.dims, &passed)
            .map_err(|error| anyhow!(error))?;
        let plan = Arc::new(Plan::new(model, &model.functions[function], &cut)?);
        let job = self.job_from(Input::Plan(plan));
        Ok(Box::new(move |compiler, watcher| compiler.run(&job, watcher)))
    }

    /// `name` as another device, or another module of the open dump, if it is one.
    pub fn compile_elsewhere(&self, name: &str) -> Result<Option<Work>> {
        if name == "cpu" || name.starts_with("cuda:") || name.starts_with("tpu:") {
            let job = Job { device: name.parse().map_err(|error| anyhow!("{error}"))?, ..self.job()? };
            return Ok(Some(Box::new(move |compiler, watcher| compiler.run(&job, watcher))));
        }
        let module = self
            .dump
            .as_ref()
            .zip(self.model.find_function(name).ok())
            .map(|(dump, index)| Compilation::stored(&dump.modules[index]));
        Ok(module.map(|compilation| Box::new(move |_: &mut Compiler, _: TaskContext| Ok(compilation)) as Work))
    }
}
