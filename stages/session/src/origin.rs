//! Where a program comes from.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tfx_model::Stamp;
use tfx_record::Live;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// A file or a folder.
    Path(PathBuf),
    Stdin,
    /// The user's own command, which tfx runs and records.
    Command(Arc<Live>),
}

impl Origin {
    /// `-` stands for standard input.
    pub fn of(path: &Path) -> Self {
        if path == Path::new("-") { Self::Stdin } else { Self::Path(path.into()) }
    }

    /// As the user typed it. A command has none.
    pub fn path(&self) -> &Path {
        match self {
            Self::Path(path) => path,
            Self::Stdin => Path::new("-"),
            Self::Command(_) => Path::new(""),
        }
    }

    pub fn live(&self) -> Option<&Arc<Live>> {
        match self {
            Self::Command(live) => Some(live),
            Self::Path(_) | Self::Stdin => None,
        }
    }

    /// Whether it can be read again, and so be watched.
    pub fn can_reload(&self) -> bool {
        *self != Self::Stdin
    }

    pub(crate) fn stamp(&self) -> Option<Stamp> {
        match self {
            Self::Path(path) => Stamp::at(path),
            Self::Stdin | Self::Command(_) => None,
        }
    }

    /// The last part of the path that says which model this is, or the command.
    pub fn short_name(&self) -> String {
        if let Some(live) = self.live() {
            return live.program.short_name();
        }
        let path = std::path::absolute(self.path()).unwrap_or_default();
        let mut parts = path.iter().rev().map(|part| part.to_string_lossy());
        parts.find(|part| !part.starts_with("saved_model.pb")).unwrap_or_default().into()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(f),
            Self::Stdin => f.write_str("standard input"),
            Self::Command(live) => write!(f, "`{}`", live.program.short_name()),
        }
    }
}
