//! Writes the text of an extract.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::cut::Cut;
use super::layouts::{bitcast, is_row_major, without_comments, without_layouts};
use super::strip::{may_hold_weights, settings_only};
use super::threading::{Callee, Passing};
use super::{ExtractError, ExtractForm, ExtractedParameter, is_annotation};
use crate::module::TABLES;
use crate::shape::tuple_elements;
use crate::{Computation, Instruction};

/// Tuples that nest deeper than this stay whole.
const MAX_NESTING: usize = 100;

/// These write into an operand, which no pass would copy for them in the exact form.
const IN_PLACE: [&str; 6] = ["while", "conditional", "dynamic-update-slice", "scatter", "sort", "custom-call"];

/// An instruction that has been written.
#[derive(Clone, Default)]
struct Value {
    name: String,
    shape: String,
}

pub(super) struct Writer<'c, 'm> {
    cut: &'c Cut<'m>,
    is_exact: bool,
    /// How many names have been made up.
    named: usize,
    callees: FxHashMap<Callee, String>,
    parameters: Vec<ExtractedParameter>,
    /// The lines of the computation that is being written.
    lines: String,
    /// What stands for each instruction there.
    values: FxHashMap<usize, Value>,
    /// The same for a part of a tuple, which an operand names as in `state#1`.
    parts: FxHashMap<(usize, String), Value>,
}

impl<'c, 'm> Writer<'c, 'm> {
    pub fn new(cut: &'c Cut<'m>, form: ExtractForm) -> Self {
        let (callees, values, parts) = Default::default();
        let is_exact = form == ExtractForm::Exact;
        Self { cut, is_exact, named: 0, callees, parameters: Vec::new(), lines: String::new(), values, parts }
    }

    pub fn module(mut self, is_collective: bool) -> Result<(String, Vec<ExtractedParameter>), ExtractError> {
        let (cut, module) = (self.cut, self.cut.root.module());
        let counts =
            module.header().filter(|(key, _)| is_collective && ["num_partitions", "replica_count"].contains(key));
        let mut text =
            format!("HloModule extract{}\n\n", counts.map(|(key, count)| format!(", {key}={count}")).join(""));
        for (title, rows) in TABLES.iter().zip(&module.tables).filter(|(_, rows)| !cut.is_stripped && !rows.is_empty())
        {
            let rows = rows.iter().zip(1..).map(|(&row, number)| format!("{number} {}\n", module.at(row)));
            text += &format!("{title}\n{}\n", rows.format(""));
        }
        let mut needed: FxHashMap<usize, Vec<Callee>> = FxHashMap::default();
        for caller in cut.all() {
            for (key, callee) in caller.callees() {
                needed.entry(callee.index).or_default().push(Callee::new(cut, caller, key, callee)?);
            }
        }
        for &computation in &cut.called {
            let ways = needed.remove(&computation.index).unwrap_or_default().into_iter().unique();
            for (callee, copies) in ways.zip(0..) {
                let is_renamed = cut.is_stripped || copies > 0;
                let name = if is_renamed { self.fresh("computation") } else { format!("%{}", computation.name()) };
                let root = self.computation(computation, &callee)?;
                text += &format!("{name} {}\n", self.body(&root));
                self.callees.insert(callee, name);
            }
        }
        let root = self.entry()?;
        text += &format!("ENTRY {} {}", self.fresh("main"), self.body(&root));
        Ok((text, self.parameters))
    }

    /// Ends the computation that is being written.
    fn body(&mut self, root: &Value) -> String {
        self.values.clear();
        self.parts.clear();
        let (lines, start) = (format!("{{\n{}}}\n", std::mem::take(&mut self.lines)), format!("{} = ", root.name));
        lines.replacen(&format!("\n  {start}"), &format!("\n  ROOT {start}"), 1)
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.named += 1;
        // The mark keeps it apart from the module's own names.
        format!("%{stem}.{}{}", if self.cut.is_stripped { "" } else { "x" }, self.named)
    }

    fn name(&mut self, original: Instruction, opcode: &str) -> String {
        if self.cut.is_stripped { self.fresh(opcode) } else { format!("%{}", original.name()) }
    }

