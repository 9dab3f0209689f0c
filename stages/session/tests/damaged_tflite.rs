//! Cut and corrupted TensorFlow Lite files, through the reader and all that shows their graphs.

use std::fs;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use tfx_ir::{Direction, GraphIr, Query};
use tfx_layout::{Drawing, Folded, Options};
use tfx_session::{Input, Opened, Origin, Poll, ReadOptions, Store, SubgraphsOf, TfliteChanges};

const SAMPLE: &[u8] = include_bytes!("../../../samples/cnn_int8.tflite");

fn open(path: &Path, bytes: &[u8]) -> Result<Opened, String> {
    fs::write(path, bytes).unwrap();
    let opened = Opened::read_quickly(&Origin::of(path), &ReadOptions::default());
    opened.map(Option::unwrap).map_err(|error| error.to_string())
}

fn look_at_all(store: &Store, opened: Opened) {
    let looking = store.spawn("looking", move |task| {
        let Input::Tflite(input) = &*opened.input else { panic!("it is taken for {}", opened.input.description()) };
        assert!(TfliteChanges::in_full(task, [&input.model; 2])?.is_empty());
        let graphs = task.need(&SubgraphsOf::main(input))?;
        graphs.search(&[Query("relu".into())]);
        for node in graphs.wiring(0).nodes().map(|node| graphs.node_ref(0, node)) {
            graphs.details(Some(node));
            graphs.details_as_json(node).unwrap();
            assert!(graphs.neighbours(node, Direction::Operands).iter().all(|&operand| graphs.has(operand)));
        }
        graphs.counterpart(&graphs.provenance(graphs.listed(graphs.start(None))));
        Drawing::new(Folded::new(&graphs.drawable(0), &Options::default()), &AtomicBool::new(false)).unwrap();
        Ok(())
    });
    if let Poll::Failed(error) = looking.wait(None) {
        panic!("{error}");
    }
}

#[test]
fn a_cut_file_is_called_cut() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for length in (8..SAMPLE.len()).step_by(37) {
        let error = open(file.path(), &SAMPLE[..length]).err().unwrap();
        assert!(error.contains("cut short") && error.contains(&format!("the file has {length}")), "{error}");
    }
}

#[test]
fn a_corrupted_file_is_shown_or_is_called_damaged() {
    let (file, store) = (tempfile::NamedTempFile::new().unwrap(), Store::new(|| {}));
    // Most of the file is weights, where a change means nothing. Its tables are mostly small numbers.
    let in_tables: Vec<usize> = (8..SAMPLE.len() - 4).filter(|&at| SAMPLE[at + 2..at + 4] == [0, 0]).collect();
    let mut state = 1u64;
    let mut random = move |below: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % below
    };
    let (mut shown, mut refused) = (0, 0);
    for _ in 0..500 {
        let mut bytes = SAMPLE.to_vec();
        for _ in 0..=random(3) {
            let at = in_tables[random(in_tables.len())];
            match random(4) {
                0 => bytes[at..at + 4].copy_from_slice(&[i32::MAX, -1, i32::MIN][random(3)].to_le_bytes()),
                _ => bytes[at] ^= 1 << random(8),
            }
        }
        match open(file.path(), &bytes) {
            Ok(opened) => {
                look_at_all(&store, opened);
                shown += 1;
            }
            Err(error) => {
                assert!(error.contains("is a TensorFlow Lite model that is") && error.contains("damaged"), "{error}");
                refused += 1;
            }
        }
    }
    assert!(shown > 50 && refused > 50, "{shown} were shown, and {refused} refused");
}
