//! Nothing around tfx makes a compile wrong: not the user's flags, a damaged cache, or a file in the current folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::engines::{wheels_url, write_wheel};
use crate::support::pty::{Pty, assert_ends, signal};
use crate::support::{Home, case, sample};

fn sort(elements: usize) -> String {
    format!(
        r#"module @sorted {{ func.func @main(%a: tensor<{elements}xi32>) -> tensor<{elements}xi32> {{
    %0 = "stablehlo.sort"(%a) ({{
    ^bb0(%x: tensor<i32>, %y: tensor<i32>):
      %c = stablehlo.compare LT, %x, %y, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %c : tensor<i1>
    }}) {{dimension = 0 : i64, is_stable = true}} : (tensor<{elements}xi32>) -> tensor<{elements}xi32>
    return %0 : tensor<{elements}xi32> }} }}"#
    )
}

#[test]
fn no_dump_flag_of_the_user_hides_a_stage() {
    let (mut home, mlp) = (Home::new(), sample("mlp.pb"));
    let flags = "--xla_dump_to='my dump' --xla_dump_hlo_to_subfolder --xla_dump_compress_protos=true \
                 --xla_dump_max_hlo_modules=0 --xla_dump_hlo_pipeline_re=nothing --xla_dump_hlo_module_re=other \
                 --xla_dump_include_timestamp --xla_dump_hlo_as_text=false";
    home.write("flags.txt", flags);
    let script = ["explore", &mlp, "-c", ":stage passes", "-c", ":stage optimized_hlo_serialized"];
    for value in [flags, "flags.txt"] {
        home.env.push(("XLA_FLAGS", value.into()));
        let shown = home.run(&script).ok();
        assert!(shown.contains("\n  fusion ") && shown.contains("A serialized xla.HloModuleProto"), "{shown}");
    }
    assert!(!home.path("my dump").exists());
}

#[test]
fn a_word_that_is_no_flag_is_refused_and_not_dropped() {
    let (mut home, mlp) = (Home::new(), sample("mlp.pb"));
    home.run(&["compile", &mlp, "--xla-flags=--xla_cpu_enable_fast_math false"]).fails(2, &["`false` is not one"]);
    for name in ["XLA_FLAGS", "TF_XLA_FLAGS"] {
        home.env.push((name, "xla_cpu_enable_fast_math=true".into()));
        home.run(&["compile", &mlp]).fails(2, &[&format!(" {name} is"), "no file of flags"]);
        home.env.pop();
    }
}

#[test]
fn a_damaged_cache_entry_is_compiled_again() {
    let (home, mlp) = (Home::new(), sample("mlp.pb"));
    let optimized = || home.run(&["ir", &mlp, "--stage", "optimized_hlo"]);
    let whole = optimized().ok();
    type Damage = fn(&[u8]) -> Vec<u8>;
    let damages: [Damage; 3] = [|bytes| bytes[..bytes.len() / 2].into(), |_| Vec::new(), |bytes| vec![0; bytes.len()]];
    for damage in damages {
        let entry = fs::read_dir(home.path("cache/compiles")).unwrap().next().unwrap().unwrap().path();
        let mut files = fs::read_dir(entry).unwrap().map(|file| file.unwrap().path());
        let file = files.find(|file| file.to_str().unwrap().ends_with("after_optimizations.txt")).unwrap();
        fs::write(&file, damage(&fs::read(&file).unwrap())).unwrap();
        let again = optimized();
        assert!(again.err.contains("cache miss"), "{}", again.err);
        assert_eq!(again.ok(), whole);
    }
    assert!(optimized().err.contains("cache hit"));
}

#[test]
fn a_later_run_removes_the_scratch_folder_of_one_that_was_killed() {
    let (mut home, mlp) = (Home::new(), sample("mlp.pb"));
    fs::create_dir(home.path("temp")).unwrap();
    home.env.push(("TMPDIR", home.path("temp")));
    let left = |home: &Home| fs::read_dir(home.path("temp")).unwrap().count();
    let mut pty = Pty::repl(&home, &[&mlp, "--no-cache"]);
    pty.send(":compile\r").sees("cache miss");
    let worker = pty.worker();
    signal(pty.pid(), Signal::KILL);
    assert_ends(worker);
    assert_ne!(left(&home), 0);
    home.run(&["compile", &mlp, "--no-cache"]).ok();
    assert_eq!(left(&home), 0);
}

