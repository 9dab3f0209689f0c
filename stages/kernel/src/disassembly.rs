//! Turns an object file into Intel's syntax.

use std::cell::Cell;
use std::collections::{BTreeMap, HashSet};

use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, OpKind};
use itertools::Itertools;
use object::{Architecture, File, Object, ObjectSection, ObjectSymbol, RelocationTarget, Section, SymbolKind};
use tfx_ir::text::printable;

use crate::Vectors;

/// Many parts of a file can name the same bytes, so what is read is counted against this many times its length.
const MOST_PER_BYTE: usize = 64;

/// About what one byte of code, or one relocation, takes once it is text.
const TEXT_BYTES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("is no whole ELF object file ({0})")]
    Damaged(#[from] object::Error),
    #[error("has code for {0:?}, and tfx disassembles only x86-64. `objdump -d` on such a machine shows it")]
    Architecture(Architecture),
    #[error("has the function `{0}` outside its section")]
    Outside(String),
    #[error("is damaged: its code and its names would pass the limit of {MOST_PER_BYTE} times its size")]
    TooLarge,
}

#[derive(Default)]
pub struct Function {
    pub symbol: String,
    pub bytes: usize,
    pub lines: Vec<String>,
    pub vectors: Vectors,
}

/// The bytes that may still be read.
struct Budget(Cell<usize>);

impl Budget {
    fn charge(&self, bytes: usize) -> Result<(), Error> {
        self.0.get().checked_sub(bytes).map(|left| self.0.set(left)).ok_or(Error::TooLarge)
    }

    fn name(&self, name: &str) -> Result<String, Error> {
        self.charge(name.len()).map(|()| printable(name).into())
    }
}

/// The functions of one object file.
pub fn disassemble(object_file: &[u8]) -> Result<Vec<Function>, Error> {
    let file = File::parse(object_file)?;
    if file.architecture() != Architecture::X86_64 {
        return Err(Error::Architecture(file.architecture()));
    }
    let budget = Budget(object_file.len().saturating_mul(MOST_PER_BYTE).into());
    let undefined = file.symbols().filter(ObjectSymbol::is_undefined);
    let imports: HashSet<String> = undefined.map(|each| budget.name(each.name()?)).try_collect()?;
    let mut functions = Vec::new();
    let symbols = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text);
    let by_section = symbols.filter_map(|symbol| Some((symbol.section_index()?.0, symbol))).into_group_map();
    for (index, symbols) in by_section.into_iter().sorted_by_key(|(index, _)| *index) {
        let section = file.section_by_index(object::SectionIndex(index))?;
        let (references, mut end) = (references(&file, &section, &budget)?, 0);
        for symbol in symbols.into_iter().sorted_by_key(ObjectSymbol::address) {
            // A second name for the same code.
            if symbol.address() < end {
                continue;
            }
            let name = budget.name(symbol.name()?)?;
            let code = section.data_range(symbol.address(), symbol.size())?.ok_or(Error::Outside(name.clone()))?;
            budget.charge(code.len() * TEXT_BYTES)?;
            end = symbol.address().saturating_add(symbol.size());
            let instructions =
                Decoder::with_ip(64, code, symbol.address(), DecoderOptions::NONE).into_iter().collect_vec();
            let referred = references.range(symbol.address()..end).map(|(_, name)| name);
            let calls = referred.filter(|name| imports.contains(name.as_str())).unique().cloned().collect();
            let (lines, vectors) = (lines(&instructions, &references), Vectors { calls, ..Vectors::of(&instructions) });
            functions.push(Function { symbol: name, bytes: code.len(), lines, vectors });
        }
    }
    Ok(functions)
}

/// By place, the function or the constant whose address the loader fills in there.
fn references(file: &File, section: &Section, budget: &Budget) -> Result<BTreeMap<u64, String>, Error> {
    let target = |relocation: &object::Relocation| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = file.symbol_by_index(index).ok()?;
        match symbol.kind() {
            SymbolKind::Section => file.section_by_index(symbol.section_index()?).ok()?.name().ok(),
            _ => symbol.name().ok(),
        }
    };
    let mut references = BTreeMap::new();
    for (place, relocation) in section.relocations() {
        budget.charge(TEXT_BYTES)?;
        let Some(name) = target(&relocation) else { continue };
        let offset = Some(relocation.addend()).filter(|&offset| offset > 0).map(|offset| format!("+{offset:#x}"));
        references.insert(place, budget.name(name)? + &offset.unwrap_or_default());
    }
    Ok(references)
}

fn lines(instructions: &[Instruction], references: &BTreeMap<u64, String>) -> Vec<String> {
    let reference = |each: &Instruction| {
        let within = references.range(each.ip()..).next().filter(|(place, _)| **place < each.next_ip());
        within.map(|(_, name)| name)
    };
    let is_start = |place: &u64| instructions.binary_search_by_key(place, Instruction::ip).is_ok();
    let target = |each: &Instruction| {
        let is_jump = each.op0_kind() == OpKind::NearBranch64 && reference(each).is_none();
        is_jump.then(|| each.near_branch64()).filter(is_start)
    };
    let labels: BTreeMap<u64, usize> = instructions.iter().filter_map(target).sorted().dedup().zip(1..).collect();

    let (mut formatter, mut lines) = (formatter(), Vec::new());
    for each in instructions {
        lines.extend(labels.get(&each.ip()).map(|number| format!(".L{number}:")));
        let (mut mnemonic, mut operands) = (String::new(), String::new());
        formatter.format_mnemonic(each, &mut mnemonic);
        match target(each).and_then(|place| labels.get(&place)) {
            Some(number) => operands = format!(".L{number}"),
            None => formatter.format_all_operands(each, &mut operands),
        }
        let remark = reference(each).map(|name| format!("  ; {name}")).unwrap_or_default();
        lines.push(format!("  {:>5x}  {mnemonic:11} {operands}{remark}", each.ip()).trim_end().into());
    }
    lines
}

fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_rip_relative_addresses(true);
    options.set_space_after_operand_separator(true);
    formatter
}
