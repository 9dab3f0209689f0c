//! Runs the examples of the README and the manual.

use std::fs::{self, File};
use std::path::Path;

use crate::support::pty::Pty;
use crate::support::{BINARY, Home, sample};

/// The blocks of one kind, less their fences.
fn blocks(kind: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
    let text: String = pages.chain([root.join("README.md")]).map(|page| fs::read_to_string(page).unwrap()).collect();
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(kind)).map(Into::into).collect()
}

/// In a `console` block, `$ ` leads a command. The lines after it are in its output, where `…` stands for anything.
/// It exits with 0, unless it ends with the comment `# exits with 1`.
#[test]
fn each_example_prints_what_the_docs_show() {
    let mut home = Home::with_plugins();
    std::os::unix::fs::symlink(sample(""), home.path("samples")).unwrap();
    let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
    home.env.push(("PATH", path.into()));
    let text = format!("\n{}", blocks("console\n").concat());
    let examples: Vec<&str> = text.split("\n$ ").skip(1).collect();
    assert!(examples.len() > 10);
    for example in examples {
        let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
        let output = home.process("sh", &["-c", &format!("exec 2>&1; {command}")]).output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        let status = i32::from(command.ends_with("# exits with 1"));
        assert_eq!(output.status.code(), Some(status), "{command}\n{printed}");
        let mut rest = printed.as_str();
        for part in shown.split(['\n', '…']).map(str::trim).filter(|part| !part.is_empty()) {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} from {command}\n{printed}")).1;
        }
    }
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