    fn shape(&self, shape: &str) -> String {
        if self.is_exact { without_comments(shape) } else { without_layouts(shape) }
    }

    fn put(&mut self, name: String, shape: String, operation: &str) -> Value {
        self.lines += &format!("  {name} = {shape} {operation}\n");
        Value { name, shape }
    }

    fn add(&mut self, shape: String, opcode: &str, arguments: &str, attributes: &str) -> Value {
        let name = self.fresh(opcode);
        self.put(name, shape, &format!("{opcode}({arguments}){attributes}"))
    }

    fn tuple(&mut self, parts: &[Value]) -> Value {
        let shape = format!("({})", parts.iter().map(|part| &part.shape).join(", "));
        self.add(shape, "tuple", &parts.iter().map(|part| &part.name).join(", "), "")
    }

    fn element(&mut self, tuple: &Value, index: usize, shape: String) -> Value {
        self.add(shape, "get-tuple-element", &tuple.name, &format!(", index={index}"))
    }

    fn value(&self, index: usize, user: Instruction) -> Result<Value, ExtractError> {
        self.values.get(&index).cloned().ok_or_else(|| ExtractError::Incomplete(user.name().into()))
    }

    /// `path` is empty, or such as `#1#0`.
    fn operand(&mut self, index: usize, path: &str, user: Instruction) -> Result<Value, ExtractError> {
        if path.is_empty() {
            return self.value(index, user);
        }
        if let Some(part) = self.parts.get(&(index, path.into())) {
            return Ok(part.clone());
        }
        let mut value = self.value(index, user)?;
        for place in path.split('#').skip(1) {
            let part = place.parse().ok().and_then(|place| Some((place, tuple_elements(&value.shape)?.nth(place)?)));
            let (place, shape) = part.ok_or_else(|| ExtractError::Incomplete(user.name().into()))?;
            value = self.element(&value, place, shape.into());
        }
        self.parts.insert((index, path.into()), value.clone());
        Ok(value)
    }

    fn entry(&mut self) -> Result<Value, ExtractError> {
        let (cut, module) = (self.cut, self.cut.root.module());
        let inner = cut.kept.iter().flat_map(|each| cut.lacking_below(*each)).unique();
        let must_copy = self.is_exact && cut.all().any(|each| IN_PLACE.contains(&each.opcode()));
        let reads = cut.kept.iter().flat_map(|each| each.operands().zip(each.tuple_reads()).zip(each.operand_shapes()));
        let reads = reads.map(|((operand, path), shape)| (operand.index, (path, shape))).unique().into_group_map();
        let mut whole = Vec::new();
        for input in &cut.inputs {
            // Of a loop's state, only the parts that are read become parameters.
            let Some(parts) = reads.get(&input.index).filter(|parts| parts.iter().all(|(path, _)| !path.is_empty()))
            else {
                whole.push(*input);
                continue;
            };
            for &(path, shape) in parts {
                let value = self.input(None, shape, (input.opcode() == "constant", must_copy), 0);
                self.parts.insert((input.index, path.into()), value);
            }
        }
        let own_names = whole.iter().map(|each| (*each, true));
        for (input, keeps_name) in own_names.chain(inner.filter_map(|index| Some((module.instruction(index)?, false))))
        {
            let name = (keeps_name && !cut.is_stripped).then(|| format!("%{}", input.name()));
            let value = self.input(name, input.shape(), (input.opcode() == "constant", must_copy), 0);
            self.values.insert(input.index, value);
        }
        for &instruction in &cut.kept {
            self.instruction(instruction)?;
        }
        let root = self.value(cut.root.index, cut.root)?;
        let is_plain = |shape: &str| !shape.starts_with(['(', 't']) && is_row_major(shape);
        if is_plain(&root.shape) || tuple_elements(&root.shape).is_some_and(|mut parts| parts.all(is_plain)) {
            return Ok(root);
        }
        let results = self.results(&root, 0);
        Ok(if let [only] = &results[..] { only.clone() } else { self.tuple(&results) })
    }

