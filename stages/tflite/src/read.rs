//! Reads the tables of a file into a model, and checks each index.

use std::sync::Arc;

use itertools::Itertools;
use tfx_model::Source;

use crate::attributes::MOST_DECODED;
use crate::error::{Error, Result};
use crate::flatbuffer::{Reader, Table};
use crate::schema::name_in;
use crate::{
    Callee, Metadata, Model, Op, Options, Quantization, Signature, Stored, Subgraph, Tensor, TensorType, Value,
};

/// The options that name subgraphs, each with its role.
const CALLEES: [(&str, &str); 11] = [
    ("cond_subgraph_index", "cond"),
    ("body_subgraph_index", "body"),
    ("then_subgraph_index", "then"),
    ("else_subgraph_index", "else"),
    ("init_subgraph_index", "init"),
    ("decomposition_subgraph_index", "decomposition"),
    ("comparator_subgraph_index", "comparator"),
    ("update_computation_subgraph_index", "update"),
    ("branch_subgraph_indices", "branch"),
    ("called_computations", "calls"),
    ("subgraph", "calls"),
];

/// TensorFlow's own limit.
pub(crate) const MOST_DIMENSIONS: usize = 254;

struct Code {
    name: Arc<str>,
    is_custom: bool,
    version: i64,
}

/// What the subgraphs refer to.
struct Shared<'r> {
    reader: &'r Reader<'r>,
    codes: Vec<Code>,
    buffers: Vec<Stored>,
    subgraphs: usize,
}

impl Model {
    pub fn is_in(source: &Source) -> bool {
        source.read_at(4, 4).is_ok_and(|mark| mark == b"TFL3")
    }

    pub fn read(source: &Arc<Source>) -> Result<Self> {
        let reader = &Reader::new(source);
        let root = reader.root("Model")?;
        let shared = Shared {
            reader,
            codes: root.each("operator_codes", "OperatorCode", code)?,
            buffers: root.each("buffers", "Buffer", |buffer| stored(reader, buffer, ["data", "offset", "size"]))?,
            subgraphs: root.stored("subgraphs")?.bytes as usize / 4,
        };
        let subgraphs = root.each("subgraphs", "SubGraph", |table| shared.subgraph(table))?;
        if subgraphs.is_empty() {
            return Err(Error::Damaged("it has no subgraph".into()));
        }
        let metadata = |table: Table| Ok(Metadata { name: table.text("name")?, data: shared.buffer(table)? });
        Ok(Self {
            source: source.clone(),
            description: root.text("description")?,
            signatures: root.each("signature_defs", "SignatureDef", |table| signature(table, &subgraphs))?,
            metadata: root.each("metadata", "Metadata", metadata)?,
            subgraphs,
        })
    }
}

fn index(number: i64, count: usize, noun: &str) -> Result<usize> {
    let index = usize::try_from(number).ok().filter(|&index| index < count);
    index.ok_or_else(|| Error::Damaged(format!("it refers to {noun} {number}, and there are {count}")))
}

fn code(table: Table) -> Result<Code> {
    // The old field has one byte, so it stops at 127.
    let number = table.integer("builtin_code")?.max(table.integer("deprecated_builtin_code")?);
    let (name, is_custom) = match name_in("BuiltinOperator", number) {
        Some("CUSTOM") => (table.text("custom_code")?, true),
        Some(name) => (name.into(), false),
        None => (format!("BUILTIN_{number}"), false),
    };
    Ok(Code { name: name.into(), is_custom, version: table.integer("version")? })
}

/// A list of bytes, or else a range of the file. A FlatBuffer ends at 2 GiB, so large parts lie behind it.
fn stored(reader: &Reader, table: Table, [list, offset, size]: [&str; 3]) -> Result<Stored> {
    match table.integer(offset)? as u64 {
        0 | 1 => table.stored(list),
        offset => {
            reader.ensure_inside(offset, table.integer(size)? as u64, || format!("the `{list}` of a {}", table.kind()))
        }
    }
}

