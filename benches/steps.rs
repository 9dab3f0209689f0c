//! Prints the seconds that each of tfx's own steps takes on a model, for `run.py`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Error, Result};
use tfx_model::{Model, OpenOptions};
use tfx_shapes::{Inference, Settings, Subgraph};

#[derive(Default)]
struct Stopwatch(BTreeMap<&'static str, f64>);

impl Stopwatch {
    fn time<T>(&mut self, step: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.0.insert(step, start.elapsed().as_secs_f64());
        result
    }
}

fn main() -> Result<()> {
    tfx::allocator::configure();
    let path: PathBuf = std::env::args_os().nth(1).context("name a model")?.into();
    let mut stopwatch = Stopwatch::default();
    if path.extension().is_some_and(|extension| extension == "hlo") {
        let text = std::fs::read_to_string(&path)?;
        let module = stopwatch.time("parse", || tfx_hlo::Module::parse(text));
        anyhow::ensure!(module.problems.is_empty(), "the module is damaged");
    } else {
        load_and_infer(&path, &mut stopwatch)?;
    }
    println!("{}", serde_json::to_string(&stopwatch.0)?);
    Ok(())
}

fn load_and_infer(path: &Path, stopwatch: &mut Stopwatch) -> Result<()> {
    let options = OpenOptions { no_stored_shapes: true, ..OpenOptions::default() };
    let model = stopwatch.time("load", || Model::open(path, &options))?;
    let function = model.default_function();
    let _inference = stopwatch.time("inference", || {
        let subgraph = Subgraph::new(&model, &model.functions[function], &Settings::default(), &BTreeMap::new(), &[]);
        subgraph.map(|subgraph| Inference::new(&model, function, subgraph.input_infos())).map_err(Error::msg)
    })?;
    Ok(())
}
