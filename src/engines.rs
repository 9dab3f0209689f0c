//! `tfx engine`.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use bytesize::ByteSize;
use serde::Serialize;
use tfx_compile::Error;
use tfx_compile::engine::{CPU, Origin, PACKAGES, Package, Search};
use tfx_views::text::table;
use tfx_views::theme;

use crate::cli::EngineAction;
use crate::console::meter::Meter;
use crate::console::print;
use crate::places;
use crate::progress::engine_name;
use crate::signals::{self, Signalled};

#[derive(Serialize)]
struct ListJson<'a> {
    engines: Vec<EngineJson<'a>>,
}

#[derive(Serialize)]
struct EngineJson<'a> {
    kind: &'a str,
    version: Option<&'a str>,
    origin: &'a Origin,
    library: String,
    supported: bool,
    active: bool,
}

pub fn run(action: &EngineAction) -> Result<()> {
    let said = match action {
        EngineAction::List { engine, json } => return list(&engine.search()?, *json),
        EngineAction::Install { kind } => install(kind)?,
        EngineAction::Remove { kind } => match places::engines()?.store.remove(kind)? {
            true => format!("Removed the {}.", engine_name(kind)),
            false => format!("tfx has installed no {} engine.", kind.name),
        },
    };
    Ok(writeln!(io::stdout(), "{said}")?)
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
        0 => Ok(format!("The {}, is at {}", engine_name(package), outcome?.library.display())),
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
        let each = engines.iter().map(|(package, is_active, engine)| EngineJson {
            kind: package.name,
            version: engine.version.as_deref(),
            origin: &engine.origin,
            library: engine.library.display().to_string(),
            supported: engine.is_usable(),
            active: *is_active,
        });
        return Ok(writeln!(io::stdout(), "{}", serde_json::to_string(&ListJson { engines: each.collect() })?)?);
    }
    let rows = engines.iter().map(|(package, is_active, engine)| {
        let status = match engine.is_usable() {
            _ if *is_active => "in use",
            true => "not in use",
            false if package.name == CPU.name => "passed over: not 2.16 to 2.22",
            false => &format!("passed over: not {}", package.version),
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
    Ok(print::lines(lines)?)
}
