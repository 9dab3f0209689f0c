//! What the user has chosen to compile. A change drops all that was made under the old choice.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use tfx_compile::{Device, Error};
use tfx_shapes::{Settings, Subgraph, call_site};

use super::{Made, Session};
use crate::preferences;
use crate::stage::Stage;

impl Session {
    pub fn device(&self) -> Device {
        self.device.as_ref().unwrap_or(&preferences::get().device).clone()
    }

    pub fn chosen_device(&self) -> Option<&Device> {
        self.device.as_ref()
    }

    pub fn set_device(&mut self, device: Option<Device>) {
        self.device = device;
        self.start_over();
        if self.stage == Stage::Ptx && !self.tabs().contains(&Stage::Ptx) {
            self.stage = Stage::OptimizedHlo;
        }
    }

    pub fn cut(&self) -> Result<&Subgraph, Error> {
        self.cut.as_ref().map_err(|message| Error::BadInput(message.clone().into()))
    }

    pub fn settings(&self) -> Settings {
        self.settings_of(self.function)
    }

    pub(super) fn settings_of(&self, function: usize) -> Settings {
        self.work.get(&function).map(|work| work.settings.clone()).unwrap_or_default()
    }

    /// Changes nothing if the settings do not fit the function, unless the present ones do not either.
    pub fn set_settings(&mut self, settings: Settings) -> Result<()> {
        let cut = self.cut_under(self.function, &settings, &self.dims);
        if let (Err(message), Ok(_)) = (&cut, &self.cut) {
            return Err(anyhow!("{message}"));
        }
        self.work.entry(self.function).or_default().settings = settings;
        if self.function == self.clustered {
            // Its clusters have the inputs and outputs that it had.
            self.model = self.model.as_read().clone();
            self.work.retain(|&function, _| function < self.model.functions.len());
        }
        // The functions that this one calls take their shapes from it.
        self.start_over();
        Ok(())
    }

    /// Differs after the user has chosen another model, function or setting. A reload leaves it as it is.
    pub fn choice(&self) -> u64 {
        self.edits
    }

    /// To be called after the user has changed a setting.
    pub fn start_over(&mut self) {
        self.edits += 1;
        self.forget_results();
    }

    pub(super) fn forget_results(&mut self) {
        (self.compiles.running, self.compiles.inquiry) = (None, None);
        self.work.values_mut().for_each(|work| work.made = Made::default());
        self.recut();
    }

    pub(super) fn recut(&mut self) {
        self.view.forget_graph();
        (self.cut, self.inference) = (self.cut_under(self.function, &self.settings(), &self.dims), OnceCell::new());
    }

    pub fn cut_of(&self, function: usize) -> Result<Subgraph, Error> {
        self.cut_under(function, &self.settings_of(function), &self.dims)
            .map_err(|message| Error::BadInput(message.into()))
    }

    pub(super) fn cut_under(
        &self,
        function: usize,
        settings: &Settings,
        dims: &BTreeMap<String, i64>,
    ) -> Result<Subgraph, String> {
        let passed = call_site(&self.model, function, |caller| self.settings_of(caller));
        Subgraph::new(&self.model, &self.model.functions[function], settings, dims, &passed)
            .map_err(|error| error.to_string())
    }
}
