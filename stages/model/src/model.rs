//! A model: its functions, and what else its file says.

use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};
use tfx_proto::tensorflow::attr_value::Value;
use tfx_proto::tensorflow::{GraphDef, MetaGraphDef, NodeDef, TensorProto};

use crate::meta_graph::{choose, functions};
use crate::source::Source;
use crate::trainable::Marks;
use crate::{
    CustomGradient, DType, Function, Gradient, Kind, Node, OpenError, ReadError, Shape, Traced, custom_gradients,
    did_you_mean, read, some_of, without_calls,
};

/// Names the top-level graph even where a signature is called `main`.
const SHADOWED_MAIN: &str = "main:graph";

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    GraphDef,
    MetaGraph,
    SavedModel,
    Keras,
    KerasH5,
}

/// Something wrong with a model that does not stop it from opening.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Problem {
    pub function: Option<String>,
    pub node: Option<String>,
    pub message: String,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Variable {
    pub name: String,
    pub dtype: DType,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub format: Format,
    pub is_text: bool,
    /// The tags of the open MetaGraph, and of each in the file.
    pub tags: Vec<String>,
    pub tag_sets: Vec<Vec<String>>,
    pub tensorflow_version: Option<String>,
    /// `main`, the signatures, then the library.
    pub functions: Vec<Function>,
    pub problems: Vec<Problem>,
    pub(crate) library: FxHashMap<String, usize>,
    /// The top-level graph's `versions.producer`.
    pub graph_version: i32,
    pub traced: Option<Arc<Traced>>,
    pub gradient: Option<Arc<Gradient>>,
    /// By `_gradient_op_type`.
    pub custom_gradients: FxHashMap<String, CustomGradient>,
    pub(crate) marks: Arc<Marks>,
    source: Arc<Source>,
}

#[derive(Clone, Debug, Default)]
pub struct OpenOptions {
    /// With none, the MetaGraph that is tagged `serve` alone is opened, or else the first.
    pub tags: Vec<String>,
    /// Drops every `_output_shapes`.
    pub no_stored_shapes: bool,
}

impl Model {
    pub fn open(path: &Path, options: &OpenOptions) -> Result<Self, OpenError> {
        Self::read(&Arc::new(Source::open(path)?), options)
    }

    pub fn read(source: &Arc<Source>, options: &OpenOptions) -> Result<Self, OpenError> {
        let mut contents = read::read(source)?;
        let tags_of = |meta_graph: &MetaGraphDef| meta_graph.meta_info_def.as_ref().map(|info| info.tags.clone());
        let tag_sets: Vec<Vec<String>> =
            contents.meta_graphs.iter().map(|each| tags_of(each).unwrap_or_default()).collect();
        let chosen = choose(&tag_sets, &options.tags)?;
        let meta_graph = contents.meta_graphs.swap_remove(chosen);
        let tensorflow_version = meta_graph.meta_info_def.as_ref().map(|info| info.tensorflow_version.clone());

        let unknown =
            |field| Problem { function: None, node: None, message: format!("the unknown field `{field}` is ignored") };
        let mut problems: Vec<Problem> = contents.unknown_fields.iter().map(unknown).collect();
        let versions = meta_graph.graph_def.as_ref().and_then(|graph| graph.versions.as_ref());
        let graph_version = versions.map_or(0, |versions| versions.producer);
        let custom_gradients = custom_gradients::of(&meta_graph).unwrap_or_default();
        let marks = Arc::new(Marks::of(&meta_graph));
        let functions = functions(meta_graph, !options.no_stored_shapes, &mut problems);
        let library = functions.iter().enumerate().filter(|(_, function)| function.kind == Kind::Library);
        Ok(Self {
            format: contents.format,
            is_text: contents.is_text,
            tags: tag_sets[chosen].clone(),
            tag_sets,
            tensorflow_version: tensorflow_version.filter(|version| version.starts_with(|c: char| c.is_ascii_digit())),
            library: library.map(|(index, function)| (function.name.clone(), index)).collect(),
            functions,
            problems,
            graph_version,
            traced: None,
            gradient: None,
            marks,
            custom_gradients,
            source: source.clone(),
        })
    }

    /// Adds a graph that TensorFlow made of this model, and the new functions that it calls. Gives the graph's index.
    pub fn with_graph(
        &self,
        name: String,
        graph: GraphDef,
        input_name: impl Fn(&str) -> Option<String>,
    ) -> (Self, usize) {
        let mut added =
            functions(MetaGraphDef { graph_def: Some(graph), ..MetaGraphDef::default() }, true, &mut Vec::new());
        added[0].name = name;
        for input in &mut added[0].inputs {
            input.name = input_name(&input.name).unwrap_or(take(&mut input.name));
        }
        let host = added[0].clone();
        // TensorFlow's names for a cluster's ports are such as `arg_x_0_0_0_arg`.
        for cluster in &mut added[1..] {
            let Some(call) = host.graph.find(&cluster.name) else { continue };
            for (input, &operand) in cluster.inputs.iter_mut().zip(host.graph[call].inputs.iter().flatten()) {
                let port = host.inputs.iter().find(|port| port.tensor == operand);
                input.name =
                    port.map_or_else(|| without_calls(&host.graph.tensor_name(operand)), |port| port.name.clone());
            }
            for output in cluster.outputs.iter_mut() {
                output.name = without_calls(&cluster.graph.tensor_name(output.tensor));
            }
        }
        let mut model = self.clone();
        let index = model.functions.len();
        for function in added.into_iter().filter(|function| self.library_index(&function.name).is_none()) {
            if function.kind == Kind::Library {
                model.library.insert(function.name.clone(), model.functions.len());
            }
            model.functions.push(function);
        }
        (model, index)
    }

