//! Questions to the engine that are no compiles.

use std::sync::{Arc, mpsc};

use anyhow::Result;
use tfx_compile::{Clustering, Compiler, Error, TaskContext};
use tfx_shapes::{Settings, Spec};

use super::compiles::Inquiry;
use super::{Activity, Session};
use crate::report::{Reply, Report};

impl Session {
    /// Runs `work` off this thread, and makes a report of its answer. `label` says what is waited for.
    pub fn inquire<T: Send + 'static>(
        &mut self,
        label: &'static str,
        work: impl FnOnce(&mut Compiler, TaskContext) -> Result<T, Error> + Send + 'static,
        mut then: impl FnMut(&mut Self, T) -> Result<Report> + 'static,
    ) -> Reply {
        let (sender, answers) = mpsc::channel();
        let ticket = self.compiles.runner.start(move |compiler, watcher| {
            let _ = sender.send(work(compiler, watcher));
            None
        });
        let generation = ticket.generation;
        self.compiles.inquiry = Some(Inquiry { label, activity: Activity::Starting, ticket });
        Reply::while_unchanged(self, None, move |session| {
            let inquiry = &mut session.compiles.inquiry;
            if inquiry.as_ref().is_none_or(|inquiry| inquiry.ticket.generation != generation) {
                anyhow::bail!("{label} was cancelled");
            }
            let Ok(answer) = answers.try_recv() else { return Ok(None) };
            *inquiry = None;
            then(session, answer?).map(Some)
        })
    }

    /// Makes functions of the current function's clusters, in place of any earlier ones.
    pub fn adopt_clusters(&mut self, clustering: &Clustering) -> Result<()> {
        let host = &clustering.model.functions[clustering.host];
        let is_there = |name: &String| host.inputs.iter().any(|input| input.name == *name);
        let inputs = self.cut()?.inputs.iter().filter(|input| is_there(&input.name));
        let inputs =
            inputs.filter_map(|input| Some((input.name.clone(), Spec { dtype: None, dims: input.dims.clone()? })));
        let values = self.settings().values.into_iter().filter(|(name, _)| is_there(name));
        let settings = Settings { inputs: inputs.collect(), values: values.collect(), outputs: Vec::new() };
        (self.model, self.clustered) = (Arc::clone(&clustering.model), self.function);
        self.work.retain(|&function, _| function < clustering.host);
        self.compiles.running.take_if(|running| running.function >= clustering.host);
        self.work.entry(clustering.host).or_default().settings = settings;
        Ok(())
    }
}