impl Shared<'_> {
    fn buffer(&self, table: Table) -> Result<Stored> {
        match table.integer("buffer")? {
            0 if self.buffers.is_empty() => Ok(Stored::default()),
            number => Ok(self.buffers[index(number, self.buffers.len(), "buffer")?]),
        }
    }

    fn subgraph(&self, table: Table) -> Result<Subgraph> {
        let count = table.stored("tensors")?.bytes as usize / 4;
        let subgraph = Subgraph {
            name: table.text("name")?,
            tensors: table.each("tensors", "Tensor", |tensor| self.tensor(tensor, count))?,
            ops: table.each("operators", "Operator", |op| self.op(op, count))?,
            inputs: tensors(table, "inputs", count)?.into_iter().flatten().collect(),
            outputs: tensors(table, "outputs", count)?.into_iter().flatten().collect(),
        };
        self.reader.charge(shown_bytes(&subgraph)).map(|()| subgraph)
    }

    fn tensor(&self, table: Table, tensors: usize) -> Result<Tensor> {
        let (shape, signature) = (table.integers("shape")?, table.integers("shape_signature")?);
        if shape.len() > MOST_DIMENSIONS {
            return Err(Error::Rank(shape.len()));
        }
        let is_open =
            |axis| [&shape, &signature].iter().any(|sizes| sizes.get(axis).is_some_and(|size: &i64| *size < 0));
        let parameters = table.table("quantization", "QuantizationParameters")?;
        Ok(Tensor {
            name: table.text("name")?,
            dtype: TensorType(name_in("TensorType", table.integer("type")?).unwrap_or("UNKNOWN")),
            is_dynamic: (0..shape.len()).map(is_open).collect(),
            shape: shape.iter().map(|&size| u64::try_from(size).unwrap_or(1)).collect(),
            data: Some(self.buffer(table)?).filter(|data| data.bytes > 0),
            is_external: table.integer("external_buffer")? != 0,
            is_variable: table.integer("is_variable")? != 0,
            is_sparse: table.has("sparsity")?,
            quantization: parameters.map_or(Ok(None), |parameters| quantization(parameters, tensors))?,
        })
    }

    fn op(&self, table: Table, count: usize) -> Result<Op> {
        let code = &self.codes[index(table.integer("opcode_index")?, self.codes.len(), "op code")?];
        let options = match table.union("builtin_options", "BuiltinOptions")? {
            None => table.union("builtin_options2", "BuiltinOptions2")?,
            found => found,
        };
        let options = options.map(Options::read).transpose()?.unwrap_or_default();
        let values = options.0.iter().map(|(_, value)| if let Value::List(all) = value { all.len() + 1 } else { 1 });
        self.reader.charge((values.sum::<usize>() * size_of::<(&str, Value)>()) as u64)?;
        let custom = ["custom_options", "large_custom_options_offset", "large_custom_options_size"];
        Ok(Op {
            code: code.name.clone(),
            is_custom: code.is_custom,
            version: code.version,
            inputs: tensors(table, "inputs", count)?,
            outputs: tensors(table, "outputs", count)?.into_iter().flatten().collect(),
            custom_options: stored(self.reader, table, custom)?,
            callees: self.callees(&options)?,
            options,
        })
    }

    fn callees(&self, options: &Options) -> Result<Vec<Callee>> {
        let named = CALLEES.iter().filter_map(|(name, role)| Some((*role, options.get(name)?)));
        let values = named.flat_map(|(role, value)| {
            let all = if let Value::List(all) = value { all.as_slice() } else { std::slice::from_ref(value) };
            all.iter()
                .filter_map(move |each| if let Value::Integer(number) = each { Some((role, *number)) } else { None })
        });
        values.map(|(role, number)| Ok(Callee { role, subgraph: index(number, self.subgraphs, "subgraph")? })).collect()
    }
}

/// What is read or written out again for each use, though the file has it once.
fn shown_bytes(subgraph: &Subgraph) -> u64 {
    let used = subgraph.ops.iter().flat_map(|op| op.inputs.iter().flatten().chain(&op.outputs));
    let used = used.chain(&subgraph.inputs).chain(&subgraph.outputs).map(|&tensor| &subgraph.tensors[tensor]);
    let tensors = used.chain(&subgraph.tensors).map(|tensor| {
        let lists = match tensor.quantization {
            Some(Quantization::PerChannel { scales, zero_points, .. }) => scales.bytes + zero_points.bytes,
            _ => 0,
        };
        // Lists of scales are read one at a time, so they weigh less.
        (tensor.name.len() + tensor.shape.len()) as u64 + lists / 16
    });
    let ops = subgraph.ops.iter().map(|op| {
        let bytes =
            op.options.0.iter().map(|(_, value)| if let Value::Bytes(stored) = value { stored.bytes } else { 0 });
        op.code.len() as u64
            + bytes.chain([op.custom_options.bytes]).filter(|&bytes| bytes <= MOST_DECODED).sum::<u64>()
    });
    tensors.chain(ops).fold(0, u64::saturating_add)
}

/// A -1 leaves one out.
fn tensors(table: Table, name: &str, count: usize) -> Result<Vec<Option<usize>>> {
    let each = |number| (number != -1).then(|| index(number, count, "tensor")).transpose();
    table.integers(name)?.into_iter().map(each).try_collect()
}

fn quantization(table: Table, tensors: usize) -> Result<Option<Quantization>> {
    if let Some(details) = table.union("details", "QuantizationDetails")? {
        if details.kind() == "CustomQuantization" {
            return Ok(Some(Quantization::Custom));
        }
        let zero_points = Some(details.integer("zero_points")?).filter(|&number| number >= 0);
        return Ok(Some(Quantization::PerBlock {
            block_size: details.integer("block_size")?,
            scales: index(details.integer("scales")?, tensors, "tensor")?,
            zero_points: zero_points.map(|number| index(number, tensors, "tensor")).transpose()?,
        }));
    }
    Ok(match table.first_integers("scale", 2)?[..] {
        [] => None,
        [bits] => {
            let zero_point = table.first_integers("zero_point", 1)?.first().copied().unwrap_or(0);
            Some(Quantization::PerTensor { scale: f32::from_bits(bits as u32), zero_point })
        }
        _ => Some(Quantization::PerChannel {
            axis: table.integer("quantized_dimension")?,
            scales: table.stored("scale")?,
            zero_points: table.stored("zero_point")?,
        }),
    })
}

fn signature(table: Table, subgraphs: &[Subgraph]) -> Result<Signature> {
    let subgraph = index(table.integer("subgraph_index")?, subgraphs.len(), "subgraph")?;
    let count = subgraphs[subgraph].tensors.len();
    let port = |port: Table| Ok((port.text("name")?, index(port.integer("tensor_index")?, count, "tensor")?));
    Ok(Signature {
        key: table.text("signature_key")?,
        subgraph,
        inputs: table.each("inputs", "TensorMap", port)?,
        outputs: table.each("outputs", "TensorMap", port)?,
    })
}
