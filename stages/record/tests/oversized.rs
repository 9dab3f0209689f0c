//! Recordings whose files are far larger than any run leaves them.

use std::fs::{self, File};
use std::path::Path;

use tfx_record::Recording;

const TERABYTE: u64 = 1 << 40;

fn pad(file: &Path) {
    File::options().write(true).open(file).unwrap().set_len(TERABYTE).unwrap();
}

#[test]
fn a_vast_file_is_not_read_whole() {
    let folder = tempfile::tempdir().unwrap();
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples/recording");
    Recording::open(&sample).unwrap().copy_to(folder.path()).unwrap();

    let process = fs::read_dir(&folder).unwrap().flatten().find(|each| each.path().join("events.jsonl").exists());
    pad(&process.unwrap().path().join("events.jsonl"));
    let modules = Recording::open(folder.path()).unwrap().dump().modules;
    let places = modules.iter().map(|module| module.recorded.as_ref().unwrap().defined_at.as_deref());
    assert_eq!(Vec::from_iter(places), [Some("recur.py:8"); 2]);

    pad(&folder.path().join("recording.json"));
    assert!(Recording::open(folder.path()).unwrap_err().contains("limit of 64 MiB"));
}
