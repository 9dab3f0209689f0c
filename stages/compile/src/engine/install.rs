//! Installs an engine from a pinned wheel, which the user's own pip fetches.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::find::children;
use super::{CPU, Engine, Origin, Package, Wheel};
use crate::{Error, platform};

const POLL: Duration = Duration::from_millis(100);
const STAGING_PREFIX: &str = ".staging";

/// TensorFlow has one build for each Python, and its checksum is that of this one.
const WHEEL_TAGS: [&str; 3] =
    ["--python-version=3.11", "--platform=manylinux_2_27_x86_64", "--platform=manylinux2010_x86_64"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Installing {
    pub engine: &'static str,
    pub step: &'static str,
    pub bytes: u64,
    pub total: u64,
}

/// Takes progress. An error from it stops the install.
type Report<'a> = &'a mut dyn FnMut(Installing) -> Result<(), Error>;

/// The folder of tfx's own engines. An engine is in it whole or not at all.
#[derive(Clone, Debug)]
pub struct Store(pub PathBuf);

impl Store {
    fn folder(&self, package: &Package) -> PathBuf {
        self.0.join(format!("{}-{}", package.name, package.version))
    }

    pub fn engine(&self, package: &Package) -> Option<Engine> {
        let folder = std::path::absolute(self.folder(package)).ok()?;
        let mut members = package.wheels.iter().flat_map(|wheel| wheel.members);
        let engine =
            Engine::new(package, folder.join(package.library), Origin::Installed, Some(package.version.into()));
        members.all(|member| folder.join(member).is_file()).then_some(engine)
    }

    /// Does nothing if the engine is there, or comes to be there while this waits for another install.
    pub fn install(&self, package: &Package, report: Report) -> Result<Engine, Error> {
        if (OS, ARCH) != ("linux", "x86_64") {
            return Err(Error::NoEngine(format!(
                "tfx has no engine for {OS} on {ARCH}. Install {} in a virtual environment and activate it{}",
                if package.name == CPU.name { "TensorFlow 2.16 to 2.22" } else { package.title },
                package.other_way()
            )));
        }
        let _lock = self.lock(package, report)?;
        if let Some(engine) = self.engine(package) {
            return Ok(engine);
        }
        let staging = self.staging()?;
        let unpacked = staging.path().join("unpacked");
        let progress = |step, total| Installing { engine: package.name, step, bytes: 0, total };
        let mut unpacking = progress("unpacking", package.installed_bytes);
        for wheel in package.wheels {
            let folder = staging.path().join(wheel.sha256);
            fs::create_dir(&folder).map_err(self.unwritable())?;
            let file = download(package, wheel, &folder, progress("downloading", wheel.bytes), report)?;
            verify(wheel, &file, progress("checking", wheel.bytes), report)?;
            unpack(wheel, &file, &unpacked, &mut unpacking, report)?;
        }
        let _ = fs::remove_dir_all(self.folder(package));
        fs::rename(unpacked, self.folder(package)).map_err(self.unwritable())?;
        self.engine(package).ok_or_else(|| Error::NoEngine("the engine was removed as it was installed".into()))
    }

    /// Tells whether there was anything to remove.
    pub fn remove(&self, package: &Package) -> Result<bool, Error> {
        if !self.folder(package).exists() {
            return Ok(false);
        }
        let _lock = self.lock(package, &mut |_| Ok(()))?;
        let staging = self.staging()?;
        fs::rename(self.folder(package), staging.path().join("removed")).map_err(self.unwritable())?;
        Ok(true)
    }

    fn lock(&self, package: &Package, report: Report) -> Result<File, Error> {
        fs::create_dir_all(&self.0).map_err(self.unwritable())?;
        let file = File::create(self.0.join(".lock")).map_err(self.unwritable())?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::Error(error)) => return Err(self.unwritable()(error)),
                Err(TryLockError::WouldBlock) => report(Installing {
                    engine: package.name,
                    step: "waiting for another install",
                    bytes: 0,
                    total: 0,
                })?,
            }
            thread::sleep(POLL);
        }
    }

    /// Needs the lock, since it clears what a killed install left.
    fn staging(&self) -> Result<tempfile::TempDir, Error> {
        let is_staging =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(STAGING_PREFIX));
        for path in children(&self.0).filter(is_staging) {
            drop(fs::remove_dir_all(path));
        }
        tempfile::TempDir::with_prefix_in(STAGING_PREFIX, &self.0).map_err(self.unwritable())
    }

    fn unwritable(&self) -> impl FnOnce(io::Error) -> Error {
        Error::io(format!("write to {} (TFX_ENGINE_DIR moves the engines)", self.0.display()))
    }
}

