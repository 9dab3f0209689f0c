//! The files that come with a model, such as its labels. They are a zip archive behind it.

use serde::Serialize;

use crate::Model;

/// Of an archive's last record, without its comment.
const END_BYTES: usize = 22;

#[derive(Serialize)]
pub struct AssociatedFile {
    pub name: String,
    pub bytes: u64,
}

impl Model {
    /// The error says what is wrong with the archive.
    pub fn associated_files(&self) -> Result<Vec<AssociatedFile>, String> {
        // The crate would look for an archive in all of the weights.
        let length = self.source.length.min((END_BYTES + usize::from(u16::MAX)) as u64);
        let tail = self.source.read_at(self.source.length - length, length).map_err(|error| error.to_string())?;
        let is_end = |(comment, record): (usize, &[u8])| {
            record.starts_with(b"PK\x05\x06") && record.ends_with(&(comment as u16).to_le_bytes())
        };
        if !tail.windows(END_BYTES).rev().enumerate().any(is_end) {
            return Ok(Vec::new());
        }
        let mut archive = zip::ZipArchive::new(&self.source.file).map_err(|error| error.to_string())?;
        let count = archive.len();
        let each = |index| {
            let file = archive.by_index_raw(index).map_err(|error| error.to_string())?;
            Ok(AssociatedFile { name: String::from_utf8_lossy(file.name_raw()).into(), bytes: file.size() })
        };
        (0..count).map(each).collect()
    }
}
