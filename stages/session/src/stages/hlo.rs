//! The producers of the stages that XLA dumps.

use std::cmp::Reverse;
use std::io;

use itertools::Itertools;
use tfx_compile::Goal;
use tfx_hlo::{Artifact, Summary};
use tfx_ir::text::size;
use tfx_ir::{Grammar, Versioned};
use tfx_layout::Options;

use crate::compile::{Compile, dump_of};
use crate::content::Content;
use crate::drawing::Layout;
use crate::dumped::{DumpedText, Given, unreadable};
use crate::engine::RunMode;
use crate::stages::request::{Produced, Request};
use crate::store::{Fingerprint, Key, Result, Task};
use crate::target::Target;

/// A text from the user's dump, or else from a compile for this goal.
pub(super) fn dumped(task: &Task, request: &Request, artifact: Artifact, goal: Goal) -> Produced {
    read(task, request.target, artifact, goal, request.grammar)
}

fn read(task: &Task, target: &Target, artifact: Artifact, goal: Goal, grammar: Grammar) -> Produced {
    task.need(&DumpedText { dump: dump_of(task, target, goal)?, artifact, grammar })
}

/// A text that only the input itself can have.
fn own_file(task: &Task, target: &Target, artifact: Artifact, grammar: Grammar) -> Produced {
    let Some(dump) = target.own_files() else { return Ok(None) };
    task.need(&DumpedText { dump: dump.with(Given::default()), artifact, grammar })
}

pub(super) fn lowered(task: &Task, request: &Request) -> Produced {
    task.need(&Lowered(request.target.clone()))
}

/// The HLO from before optimization, which does not wait for the rest of its compile.
#[derive(Clone, Hash)]
struct Lowered(Target);

impl Key for Lowered {
    type Value = Option<Versioned<Content>>;
    const KEPT: usize = 2;

    fn label(&self) -> String {
        "reading the HLO".into()
    }

    fn produce(&self, task: &Task) -> Result<Self::Value> {
        let target = &self.0;
        let own = own_file(task, target, Artifact::Text, Grammar::Hlo)?;
        if own.is_some() || !target.is_compiled() {
            return Ok(own);
        }
        let goal = if target.engine().mode == RunMode::OneShot { Goal::Lowered } else { Goal::Compiled };
        let compile = Compile::new(target, goal);
        let early_text = || target.engine().lowered_text(Fingerprint::of(&compile)).map(Some);
        match task.need_or(&compile, early_text, |_| None)? {
            Some(text) => Ok(Some(Versioned::new(Content::hlo(text)))),
            None => read(task, target, Artifact::Text, goal, Grammar::Hlo),
        }
    }
}

pub(super) fn without_metadata(task: &Task, request: &Request) -> Produced {
    let strip = |hlo: Versioned<Content>| Versioned::new(Content::hlo(tfx_hlo::without_metadata(hlo.document.text())));
    Ok(lowered(task, request)?.map(strip))
}

pub(super) fn optimized(task: &Task, request: &Request) -> Produced {
    read(task, request.target, Artifact::OptimizedText, Goal::Compiled, Grammar::Hlo)
}

/// XLA's own DOT or, for a module that came with none, tfx's drawing of its entry computation.
pub(super) fn dot(
    task: &Task,
    request: &Request,
    artifact: Artifact,
    hlo: fn(&Task, &Request) -> Produced,
) -> Produced {
    if let own @ Some(_) = dumped(task, request, artifact, Goal::Compiled)? {
        return Ok(own);
    }
    let Some(graphs) = hlo(task, request)?.and_then(|hlo| hlo.graphs().cloned()) else { return Ok(None) };
    let graph = Versioned::new(graphs.drawable(graphs.start(None).graph));
    let drawing = task.need(&Layout { graph, options: Options::default() })?;
    Ok(Some(Versioned::new(Content::text(request.grammar, drawing.dot()))))
}

/// Which message a serialized stage is.
#[derive(Clone, Copy)]
pub(super) enum Message {
    Module,
    ModuleWithBuffers,
}

pub(super) fn serialized(task: &Task, request: &Request, artifact: Artifact, message: Message) -> Produced {
    let hlo_proto = dump_of(task, request.target, Goal::Protos)?.read(artifact).map_err(unreadable)?;
    hlo_proto.map(|bytes| summarised(bytes, message).map(Versioned::new).map_err(unreadable)).transpose()
}

fn summarised(hlo_proto: Vec<u8>, message: Message) -> io::Result<Content> {
    let summary = Summary::of(&hlo_proto)?;
    let (name, bytes, buffers) = match message {
        Message::ModuleWithBuffers => {
            ("HloProto", hlo_proto, format!("buffers       {}\n", summary.buffer_allocations))
        }
        Message::Module => ("HloModuleProto", tfx_hlo::module_bytes(&hlo_proto)?, String::new()),
    };
    let opcodes = summary.opcodes.iter().sorted_by_key(|(_, count)| Reverse(**count));
    let text = format!(
        "A serialized xla.{name} of {}. `:export FILE` writes its bytes.\n\n\
         module        {}\nentry         {}\ncomputations  {}\ninstructions  {}\n{buffers}\n{}",
        size(bytes.len() as u64),
        summary.module,
        summary.entry,
        summary.computations,
        summary.instructions,
        opcodes.map(|(opcode, count)| format!("{count:>6}  {opcode}\n")).join(""),
    );
    Ok(Content { serialized: Some((bytes, summary)), ..Content::text(Grammar::Plain, text) })
}
