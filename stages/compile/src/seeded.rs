//! The values that a run gives a module of which the user has said nothing.

use tfx_hlo::{Artifact, DumpedModule};
use tfx_model::Value;

use crate::{Error, ModulePlan, Trial};

/// One for each parameter of a module of HLO text.
pub fn seeded_inputs(text: &str) -> Result<Vec<Value>, Error> {
    let Trial { random, contents, .. } =
        Trial::of_module(ModulePlan::plain(&DumpedModule::of_text(Artifact::Text, text))?)?;
    let values = random.into_iter().zip(contents);
    Ok(values.map(|(argument, bytes)| Value { dtype: argument.dtype, dims: argument.shape, bytes }).collect())
}
