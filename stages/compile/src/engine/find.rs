//! Where engines are looked for, and in which order.

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use super::{CPU, LIBRARY, LITERT, Package, Store};
use crate::Error;

/// The minor versions of TensorFlow 2 whose logs and dumps tfx reads.
const SUPPORTED: RangeInclusive<u32> = 16..=22;
const DISTRIBUTIONS: [&str; 5] = ["tensorflow", "tensorflow_cpu", "tensorflow_cpu_aws", "tf_nightly", "tf_nightly_cpu"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Given,
    Environment,
    Installed,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Engine {
    pub library: PathBuf,
    pub origin: Origin,
    /// As its package states it. A bare library tells its version only once it is loaded.
    pub version: Option<String>,
    package: &'static str,
}

#[derive(Clone, Debug)]
pub struct Search {
    /// The library, or a folder or an environment that holds it.
    pub given: Option<PathBuf>,
    /// By engine, a plugin that the user names.
    pub plugins: Vec<(&'static str, PathBuf)>,
    /// The active virtual and conda environments.
    pub environments: Vec<PathBuf>,
    pub store: Store,
}

impl Search {
    /// All that can be found, the most preferred first.
    pub fn all(&self, package: &Package) -> Result<Vec<Engine>, Error> {
        let mut engines = if package.name == CPU.name { self.tensorflows()? } else { self.plugins(package)? };
        engines.extend(self.store.engine(package));
        Ok(engines)
    }

    fn plugins(&self, package: &Package) -> Result<Vec<Engine>, Error> {
        let given = self.plugins.iter().filter(|(name, _)| *name == package.name).map(|(_, path)| {
            let library = path.canonicalize().map_err(Error::io(format!("find the plugin {}", path.display())))?;
            Ok(Engine::new(package, library, Origin::Given, None))
        });
        let found = self.environments.iter().flat_map(|prefix| site_packages(prefix)).filter_map(|folder| {
            let library = folder.join(package.library).canonicalize().ok()?;
            let version = packaged_version(&folder, &[&package.title.replace('-', "_")]);
            Some(Ok(Engine::new(package, library, Origin::Environment, version)))
        });
        given.chain(found).collect()
    }

    fn tensorflows(&self) -> Result<Vec<Engine>, Error> {
        let mut engines = Vec::new();
        if let Some(path) = &self.given {
            let missing = || {
                Error::NoEngine(format!(
                    "there is no {LIBRARY} at {}, where `--engine`, TFX_ENGINE or the settings file points. Name that file, or an environment that has TensorFlow",
                    path.display()
                ))
            };
            engines.push(Engine::at(path, Origin::Given).ok_or_else(missing)?);
        }
        engines.extend(self.environments.iter().filter_map(|prefix| Engine::at(prefix, Origin::Environment)));
        Ok(engines)
    }

    pub fn best(&self, package: &Package) -> Result<Option<Engine>, Error> {
        Ok(self.all(package)?.into_iter().find(Engine::is_usable))
    }
}

impl Engine {
    pub(super) fn new(package: &Package, library: PathBuf, origin: Origin, version: Option<String>) -> Self {
        Self { library, origin, version, package: package.name }
    }

    fn at(path: &Path, origin: Origin) -> Option<Self> {
        let site_packages: Vec<PathBuf> = site_packages(path).collect();
        let packages = site_packages.iter().map(PathBuf::as_path).chain([path]).map(|folder| folder.join("tensorflow"));
        let folders = packages.chain([path.into(), path.join("lib")]);
        let library = folders.map(|folder| folder.join(LIBRARY)).chain([path.into()]).find(|file| file.is_file())?;
        let library = std::path::absolute(library).ok()?;
        let version = library
            .ancestors()
            .nth(2)
            .into_iter()
            .chain(site_packages.iter().map(PathBuf::as_path))
            .find_map(|folder| packaged_version(folder, &DISTRIBUTIONS));
        Some(Self::new(&CPU, library, origin, version))
    }

    /// One that the user names is always tried.
    pub fn is_usable(&self) -> bool {
        match self.package {
            _ if self.origin == Origin::Given => true,
            name if name == CPU.name => self.minor().is_some_and(|minor| SUPPORTED.contains(&minor)),
            // Its C functions change their arguments between versions.
            name if name == LITERT.name => self.version.as_deref() == Some(LITERT.version),
            _ => true,
        }
    }

    /// Whether the worker may call its C++ functions.
    pub(crate) fn has_tested_exports(&self) -> bool {
        self.version.as_deref() == Some(tfx_proto::worker::CXX_VERSION)
    }

    /// The 22 of TensorFlow 2.22.
    pub(crate) fn minor(&self) -> Option<u32> {
        self.version.as_ref()?.strip_prefix("2.")?.split('.').next()?.parse().ok()
    }

    /// Changes whenever the library does, or one that is loaded with it.
    pub(crate) fn identity(&self, op_libraries: &[PathBuf]) -> String {
        let stamp = |file| (file, fs::metadata(file).ok().map(|metadata| (metadata.len(), metadata.modified().ok())));
        format!("{:?} {:?}", self.version, op_libraries.iter().chain([&self.library]).map(stamp).collect::<Vec<_>>())
    }
}

fn site_packages(prefix: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    children(&prefix.join("lib")).map(|python| python.join("site-packages"))
}

fn packaged_version(site_packages: &Path, distributions: &[&str]) -> Option<String> {
    children(site_packages).find_map(|path| {
        let (name, version) = path.file_name()?.to_str()?.strip_suffix(".dist-info")?.split_once('-')?;
        distributions.contains(&name).then(|| version.to_owned())
    })
}

pub(super) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
