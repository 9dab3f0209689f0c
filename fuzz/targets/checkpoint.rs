//! A checkpoint's index. The input is one block of it, which gets the checksums that a fuzzer could not guess.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use prost::encoding::encode_varint;
use tfx_model::{Checkpoint, Model, OpenOptions};

const MAGIC: u64 = 0xdb47_7524_8b80_fb57;

static MODEL: LazyLock<Model> =
    LazyLock::new(|| Model::open(&tfx_fuzz::copy_of("cnn"), &OpenOptions::default()).unwrap());

libfuzzer_sys::fuzz_target!(|block: &[u8]| {
    let (main, mut file) = (MODEL.main(), Vec::new());
    let data = append(&mut file, block);
    // One pair with an empty key, no restarts, and no compression.
    let index = append(&mut file, &[&[0, 0, data.len() as u8], &data[..], &[0; 5]].concat());
    let mut footer = [&[0, 0], &index[..]].concat();
    footer.resize(40, 0);
    fs::write(tfx_fuzz::scratch("cnn/variables/variables.index"), [file, footer, MAGIC.to_le_bytes().into()].concat())
        .unwrap();
    let Some(checkpoint) = Checkpoint::of(&MODEL, main) else { return };
    main.iter().for_each(|(id, _)| _ = (checkpoint.shape(id), checkpoint.value(id)));
});

/// Returns the block's handle. Its last byte tells how it is compressed.
fn append(file: &mut Vec<u8>, block: &[u8]) -> Vec<u8> {
    let mut handle = Vec::new();
    encode_varint(file.len() as u64, &mut handle);
    encode_varint(block.len().saturating_sub(1) as u64, &mut handle);
    file.extend(block);
    file.extend(crc32c::crc32c(block).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes());
    handle
}
