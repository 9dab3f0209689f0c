//! Runs the examples of the README and the manual.

use std::fs;
use std::path::Path;

use crate::support::{BINARY, Home, sample};

/// The blocks of one kind, less their fences.
fn blocks(kind: &str) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
    let text: String = pages.chain([root.join("README.md")]).map(|page| fs::read_to_string(page).unwrap()).collect();
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(kind)).map(Into::into).collect()
}

/// In a `console` block, `$ ` leads a command. The lines after it are in its output, where `…` stands for anything.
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
        assert!(matches!(output.status.code(), Some(0 | 1)), "{command}\n{printed}");
        let mut rest = printed.as_str();
        for part in shown.split(['\n', '…']).map(str::trim).filter(|part| !part.is_empty()) {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} from {command}\n{printed}")).1;
        }
    }
}

#[test]
fn the_example_of_settings_is_taken() {
    let home = Home::without_engine();
    let [example] = &blocks("toml\n")[..] else { panic!("the docs have one example of settings") };
    home.write("settings.toml", example);
    home.run(&["info", &sample("mlp.pb")]).ok();
}