    /// A run passes only arrays, in row-major order.
    fn input(&mut self, name: Option<String>, shape: &str, how: (bool, bool), nesting: usize) -> Value {
        let (is_constant, must_copy) = how;
        if let Some(parts) = tuple_elements(shape).filter(|_| nesting < MAX_NESTING) {
            let parts = parts.map(|part| self.input(None, part, how, nesting + 1)).collect_vec();
            return self.tuple(&parts);
        }
        if shape.starts_with("token") {
            return self.add("token[]".into(), "after-all", "", "");
        }
        let (name, plain) = (name.unwrap_or_else(|| self.fresh("parameter")), without_layouts(shape));
        let number = self.parameters.len();
        self.parameters.push(ExtractedParameter { name: name[1..].into(), shape: plain.clone(), is_constant });
        let parameter = self.put(name, plain, &format!("parameter({number})"));
        match self.is_exact && (must_copy || !is_row_major(shape)) {
            true => self.add(self.shape(shape), "copy", &parameter.name, ""),
            false => parameter,
        }
    }

    /// The arrays of a value, in row-major order, which is all that a run can read.
    fn results(&mut self, value: &Value, nesting: usize) -> Vec<Value> {
        match tuple_elements(&value.shape).filter(|_| nesting < MAX_NESTING) {
            Some(parts) => {
                let parts =
                    parts.enumerate().map(|(index, part)| self.element(value, index, part.into())).collect_vec();
                parts.iter().flat_map(|part| self.results(part, nesting + 1)).collect()
            }
            None if value.shape.starts_with("token") => Vec::new(),
            None if is_row_major(&value.shape) => vec![value.clone()],
            None => vec![self.add(without_layouts(&value.shape), "copy", &value.name, "")],
        }
    }

    fn computation(&mut self, computation: Computation, callee: &Callee) -> Result<Value, ExtractError> {
        let module = self.cut.root.module();
        let incomplete = || ExtractError::Incomplete(computation.name().into());
        let constants = callee.constants.iter().filter_map(|&index| module.instruction(index));
        let mut handed = constants.map(|each| (each.index, self.shape(each.shape()))).collect_vec();
        if callee.passing == Passing::Appended {
            for ((index, shape), number) in handed.into_iter().zip(computation.parameters().count()..) {
                let parameter = self.add(shape, "parameter", &number.to_string(), "");
                self.values.insert(index, parameter);
            }
        } else {
            let (_, own) = computation.parameters().next().ok_or_else(incomplete)?;
            handed.insert(0, (own.index, self.shape(own.shape())));
            let shape = format!("({})", handed.iter().map(|(_, shape)| shape).join(", "));
            let whole = self.add(shape, "parameter", "0", "");
            for (place, (index, shape)) in handed.into_iter().enumerate() {
                let element = self.element(&whole, place, shape);
                self.values.insert(index, element);
            }
        }
        for instruction in computation.instructions() {
            if !self.values.contains_key(&instruction.index) {
                self.instruction(instruction)?;
            }
        }
        let root = computation.root().ok_or_else(incomplete)?;
        let result = self.value(root.index, root)?;
        if callee.passing == Passing::Carried { self.wrapped(result, &callee.constants, root) } else { Ok(result) }
    }

    fn wrapped(&mut self, first: Value, constants: &[usize], user: Instruction) -> Result<Value, ExtractError> {
        let rest = constants.iter().map(|&index| self.value(index, user));
        let parts: Vec<Value> = [Ok(first)].into_iter().chain(rest).try_collect()?;
        Ok(self.tuple(&parts))
    }

