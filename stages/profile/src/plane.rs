//! The messages of `xplane.proto`. A plane is a device or the host, a line is a thread or a stream, and each holds events.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::Error;
use crate::wire::{Fields, Stream, Value, as_name, varint};

/// How the names of planes begin.
const NAMES: [&str; 6] = ["/host:", "/device:", "/custom:", "Task Environment", "Host CPUs", "#Chip"];

/// All of a plane but its events, which come before the names that they refer to and so are read in a second pass.
#[derive(Default)]
pub struct Plane {
    pub name: String,
    lines: Vec<Range<u64>>,
    /// What the events of each id have in common.
    pub kinds: FxHashMap<u64, Kind>,
    /// The names of stats, and the strings that their values refer to.
    strings: FxHashMap<u64, String>,
    meanings: FxHashMap<u64, Meaning>,
}

#[derive(Default)]
pub struct Kind {
    pub name: String,
    pub display_name: String,
    pub program_id: Option<u64>,
    pub hlo_proto: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Line {
    pub name: String,
    start_nanos: u64,
    rest: Range<u64>,
}

/// Times are in picoseconds.
#[derive(Default)]
pub struct Event<'e> {
    pub kind: u64,
    pub start: i128,
    pub duration: u64,
    pub stats: Stats<'e>,
}

#[derive(Default)]
pub struct Stats<'e> {
    pub instruction: Option<&'e str>,
    pub module: Option<&'e str>,
    pub program_id: Option<u64>,
    pub device: Option<u64>,
    pub run: Option<u64>,
    /// An event that starts some work has the same number here as the one that ends it has in `consumer`.
    pub producer: Option<u64>,
    pub consumer: Option<u64>,
    hlo_proto: Option<&'e [u8]>,
}

#[derive(Clone, Copy)]
enum Meaning {
    Instruction,
    Module,
    ProgramId,
    Device,
    Run,
    Producer,
    Consumer,
    HloProto,
}

impl Meaning {
    fn of(stat: &str) -> Option<Self> {
        Some(match stat {
            "hlo_op" => Self::Instruction,
            "hlo_module" => Self::Module,
            "program_id" => Self::ProgramId,
            "device_ordinal" => Self::Device,
            "run_id" => Self::Run,
            "_p" => Self::Producer,
            "_c" => Self::Consumer,
            "Hlo Proto" => Self::HloProto,
            _ => return None,
        })
    }
}

/// Whether these bytes are the start of an XSpace: a plane, with its id and its name.
pub fn is_first(head: &[u8]) -> bool {
    let name = || {
        let mut rest = head.strip_prefix(&[0x0a])?;
        varint(&mut rest).ok()?;
        if let Some(id) = rest.strip_prefix(&[0x08]) {
            rest = id;
            varint(&mut rest).ok()?;
        }
        rest = rest.strip_prefix(&[0x12])?;
        varint(&mut rest).ok().map(|_| rest)
    };
    name().is_some_and(|name| NAMES.iter().any(|start| name.starts_with(start.as_bytes())))
}

/// The key and the value of an entry of a map.
fn entry(bytes: &[u8]) -> Result<(u64, Fields<'_>), Error> {
    let (mut fields, mut entry) = (Fields(bytes), (0, Fields(&[])));
    while let Some(field) = fields.next()? {
        match field {
            (1, Value::Number(key)) => entry.0 = key,
            (2, Value::Bytes(value)) => entry.1 = Fields(value),
            _ => {}
        }
    }
    Ok(entry)
}

impl Plane {
    pub fn all(stream: &mut Stream) -> Result<Vec<Self>, Error> {
        let (mut space, mut planes) = (0..stream.length, Vec::new());
        while let Some(field) = stream.next(&mut space)? {
            if let (1, Value::Bytes(plane)) = field {
                planes.push(plane);
            }
        }
        let read = planes.into_iter().map(|plane| Self::read(stream, plane));
        read.filter(|plane| !plane.as_ref().is_ok_and(|plane| plane.kinds.is_empty())).collect()
    }

    fn read(stream: &mut Stream, mut message: Range<u64>) -> Result<Self, Error> {
        let (mut plane, mut kinds) = (Self::default(), Vec::new());
        while let Some(field) = stream.next(&mut message)? {
            match field {
                (2, Value::Bytes(name)) => plane.name = stream.name(name)?,
                (3, Value::Bytes(line)) => plane.lines.push(line),
                (4, Value::Bytes(kind)) => kinds.push(kind),
                (5, Value::Bytes(string)) => plane.add_string(stream.bytes(string)?)?,
                _ => {}
            }
        }
        kinds.into_iter().try_for_each(|kind| plane.add_kind(stream.bytes(kind)?))?;
        Ok(plane)
    }

