//! The layouts of a dump that are hard to get from a real compile. tests/parity/test_dumps.py has the others.

use std::fs;
use std::sync::atomic::AtomicBool;

use itertools::Itertools;
use tempfile::{TempDir, tempdir};
use tfx_hlo::{Dump, Memory, Pipeline};

fn text(opcode: &str) -> String {
    format!("HloModule f\nENTRY main {{\n  x = f32[] parameter(0)\n  ROOT y = f32[] {opcode}(x)\n}}\n")
}

/// From the names of files, each with the opcode at its root or else with its whole text.
fn dump(files: &[(impl AsRef<str>, &str)]) -> (TempDir, Dump) {
    let folder = tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name.as_ref());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, if content.contains(' ') { (*content).into() } else { text(content) }).unwrap();
    }
    let dump = Dump::folder(folder.path()).unwrap();
    (folder, dump)
}

fn passes(dump: &Dump) -> Vec<(String, Option<u64>)> {
    let pipeline = Pipeline::of(&dump.modules[0], &AtomicBool::new(false)).unwrap();
    pipeline.steps.into_iter().filter_map(|step| Some((step.pass?, step.micros))).collect()
}

fn names(dump: &Dump) -> Vec<String> {
    passes(dump).into_iter().map(|(name, _)| name).collect()
}

#[test]
fn files_without_a_name_join_the_module_of_their_number() {
    let times =
        "pass_metadata { pass_name: \"a\" module_changed: true start_timestamp_usec: 10 end_timestamp_usec: 17 }";
    let (_folder, dump) = dump(&[
        ("module_0005.f.9.before_optimizations.txt", "abs"),
        ("module_0005.f.9.0000.main.after_pipeline-start.before_z.txt", "abs"),
        ("module_0005.0001.main.after_a.before_z.txt", "negate"),
        // XLA failed to write the file before this.
        ("module_0005.f.9.0003.main.after_c.before_z.txt", "sine"),
        ("module_0005.metadata.textproto", times),
    ]);
    assert_eq!(dump.modules.iter().map(|module| module.name.as_str()).collect_vec(), ["module_0005.f"]);
    assert_eq!(passes(&dump), [("a".into(), Some(7)), ("unknown".into(), None)]);
}

#[test]
fn a_back_end_can_have_a_dot_in_its_name() {
    let (_folder, dump) = dump(&[
        ("module_0000.M.f.before_optimizations.txt", "abs"),
        ("module_0000.M.f.v1.2_after_optimizations.txt", "abs"),
        ("module_0001.M.g.7.sm_9.0a_gpu_after_optimizations.txt", "abs"),
        ("module_0001.M.g.7.1.ptx", "abs"),
    ]);
    let modules = dump.modules.iter().map(|module| (module.function(), module.files().len())).collect_vec();
    assert_eq!(modules, [("M.f", 2), ("M.g", 2)]);
}

#[test]
fn each_process_has_its_own_modules() {
    let files = ["host_1000", "host_999"].map(|run| (format!("f/{run}/module_0000.f.before_optimizations.txt"), "abs"));
    let (folder, dump) = dump(&files);
    let folders = dump.modules.iter().map(|module| module.folder().unwrap().file_name().unwrap()).collect_vec();
    assert_eq!(folders, ["host_999", "host_1000"]);
    assert_eq!([dump.modules[0].function(), dump.modules[1].function()], ["f"; 2]);
    assert_eq!(Dump::folder(&folder.path().join("f")).unwrap().modules.len(), 2);
}

#[test]
fn a_folder_of_dumps_is_no_dump() {
    let (folder, _) = dump(&[("module_0000.f.before_optimizations.txt", "abs")]);
    fs::create_dir(folder.path().join("old")).unwrap();
    fs::write(folder.path().join("old/module_0001.f.before_optimizations.txt"), text("abs")).unwrap();
    assert_eq!(Dump::folder(folder.path()).unwrap().modules.len(), 1);
}

#[test]
fn only_a_pass_that_is_dumped_on_both_sides_is_blamed() {
    let (_folder, dump) = dump(&[
        ("module_0000.f.before_optimizations.txt", "abs"),
        ("module_0000.f.0000.main.after_a.before_b.txt", "negate"),
        ("module_0000.f.0001.main.after_b.before_c.txt", "sine"),
        ("module_0000.f.cpu_after_optimizations.txt", "cosine"),
    ]);
    assert_eq!(names(&dump), ["unknown", "b", "unknown"]);
}

#[test]
fn the_host_has_its_own_total() {
    let memory = Memory::parse(
        "allocation 0: size 800, color 5, parameter 0, shape |f32[200]| at ShapeIndex {}:
          value: <1 a @5> (size=800,offset=0): f32[200]{0:S(5)}
         allocation 1: size 80, parameter 1:
          value: <2 b @0> (size=80,offset=0): f32[20]{0:S(5)}
         allocation 2: size 16, color 1, preallocated-temp:
          value: <3 c @1> (size=16,offset=0): f32[4]{0:S(1)}
         allocation 3: size 8, maybe-live-out:
          value: <4 t{} @0> (size=8,offset=0): (f32[200]{0:S(5)})",
    );
    assert_eq!((memory.total(), memory.host_bytes, memory.buffers.len()), (24, 880, 2));
}
