//! The files that hold a module between two passes, and which of the passes they can tell about.

use std::io;
use std::path::PathBuf;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_proto::xla::{HloModuleMetadataProto, HloPassMetadata};

use super::names::{FileName, PASS_SUFFIXES, PassName, file_name};
use super::{Artifact, DumpedModule, name_contains, read_file, unpacked};
use crate::open::read_text;
use crate::{Module, proto};

pub(crate) const START: &str = "pipeline-start";
const END: &str = "pipeline-end";

pub(crate) struct PassFile {
    path: PathBuf,
    pub pipeline: String,
    pub pass: String,
    next: String,
    /// Whether passes that were not dumped may have run since the file before.
    pub follows_gap: bool,
}

impl PassFile {
    /// The inner error says how the file is damaged. Each names the file.
    pub fn read(&self) -> io::Result<Result<Module, String>> {
        let name = file_name(&self.path);
        let bytes = read_file(&self.path)?;
        if bytes.is_empty() {
            return Ok(Err(format!("{name}: the file is empty")));
        }
        let text = match name.ends_with(".txt") {
            true => read_text(bytes),
            false => unpacked(bytes).and_then(|bytes| proto::as_text(&bytes)),
        };
        let module = match text {
            Ok(text) => Module::parse(text),
            Err(error) => return Ok(Err(format!("{name}: {error}"))),
        };
        if let Some(problem) = module.problems.first() {
            return Ok(Err(format!("line {} of {name}: {}", problem.line, problem.message)));
        }
        // A text that stops between two computations parses. XLA writes the entry last.
        if !module.text.lines().rev().any(|line| line.trim_start().starts_with("ENTRY ")) {
            return Ok(Err(format!("{name}: the text ends before the entry computation")));
        }
        Ok(Ok(module))
    }
}

/// Which passes a dump has files for.
#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    /// With `.*`, XLA dumps each pipeline's start, and after each pass that changes the module.
    All,
    /// The same, within the pipelines that `--xla_dump_hlo_pipeline_re` matches.
    SomePipelines,
    /// With any other pattern, XLA dumps before and after each pass that matches.
    SomePasses,
}

impl DumpedModule {
    /// The module before all passes, after each that was dumped, and at the end. Empty if no pass was dumped.
    pub(crate) fn pass_files(&self) -> Vec<PassFile> {
        let Some(suffix) = self.pass_suffix() else { return Vec::new() };
        let all =
            self.files.iter().filter_map(|path| Some((path, PassName::of(file_name(path).strip_suffix(suffix)?)?)));
        let all = all.sorted_by_key(|(_, name)| name.number).collect_vec();
        // XLA measures a name without its extension, so it fails to write one that is just short of the limit.
        let can_lack_files = all.iter().any(|(path, _)| {
            file_name(path).len() > 240 || FileName::of(file_name(path)).is_some_and(|name| name.module() == Some(""))
        });
        let mut files = Vec::new();
        let (mut expected, mut follows_gap) = (0, false);
        for (path, PassName { number, pipeline, pass, next, .. }) in all {
            follows_gap |= can_lack_files && number != expected;
            expected = number.saturating_add(1);
            if let Some(next) = next {
                let (pipeline, pass, next) = (pipeline.into(), pass.into(), next.into());
                files.push(PassFile { path: path.clone(), pipeline, pass, next, follows_gap });
                follows_gap = false;
            }
        }
        let coverage = self.coverage(&files);
        mark_gaps(&mut files, coverage);

        // A text that tfx prints from a proto is not XLA's own to the letter, so the two are not compared.
        let ends = if suffix == ".txt" {
            [Artifact::Text, Artifact::OptimizedText]
        } else {
            [Artifact::Proto, Artifact::OptimizedProto]
        };
        let whole = |artifact, pass: &str, follows_gap| {
            let path = self.file(artifact).filter(|path| file_name(path).ends_with(suffix))?.into();
            Some(PassFile { path, pipeline: String::new(), pass: pass.into(), next: String::new(), follows_gap })
        };
        files.splice(..0, whole(ends[0], START, false));
        files.extend(whole(ends[1], "back end", coverage != Coverage::All));
        files
    }