/// It runs in `folder`, since Python would otherwise run a `pip.py` that lies beside the user's model.
fn pip(folder: &Path) -> Option<Command> {
    let ways: [&[&str]; 4] = [&["python3", "-m", "pip"], &["pip3"], &["pip"], &["python", "-m", "pip"]];
    let command = |words: &[&str]| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // These policies are about the user's environments, and tfx installs into none.
        command.current_dir(folder).env("PIP_REQUIRE_VIRTUALENV", "false").env("PIP_CONSTRAINT", "/dev/null");
        command
    };
    let working =
        ways.into_iter().find(|words| command(words).arg("--version").status().is_ok_and(|status| status.success()));
    working.map(command)
}

fn download(
    package: &Package,
    wheel: &Wheel,
    staging: &Path,
    start: Installing,
    report: Report,
) -> Result<PathBuf, Error> {
    let progress = |bytes: u64| Installing { bytes: bytes.min(wheel.bytes), ..start };
    report(progress(0))?;
    let log = staging.join("pip.log");
    let other_way = package.other_way();
    let mut pip = pip(staging).ok_or_else(|| {
        Error::NoEngine(format!(
            "tfx fetches its engine with pip, and finds none. Install pip (`apt install python3-pip`){other_way}"
        ))
    })?;
    // pip may be behind a wrapper script, so it is the group that a cancel ends.
    let mut pip = platform::in_own_group(&mut pip)
        .args([
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
            "--no-cache-dir",
            "--no-input",
            "--disable-pip-version-check",
        ])
        .args(WHEEL_TAGS)
        .arg("--dest")
        .args([staging.as_os_str(), wheel.requirement.as_ref()])
        // With pip's partial file in here, its size is the progress.
        .env("TMPDIR", staging)
        .stderr(File::create(&log).map_err(Error::io("write pip's log"))?)
        .spawn()
        .map_err(Error::io("start pip"))?;
    while pip.try_wait().map_err(Error::io("wait for pip"))?.is_none() {
        thread::sleep(POLL);
        if let Err(error) = report(progress(largest_file(staging))) {
            platform::kill_group(&mut pip);
            return Err(error);
        }
    }
    let succeeded = pip.wait().is_ok_and(|status| status.success());
    children(staging).find(|path| succeeded && path.extension().is_some_and(|extension| extension == "whl")).ok_or_else(
        || {
            let log = fs::read_to_string(log).unwrap_or_default();
            let cause = log
                .lines()
                .rfind(|line| !line.trim().is_empty())
                .unwrap_or("it gave no reason, as when the disk is full");
            Error::NoEngine(format!(
                "pip could not fetch {} ({cause}). Check pip's network and mirror settings{other_way}",
                wheel.requirement
            ))
        },
    )
}

fn largest_file(folder: &Path) -> u64 {
    let size = |path: PathBuf| {
        if path.is_dir() { largest_file(&path) } else { path.metadata().map_or(0, |metadata| metadata.len()) }
    };
    children(folder).map(size).max().unwrap_or(0)
}

fn verify(wheel: &Wheel, file: &Path, mut progress: Installing, report: Report) -> Result<(), Error> {
    let mut hasher = Sha256::new();
    let file = File::open(file).map_err(Error::io("read the wheel"))?;
    in_chunks(file, &mut progress, report, |chunk| {
        hasher.update(chunk);
        Ok(())
    })?;
    let found = hex::encode(hasher.finalize());
    if found != wheel.sha256 {
        return Err(Error::NoEngine(format!(
            "the wheel that pip fetched has the SHA-256 {found}, not {}, so nothing was installed. Check pip's mirror",
            wheel.sha256
        )));
    }
    Ok(())
}

fn unpack(wheel: &Wheel, file: &Path, folder: &Path, progress: &mut Installing, report: Report) -> Result<(), Error> {
    let failed = |error| Error::io("unpack the engine")(error);
    let mut archive = zip::ZipArchive::new(File::open(file).map_err(failed)?).map_err(|error| failed(error.into()))?;
    for name in wheel.members {
        let member = archive.by_name(&format!("{}{name}", wheel.root)).map_err(|error| failed(error.into()))?;
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder)).map_err(failed)?;
        // XLA runs `ptxas`.
        let mut file = platform::create_executable(&path).map_err(failed)?;
        in_chunks(member, progress, report, |chunk| file.write_all(chunk))?;
        file.sync_all().map_err(failed)?;
    }
    Ok(())
}

fn in_chunks(
    mut source: impl Read,
    progress: &mut Installing,
    report: Report,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<(), Error> {
    const CHUNK: u64 = 8 << 20;
    let mut chunk = Vec::new();
    loop {
        chunk.clear();
        let copied = source.by_ref().take(CHUNK).read_to_end(&mut chunk).and_then(|_| take(&chunk));
        copied.map_err(Error::io(format!("finish {} the engine", progress.step)))?;
        if chunk.is_empty() {
            return Ok(());
        }
        progress.bytes += chunk.len() as u64;
        report(*progress)?;
    }
}
