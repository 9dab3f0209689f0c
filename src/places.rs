//! Where tfx keeps and finds things.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};
use etcetera::{BaseStrategy, choose_base_strategy};
use itertools::Itertools;
use tfx_compile::engine::{Search, Store};

pub fn from_environment(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

fn base() -> Result<impl BaseStrategy> {
    choose_base_strategy().context("there is no home folder. Set TFX_CACHE_DIR and TFX_ENGINE_DIR")
}

pub fn cache() -> Result<PathBuf> {
    from_environment("TFX_CACHE_DIR").map_or_else(|| Ok(base()?.cache_dir().join("tfx")), Ok)
}

pub fn engines() -> Result<Search> {
    let store = from_environment("TFX_ENGINE_DIR")
        .map_or_else(|| base().map(|base| base.data_dir().join("tfx/engines")), Ok)?;
    Ok(Search { given: None, plugins: Vec::new(), environments: python_environments(), store: Store(store) })
}

/// The active ones, then the one that tfx is installed in.
pub fn python_environments() -> Vec<PathBuf> {
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(from_environment);
    let own = env::current_exe().ok().and_then(|binary| Some(binary.ancestors().nth(2)?.to_owned()));
    let is_environment = |prefix: &PathBuf| ["pyvenv.cfg", "conda-meta"].iter().any(|mark| prefix.join(mark).exists());
    active.chain(own.filter(is_environment)).unique().collect()
}

pub fn settings() -> Option<PathBuf> {
    from_environment("TFX_SETTINGS").or_else(|| Some(base().ok()?.config_dir().join("tfx/settings.toml")))
}

pub fn history() -> Option<PathBuf> {
    let base = base().ok()?;
    Some(base.state_dir().unwrap_or_else(|| base.data_dir()).join("tfx/history"))
}

pub fn own_binary() -> Result<PathBuf> {
    // This name still works after an upgrade has replaced the file.
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        env::current_exe().context("cannot find tfx's own binary")
    }
}

/// For a path that no shell has seen.
pub fn expand_home(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(env::home_dir()).map_or(path.into(), |(rest, home)| home.join(rest))
}
