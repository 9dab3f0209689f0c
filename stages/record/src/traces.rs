//! The traces that `--profile` leaves in a process's folder, one for each window of its run.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use tfx_hlo::{DumpedModule, Times};
use tfx_profile::{HOST, Profile};

use crate::events::common_name;

const FOLDER: &str = "profiles";

/// By program id, each module's name and times. JAX and TensorFlow in one process count apart, so an id can have two.
pub type Timed = HashMap<u64, Vec<(String, Times)>>;

/// What each file holds. A file never changes, and a recording that is under way is read again and again.
#[derive(Debug, Default)]
pub struct Traces(Mutex<HashMap<PathBuf, Arc<Timed>>>);

pub fn files(process_folder: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(process_folder.join(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
    all.filter(|file| file.extension().is_some_and(|kind| kind == "pb") && file.is_file()).sorted().collect()
}

pub fn is_saving(process_folder: &Path) -> bool {
    process_folder.join(FOLDER).join("saving").exists()
}

/// A trace that cannot be read costs the recording only its times.
fn read(file: &Path) -> Timed {
    let profile = File::open(file).ok().and_then(|file| Profile::read(file).ok()).unwrap_or_default();
    let timed = profile.modules.into_iter().filter_map(|module| {
        let mut times = module.times?;
        if times.device == HOST {
            times.device = "cpu".into();
        }
        Some((module.program_id?, (common_name(&module.name), times)))
    });
    timed.into_group_map()
}

impl Traces {
    pub fn of_process(&self, folder: &Path) -> Vec<Arc<Timed>> {
        let mut known = self.0.lock();
        let timed = |file| known.entry(file).or_insert_with_key(|file| Arc::new(read(file))).clone();
        files(folder).into_iter().map(timed).collect()
    }
}

/// The sum over the windows. One that holds only the middle of a run would leave the number of runs unknown.
pub fn times_of(windows: &[Arc<Timed>], module: &DumpedModule) -> Option<Arc<Times>> {
    let (number, function) = (module.number()?, common_name(module.function()));
    let namesakes = windows.iter().filter_map(|window| window.get(&number)).flatten();
    let all = namesakes.filter(|(name, _)| name.contains(&function)).map(|(_, times)| times).collect_vec();
    let has_runs = all.iter().any(|times| times.runs.is_some());
    let mut counted = all.into_iter().filter(|times| times.runs.is_some() == has_runs);
    let mut sum = counted.next()?.clone();
    counted.for_each(|times| sum.add(times));
    Some(Arc::new(sum))
}
