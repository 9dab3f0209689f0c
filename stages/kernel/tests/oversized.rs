//! Object files in which many parts name the same bytes.

use tfx_kernel::{Error, disassemble};

fn little_endian(fields: &[(usize, usize)]) -> Vec<u8> {
    fields.iter().flat_map(|&(bytes, value)| value.to_le_bytes().into_iter().take(bytes)).collect()
}

/// Each function is one `ret`, and all have the same name.
fn object_file(functions: usize, name_bytes: usize) -> Vec<u8> {
    let symbol = |at| little_endian(&[(4, 1), (2, 0x12), (2, 1), (8, at), (8, 1)]);
    let symbols = [vec![0; 24], (0..functions).flat_map(symbol).collect()].concat();
    let names = [vec![0], vec![b'n'; name_bytes], vec![0]].concat();
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend(little_endian(&[
        (2, 1),
        (2, 62),
        (4, 1),
        (8, 0),
        (8, 0),
        (8, 64),
        (4, 0),
        (6, 64),
        (2, 64),
        (2, 4),
        (2, 3),
    ]));
    file.extend([0; 64]);
    let mut contents = Vec::new();
    for (kind, bytes, link, entry) in [(1, vec![0xc3; 8 * functions], 0, 0), (2, symbols, 3, 24), (3, names, 0, 0)] {
        let place = [(8, 5 * 64 + contents.len()), (8, bytes.len())];
        file.extend(little_endian(&[
            (4, 0),
            (4, kind),
            (8, 6),
            (8, 0),
            place[0],
            place[1],
            (8, link),
            (8, 1),
            (8, entry),
        ]));
        contents.extend(bytes);
    }
    [file, contents].concat()
}

#[test]
fn a_small_file_cannot_stand_for_a_vast_listing() {
    let functions = disassemble(&object_file(1000, 100)).unwrap();
    assert_eq!((functions.len(), functions[999].lines[0].trim()), (1000, "3e7  ret"));
    assert!(matches!(disassemble(&object_file(1000, 10_000)), Err(Error::TooLarge)));
}