    fn instruction(&mut self, original: Instruction) -> Result<(), ExtractError> {
        let reads = original.operands().zip(original.tuple_reads());
        let mut operands: Vec<Value> =
            reads.map(|(each, path)| self.operand(each.index, path, original)).try_collect()?;
        let constants = self.cut.lacking_below(original).into_iter().collect_vec();
        let (mut opcode, own_shape) = (original.opcode(), self.shape(original.shape()));
        let (mut shape, mut attributes) = (own_shape.clone(), self.attributes(original)?);
        let is_wrapped = !constants.is_empty() && matches!(opcode, "while" | "conditional");
        if is_wrapped {
            for operand in operands.iter_mut().skip(usize::from(opcode == "conditional")) {
                *operand = self.wrapped(operand.clone(), &constants, original)?;
            }
        } else {
            for &constant in &constants {
                operands.push(self.value(constant, original)?);
            }
        }
        match opcode {
            "while" if is_wrapped => shape = operands.first().cloned().unwrap_or_default().shape,
            "custom-call" if is_annotation(original) => (opcode, attributes) = ("copy", String::new()),
            // A library has its own demands on layouts.
            "custom-call" => shape = without_comments(original.shape()),
            "fusion" if !self.is_exact => opcode = "call",
            "bitcast" if !self.is_exact => {
                let links = bitcast(original.operand_shape(0), original.shape());
                let mut links = links.ok_or_else(|| ExtractError::Bitcast(original.name().into()))?;
                let last = links.pop().unwrap_or_default();
                for (shape, opcode, attributes) in links {
                    operands =
                        vec![self.add(shape, opcode, &operands.iter().map(|at| &at.name).join(", "), &attributes)];
                }
                (opcode, attributes) = (last.1, last.2 + &attributes);
            }
            _ => {}
        }
        let arguments = match opcode {
            "constant" | "parameter" => without_comments(original.arguments()),
            _ => operands.iter().map(|operand| &operand.name).join(", "),
        };
        let name = self.name(original, opcode);
        let mut value = self.put(name, shape, &format!("{opcode}({arguments}){attributes}"));
        if is_wrapped && opcode == "while" {
            value = self.element(&value, 0, own_shape);
        }
        self.values.insert(original.index, value);
        Ok(())
    }

    fn attributes(&self, original: Instruction) -> Result<String, ExtractError> {
        let (opcode, is_stripped) = (original.opcode(), self.cut.is_stripped);
        let mut text = String::new();
        for (key, written) in original.attributes() {
            let callees = original.callees().filter(|(named_by, _)| *named_by == key).map(|(_, callee)| {
                let name = self.callees.get(&Callee::new(self.cut, original, key, callee)?);
                name.ok_or_else(|| ExtractError::Incomplete(original.name().into()))
            });
            let callees: Vec<&String> = callees.try_collect()?;
            let value = match key {
                _ if !callees.is_empty() && written.starts_with('{') => format!("{{{}}}", callees.iter().join(", ")),
                _ if !callees.is_empty() => callees.iter().join(", "),
                "control-predecessors" => {
                    let kept = original.control_predecessors().filter_map(|each| self.values.get(&each.index));
                    let names = kept.map(|each| &each.name).join(", ");
                    if names.is_empty() {
                        continue;
                    }
                    format!("{{{names}}}")
                }
                "sharding" | "parameter_replication" | "origin" | "statistics" => continue,
                "metadata" | "is_composite" | "infeed_config" | "outfeed_config" if is_stripped => continue,
                "frontend_attributes" if written.contains("xla_cpu_small_call") => match self.is_exact {
                    true => r#"{xla_cpu_small_call="true"}"#.into(),
                    false => continue,
                },
                "frontend_attributes" if is_stripped || written.contains("xla.sdy.") => continue,
                "kind" if opcode == "fusion" && !self.is_exact => continue,
                "output_to_operand_aliasing" if opcode == "fusion" && !self.is_exact => continue,
                // That of a loop is only what XLA has found out about it, in fields that change between versions.
                "backend_config" if opcode == "while" || opcode != "custom-call" && !self.is_exact => continue,
                "backend_config" if is_stripped && opcode != "custom-call" => match settings_only(written) {
                    Some(settings) => without_comments(&settings),
                    None => continue,
                },
                "literal" if is_stripped && may_hold_weights(written) => continue,
                _ => without_comments(written),
            };
            let key = if key == "calls" && opcode == "fusion" && !self.is_exact { "to_apply" } else { key };
            text += &format!(", {key}={value}");
        }
        Ok(text)
    }
}
