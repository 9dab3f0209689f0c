//! Files that are read whole and are never large, such as settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub const SMALL_FILE_BYTES: u64 = 64 << 20;

/// A model or a device that is named by mistake is refused before it fills the memory.
pub fn read_small_file(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(SMALL_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > SMALL_FILE_BYTES {
        let message = format!("it is past the limit of {} MiB for such a file", SMALL_FILE_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok(bytes)
}