    /// The file that was read, which for a folder is the one inside.
    pub fn file(&self) -> &Path {
        self.traced.as_ref().map_or(&self.source.path, |traced| &traced.path)
    }

    pub fn file_bytes(&self) -> u64 {
        self.traced.as_ref().map_or(self.source.length, |traced| traced.length)
    }

    pub fn main(&self) -> &Function {
        &self.functions[0]
    }

    pub fn library_index(&self, name: &str) -> Option<usize> {
        self.library.get(name).copied()
    }

    pub fn library_function(&self, name: &str) -> Option<&Function> {
        self.library_index(name).map(|index| &self.functions[index])
    }

    /// The index of `serving_default` or a Keras file's `predict`, else of the only signature, else of `main`.
    pub fn default_function(&self) -> usize {
        let signatures = || self.functions.iter().enumerate().filter(|(_, function)| function.kind == Kind::Signature);
        let usual = if self.traced.is_some() { "predict" } else { "serving_default" };
        let preferred = signatures().find(|(_, function)| function.name == usual);
        preferred.or_else(|| signatures().exactly_one().ok()).map_or(0, |(index, _)| index)
    }

    /// The index of the function with this name, or of the only one that has it in Python or before a final number.
    pub fn find_function(&self, name: &str) -> Result<usize, String> {
        if let Some(index) = self.functions.iter().rposition(|function| function.name == name) {
            return Ok(index);
        }
        let names = || self.functions.iter().map(|function| function.name.as_str());
        let is_meant = |function: &Function| {
            Function::stem(&function.name) == name || function.python_name.as_deref() == Some(name)
        };
        let numbered: Vec<usize> = self.functions.iter().positions(is_meant).collect();
        match numbered[..] {
            [index] => Ok(index),
            [] if name == SHADOWED_MAIN => Ok(0),
            [] => Err(format!("there is no function `{name}`. {}", did_you_mean(name, names()))),
            _ => {
                Err(format!("`{name}` could be {}", some_of(numbered.iter().map(|&index| &self.functions[index].name))))
            }
        }
    }

    /// A name by which [`Model::find_function`] finds this function.
    pub fn unambiguous_name(&self, index: usize) -> &str {
        let name = &self.functions[index].name;
        if index == 0 && self.find_function(name) != Ok(0) { SHADOWED_MAIN } else { name }
    }

    /// The library functions with these names, then those that they call, and so on.
    pub fn reachable<'a>(&'a self, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a Function> {
        let mut seen = FxHashSet::default();
        let mut unseen = |name: &'a str| self.library_function(name).filter(|_| seen.insert(name));
        let mut found: Vec<&Function> = names.into_iter().filter_map(&mut unseen).collect();
        let mut next = 0;
        while let Some(&function) = found.get(next) {
            found.extend(function.iter().flat_map(|(_, node)| node.callees()).filter_map(&mut unseen));
            next += 1;
        }
        found
    }

    /// The variables that `main` has, or that a signature is bound to.
    pub fn variables(&self, function: &Function) -> Vec<Variable> {
        let variable = |node: &Node| {
            node.variable_type().map(|(dtype, shape)| Variable { name: node.name().into(), dtype, shape })
        };
        function.iter().filter(|(_, node)| node.is_variable()).filter_map(|(_, node)| variable(node)).collect()
    }

    /// The serialized tensor, if it was left in the file.
    pub fn stored_bytes(&self, tensor: &TensorProto) -> Result<Option<Vec<u8>>, ReadError> {
        if tensor.stored_length == 0 {
            return Ok(None);
        }
        self.source.read_at(tensor.stored_offset, tensor.stored_length).map(Some)
    }

    /// The whole tensor, even if it was left in the file.
    pub fn tensor(&self, tensor: &TensorProto) -> Result<TensorProto, ReadError> {
        let decode = |bytes: Vec<u8>| TensorProto::decode(bytes.as_slice()).map_err(|_| ReadError::Damaged);
        self.stored_bytes(tensor)?.map_or_else(|| Ok(tensor.clone()), decode)
    }

    /// Reads back all tensors of `graph` and its library that were left in the file.
    pub fn restore_graph(&self, graph: &mut GraphDef) -> Result<(), ReadError> {
        let functions = graph.library.iter_mut().flat_map(|library| &mut library.function);
        let mut nodes = graph.node.iter_mut().chain(functions.flat_map(|function| &mut function.node_def));
        nodes.try_for_each(|node| self.restore(node))
    }

    /// Reads back the tensors of `node` that were left in the file.
    pub fn restore(&self, node: &mut NodeDef) -> Result<(), ReadError> {
        for attr in node.attr.values_mut() {
            if let Some(Value::Tensor(tensor)) = &mut attr.value
                && tensor.stored_length > 0
            {
                **tensor = self.tensor(tensor)?;
            }
        }
        Ok(())
    }
}
