//! `tfx engine`.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use bytesize::ByteSize;
use serde_json::json;
use tfx_compile::Error;
use tfx_compile::engine::{CPU, Origin, PACKAGES, Package, Search};
use tfx_views::text::table;
use tfx_views::theme;

use crate::cli::EngineAction;
use crate::console::{Meter, print_lines};
use crate::places;
use crate::signals::{self, Signalled};

pub fn run(action: &EngineAction) -> Result<()> {
    let said = match action {
        EngineAction::List { engine, json } => return list(&engine.search()?, *json),
        EngineAction::Install { kind } => install(kind)?,
        EngineAction::Remove { kind } => match places::engines()?.store.remove(kind)? {
            true => format!("Removed the {}.", described(kind)),
            false => format!("tfx has installed no {} engine.", kind.name),
        },
    };
    Ok(writeln!(io::stdout(), "{said}")?)
}

fn described(package: &Package) -> String {
    format!("{} engine, {} {}", package.name, package.title, package.version)
}

/// Said before anything is fetched.
pub fn announcement(engine: &str) -> String {
    let package = Package::named(engine).unwrap_or(&CPU);
    let [wheel, installed] =
        [package.wheel_bytes(), package.installed_bytes].map(|bytes| ByteSize(bytes).display().si());
    let terms = package.terms.map(|terms| format!(" {terms}.")).unwrap_or_default();
    format!("Installing the {}: {wheel:.0} to download, {installed:.0} on disk.{terms}", described(package))
}

fn install(package: &Package) -> Result<String> {
    let caught = Arc::new(AtomicUsize::new(0));
    for &signal in signals::CAUGHT {
        signal_hook::flag::register_usize(signal, caught.clone(), signal as usize)?;
    }
    let mut meter = Meter::default();
    let outcome = places::engines()?.store.install(package, &mut |progress| {
        meter.installing(progress);
        if caught.load(Ordering::Relaxed) == 0 { Ok(()) } else { Err(Error::Cancelled) }
    });
    match caught.load(Ordering::Relaxed) {
        0 => Ok(format!("The {}, is at {}", described(package), outcome?.library.display())),
        signal => Err(Signalled(signal as i32).into()),
    }
}

fn list(search: &Search, as_json: bool) -> Result<()> {
    let mut engines = Vec::new();
    for package in PACKAGES {
        let best = search.best(package)?;
        engines
            .extend(search.all(package)?.into_iter().map(|engine| (package, best.as_ref() == Some(&engine), engine)));
    }
    if as_json {
        let each = engines.iter().map(|(package, is_active, engine)| {
            json!({
                "kind": package.name, "version": engine.version, "origin": engine.origin, "library": engine.library.to_string_lossy(),
                "supported": engine.is_usable(), "active": is_active,
            })
        });
        return Ok(writeln!(io::stdout(), "{}", json!({ "engines": each.collect::<Vec<_>>() }))?);
    }
    let rows = engines.iter().map(|(package, is_active, engine)| {
        let status = match engine.is_usable() {
            _ if *is_active => "in use",
            true => "not in use",
            false => "passed over: not 2.16 to 2.22",
        };
        let origin = match engine.origin {
            Origin::Given => "named by you",
            Origin::Environment => "active environment",
            Origin::Installed => "installed by tfx",
        };
        let version = format!("{} {}", package.title, engine.version.as_deref().unwrap_or("(version not stated)"));
        [package.name.into(), version, origin.into(), status.into(), engine.library.display().to_string()]
    });
    let mut lines =
        table([theme::PLAIN, theme::STRONG, theme::PLAIN, theme::ACCENT, theme::FAINT].map(|style| ('<', style)), rows);
    if search.best(&CPU)?.is_none() {
        let size = ByteSize(CPU.wheel_bytes()).display().si();
        lines.push(
            format!(
                "There is no TensorFlow to use. `tfx engine install`, or the first compile, fetches one ({size:.0})."
            )
            .into(),
        );
    }
    Ok(print_lines(lines)?)
}
