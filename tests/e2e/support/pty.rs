//! The binary on a terminal, and that terminal's screen.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use super::{AMBIENT, BINARY, Home};

/// Only a test that fails waits this long. `TFX_TEST_PATIENCE` gives other seconds.
static PATIENCE: LazyLock<Duration> = LazyLock::new(|| {
    Duration::from_secs(std::env::var("TFX_TEST_PATIENCE").map_or(120, |seconds| seconds.parse().unwrap()))
});

pub struct Pty {
    pub parser: vt100::Parser,
    child: Box<dyn Child + Send + Sync>,
    master: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    settings_before: String,
}

pub fn cursor_line(screen: &str) -> &str {
    screen.lines().find(|line| line.contains('▶')).unwrap_or_default()
}

pub fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// It may have ended.
pub fn resume(pid: u32) {
    let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::CONT);
}

pub fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    let lists: Vec<String> =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.iter().flat_map(|list| list.split_whitespace()).map(|pid| pid.parse().unwrap()).collect()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < *PATIENCE);
        thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_ends(pid: u32) {
    eventually(|| !fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z ")));
}

/// Waits until a FIFO has its reader, and gives the end to write to.
#[track_caller]
pub fn feed(fifo: PathBuf) -> File {
    let (sender, opened) = mpsc::channel();
    thread::spawn(move || sender.send(File::options().write(true).open(fifo).unwrap()));
    opened.recv_timeout(*PATIENCE).expect("tfx does not open the FIFO")
}

impl Pty {
    pub fn start(home: &Home, (cols, rows): (u16, u16), arguments: &[&str]) -> Self {
        let pair = native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() }).unwrap();
        let settings_before = format!("{:?}", pair.master.get_termios().unwrap());
        let mut command = CommandBuilder::new(BINARY);
        command.args(arguments);
        command.cwd(home.path(""));
        AMBIENT.iter().for_each(|name| command.env_remove(name));
        home.env.iter().for_each(|(name, value)| command.env(name, value));
        command.env("TERM", "xterm-256color");
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..length].to_vec());
            }
        });
        let keyboard = pair.master.take_writer().unwrap();
        Self {
            parser: vt100::Parser::new(rows.try_into().unwrap(), cols.try_into().unwrap(), 0),
            child,
            master: pair.master,
            keyboard,
            output,
            settings_before,
        }
    }

    /// The REPL, at its first prompt.
    #[track_caller]
    pub fn repl(home: &Home, arguments: &[&str]) -> Self {
        let mut pty = Self::start(home, (120, 200), &[&["explore", "--repl"], arguments].concat());
        pty.at_prompt();
        pty
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn worker(&self) -> u32 {
        // A child is listed under the thread that started it, and can be missed just as that thread ends.
        let mut workers = Vec::new();
        eventually(|| {
            workers = children(self.pid());
            !workers.is_empty()
        });
        assert_eq!(workers.len(), 1);
        workers[0]
    }

    pub fn send(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn resize(&mut self, cols: u16, rows: u16) {
        self.parser.screen_mut().set_size(rows.try_into().unwrap(), cols.try_into().unwrap());
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn screen(&self) -> String {
        let rows = self.parser.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned());
        rows.collect::<Vec<_>>().join("\n").trim_end().into()
    }

    #[track_caller]
    pub fn until(&mut self, mut holds: impl FnMut(&str) -> bool) -> &mut Self {
        let start = Instant::now();
        while !holds(&self.screen()) {
            let left = PATIENCE.saturating_sub(start.elapsed());
            let Ok(bytes) = self.output.recv_timeout(left) else { panic!("the screen stays:\n{}", self.screen()) };
            self.parser.process(&bytes);
        }
        self
    }

    #[track_caller]
    pub fn sees(&mut self, text: &str) -> &mut Self {
        self.until(|screen| screen.contains(text))
    }

    #[track_caller]
    pub fn at_prompt(&mut self) -> &mut Self {
        self.until(|screen| screen.ends_with('>') && !screen.ends_with("->"))
    }

    /// The UI after all keys so far, with no frame half drawn: what it lacks is really not there.
    ///
    /// A frame is written from top to bottom, and the search line, which this opens and closes, is the last row.
    #[track_caller]
    pub fn whole_screen(&mut self) -> String {
        self.send("/").until(|screen| screen.ends_with("\n/"));
        self.send("\x7f").sees("q quit").screen()
    }

    /// Waits for the exit, and checks that the terminal is as it was found.
    #[track_caller]
    pub fn exits(&mut self, status: u32) {
        loop {
            match self.output.recv_timeout(*PATIENCE) {
                Ok(bytes) => self.parser.process(&bytes),
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => panic!("tfx does not exit:\n{}", self.screen()),
            }
        }
        assert_eq!(self.child.wait().unwrap().exit_code(), status, "{}", self.screen());
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert_eq!(format!("{:?}", self.master.get_termios().unwrap()), self.settings_before);
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.child.kill();
        }
    }
}
