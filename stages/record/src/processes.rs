//! Signals all the processes of one run.

use std::path::Path;

#[derive(Clone, Copy)]
pub enum Stop {
    /// As Ctrl-c does, so that the program can tidy up.
    Politely,
    AtOnce,
}

/// `leader` is the program while it is still running, which leads a process group.
#[cfg(unix)]
pub fn stop(leader: Option<u32>, recording: &Path, how: Stop) {
    use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};

    let signal = if matches!(how, Stop::Politely) { Signal::INT } else { Signal::KILL };
    let group = leader.and_then(|leader| Pid::from_raw(leader.try_into().ok()?));
    // A second SIGINT would break into the program's tidying up.
    let others = of_recording(recording).into_iter().filter_map(Pid::from_raw);
    for process in others.filter(|&process| getpgid(Some(process)).ok() != group) {
        let _ = kill_process(process, signal);
    }
    if let Some(group) = group {
        let _ = kill_process_group(group, signal);
    }
}

#[cfg(not(unix))]
pub fn stop(_: Option<u32>, _: &Path, _: Stop) {}

/// A launcher's children can leave its group and outlive it, but they keep the variable that names this run's folder.
pub fn of_recording(recording: &Path) -> Vec<i32> {
    let name = crate::environment::RECORDING.as_bytes();
    let marker = [name, b"=", recording.as_os_str().as_encoded_bytes()].concat();
    let marked = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let process = entry.file_name().to_str()?.parse().ok()?;
        let variables = std::fs::read(entry.path().join("environ")).ok()?;
        variables.split(|&byte| byte == 0).any(|variable| variable == marker).then_some(process)
    });
    marked.collect()
}
