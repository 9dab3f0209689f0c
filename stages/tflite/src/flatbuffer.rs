//! Reads a FlatBuffer from a file, a page at a time. The crates for this format want all of it in memory.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use tfx_model::Source;

use crate::Stored;
use crate::error::{Error, Result};
use crate::schema::{self, Field, Kind};

const PAGE: u64 = 4096;
const MOST_PAGES: usize = 512;

/// Many offsets can lead to one part, so a small file can stand for a huge model. What is read is counted against these.
const MOST_BYTES: u64 = 512_000_000;
const MOST_BYTES_PER_BYTE: u64 = 256;

/// About what tfx holds for one table.
const TABLE_BYTES: u64 = 256;

pub struct Reader<'s> {
    source: &'s Source,
    pages: RefCell<HashMap<u64, Vec<u8>>>,
    used: Cell<u64>,
}

#[derive(Clone, Copy)]
pub struct Table<'r> {
    reader: &'r Reader<'r>,
    name: &'static str,
    pub fields: &'static [Field],
    start: u64,
    /// Where the offsets of its fields are, and how many.
    slots: (u64, u64),
}

impl<'s> Reader<'s> {
    pub fn new(source: &'s Source) -> Self {
        Self { source, pages: RefCell::default(), used: Cell::new(0) }
    }

    pub fn root(&self, name: &'static str) -> Result<Table<'_>> {
        self.table(0, name)
    }

    /// `part` names it in an error.
    pub fn ensure_inside(&self, start: u64, length: u64, part: impl FnOnce() -> String) -> Result<Stored> {
        match start.saturating_add(length) {
            end if end > self.source.length => Err(Error::Outside { part: part(), end, length: self.source.length }),
            _ => Ok(Stored { offset: start, bytes: length }),
        }
    }

    pub fn charge(&self, bytes: u64) -> Result<()> {
        self.used.set(self.used.get().saturating_add(bytes));
        match self.used.get() {
            used if used > MOST_BYTES => Err(Error::TooLarge(format!("{} MB in memory", MOST_BYTES / 1_000_000))),
            used if used > self.source.length.saturating_mul(MOST_BYTES_PER_BYTE) => {
                Err(Error::TooLarge(format!("{MOST_BYTES_PER_BYTE} times the size of its file")))
            }
            _ => Ok(()),
        }
    }

    fn fill(&self, start: u64, mut bytes: &mut [u8], part: &str) -> Result<()> {
        self.ensure_inside(start, bytes.len() as u64, || format!("a part of a {part}"))?;
        let (mut pages, mut at) = (self.pages.borrow_mut(), start);
        while !bytes.is_empty() {
            let first = at - at % PAGE;
            if !pages.contains_key(&first) {
                if pages.len() == MOST_PAGES {
                    pages.clear();
                }
                pages.insert(first, self.source.read_at(first, PAGE.min(self.source.length - first))?);
            }
            let page = &pages[&first][(at - first) as usize..];
            let (head, rest) = bytes.split_at_mut(page.len().min(bytes.len()));
            head.copy_from_slice(&page[..head.len()]);
            (at, bytes) = (at + head.len() as u64, rest);
        }
        Ok(())
    }

    fn integer(&self, at: u64, kind: Kind, part: &str) -> Result<i64> {
        let bytes = &mut [0; 8][..kind.bytes() as usize];
        self.fill(at, bytes, part)?;
        Ok(kind.integer(bytes))
    }

    fn follow(&self, at: u64, part: &str) -> Result<u64> {
        Ok(at + self.integer(at, Kind::Uint32, part)? as u64)
    }

    /// The one that the offset at `at` leads to.
    fn table(&self, at: u64, name: &'static str) -> Result<Table<'_>> {
        self.charge(TABLE_BYTES)?;
        let start = self.follow(at, name)?;
        let layout = start.checked_add_signed(-self.integer(start, Kind::Int32, name)?);
        let layout =
            layout.ok_or_else(|| Error::Damaged(format!("the layout of a {name} lies before the file's start")))?;
        let count = (self.integer(layout, Kind::Uint16, name)? as u64).saturating_sub(4) / 2;
        Ok(Table { reader: self, name, fields: schema::fields(name), start, slots: (layout + 4, count) })
    }

    pub fn bytes(&self, stored: Stored, part: &str) -> Result<Vec<u8>> {
        self.charge(stored.bytes)?;
        let mut bytes = vec![0; stored.bytes as usize];
        self.fill(stored.offset, &mut bytes, part).map(|()| bytes)
    }
}

impl<'r> Table<'r> {
    /// Its definition, and where its value is if it has one.
    fn find(self, name: &str) -> Result<(&'static Field, Option<u64>)> {
        let field = self.fields.iter().find(|field| field.name == name);
        let field = field.ok_or_else(|| Error::Damaged(format!("a {} has no field `{name}`", self.name)))?;
        let (slots, count) = self.slots;
        let offset = (field.slot < count).then(|| self.reader.integer(slots + 2 * field.slot, Kind::Uint16, self.name));
        Ok((field, offset.transpose()?.filter(|&offset| offset > 0).map(|offset| self.start + offset as u64)))
    }

    pub fn has(self, name: &str) -> Result<bool> {
        Ok(self.find(name)?.1.is_some())
    }

    /// A flag is 0 or 1.
    pub fn integer(self, name: &str) -> Result<i64> {
        let (field, at) = self.find(name)?;
        at.map_or(Ok(field.default as i64), |at| self.reader.integer(at, field.kind, self.name))
    }

    pub fn float(self, name: &str) -> Result<f32> {
        let (field, at) = self.find(name)?;
        at.map_or(Ok(field.default as f32), |_| Ok(f32::from_bits(self.integer(name)? as u32)))
    }

    /// Where the elements of a list or of a string are. One that is absent is empty.
    pub fn stored(self, name: &str) -> Result<Stored> {
        let (field, Some(at)) = self.find(name)? else { return Ok(Stored::default()) };
        let start = self.reader.follow(at, self.name)?;
        let count = self.reader.integer(start, Kind::Uint32, self.name)? as u64;
        let each = if field.is_list { field.kind.bytes() } else { 1 };
        self.reader.ensure_inside(start + 4, count * each, || format!("the `{name}` of a {}", self.name))
    }

    pub fn text(self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.reader.bytes(self.stored(name)?, self.name)?).into_owned())
    }

