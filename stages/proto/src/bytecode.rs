//! StableHLO as MLIR's bytecode: bare, or in the FlatBuffer that `jax.export` writes.

const MAGIC: &[u8] = b"ML\xefR";

/// The fields of `Exported`, in JAX's `serialization.fbs`.
const VERSION: usize = 0;
const FUNCTION: usize = 1;
const PLATFORMS: usize = 9;
const MODULE: usize = 13;

/// JAX knows a handful.
const MOST_PLATFORMS: usize = 64;

#[derive(Debug, PartialEq, Eq)]
pub struct Bytecode {
    pub bytes: Vec<u8>,
    pub export: Option<Export>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Export {
    pub function: String,
    /// Such as `cpu`. With several, the module's first argument is an index into them.
    pub platforms: Vec<String>,
}

/// An export of which a part is missing.
#[derive(Debug, PartialEq, Eq)]
pub struct CutShort;

impl Bytecode {
    /// `None` if the file is something else.
    pub fn read(file: &[u8]) -> Result<Option<Self>, CutShort> {
        if file.starts_with(MAGIC) {
            return Ok(Some(Self { bytes: file.into(), export: None }));
        }
        // A FlatBuffer has no mark of its own.
        let Some(table) = Table::root(file).filter(|table| table.is_export()) else { return Ok(None) };
        match table.export() {
            Some(bytecode) => Ok(Some(bytecode).filter(|bytecode| bytecode.bytes.starts_with(MAGIC))),
            None if file.windows(MAGIC.len()).any(|window| window == MAGIC) => Err(CutShort),
            None => Ok(None),
        }
    }
}

#[derive(Clone, Copy)]
struct Table<'f> {
    file: &'f [u8],
    start: usize,
    vtable: usize,
}

fn chunk<const BYTES: usize>(file: &[u8], at: usize) -> Option<[u8; BYTES]> {
    file.get(at..)?.first_chunk().copied()
}

fn short(file: &[u8], at: usize) -> Option<usize> {
    Some(u16::from_le_bytes(chunk(file, at)?).into())
}

fn word(file: &[u8], at: usize) -> Option<usize> {
    u32::from_le_bytes(chunk(file, at)?).try_into().ok()
}

impl<'f> Table<'f> {
    fn root(file: &'f [u8]) -> Option<Self> {
        let start = word(file, 0)?;
        let vtable = (start as i64 - i64::from(i32::from_le_bytes(chunk(file, start)?))).try_into().ok()?;
        Some(Self { file, start, vtable })
    }

    fn field(self, slot: usize) -> Option<usize> {
        let entry = Some(4 + 2 * slot).filter(|&entry| short(self.file, self.vtable) > Some(entry))?;
        short(self.file, self.vtable + entry).filter(|&offset| offset > 0).map(|offset| self.start + offset)
    }

    /// For the vector that the offset at `at` leads to, where its elements start, and their number.
    fn vector(self, at: usize) -> Option<(usize, usize)> {
        let vector = at.checked_add(word(self.file, at)?)?;
        word(self.file, vector).map(|length| (vector + 4, length))
    }

    fn bytes(self, at: usize) -> Option<&'f [u8]> {
        let (start, length) = self.vector(at)?;
        self.file.get(start..)?.get(..length)
    }

    fn is_export(self) -> bool {
        let version = self.field(VERSION).and_then(|at| short(self.file, at));
        matches!(version, Some(1..=255)) && [FUNCTION, PLATFORMS, MODULE].iter().all(|&slot| self.field(slot).is_some())
    }

    fn export(self) -> Option<Bytecode> {
        let text = |at| Some(String::from_utf8_lossy(self.bytes(at)?).into_owned());
        let (start, length) = self.vector(self.field(PLATFORMS)?)?;
        let platforms = (0..length.min(MOST_PLATFORMS)).map(|index| text(start + 4 * index)).collect::<Option<_>>()?;
        let export = Export { function: text(self.field(FUNCTION)?)?, platforms };
        Some(Bytecode { bytes: self.bytes(self.field(MODULE)?)?.into(), export: Some(export) })
    }
}
