//! Words for work that is going on.

use bytesize::ByteSize;
use tfx_compile::engine::{CPU, Installing, Package};
use tfx_ir::text::{duration, printable};
use tfx_session::Activity;

use crate::commands::latencies;

/// A few words on what the engine is doing.
pub fn activity(activity: &Activity) -> String {
    match activity {
        Activity::Calling(calls) => latencies::progress(calls),
        Activity::Starting => "starting".into(),
        Activity::Installing(Installing { step, total: 0, .. }) => (*step).into(),
        Activity::Installing(Installing { step, bytes, total, .. }) => {
            let [bytes, total] = [bytes, total].map(|&bytes| ByteSize(bytes).display().si());
            format!("{step} the engine, {bytes:.0} of {total:.0}")
        }
        Activity::Compiling(timeline) => {
            let pass = timeline.pass.as_ref().map(|pass| format!(": {}", printable(pass)));
            let phase = timeline.phase.map_or("", |phase| phase.label());
            format!("compiling, {} · {phase}{}", duration(timeline.micros), pass.unwrap_or_default())
        }
    }
}

/// Makes the start of a sentence of a task's label.
pub fn capitalised(label: &str) -> String {
    let mut characters = label.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Makes a whole sentence of a note. tfx keeps its small letter.
pub fn sentence(note: &str) -> String {
    let note = note.trim_end_matches('.');
    format!("{}.", if note.starts_with("tfx") { note.into() } else { capitalised(note) })
}

pub fn engine_name(package: &Package) -> String {
    format!("{} engine, {} {}", package.name, package.title, package.version)
}

/// Said before anything is fetched.
pub fn install_notice(engine: &str) -> String {
    let package = Package::named(engine).unwrap_or(&CPU);
    let [wheel, installed] =
        [package.wheel_bytes(), package.installed_bytes].map(|bytes| ByteSize(bytes).display().si());
    let terms = package.terms.map(|terms| format!(" {terms}.")).unwrap_or_default();
    format!("Installing the {}: {wheel:.0} to download, {installed:.0} on disk.{terms}", engine_name(package))
}
