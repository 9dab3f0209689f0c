//! Dump folders: their names, their pairs, and their passes when a file is damaged.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use tempfile::{TempDir, tempdir};
use tfx_hlo::{Artifact, Dump, DumpedModule, Pipeline};

static RUNNING: AtomicBool = AtomicBool::new(false);

/// Each pass, with the opcode that it leaves at the root.
const PASSES: [(&str, &str); 4] = [("pipeline-start", "abs"), ("a", "negate"), ("b", "sine"), ("c", "cosine")];

fn text(opcode: &str) -> String {
    format!(
        "HloModule f\n\nunused {{\n  ROOT p = f32[] parameter(0)\n}}\n\n\
         ENTRY main {{\n  x = f32[] parameter(0)\n  ROOT y = f32[] {opcode}(x)\n}}\n"
    )
}

fn write_passes(folder: &Path, passes: &[(&str, &str)]) -> Vec<PathBuf> {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("module_0000.f.before_optimizations.txt"), text("abs")).unwrap();
    let each = passes.iter().enumerate().map(|(number, (pass, opcode))| {
        let path = folder.join(format!("module_0000.f.{number:04}.main.after_{pass}.before_next.txt"));
        fs::write(&path, text(opcode)).unwrap();
        path
    });
    each.collect()
}

fn pipeline(folder: &Path) -> Pipeline {
    Pipeline::of(&DumpedModule::latest(folder), &RUNNING).unwrap()
}

/// The pipeline of a dump in which one pass file holds `content`.
fn damaged(file: usize, content: &str) -> (TempDir, Pipeline) {
    let folder = tempdir().unwrap();
    fs::write(&write_passes(folder.path(), &PASSES)[file], content).unwrap();
    let pipeline = pipeline(folder.path());
    (folder, pipeline)
}

fn names(pipeline: &Pipeline) -> Vec<&str> {
    pipeline.steps.iter().filter_map(|step| step.pass.as_deref()).collect()
}

fn divergence<'p>(old: &'p Pipeline, new: &'p Pipeline) -> Option<&'p str> {
    old.first_divergence(new, &RUNNING)
        .unwrap()
        .map(|step| step.and_then(|step| step.pass.as_deref()).unwrap_or("start"))
}

#[test]
fn a_pass_file_that_stops_anywhere_is_skipped() {
    let whole = text("negate");
    for length in 0..whole.trim_end().len() {
        let (_folder, pipeline) = damaged(1, &whole[..length]);
        assert_eq!(names(&pipeline), ["a or b", "c"], "at {length}");
        assert!(matches!(&pipeline.skipped[..], [one] if one.contains("0001.main.after_a")), "at {length}");
    }
}

#[test]
fn a_step_after_a_skipped_file_starts_from_the_last_whole_one() {
    let (_folder, pipeline) = damaged(1, "ENTRY main {\n  x = f32[] parameter(0)\n");
    assert_eq!(
        pipeline.skipped,
        ["line 2 of module_0000.f.0001.main.after_a.before_next.txt: the text ends inside a computation"]
    );
    let step = pipeline.passes().next().unwrap();
    assert_eq!(pipeline.before(step).unwrap().find("y").unwrap().opcode(), "abs");
    let events = pipeline.history("y", &RUNNING).unwrap();
    assert_eq!(events.iter().map(|event| event.step).collect::<Vec<_>>(), [None, Some(step), Some(step + 1)]);

    assert_eq!(names(&damaged(0, "").1), ["before main or a", "b", "c"]);
    assert_eq!(names(&damaged(3, "").1), ["a", "b"]);
}

#[test]
fn a_skipped_file_is_no_divergence() {
    let other = tempdir().unwrap();
    write_passes(other.path(), &[PASSES[0], PASSES[1], PASSES[2], ("c", "tanh")]);
    let other = pipeline(other.path());
    for (file, expected) in [(0, Some("c")), (1, Some("c")), (2, None), (3, None)] {
        let (_folder, ours) = damaged(file, "");
        assert_eq!([divergence(&ours, &other), divergence(&other, &ours)], [expected; 2], "file {file}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let folder = tempdir().unwrap();
    let files = write_passes(folder.path(), &PASSES);
    let module = DumpedModule::latest(folder.path());
    assert_eq!((module.has_passes(), module.files().len()), (true, 5));
    fs::remove_file(&files[2]).unwrap();
    let error = Pipeline::of(&module, &RUNNING).err().unwrap();
    assert!(error.to_string().starts_with("module_0000.f.0002.main.after_b"), "{error}");
}

#[test]
fn a_cancel_interrupts() {
    let folder = tempdir().unwrap();
    write_passes(folder.path(), &PASSES);
    let pipeline = pipeline(folder.path());
    let cancelled = AtomicBool::new(true);
    let errors = [
        Pipeline::of(&DumpedModule::latest(folder.path()), &cancelled).err(),
        pipeline.history("y", &cancelled).err(),
        pipeline.first_divergence(&pipeline, &cancelled).err(),
    ];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [ErrorKind::Interrupted; 3]);
}

#[test]
fn the_names_of_folders_play_no_part() {
    let root = tempdir().unwrap();
    let cache = root.path().join("xla_compile_cache");
    write_passes(&cache, &PASSES);
    fs::write(cache.join("notes.txt"), "no HLO").unwrap();
    assert_eq!(Dump::folder(&cache).unwrap().modules.len(), 1);

    let is_optimized =
        |path| Dump::file(Path::new(path), text("abs").into()).unwrap().modules[0].has(Artifact::OptimizedText);
    assert!(!is_optimized("after_optimizations/f.txt") && is_optimized("dump/f.after_optimizations.txt"));

    // Only one side ran `extra`, whatever the other's folder is called.
    let [old, new] = ["old.after_extra.dump", "new"].map(|name| root.path().join(name));
    write_passes(&old, &[PASSES[0], PASSES[1]]);
    write_passes(&new, &[PASSES[0], ("extra", "tanh"), PASSES[1]]);
    assert_eq!(divergence(&pipeline(&old), &pipeline(&new)), Some("extra"));
}

#[test]
fn a_module_without_a_pair_still_has_a_partner() {
    let dump = |modules: &[(&str, u32)]| {
        let each = modules
            .iter()
            .map(|(name, size)| format!("HloModule {name}\nENTRY e {{\nROOT x = f32[{size}] parameter(0)\n}}\n"));
        Dump::file(Path::new("f.txt"), each.collect::<String>().into()).unwrap()
    };
    let ours = dump(&[("f", 1), ("f", 2), ("f", 3), ("g", 1)]);
    let theirs = dump(&[("f", 2), ("f", 1), ("h", 1)]);
    assert_eq!(ours.pairs(&theirs)[..3], [[Some(0), Some(1)], [Some(1), Some(0)], [Some(2), None]]);
    assert_eq!([0, 1, 2, 3, 4].map(|index| ours.partner(index, &theirs)), [Some(1), Some(0), Some(1), None, None]);
    assert_eq!(ours.partner(3, &dump(&[("h", 1)])), Some(0));
}
