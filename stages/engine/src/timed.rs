//! Runs a function again and again, and logs how long each call takes.

use std::time::{Duration, Instant};

use tfx_proto::worker::{Argument, Execute, LATENCY, Outputs};

use crate::api::Api;
use crate::eager::{Attr, Context};
use crate::jobs::{launch_attrs, prepare};

const BUDGET: Duration = Duration::from_secs(1);
const FEWEST_CALLS: usize = 5;
const MOST_CALLS: usize = 2000;

pub fn run(api: &'static Api, request: &Execute) -> Result<Outputs, String> {
    // Plain TensorFlow gets the function only once XLA has taken it.
    let xla = calls(api, request, true)?;
    let plain = request.with_plain.then(|| calls(api, request, false)).transpose();
    let plain_error = plain.as_ref().err().cloned();
    Ok(Outputs { xla, plain: plain.ok().flatten().unwrap_or_default(), plain_error })
}

/// Gives the first call's results. Each way has a context of its own, so that both start from the same variables.
fn calls(api: &'static Api, request: &Execute, is_xla: bool) -> Result<Vec<Argument>, String> {
    let context = Context::new(api)?;
    let function = request.function.as_ref().ok_or("there is no function to run")?;
    let (inputs, dtypes) = prepare(&context, function)?;
    let (op, attrs) = if is_xla {
        (
            c"XlaLaunch",
            launch_attrs(function, &dtypes).into_iter().chain([(c"Tresults", Attr::Types(&request.results))]).collect(),
        )
    } else {
        let inputs = Attr::Types(&dtypes);
        let results = Attr::Types(&request.results);
        (
            c"StatefulPartitionedCall",
            vec![(c"Tin", inputs), (c"Tout", results), (c"f", Attr::Function(&function.entry))],
        )
    };
    let inputs: Vec<_> = inputs.iter().collect();
    let call = || {
        let start = Instant::now();
        let results = context.execute_for(op, &attrs, &inputs, request.results.len())?;
        eprintln!("{LATENCY}{is_xla} {}", start.elapsed().as_nanos());
        Ok::<_, String>(results)
    };
    let first = call()?.iter().map(|result| result.read()).collect();
    let start = Instant::now();
    (0..MOST_CALLS)
        .take_while(|&done| done < FEWEST_CALLS || start.elapsed() < BUDGET)
        .try_for_each(|_| call().map(drop))?;
    first
}
