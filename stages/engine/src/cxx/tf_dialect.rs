//! TensorFlow's importer into MLIR.

use tfx_proto::worker::Compile;

use crate::api::Api;

pub fn import(_: &'static Api, _: &Compile) -> Result<Vec<u8>, String> {
    Err("this is still to be written".into())
}