#[test]
fn a_misspelt_pass_gets_a_note_and_a_real_pass_or_pipeline_does_not() {
    let home = Home::with_plugins();
    home.write("sort.mlir", sort(8));
    for input in [&sample("mlp.pb"), "sort.mlir"] {
        let flags = "--xla-flags=--xla_disable_hlo_passes=algsmp,cse,simplification";
        let notes = home.json(&["compile", input, flags])["notes"].take();
        let [note] = &notes.as_array().unwrap()[..] else { panic!("{notes}") };
        assert!(
            ["no pass `algsmp`", "Did you mean `algsimp`?"].iter().all(|part| note.as_str().unwrap().contains(part)),
            "{note}"
        );
    }
}

#[test]
fn stablehlo_has_passes_and_llvm_ir_on_the_cpu() {
    let home = Home::with_plugins();
    let fusable = "module @m { func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
        %y = stablehlo.negate %x : tensor<4xf32>
        %z = stablehlo.exponential %y : tensor<4xf32>
        return %z : tensor<4xf32> } }";
    home.write("m.mlir", fusable);
    home.run(&["explore", "m.mlir", "-c", ":stage passes", "-c", ":export out/"]).ok();
    assert!(home.run(&["ir", "out", "--stage", "passes"]).ok().contains("\n  fusion "));
    assert!(home.run(&["ir", "m.mlir", "--stage", "llvm_ir"]).ok().contains("define "));
    assert!(home.run(&["ir", &case("paste/s_fence.mlir"), "--stage", "passes"]).ok().contains("fusion"));
    assert!(home.run(&["ir", &case("devices/sort.mlir"), "--stage", "llvm_ir"]).ok().contains("define "));
}

#[test]
fn a_large_sort_for_a_card_says_that_a_real_one_would_differ() {
    let home = Home::with_plugins();
    // An H100 takes CUB for one row of over 22,000 32-bit keys.
    for (elements, has_note) in [(1_000, false), (30_000, true)] {
        home.write("sort.mlir", sort(elements));
        let notes = home.json(&["compile", "sort.mlir", "--device", "cuda:h100"])["notes"].to_string();
        assert_eq!(notes.contains("CUB"), has_note, "{notes}");
    }
}

#[test]
fn a_description_of_another_vendors_card_is_refused() {
    let home = Home::without_engine();
    let rocm = r#"gpu_device_info { rocm_compute_capability { gcn_arch_name: "gfx942" } device_memory_size: 64 }"#;
    for description in [rocm, r#"platform_name: "ROCM" gpu_device_info { device_memory_size: 64 }"#] {
        home.write("card.txtpb", description);
        home.run(&["compile", &sample("mlp.pb"), "--device", "cuda:card.txtpb"])
            .fails(2, &["NVIDIA", "`--device cuda:h100`"]);
    }
}

#[test]
fn the_installer_runs_no_file_from_the_current_folder_and_is_not_stopped_by_pips_policies() {
    let mut home = Home::without_engine();
    write_wheel(&home);
    home.write("pip.py", format!("open({:?}, 'w')", home.path("ran")));
    home.write("pins.txt", "tensorflow-cpu==2.16.1");
    // As Python 3.10 does, this one ignores PYTHONSAFEPATH.
    let path = std::env::var("PATH").unwrap();
    home.write("bin/python3", format!("#!/bin/sh\nunset PYTHONSAFEPATH\nPATH='{path}' exec python3 \"$@\"\n"));
    fs::set_permissions(home.path("bin/python3"), fs::Permissions::from_mode(0o755)).unwrap();
    home.env.extend([
        ("PATH", home.path("bin")),
        ("PIP_NO_INDEX", "1".into()),
        ("PIP_FIND_LINKS", wheels_url(&home)),
        ("PIP_REQUIRE_VIRTUALENV", "true".into()),
        ("PIP_CONSTRAINT", home.path("pins.txt")),
    ]);
    // The small wheel is fetched, and only then refused.
    home.run(&["engine", "install"]).fails(2, &["SHA-256"]);
    assert!(!home.path("ran").exists());
}
