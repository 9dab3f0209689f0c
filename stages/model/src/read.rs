//! Works out from its content what a file holds, and parses it.

use std::collections::BTreeSet;

use prost::Message;
use tfx_proto::slim::{self, Layout};
use tfx_proto::tensorflow::{GraphDef, MetaGraphDef, SavedModel};
use tfx_proto::{MAX_MESSAGE_BYTES, text};

use crate::source::Source;
use crate::{Format, OpenError, ReadError, foreign};

const HEAD_BYTES: u64 = 4096;

pub struct Contents {
    pub format: Format,
    pub is_text: bool,
    pub meta_graphs: Vec<MetaGraphDef>,
    pub unknown_fields: BTreeSet<String>,
}

pub fn read(source: &Source) -> Result<Contents, OpenError> {
    let part = |offset: u64, length: u64| {
        source.read_at(offset, length).map_err(|error| match error {
            ReadError::Io(error) => error.into(),
            _ => OpenError::Truncated("it is still being written".into()),
        })
    };
    let head = part(0, source.length.min(HEAD_BYTES))?;
    let tail_length = source.length.min(foreign::INDEX_MAGIC.len() as u64);
    if let Some(error) = foreign::by_bytes(&head, &part(source.length - tail_length, tail_length)?) {
        return Err(error);
    }
    if source.length > MAX_MESSAGE_BYTES {
        return Err(foreign::by_name(&source.path).unwrap_or(OpenError::TooLarge(source.length)));
    }
    let (start, _, _) = encoding_rs::UTF_8.decode(&head);
    let contents = if start.chars().any(|c| c.is_ascii_control() && !c.is_ascii_whitespace()) {
        binary(source, &head)
    } else if let Some(error) = foreign::by_text(&start) {
        Err(error)
    } else if start.lines().any(|line| line.starts_with("HloModule ")) {
        Err(OpenError::NotAModel)
    } else {
        from_text(&encoding_rs::UTF_8.decode(&part(0, source.length)?).0)
    };
    contents.map_err(|error| foreign::by_name(&source.path).filter(|_| source.length > 0).unwrap_or(error))
}

fn from_text(text: &str) -> Result<Contents, OpenError> {
    fn parse<M: Message + Default>(
        name: &str,
        text: &str,
        meta_graphs: impl FnOnce(M) -> Vec<MetaGraphDef>,
    ) -> Result<(Vec<MetaGraphDef>, BTreeSet<String>), text::Error> {
        text::parse(name, text).map(|parsed| (meta_graphs(parsed.message), parsed.unknown_fields))
    }
    let (format, parsed) = match text::first_field(text) {
        Some("saved_model_schema_version" | "meta_graphs") => {
            (Format::SavedModel, parse("tensorflow.SavedModel", text, |model: SavedModel| model.meta_graphs))
        }
        Some("meta_info_def" | "graph_def" | "saver_def" | "signature_def" | "collection_def") => {
            (Format::MetaGraph, parse("tensorflow.MetaGraphDef", text, |meta_graph| vec![meta_graph]))
        }
        Some("node" | "library" | "versions" | "version" | "debug_info") => {
            (Format::GraphDef, parse("tensorflow.GraphDef", text, wrap))
        }
        None if text.trim().is_empty() => return Err(OpenError::Empty),
        _ => return Err(OpenError::NotAModel),
    };
    match parsed {
        Ok((meta_graphs, unknown_fields)) if holds_graph(&meta_graphs) => {
            Ok(Contents { format, is_text: true, meta_graphs, unknown_fields })
        }
        Ok(_) | Err(text::Error::OtherMessage(_)) => Err(OpenError::NotAModel),
        Err(error @ text::Error::Truncated(..)) => Err(OpenError::Truncated(error.to_string())),
        Err(error) => Err(OpenError::Damaged(error.to_string())),
    }
}

/// The three binary formats have no magic number, so each is tried, the likeliest first.
fn binary(source: &Source, head: &[u8]) -> Result<Contents, OpenError> {
    let likeliest = likeliest_format(head);
    let others =
        [Format::GraphDef, Format::SavedModel, Format::MetaGraph].into_iter().filter(|&other| Some(other) != likeliest);
    let mut failure = OpenError::NotAModel;
    for format in likeliest.into_iter().chain(others) {
        match decode(source, format) {
            Ok(meta_graphs) if holds_graph(&meta_graphs) => {
                return Ok(Contents { format, is_text: false, meta_graphs, unknown_fields: BTreeSet::new() });
            }
            Err(error) if Some(format) == likeliest => failure = error,
            _ => {}
        }
    }
    Err(failure)
}

/// Goes by the first field, and by the first field within that.
fn likeliest_format(head: &[u8]) -> Option<Format> {
    let skip_length = |bytes: &[u8]| bytes.iter().position(|&byte| byte < 0x80).map(|last| last + 1);
    match head {
        [0x08, 0x01, 0x12, ..] => Some(Format::SavedModel),
        [0x0a, rest @ ..] => match rest.get(skip_length(rest)?..)? {
            [0x0a, _, b' '..=b'~' | 1, ..] => Some(Format::GraphDef),
            [0x12 | 0x22 | 0x2a, ..] => Some(Format::MetaGraph),
            _ => None,
        },
        _ => None,
    }
}

fn decode(source: &Source, format: Format) -> Result<Vec<MetaGraphDef>, OpenError> {
    let layout = match format {
        Format::SavedModel => Layout::SavedModel,
        Format::MetaGraph => Layout::MetaGraph,
        _ => Layout::Graph,
    };
    let bytes = slim::read(&source.file, source.length, layout).map_err(|error| match error {
        slim::Error::Truncated { .. } => OpenError::Truncated(error.to_string()),
        slim::Error::Malformed(_) => OpenError::Damaged(error.to_string()),
        slim::Error::Io(error) => error.into(),
    })?;
    let decoded = match format {
        Format::SavedModel => SavedModel::decode(bytes.as_slice()).map(|model| model.meta_graphs),
        Format::MetaGraph => MetaGraphDef::decode(bytes.as_slice()).map(|meta_graph| vec![meta_graph]),
        _ => GraphDef::decode(bytes.as_slice()).map(wrap),
    };
    decoded.map_err(|error| OpenError::Damaged(error.to_string()))
}

fn wrap(graph: GraphDef) -> Vec<MetaGraphDef> {
    vec![MetaGraphDef { graph_def: Some(graph), ..MetaGraphDef::default() }]
}

/// Other protobufs can decode without an error, but not into nodes with names and ops.
fn holds_graph(meta_graphs: &[MetaGraphDef]) -> bool {
    let is_op = |op: &str| {
        op.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && !op.contains(|c: char| c.is_control() || c == ' ')
    };
    meta_graphs.iter().filter_map(|meta_graph| meta_graph.graph_def.as_ref()).any(|graph| {
        let functions = graph.library.iter().flat_map(|library| &library.function);
        let mut nodes = graph.node.iter().chain(functions.flat_map(|function| &function.node_def));
        nodes.any(|node| !node.name.is_empty() && is_op(&node.op))
    })
}
