//! The line REPL. Its editor has a thread of its own, so that a watch or a compile can speak at the prompt.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::style::{StyledContent, Stylize};
use ratatui::backend::IntoCrossterm;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::{Context, Editor, ExternalPrinter, Helper, Validator};
use tfx_ir::Diagnostic;
use tfx_ir::text::{count, printable};
use tfx_session::{Poll, Store};
use tfx_views::theme;

use crate::commands::context::State;
use crate::commands::line::{self, Completions};
use crate::console::driver::Console;
use crate::console::{print, script};
use crate::event::Event;
use crate::signals::{SIGINT, Signalled};
use crate::{history, preferences};

/// A hint that takes longer is left out, so that typing never lags.
const HINT_TIME: Duration = Duration::from_millis(50);

/// Completes from the state at the time of its prompt.
#[derive(Helper, Validator)]
struct Assistant {
    store: Store,
    state: State,
}

struct Suggestion(line::Hint);

pub fn run(console: &mut Console) -> Result<()> {
    #[cfg(unix)]
    let settings = rustix::termios::tcgetattr(io::stdin())?;
    let outcome = converse(console);
    // A signal can end the REPL while the editor has the terminal in raw mode.
    #[cfg(unix)]
    let _ = rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, &settings);
    let _ = crossterm::execute!(io::stdout(), crossterm::event::DisableBracketedPaste);
    outcome
}

fn converse(console: &mut Console) -> Result<()> {
    let mut editor = Editor::with_history(history::config(), history::load())?;
    let mut printer = editor.create_external_printer().ok();
    let (prompts, wanted) = mpsc::channel();
    let sender = console.startup.events.sender();
    thread::spawn(move || edit(editor, &wanted, &sender));

    let opened = &console.runner.choices().opened;
    let (name, functions) = (printable(&opened.name), count(opened.input.units().len(), "function"));
    writeln!(io::stdout(), "{name} has {functions}. Try :info, :stage hlo, :compile or :help.")?;
    while !console.has_quit {
        let assistant = Assistant { store: console.startup.store.clone(), state: console.runner.state() };
        let _ = prompts.send(assistant);
        let mut tell = |text: &str| match &mut printer {
            Some(printer) => drop(printer.print(format!("{}\n", printable(text)))),
            None => print::note(text),
        };
        let Some(lines) = console.next_line(&mut tell)? else { break };
        match script::run(console, &[lines]) {
            Ok(()) => {}
            Err(error) if error.is::<Signalled>() => return Err(error),
            Err(error) => match error.downcast::<Diagnostic>() {
                Ok(diagnostic) => print::error(&diagnostic.worded(console.wording())),
                Err(error) => print::error(&format!("{error:#}")),
            },
        }
    }
    Ok(())
}

/// Reads one line for each assistant that it is sent.
fn edit(mut editor: Editor<Assistant, FileHistory>, prompts: &Receiver<Assistant>, events: &Sender<Event>) {
    for assistant in prompts {
        let prompt = format!("{}> ", printable(&assistant.state.choices.unit().short_name));
        editor.set_helper(Some(assistant));
        let line = match editor.readline(&prompt) {
            Ok(line) => {
                history::record(editor.history_mut(), line.trim());
                Some(line)
            }
            Err(ReadlineError::Interrupted) => {
                let _ = events.send(Event::Signal(SIGINT));
                Some(String::new())
            }
            Err(_) => None,
        };
        let _ = events.send(Event::Line(line));
    }
}

impl Assistant {
    fn completions(&self, line: &str, deadline: Option<Instant>) -> Completions {
        match line::complete(&self.store, self.state.clone(), line).wait(deadline) {
            Poll::Ready(completions) => completions,
            _ => Completions::default(),
        }
    }
}

impl Completer for Assistant {
    type Candidate = String;

    fn complete(&self, line: &str, position: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let Completions { start, candidates } = self.completions(&line[..position], None);
        Ok((start, candidates))
    }
}

impl Hinter for Assistant {
    type Hint = Suggestion;

    fn hint(&self, line: &str, position: usize, _: &Context) -> Option<Suggestion> {
        let completions = (position == line.len()).then(|| self.completions(line, Some(Instant::now() + HINT_TIME)))?;
        line::hint(line, &completions).map(Suggestion)
    }
}

impl Hint for Suggestion {
    fn display(&self) -> &str {
        &self.0.text
    }

    fn completion(&self) -> Option<&str> {
        self.0.is_acceptable.then_some(&self.0.text)
    }
}

impl Highlighter for Assistant {
    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        StyledContent::new(preferences::theme().paint(theme::ACCENT).into_crossterm(), prompt).to_string().into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        hint.dim().to_string().into()
    }
}
