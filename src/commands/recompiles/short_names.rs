//! The names under which the UI lists modules, such as `jit_step#2`.

use std::collections::HashMap;

use tfx_hlo::DumpedModule;
use tfx_session::HloInput;

pub struct ShortNames<'i>(HashMap<&'i str, &'i str>);

impl<'i> ShortNames<'i> {
    pub fn new(input: &'i HloInput) -> Self {
        Self(input.units().iter().map(|unit| (unit.name.as_str(), unit.short_name.as_str())).collect())
    }

    pub fn of(&self, module: &'i DumpedModule) -> &'i str {
        self.0.get(module.name.as_str()).copied().unwrap_or(&module.name)
    }

    /// Such as `#2`.
    pub fn number(&self, module: &'i DumpedModule) -> &'i str {
        let name = self.of(module);
        &name[name.rfind('#').unwrap_or(0)..]
    }
}
