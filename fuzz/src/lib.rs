//! Drives tfx as a script does, with no engine.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use clap::Parser;
use tempfile::TempDir;
use tfx::cli::{Cli, Command};
use tfx::console::driver::Console;
use tfx::console::script;
use tfx::startup::{Startup, Subject};
use tfx_model::{Model, OpenOptions};
use tfx_session::{Origin, RunMode};
use tfx_shapes::{Inference, Settings, Subgraph, constant_inputs};

/// With these, tfx finds no program to start, and downloads nothing.
const ISOLATED: [&str; 6] = [
    "--engine=absent",
    "--plugin=cuda=absent",
    "--plugin=pjrt-cpu=absent",
    "--python=absent/absent",
    "--offline",
    "--no-cache",
];

static SCRATCH: LazyLock<TempDir> = LazyLock::new(|| TempDir::with_prefix("tfx-fuzz").unwrap());

pub fn scratch(name: &str) -> PathBuf {
    SCRATCH.path().join(name)
}

pub fn file_of(bytes: &[u8]) -> PathBuf {
    fs::write(scratch("input"), bytes).unwrap();
    scratch("input")
}

pub fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../samples").join(name)
}

/// A copy of a sample's folder in the scratch folder.
pub fn copy_of(name: &str) -> PathBuf {
    fs::create_dir_all(scratch(name)).unwrap();
    for entry in fs::read_dir(sample(name)).unwrap().flatten() {
        let inner = format!("{name}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            copy_of(&inner);
        } else {
            fs::copy(entry.path(), scratch(&inner)).unwrap();
        }
    }
    scratch(name)
}

/// Whether a word of `text` could name a file outside the current folder.
pub fn leaves_the_folder(text: &str) -> bool {
    let bare = text.replace(['"', '\'', '\\'], "");
    let mut words = bare.split(|c: char| c.is_whitespace() || "@:=,".contains(c));
    bare.contains("..") || words.any(|word| word.starts_with(['/', '~']) || word == "-")
}

/// A whole session is far slower than a parser, so only some inputs get one.
pub fn takes_the_long_way(input: &[u8]) -> bool {
    sum(input).is_multiple_of(8)
}

/// Most changes of length break a binary format, so choices go by this.
pub fn sum(input: &[u8]) -> usize {
    input.iter().map(|&byte| usize::from(byte)).sum()
}

pub fn infer(file: &Path) {
    let Ok(model) = Model::open(file, &OpenOptions::default()) else { return };
    for (index, function) in model.functions.iter().enumerate() {
        if let Ok(subgraph) = Subgraph::new(&model, function, &Settings::default(), &BTreeMap::new(), &[]) {
            Inference::new(&model, index, subgraph.input_infos());
            constant_inputs(&model, function, &subgraph);
        }
    }
}

/// An error is a fine outcome. A panic, a hang or a vast allocation is a finding.
pub fn explore<'a>(path: &Path, input: &[u8], lines: impl IntoIterator<Item = &'a str>) {
    let as_json = (sum(input) / 8).is_multiple_of(2);
    let arguments =
        ["tfx", "info", path.to_str().unwrap()].into_iter().chain(ISOLATED).chain(as_json.then_some("--json"));
    let Command::Info { target } = Cli::parse_from(arguments).command else { unreachable!() };
    let Ok(startup) = Startup::new(&target, Subject::Origin(Origin::of(path)), RunMode::Script, false) else { return };
    let Ok(mut console) = Console::open(&startup) else { return };
    for line in lines {
        let _ = script::run(&mut console, &[line.into()]);
    }
}
