//! Reads an XSpace, which is what XLA's profiler collects and an `.xplane.pb` holds.
//!
//! Events are read one at a time and summed, so a profile takes less memory than its file.

mod device;
mod host;
mod outline;
mod plane;
mod sharing;
mod tally;
mod wire;

use std::io::{self, Read, Seek};

use rustc_hash::FxHashMap;
use tfx_hlo::{Time, Times};

use crate::plane::Plane;
use crate::tally::Tally;
use crate::wire::Stream;

/// The plane of the host's threads, and so the device of what XLA runs on the CPU.
pub const HOST: &str = "/host:CPU";

#[derive(Debug, Default)]
pub struct Profile {
    /// Those that ran or have their HLO in the profile, in the order of their ids.
    pub modules: Vec<ProfiledModule>,
    /// What TensorFlow's own executor ran on the host, by the name of the node.
    pub tensorflow_ops: FxHashMap<String, TensorFlowOp>,
}

#[derive(Debug)]
pub struct ProfiledModule {
    pub name: String,
    /// On a CPU or a GPU, this is also the number in the names of its dumped files.
    pub program_id: Option<u64>,
    /// A serialized `HloProto`, from after optimization.
    pub hlo_proto: Option<Vec<u8>>,
    /// Totals on the first device that ran it. `None` if none did.
    pub times: Option<Times>,
}

#[derive(Debug)]
pub struct TensorFlowOp {
    /// Such as `MatMul`.
    pub op: String,
    pub time: Time,
}

/// Each is the rest of a sentence that begins with the file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("is a profile that is cut short. Copy it again, or let the program finish writing it")]
    CutShort,
    #[error("is a damaged profile. Copy it again, or take a new one")]
    Damaged,
    #[error("is a damaged profile: one of its parts is past protobuf's limit of 2 GiB")]
    TooLarge,
    #[error("cannot be read: {0}")]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::CutShort } else { Self::Io(error) }
    }
}

impl Profile {
    /// Enough of a file for [`Profile::begins`].
    pub const HEAD_BYTES: u64 = 64;

    /// Whether a file that begins with these bytes is a profile.
    pub fn begins(head: &[u8]) -> bool {
        plane::is_first(head)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Self::read(io::Cursor::new(bytes))
    }

    pub fn read(mut file: impl Read + Seek) -> Result<Self, Error> {
        Self::of(Stream::new(&mut file)?)
    }

    fn of(mut stream: Stream) -> Result<Self, Error> {
        let mut planes = Plane::all(&mut stream)?;
        let mut tally = Tally::default();
        planes.iter_mut().for_each(|plane| tally.take_modules(plane));
        // A module keeps the times of the first device on which it is seen.
        planes.sort_by_key(|plane| plane.device_number().unwrap_or(u32::MAX));
        let mut tensorflow_ops = FxHashMap::default();
        for plane in &planes {
            if plane.device_number().is_some() {
                device::read(&mut stream, plane, &mut tally)?;
            } else if plane.name == HOST {
                tensorflow_ops.extend(host::read(&mut stream, plane, &mut tally)?);
            }
        }
        Ok(Self { modules: tally.finish(), tensorflow_ops })
    }
}