    fn add_string(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (id, mut fields) = entry(bytes)?;
        while let Some(field) = fields.next()? {
            if let (2, Value::Bytes(name)) = field {
                let name = as_name(name);
                self.meanings.extend(Meaning::of(&name).map(|meaning| (id, meaning)));
                self.strings.insert(id, name);
            }
        }
        Ok(())
    }

    fn add_kind(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let (id, mut fields) = entry(bytes)?;
        let (mut kind, mut stats) = (Kind::default(), Stats::default());
        while let Some(field) = fields.next()? {
            match field {
                (2, Value::Bytes(name)) => kind.name = as_name(name),
                (4, Value::Bytes(name)) => kind.display_name = as_name(name),
                (5, Value::Bytes(stat)) => self.add_stat(stat, &mut stats)?,
                _ => {}
            }
        }
        (kind.program_id, kind.hlo_proto) = (stats.program_id, stats.hlo_proto.map(Into::into));
        self.kinds.insert(id, kind);
        Ok(())
    }

    fn add_stat<'e>(&'e self, bytes: &'e [u8], stats: &mut Stats<'e>) -> Result<(), Error> {
        let (mut fields, mut meaning, mut number, mut string, mut blob) = (Fields(bytes), None, None, None, None);
        while let Some(field) = fields.next()? {
            match field {
                (1, Value::Number(id)) => match self.meanings.get(&id) {
                    None => return Ok(()),
                    known => meaning = known,
                },
                (3 | 4, Value::Number(value)) => number = Some(value),
                (5, Value::Bytes(value)) => string = str::from_utf8(value).ok(),
                (6, Value::Bytes(value)) => blob = Some(value),
                (7, Value::Number(id)) => string = self.strings.get(&id).map(String::as_str),
                _ => {}
            }
        }
        let number = number.or_else(|| string?.parse().ok());
        match meaning {
            Some(Meaning::Instruction) => stats.instruction = string,
            Some(Meaning::Module) => stats.module = string,
            Some(Meaning::ProgramId) => stats.program_id = number,
            Some(Meaning::Device) => stats.device = number,
            Some(Meaning::Run) => stats.run = number,
            Some(Meaning::Producer) => stats.producer = number,
            Some(Meaning::Consumer) => stats.consumer = number,
            Some(Meaning::HloProto) => stats.hlo_proto = blob,
            None => {}
        }
        Ok(())
    }

    /// The 3 of `/device:GPU:3`. A part of a device, such as `/device:TPU:0 SparseCore 1`, has none.
    pub fn device_number(&self) -> Option<u32> {
        self.name.strip_prefix("/device:")?.split_once(':')?.1.parse().ok()
    }

    pub fn name_of(&self, event: &Event) -> &str {
        self.kinds.get(&event.kind).map_or("", |kind| &kind.name)
    }

    /// Each line, read up to its first event. Protobuf writes fields in the order of their numbers.
    pub fn lines(&self, stream: &mut Stream) -> Result<Vec<Line>, Error> {
        let read = |message: &Range<u64>| {
            let (mut line, mut message) = (Line::default(), message.clone());
            loop {
                line.rest = message.clone();
                match stream.next(&mut message)? {
                    Some((2, Value::Bytes(name))) => line.name = stream.name(name)?,
                    Some((3, Value::Number(nanos))) => line.start_nanos = nanos,
                    Some((4, _)) | None => return Ok(line),
                    _ => {}
                }
            }
        };
        self.lines.iter().map(read).collect()
    }

    pub fn each_event(&self, stream: &mut Stream, line: &Line, mut take: impl FnMut(Event)) -> Result<(), Error> {
        let mut message = line.rest.clone();
        while let Some(field) = stream.next(&mut message)? {
            let (4, Value::Bytes(event)) = field else { continue };
            let mut fields = Fields(stream.bytes(event)?);
            let (mut event, mut offset) = (Event::default(), 0);
            while let Some(field) = fields.next()? {
                match field {
                    (1, Value::Number(kind)) => event.kind = kind,
                    (2, Value::Number(picos)) => offset = picos.cast_signed(),
                    (3, Value::Number(picos)) => event.duration = picos.cast_signed().max(0).cast_unsigned(),
                    (4, Value::Bytes(stat)) => self.add_stat(stat, &mut event.stats)?,
                    _ => {}
                }
            }
            event.start = i128::from(line.start_nanos.cast_signed()) * 1000 + i128::from(offset);
            take(event);
        }
        Ok(())
    }
}
