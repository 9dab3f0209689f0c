//! Where an extract comes from, as far as its folder may tell.

use anyhow::Result;
use itertools::Itertools;
use tfx_compile::flags::Flags;
use tfx_compile::{Compilation, Device, Goal};
use tfx_hlo::{Artifact, ExtractSettings, Instruction};
use tfx_ir::text::count;
use tfx_session::{Stage, compilation_of, compiled};

use crate::commands::context::Context;

pub struct Origin {
    /// Each with its label.
    pub facts: Vec<(&'static str, String)>,
    /// As `--device` takes it. `None` for the CPU, and where a dump does not tell.
    pub card: Option<String>,
    pub flags: String,
    pub notes: Vec<String>,
}

impl Origin {
    pub fn new(context: &Context, stage: Stage, root: Instruction, settings: ExtractSettings) -> Result<Self> {
        let target = context.target();
        let compilation = match target.as_dumped() {
            None if stage == Stage::HLO => {
                // XLA's refusal may be the very thing to report.
                let lowered = compiled(context.task, &target, Goal::Lowered).map(|lowered| lowered.compilation);
                let device = target.backend.device().to_string();
                Compilation { device, ..lowered.unwrap_or_default() }
            }
            _ => compilation_of(context.task, &target)?,
        };
        let device = match compilation.device.as_str() {
            device if device.is_empty() || !settings.is_stripped || Device::names().any(|name| name == device) => {
                device
            }
            _ => "cuda:FILE",
        };
        let given = format!("{} {}", Flags::from_environment().text(), target.backend.xla_flags);
        let all = Flags::parse(&given).for_a_worker();
        let text = all.text();
        let names = text.split_whitespace().filter_map(|word| Some(word.split_once('=')?.0));
        let private = names.filter(|name| settings.is_stripped && all.values(name).any(|value| may_name(name, value)));
        let private = private.collect_vec();
        let flags = all.without(&private).text();

        let known = |text: &str| if text.is_empty() { "not known from the dump".into() } else { text.to_owned() };
        let own = [("Instruction", format!("`{}` of `{}`", root.name(), target.name()))];
        let facts = own.into_iter().filter(|_| !settings.is_stripped).chain([
            ("Stage", format!("`{stage}`, with {} of operands", count(settings.depth, "step"))),
            ("tfx", env!("CARGO_PKG_VERSION").into()),
            ("Compiler", known(&compilation.engine())),
            ("Device", known(device)),
            ("Host", format!("{} on {}", std::env::consts::OS, std::env::consts::ARCH)),
            ("XLA flags", if flags.is_empty() { "none".into() } else { format!("`{flags}`") }),
        ]);
        let artifact = if stage == Stage::HLO { Artifact::Text } else { Artifact::OptimizedText };
        let notes = [
            target.as_dumped().filter(|module| module.prints(artifact)).map(|_| {
                "tfx printed this HLO from a proto, and some attributes, as of a custom call, are not in a form that XLA reads. If it refuses the module, dump with `--xla_dump_hlo_as_text`".into()
            }),
            (!private.is_empty()).then(|| format!("{} may hold a name or a path, and so is left out", private.join(", "))),
            target.as_dumped().map(|_| {
                "the flags are those of this command, since tfx does not read a dump's. Add the program's own with `--xla-flags`".into()
            }),
        ];
        Ok(Self {
            facts: facts.collect(),
            card: Some(device.to_owned()).filter(|device| !["", "cpu"].contains(&device.as_str())),
            flags,
            notes: notes.into_iter().flatten().collect(),
        })
    }
}

/// Whether a flag's value may be a path, or a pattern for the user's names.
fn may_name(flag: &str, value: &str) -> bool {
    let is_switch = ["true", "false"].contains(&value) || value.parse::<f64>().is_ok();
    let takes_name =
        flag.split('_').any(|word| ["dump", "file", "path", "dir", "from", "to", "re", "options"].contains(&word));
    !is_switch && (takes_name || value.contains(['/', '\\', '.', '~']))
}
