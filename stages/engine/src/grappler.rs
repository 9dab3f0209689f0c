//! Has Grappler optimize a function.

use tfx_proto::worker::Compile;

use crate::api::Api;

pub fn optimize(_: &'static Api, _: &Compile) -> Result<(), String> {
    Err("this is still to be written".into())
}