    /// The first `most` of a list. Floats come as their bits.
    pub fn first_integers(self, name: &str, most: u64) -> Result<Vec<i64>> {
        let (kind, stored) = (self.find(name)?.0.kind, self.stored(name)?);
        let count = most.min(stored.bytes / kind.bytes());
        self.reader.charge(8 * count)?;
        let bytes = self.reader.bytes(Stored { bytes: count * kind.bytes(), ..stored }, self.name)?;
        Ok(bytes.chunks(kind.bytes() as usize).map(|bytes| kind.integer(bytes)).collect())
    }

    pub fn integers(self, name: &str) -> Result<Vec<i64>> {
        self.first_integers(name, u64::MAX)
    }

    pub fn table(self, name: &str, kind: &'static str) -> Result<Option<Self>> {
        self.find(name)?.1.map(|at| self.reader.table(at, kind)).transpose()
    }

    /// The table of a union, whose kind is in the field `NAME_type`. `None` too for a kind that is newer than tfx.
    pub fn union(self, name: &str, kinds: &str) -> Result<Option<Self>> {
        let kind = schema::name_in(kinds, self.integer(&format!("{name}_type"))?).filter(|kind| *kind != "NONE");
        kind.map_or(Ok(None), |kind| self.table(name, kind))
    }

    pub fn kind(self) -> &'static str {
        self.name
    }

    /// Reads each table of a list.
    pub fn each<T>(self, name: &str, kind: &'static str, mut read: impl FnMut(Self) -> Result<T>) -> Result<Vec<T>> {
        let Stored { offset, bytes } = self.stored(name)?;
        (offset..offset + bytes).step_by(4).map(|at| read(self.reader.table(at, kind)?)).collect()
    }
}
