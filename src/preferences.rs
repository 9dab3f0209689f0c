//! The settings file. An option or an environment variable wins over it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use bytesize::ByteSize;
use serde::{Deserialize, Deserializer, de};
use tfx_compile::Device;
use tfx_model::read_small_file;
use tfx_views::theme::Theme;

use crate::places;

static LOADED: OnceLock<Preferences> = OnceLock::new();

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preferences {
    theme: Theme,
    #[serde(deserialize_with = "device")]
    pub device: Device,
    pub engine: Option<PathBuf>,
    pub python: Option<PathBuf>,
    #[serde(deserialize_with = "size")]
    pub cache_size: Option<ByteSize>,
}

pub fn load() -> Result<()> {
    let Some(path) = places::settings() else { return Ok(()) };
    let preferences = read(&path).with_context(|| format!("cannot use the settings in {}", path.display()))?;
    LOADED.get_or_init(|| preferences);
    Ok(())
}

pub fn get() -> &'static Preferences {
    LOADED.get_or_init(Preferences::default)
}

pub fn theme() -> Theme {
    if places::from_environment("NO_COLOR").is_some() { Theme::None } else { get().theme }
}

fn read(path: &Path) -> Result<Preferences> {
    let bytes = match read_small_file(path) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Vec::new(),
        outcome => outcome?,
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let preferences: Preferences = toml::from_str(&text).map_err(|error| {
        let line = error.span().map_or(0, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        anyhow!("line {}: {}", line + 1, error.message())
    })?;
    let [engine, python] = [&preferences.engine, &preferences.python].map(|path| path.as_deref().map(beside_settings));
    Ok(Preferences { engine, python, ..preferences })
}

/// A path in the file means the same wherever tfx is started.
fn beside_settings(path: &Path) -> PathBuf {
    places::settings().unwrap_or_default().with_file_name("").join(places::expand_home(&path.to_string_lossy()))
}

fn device<'de, D: Deserializer<'de>>(text: D) -> Result<Device, D::Error> {
    let name = String::deserialize(text)?;
    let file = name.strip_prefix("cuda:").map(|file| beside_settings(Path::new(file))).filter(|file| file.is_file());
    file.map_or(name, |file| format!("cuda:{}", file.display())).parse().map_err(de::Error::custom)
}

fn size<'de, D: Deserializer<'de>>(text: D) -> Result<Option<ByteSize>, D::Error> {
    let size = String::deserialize(text).ok().filter(|text| text.ends_with(char::is_alphabetic));
    let size = size.and_then(|text| text.parse().ok());
    size.map(Some).ok_or_else(|| de::Error::custom(r#"write a size with its unit, such as "10 GB""#))
}
