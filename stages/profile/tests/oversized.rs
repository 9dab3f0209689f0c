//! Profiles that claim much, or that use one part many times.

use std::io::{Seek, Write};

use prost::encoding::{WireType, encode_key, encode_varint, uint64};
use tfx_profile::{Error, HOST, Profile};

fn head(number: u32, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode_key(number, WireType::LengthDelimited, &mut bytes);
    encode_varint(length, &mut bytes);
    bytes
}

fn field(number: u32, parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    [head(number, contents.len() as u64), contents].concat()
}

fn integer(number: u32, value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    uint64::encode(number, &value, &mut bytes);
    bytes
}

#[test]
fn a_long_name_is_not_copied_whole_for_each_module() {
    let name = "n".repeat(100_000);
    let named =
        |number, key, name: &str| field(number, &[&integer(1, key), &field(2, &[&field(2, &[name.as_bytes()])])]);
    let stat = |key, kind, value| field(4, &[&integer(1, key), &integer(kind, value)]);
    let event = |module| field(4, &[&integer(1, 1), &integer(3, 1000), &stat(1, 7, 3), &stat(2, 3, module)]);
    let line = field(3, &[&(0..10).flat_map(event).collect::<Vec<_>>()]);
    let names = [named(4, 1, &name), named(5, 1, "hlo_op"), named(5, 2, "program_id"), named(5, 3, &name)];
    let file = field(1, &[&field(2, &[HOST.as_bytes()]), &line, &names.concat()]);

    let modules = Profile::from_bytes(&file).unwrap().modules;
    let kept = modules.iter().flat_map(|module| module.times.as_ref().unwrap().by_instruction.keys());
    assert_eq!(Vec::from_iter(kept.map(String::len)), [4096; 10]);
}

#[test]
fn a_part_past_the_limit_is_refused_before_it_is_read() {
    let (length, mut file) = (1 << 40, tempfile::tempfile().unwrap());
    let part = head(5, length);
    file.write_all(&[head(1, part.len() as u64 + length), part].concat()).unwrap();
    let start = file.stream_position().unwrap();
    file.set_len(start + length).unwrap();
    assert!(matches!(Profile::read(file), Err(Error::TooLarge)));
}
