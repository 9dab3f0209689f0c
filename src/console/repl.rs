//! The line REPL. Its editor has a thread of its own, so that a watch or a compile can speak at the prompt.

use std::borrow::Cow;
use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::Result;
use crossterm::style::{StyledContent, Stylize};
use ratatui::backend::IntoCrossterm;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::{Context, Editor, ExternalPrinter, Helper, Validator};
use tfx_views::text::{count, printable};
use tfx_views::theme;

use super::{Console, print_error};
use crate::commands::{self, Names};
use crate::event::Event;
use crate::signals::{SIGINT, Signalled};
use crate::{history, preferences};

#[derive(Helper, Validator)]
struct Assistant(Arc<Mutex<Names>>);

struct Suggestion {
    text: String,
    acceptable: bool,
}

impl Console {
    pub fn repl(&mut self) -> Result<()> {
        #[cfg(unix)]
        let settings = rustix::termios::tcgetattr(io::stdin())?;
        let outcome = self.converse();
        // A signal can end the REPL while the editor has the terminal in raw mode.
        #[cfg(unix)]
        let _ = rustix::termios::tcsetattr(io::stdin(), rustix::termios::OptionalActions::Now, &settings);
        let _ = crossterm::execute!(io::stdout(), crossterm::event::DisableBracketedPaste);
        outcome
    }

    fn converse(&mut self) -> Result<()> {
        let names = Arc::new(Mutex::new(Names::of(&self.session)));
        let mut editor = Editor::with_history(history::config(), history::load())?;
        editor.set_helper(Some(Assistant(names.clone())));
        let mut printer = editor.create_external_printer().ok();
        let (prompts, wanted) = mpsc::channel();
        let sender = self.events.sender();
        thread::spawn(move || edit(editor, &wanted, &sender));

        let functions = count(self.session.model.functions.len(), "function");
        writeln!(
            io::stdout(),
            "{} has {functions}. Try :info, :stage hlo, :compile or :help.",
            printable(&self.session.name())
        )?;
        while !self.quit {
            *names.lock().unwrap_or_else(PoisonError::into_inner) = Names::of(&self.session);
            prompts.send(format!("{}> ", printable(&self.session.function().name)))?;
            let mut tell = |text: &str| match &mut printer {
                Some(printer) => drop(printer.print(format!("{}\n", printable(text)))),
                None => super::print::print_note(text),
            };
            let Some(lines) = self.next_line(&mut tell)? else { break };
            match self.script(&[lines]) {
                Err(error) if error.is::<Signalled>() => return Err(error),
                Err(error) if error.is::<super::Finding>() => {}
                Err(error) => print_error(&self.session.phrase(&format!("{error:#}"))),
                Ok(()) => {}
            }
        }
        Ok(())
    }
}

/// Reads one line for each prompt that it is sent.
fn edit(mut editor: Editor<Assistant, FileHistory>, prompts: &Receiver<String>, events: &Sender<Event>) {
    for prompt in prompts {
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

impl Completer for Assistant {
    type Candidate = String;

    fn complete(&self, line: &str, position: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(commands::complete(&self.0.lock().unwrap_or_else(PoisonError::into_inner), &line[..position]))
    }
}

impl Hinter for Assistant {
    type Hint = Suggestion;

    fn hint(&self, line: &str, position: usize, _: &Context) -> Option<Suggestion> {
        let hint = commands::hint(&self.0.lock().unwrap_or_else(PoisonError::into_inner), line);
        hint.filter(|_| position == line.len()).map(|(text, acceptable)| Suggestion { text, acceptable })
    }
}

impl Hint for Suggestion {
    fn display(&self) -> &str {
        &self.text
    }

    fn completion(&self) -> Option<&str> {
        self.acceptable.then_some(&self.text)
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
