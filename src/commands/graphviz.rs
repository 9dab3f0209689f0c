//! Pictures, by Graphviz's `dot`.

use std::io::{ErrorKind, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tfx_layout::without_cut_edges;
use tfx_session::Task;

const POLL: Duration = Duration::from_millis(10);

const NOT_INSTALLED: &str = "a picture takes Graphviz, and there is no `dot` on the PATH. Install it \
                             (`apt install graphviz`), or export the stage `graph_dot` or `dot` as text";

/// `dot` is ended if the task is cancelled.
pub fn render(task: &Task, source: &[u8], format: &str) -> Result<Vec<u8>> {
    task.set_label("drawing the picture");
    let (mut input, mut output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(&without_cut_edges(source).collect::<Vec<_>>().concat())?;
    input.rewind()?;
    let mut command = Command::new("dot");
    command.arg(format!("-T{format}")).stdin(input).stdout(output.try_clone()?).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => anyhow!(NOT_INSTALLED),
        kind => anyhow!("cannot start Graphviz: {kind}"),
    })?;
    task.externally(|| {
        while matches!(child.try_wait(), Ok(None)) && task.check().is_ok() {
            thread::sleep(POLL);
        }
    });
    child.kill()?;
    let status = child.wait()?;
    task.check()?;
    ensure!(status.success(), "Graphviz could not draw it ({status}). Fold the graph, or export its DOT as text");
    let mut picture = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut picture)?;
    Ok(picture)
}
