//! Files that people mistake for a TensorFlow graph, and what to do with each.

use std::path::Path;

use crate::OpenError;

const CHECKPOINT: OpenError = OpenError::Foreign {
    what: "a checkpoint, which holds weights but no graph",
    advice: "Open the SavedModel or the .meta file that goes with it",
};

/// The last bytes of a checkpoint's index.
pub const INDEX_MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

pub fn by_bytes(head: &[u8], tail: &[u8]) -> Option<OpenError> {
    let holds = |needle: &[u8]| head.windows(needle.len()).any(|window| window == needle);
    let (what, advice) = match head {
        [b'P', b'K', 3, 4, ..] if holds(b"data.pkl") => ("a PyTorch model", "tfx reads TensorFlow models"),
        [b'P', b'K', 3, 4, ..] => ("a zip archive", "Unpack it, and open the model inside"),
        [0x1f, 0x8b, ..] => ("compressed with gzip", "Unpack it, and open the model inside"),
        _ if tail.ends_with(&INDEX_MAGIC) => return Some(CHECKPOINT),
        // A SavedModel begins with the same field, but its version is 1.
        [0x08, 3..=31, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a, ..] => {
            ("an ONNX model", "Open the TensorFlow model that it came from, or convert it with onnx2tf")
        }
        _ => return None,
    };
    Some(OpenError::Foreign { what, advice })
}

pub fn by_text(text: &str) -> Option<OpenError> {
    let (what, advice) = match text.trim_start() {
        text if text.starts_with("version https://git-lfs") => {
            ("a Git LFS pointer, not the model itself", "Fetch the model with `git lfs pull`")
        }
        text if text.starts_with("model_checkpoint_path") => return Some(CHECKPOINT),
        text if text.get(..14).is_some_and(|start| start.eq_ignore_ascii_case("<!doctype html")) => {
            ("a web page", "Download the model's raw file")
        }
        _ => return None,
    };
    Some(OpenError::Foreign { what, advice })
}

/// A script or a checkpoint's data has no mark of its own, and a checkpoint's prefix is no file at all.
pub fn by_name(path: &Path) -> Option<OpenError> {
    if path.extension().is_some_and(|extension| extension == "py") && path.is_file() {
        let advice = "tfx runs a script only when it follows `--`, as in `tfx explore -- python train.py`";
        return Some(OpenError::Foreign { what: "a Python script", advice });
    }
    let is_data = path.extension().is_some_and(|extension| extension.to_string_lossy().starts_with("data-"));
    let has_index = [path.with_added_extension("index"), path.join("checkpoint"), path.join("variables.index")]
        .iter()
        .any(|file| file.is_file());
    (is_data && path.exists() || has_index).then_some(CHECKPOINT)
}
