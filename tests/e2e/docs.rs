//! Tries the manual's example of settings. tests/parity/test_docs.py runs its commands, since some need JAX.

use std::fs::{self, File};
use std::path::Path;

use crate::support::pty::Pty;
use crate::support::{Home, sample};

/// The blocks of one kind, less their fences.
fn blocks(kind: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
    let text: String = pages.chain([root.join("README.md")]).map(|page| fs::read_to_string(page).unwrap()).collect();
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(kind)).map(Into::into).collect()
}

#[test]
fn the_example_of_settings_is_taken() {
    let (mut home, mlp) = (Home::without_engine(), sample("mlp.pb"));
    let [example] = &blocks("toml\n")[..] else { panic!("the docs have one example of settings") };
    home.write("settings.toml", example);
    home.env.push(("HOME", home.path("")));

    // The folder that the example names is the only engine in this home.
    let installed = Home::new().json(&["engine", "list"])["engines"][0].take();
    let library = Path::new(installed["library"].as_str().unwrap());
    fs::create_dir(home.path("venvs")).unwrap();
    std::os::unix::fs::symlink(library.parent().unwrap(), home.path("venvs/serving")).unwrap();
    let engine = home.json(&["engine", "list"])["engines"][0].take();
    assert!(engine["origin"] == "given" && engine["active"] == true, "{engine}");

    let mut pty = Pty::start(&home, (100, 24), &["explore", &mlp, "--offline"]);
    pty.sees("· cuda:h100").sees("q quit");
    // The light theme's colour for a key.
    assert_eq!(pty.parser.screen().cell(23, 1).unwrap().fgcolor(), vt100::Color::Idx(23));
    pty.send("q").exits(0);

    // Two entries of 6 GB, as sparse files. One fits in 10 GB, and none in the default of 2 GB.
    let entries = ["a", "b"].map(|digit| home.path("cache/compiles").join(digit.repeat(64)));
    for entry in &entries {
        fs::create_dir_all(entry).unwrap();
        File::create(entry.join("large")).unwrap().set_len(6_000_000_000).unwrap();
    }
    home.run(&["compile", &mlp, "--device", "cpu", "--offline"]).ok();
    assert_eq!(entries.iter().filter(|entry| entry.exists()).count(), 1);
}
