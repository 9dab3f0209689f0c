//! A finished compile: XLA's dump folder, with a record of its times.

use std::path::Path;
use std::{fs, io};

use blake3::Hash;
use tfx_hlo::DumpedModule;

use crate::scratch::Scratch;
use crate::{Cache, Error, Goal, Timeline};

const RECORD: &str = "tfx.json";

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
// Exported dumps hold this, so a field that is added must not make them unreadable.
#[serde(default)]
pub struct Compilation {
    pub device: String,
    pub engine_title: String,
    pub engine_version: String,
    /// That of the compile which made the dump, on a hit too.
    pub timeline: Timeline,
    #[serde(skip)]
    pub cached: bool,
    #[serde(skip)]
    pub dump: DumpedModule,
    /// What the user should know, such as why the cache did not take it.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Compilation {
    /// That of a module in a dump, with its timeline if tfx wrote the dump.
    pub fn stored(module: &DumpedModule) -> Self {
        let record =
            module.folder().and_then(|folder| serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok());
        Self { dump: module.clone(), cached: true, ..record.unwrap_or_default() }
    }

    /// Such as `TensorFlow 2.22.0`.
    pub fn engine(&self) -> String {
        format!("{} {}", self.engine_title, self.engine_version).trim().into()
    }

    /// Writes an ordinary dump, with a record that [`Compilation::stored`] reads.
    pub fn copy_to(&self, folder: &Path) -> io::Result<()> {
        self.dump.copy_to(folder)?;
        fs::write(folder.join(RECORD), serde_json::to_vec(self)?)
    }

    pub(crate) fn read(folder: &Path, goal: Goal) -> Option<Self> {
        let record: Self = serde_json::from_slice(&fs::read(folder.join(RECORD)).ok()?).ok()?;
        let dump = DumpedModule::latest(folder);
        goal.is_met_by(&dump).then_some(Self { cached: true, dump, ..record })
    }

    /// Moves the dump out of the worker's way: into the cache, or else into the folder that is returned.
    pub(crate) fn keep(
        &mut self,
        dump: &Path,
        goal: Goal,
        cache: Option<(&Cache, &Hash)>,
    ) -> Result<Option<Scratch>, Error> {
        if !goal.is_met_by(&DumpedModule::latest(dump)) {
            return Err(Error::Io(
                "XLA left no dump. The disk may be full, or an XLA flag may have turned dumps off".into(),
            ));
        }
        self.store(dump, cache).map_err(Error::io("store the compile"))
    }

    fn store(&mut self, dump: &Path, cache: Option<(&Cache, &Hash)>) -> io::Result<Option<Scratch>> {
        fs::write(dump.join(RECORD), serde_json::to_vec(self)?)?;
        if let Some((cache, key)) = cache {
            match cache.insert(key, dump) {
                Ok(folder) => {
                    self.dump = DumpedModule::latest(&folder);
                    return Ok(None);
                }
                Err(error) => {
                    let folder = cache.folder.display();
                    let cause = error.kind();
                    self.notes.push(format!("not cached in {folder}: {cause}. TFX_CACHE_DIR moves the cache"));
                }
            }
        }
        let scratch = Scratch::within(dump.ancestors().nth(2).unwrap_or(dump))?;
        fs::rename(dump, scratch.dump())?;
        self.dump = DumpedModule::latest(&scratch.dump());
        Ok(Some(scratch))
    }
}
