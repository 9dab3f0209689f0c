//! Signals, of which Windows has only some.

use std::io;
use std::process::{Child, Command};

pub use signal_hook::consts::SIGINT;

use crate::event::Events;

/// `SIGHUP`, which also stands for a terminal that has closed.
pub const HANGUP: i32 = 1;

#[cfg(unix)]
pub const CAUGHT: &[i32] = &[SIGINT, signal_hook::consts::SIGTERM, signal_hook::consts::SIGQUIT, HANGUP];
#[cfg(not(unix))]
pub const CAUGHT: &[i32] = &[SIGINT];

/// Ends tfx with no message, and the status that a shell expects for this signal.
#[derive(Debug, thiserror::Error)]
#[error("stopped by signal {0}")]
pub struct Signalled(pub i32);

#[cfg(unix)]
pub fn forward(events: &Events, interrupt_ends: bool) -> io::Result<()> {
    /// How long a front end gets to tidy up, since it may be stuck in a write.
    const GRACE: std::time::Duration = std::time::Duration::from_secs(2);
    let (mut signals, sender) = (signal_hook::iterator::Signals::new(CAUGHT)?, events.sender());
    std::thread::spawn(move || {
        for signal in signals.forever() {
            let _ = sender.send(crate::event::Event::Signal(signal));
            if signal != SIGINT || interrupt_ends {
                std::thread::sleep(GRACE);
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    });
    Ok(())
}

#[cfg(not(unix))]
pub fn forward(_: &Events, _: bool) -> io::Result<()> {
    Ok(())
}

/// Returns once the shell has resumed tfx.
pub fn suspend() -> io::Result<()> {
    #[cfg(unix)]
    signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
    Ok(())
}

/// Starts a program that tfx is to outlive. A signal that another process sends to tfx is passed on to it. One from
/// the terminal, such as Ctrl-c, reaches it anyway.
#[cfg(unix)]
pub fn start_sharing_signals(command: &mut Command) -> io::Result<Child> {
    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    let mut signals = SignalsInfo::<WithOrigin>::new(CAUGHT)?;
    let child = command.spawn()?;
    let process = Pid::from_child(&child);
    std::thread::spawn(move || {
        let sent = signals.forever().filter(|origin| origin.process.is_some());
        for signal in sent.filter_map(|origin| Signal::from_named_raw(origin.signal)) {
            let _ = kill_process(process, signal);
        }
    });
    Ok(child)
}

#[cfg(not(unix))]
pub fn start_sharing_signals(command: &mut Command) -> io::Result<Child> {
    command.spawn()
}