    /// From the flags where the dump has them, and else from the names of its files.
    fn coverage(&self, files: &[PassFile]) -> Coverage {
        let options = self.options();
        let pattern =
            |flag: &str| options.lines().find_map(|line| Some(line.strip_prefix(flag)?.trim_matches([':', ' ', '"'])));
        let is_all = pattern("xla_dump_hlo_pass_re").map_or_else(|| looks_whole(files), |pattern| pattern == ".*");
        match pattern("xla_dump_hlo_pipeline_re") {
            _ if !is_all => Coverage::SomePasses,
            None | Some("" | ".*") => Coverage::All,
            Some(_) => Coverage::SomePipelines,
        }
    }

    fn pass_suffix(&self) -> Option<&'static str> {
        PASS_SUFFIXES.into_iter().find(|suffix| {
            let mut names = self.matching(suffix).filter_map(|path| PassName::of(file_name(path)));
            names.any(|name| name.next.is_some())
        })
    }

    pub fn has_passes(&self) -> bool {
        self.pass_suffix().is_some()
    }

    /// The passes that changed the module and their microseconds, where `--xla_dump_module_metadata` left them.
    pub(crate) fn pass_times(&self) -> Vec<(String, u64)> {
        let passes = self.metadata().into_iter().filter(|pass| pass.module_changed);
        passes
            .map(|pass| {
                (
                    pass.pass_name.replace([' ', '/'], "_"),
                    pass.end_timestamp_usec.saturating_sub(pass.start_timestamp_usec).max(0) as u64,
                )
            })
            .collect()
    }

    pub fn metadata(&self) -> Vec<HloPassMetadata> {
        let parsed = self.side_file("metadata.textproto").and_then(|text| {
            tfx_proto::text::parse::<HloModuleMetadataProto>("xla.HloModuleMetadataProto", &text).ok()
        });
        parsed.map(|parsed| parsed.message.pass_metadata).unwrap_or_default()
    }

    pub(crate) fn mentions_pass(&self, pass: &str) -> bool {
        let marks = [format!(".after_{pass}."), format!(".before_{pass}.")];
        self.files.iter().any(|file| marks.iter().any(|mark| name_contains(file, mark)))
    }

    /// Whether its flags turn a pass or a pipeline off.
    pub(crate) fn disables(&self, name: &str) -> bool {
        self.options().lines().any(|line| {
            line.starts_with("xla_disable_hlo_passes") && line.replace(' ', "_").contains(&format!("\"{name}\""))
        })
    }

    /// The flags that differ from their defaults, one on a line.
    fn options(&self) -> String {
        self.side_file(".debug_options").unwrap_or_default()
    }

    fn side_file(&self, suffix: &'static str) -> Option<String> {
        read_file(self.matching(suffix).next()?).and_then(read_text).ok()
    }
}

/// By file, whether the file before it in its pipeline leads straight to it, and whether it leads to the one after.
fn links(files: &[PassFile]) -> Vec<[bool; 2]> {
    let mut links = vec![[false; 2]; files.len()];
    let mut last_of = FxHashMap::default();
    for (index, file) in files.iter().enumerate() {
        if let Some(last) = last_of.insert(&file.pipeline, index).filter(|&last| files[last].next == file.pass) {
            (links[last][1], links[index][0]) = (true, true);
        }
    }
    links
}

/// A dump of some passes has its files in pairs, and lacks the starts of pipelines.
fn looks_whole(files: &[PassFile]) -> bool {
    let has_starts =
        files.iter().unique_by(|file| &file.pipeline).all(|first| first.pass == START || first.follows_gap);
    has_starts && links(files).contains(&[false; 2])
}

fn mark_gaps(files: &mut [PassFile], coverage: Coverage) {
    // Two runs of a pass that does not match can look like the two sides of one run.
    let unmatched = files.iter().zip(links(files)).flat_map(|(file, [is_led_to, leads_on])| {
        [(!is_led_to).then(|| file.pass.clone()), (!leads_on).then(|| file.next.clone())]
    });
    let unmatched: FxHashSet<String> = unmatched.flatten().collect();
    for index in 0..files.len() {
        let (file, last) = (&files[index], index.checked_sub(1).map(|last| &files[last]));
        let is_next = last.is_some_and(|last| {
            let is_same_run =
                last.pipeline == file.pipeline && last.next == file.pass && !unmatched.contains(&file.pass);
            is_same_run || last.next == END && last.pipeline == file.pass
        });
        files[index].follows_gap |= match coverage {
            Coverage::All => false,
            Coverage::SomePipelines => file.pass == START,
            Coverage::SomePasses => !is_next,
        };
    }
}
