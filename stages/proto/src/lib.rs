//! TensorFlow's and XLA's schemas, and the messages between tfx and its worker.

pub mod bytecode;
pub mod slim;
pub mod text;
pub mod worker;

#[allow(clippy::all, dead_code)]
mod schemas {
    include!(concat!(env!("OUT_DIR"), "/schemas.rs"));
}

pub use schemas::{stream_executor, tensorflow, xla};

/// The largest message that protobuf itself reads or writes.
pub const MAX_MESSAGE_BYTES: u64 = i32::MAX as u64;

/// How deeply messages, and calls between functions, may nest.
pub const MAX_DEPTH: usize = 100;

/// The device type under which TensorFlow registers XLA's kernels for the CPU.
pub const XLA_CPU: &str = "XLA_CPU_JIT";

/// A serialized message less one field. The others stay as they were written, those that tfx does not know included.
pub fn without_field(mut message: &[u8], number: u32) -> Result<Vec<u8>, prost::DecodeError> {
    let mut kept = Vec::with_capacity(message.len());
    while !message.is_empty() {
        let field = message;
        let (tag, wire_type) = prost::encoding::decode_key(&mut message)?;
        prost::encoding::skip_field(wire_type, tag, &mut message, Default::default())?;
        if tag != number {
            kept.extend(&field[..field.len() - message.len()]);
        }
    }
    Ok(kept)
}
