//! The graphs that TensorFlow's own passes dump. 2.16 writes them as text, whatever it is asked for.

use std::fs;
use std::path::{Path, PathBuf};

use prost::Message;
use tfx_proto::tensorflow::GraphDef;

/// The first of that name. Later ones have a number added.
pub fn file(folder: &Path, name: &str) -> Option<PathBuf> {
    ["pb", "pbtxt"].into_iter().map(|extension| folder.join(name).with_extension(extension)).find(|file| file.exists())
}

pub fn read(folder: &Path, name: &str) -> Option<GraphDef> {
    let file = file(folder, name)?;
    if file.extension()? == "pb" {
        return GraphDef::decode(fs::read(file).ok()?.as_slice()).ok();
    }
    Some(tfx_proto::text::parse("tensorflow.GraphDef", &fs::read_to_string(file).ok()?).ok()?.message)
}
