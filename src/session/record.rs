//! One compile in the session's history.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use itertools::Itertools;
use tfx_compile::{Compilation, Device, Error, Goal, Signature};
use tfx_hlo::{Artifact, Module, arrays};
use tfx_views::text::duration;

const COLLECTIVES: [&str; 6] =
    ["all-reduce", "all-gather", "all-to-all", "reduce-scatter", "collective-permute", "collective-broadcast"];

pub struct Record {
    pub generation: u64,
    pub function: String,
    /// How its signature differs from that of the same function's last compile, if there was one.
    pub changes: Option<Vec<String>>,
    pub signature: Signature,
    pub goal: Goal,
    pub device: Device,
    /// Such as `batch=1`.
    pub assumed: Vec<String>,
    pub caveats: Vec<String>,
    /// How long the user waited, which on a hit is far less than the compile took.
    pub waited_micros: u64,
    pub outcome: Result<Compilation, Error>,
    pub(super) footprint: OnceCell<Footprint>,
}

/// What a compiled program is made of, and what it takes of its device.
#[derive(serde::Serialize)]
pub struct Footprint {
    pub instructions: usize,
    pub fusions: usize,
    pub library_calls: usize,
    /// By kind. One that is split into a start and an end counts once.
    pub collectives: BTreeMap<&'static str, usize>,
    pub peak_bytes: Option<u64>,
    pub padding_bytes: u64,
    /// `None` where the device has no size.
    pub fits: Option<bool>,
}

impl Footprint {
    pub fn of(compilation: &Compilation, device: &Device) -> Self {
        let module = Module::parse(compilation.dump.text(Artifact::OptimizedText).ok().flatten().unwrap_or_default());
        let count = |opcode: &str| module.instructions().filter(|each| each.opcode() == opcode).count();
        let kind = |opcode: &str| COLLECTIVES.into_iter().find(|kind| *kind == opcode.trim_end_matches("-start"));
        let stored = module.instructions().filter(|each| each.computation().fusion().is_none());
        let padding = stored
            .flat_map(|each| arrays(each.shape()))
            .map(|array| array.padded_bytes().saturating_sub(array.bytes()));
        let peak_bytes = compilation.dump.peak_bytes();
        Self {
            instructions: module.instructions().len(),
            fusions: count("fusion"),
            library_calls: count("custom-call"),
            collectives: module.instructions().filter_map(|each| kind(each.opcode())).counts().into_iter().collect(),
            peak_bytes,
            padding_bytes: padding.fold(0, u64::saturating_add),
            fits: device.memory_bytes().zip(peak_bytes).map(|(room, needed)| room >= needed),
        }
    }
}

impl Record {
    pub fn footprint(&self) -> Option<&Footprint> {
        let compilation = self.outcome.as_ref().ok()?;
        Some(self.footprint.get_or_init(|| Footprint::of(compilation, &self.device)))
    }

    /// Such as `x: dim 0, 8 -> 16`.
    pub fn changed(&self) -> Option<String> {
        const NAMED: usize = 4;
        let changes = self.changes.as_ref()?;
        let more = (changes.len() > NAMED).then(|| format!("and {} more", changes.len() - NAMED));
        Some(if changes.is_empty() {
            "the same signature".into()
        } else {
            changes.iter().take(NAMED).chain(&more).join("; ")
        })
    }

    pub fn verdict(&self) -> &'static str {
        match &self.outcome {
            Ok(compilation) if compilation.cached => "cache hit",
            Ok(_) => "cache miss",
            Err(Error::Refused { .. }) => "refused",
            Err(Error::Cancelled) => "cancelled",
            Err(_) => "failed",
        }
    }

    /// One line on a compile that succeeded, or its error.
    pub fn summary(&self) -> Result<String, Error> {
        let compilation = self.outcome.as_ref().map_err(Error::clone)?;
        let (signature, engine) = (self.signature.brief(), compilation.engine());
        let assumed =
            if self.assumed.is_empty() { String::new() } else { format!(" · {} assumed", self.assumed.join(", ")) };
        let caveats = self.changed().iter().chain(&self.caveats).map(|caveat| format!(" · {caveat}")).join("");
        Ok(format!("{signature} · {} · {} · {engine}{assumed}{caveats}", duration(self.waited_micros), self.verdict()))
    }
}
