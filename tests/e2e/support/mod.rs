//! A private home for each test, around one shared engine.

pub mod graphs;
pub mod pty;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use assert_cmd::Command;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_tfx");

/// What a user's shell could have set that would change a result.
const AMBIENT: [&str; 9] = [
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "TFX_ENGINE",
    "TFX_PYTHON",
    "TFX_CACHE_SIZE",
    "XLA_FLAGS",
    "TF_XLA_FLAGS",
    "TF_CPP_VMODULE",
    "NO_COLOR",
];

/// The folder of the pinned engine, which the first test installs.
pub static ENGINES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("engines");
    Command::new(BINARY).args(["engine", "install"]).env("TFX_ENGINE_DIR", &folder).assert().success();
    folder
});

pub fn sample(name: &str) -> String {
    format!("{}/samples/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn case(name: &str) -> String {
    format!("{}/tests/cases/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub struct Home {
    folder: TempDir,
    pub env: Vec<(&'static str, PathBuf)>,
}

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Home {
    pub fn new() -> Self {
        let mut home = Self::without_engine();
        home.env.push(("TFX_ENGINE_DIR", ENGINES.clone()));
        home
    }

    /// With LiteRT too.
    pub fn with_plugins() -> Self {
        let home = Self::with_litert();
        ["cuda", "pjrt-cpu"].iter().for_each(|engine| drop(home.run(&["engine", "install", engine]).ok()));
        home
    }

    pub fn with_litert() -> Self {
        let home = Self::new();
        home.run(&["engine", "install", "litert"]).ok();
        home
    }

    pub fn without_engine() -> Self {
        // A space and a quote, since the path goes into XLA_FLAGS.
        let folder = TempDir::with_prefix("tfx \"test ").unwrap();
        let env = [
            ("TFX_CACHE_DIR", "cache"),
            ("TFX_SETTINGS", "settings.toml"),
            ("TFX_ENGINE_DIR", "engines"),
            ("XDG_STATE_HOME", "state"),
        ];
        Self { env: env.map(|(name, child)| (name, folder.path().join(child))).into(), folder }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn fifo(&self, name: &str) {
        assert!(self.process("mkfifo", &[name]).status().unwrap().success());
    }

    /// Copies the files of a sample's folder.
    pub fn copy(&self, name: &str, folder: &str) {
        for file in fs::read_dir(sample(name)).unwrap().map(Result::unwrap) {
            self.write(&format!("{folder}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
    }

    pub fn process(&self, program: impl AsRef<Path>, arguments: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(program.as_ref());
        for name in AMBIENT {
            command.env_remove(name);
        }
        command.args(arguments).envs(self.env.clone()).current_dir(self.folder.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.pipe(arguments, "")
    }

    pub fn pipe(&self, arguments: &[&str], input: impl Into<Vec<u8>>) -> Ran {
        let output = Command::from_std(self.process(BINARY, arguments)).write_stdin(input).output().unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran { status: output.status.code().unwrap(), out: text(&output.stdout), err: text(&output.stderr) }
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.run(&[arguments, &["--json"]].concat()).ok()).unwrap()
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}", self.err);
        self.out
    }

    /// One message that has all of `words`, and no result.
    #[track_caller]
    pub fn fails(self, status: i32, words: &[&str]) {
        assert_eq!((self.status, self.out.as_str()), (status, ""), "{}", self.err);
        let errors: Vec<&str> = self.err.lines().skip_while(|line| !line.starts_with("error: ")).collect();
        assert!(errors.len() == 1 && words.iter().all(|word| errors[0].contains(word)), "{words:?} in {}", self.err);
    }
}
