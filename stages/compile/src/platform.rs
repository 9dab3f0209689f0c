//! What only Unix has. No engine runs elsewhere, so there the rest need only build.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

pub fn in_own_group(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    command
}

pub fn kill_group(leader: &mut Child) {
    #[cfg(unix)]
    let _ =
        rustix::process::kill_process_group(rustix::process::Pid::from_child(leader), rustix::process::Signal::KILL);
    let _ = leader.kill().and_then(|()| leader.wait());
}

#[cfg(unix)]
pub fn was_killed(status: ExitStatus) -> bool {
    std::os::unix::process::ExitStatusExt::signal(&status) == Some(rustix::process::Signal::KILL.as_raw())
}

#[cfg(not(unix))]
pub fn was_killed(_: ExitStatus) -> bool {
    false
}

pub fn create_executable(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
    options.write(true).create_new(true).open(path)
}

/// A path by which a child process opens a file that this one has open.
pub(crate) fn path_for_a_child(file: &std::fs::File) -> String {
    #[cfg(unix)]
    let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
    #[cfg(not(unix))]
    let (descriptor, _) = (0, file);
    format!("/proc/{}/fd/{descriptor}", std::process::id())
}
