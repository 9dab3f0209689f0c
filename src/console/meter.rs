//! One line of live progress on standard error, if that is a terminal.

use indicatif::{ProgressBar, ProgressStyle};
use tfx_compile::engine::Installing;
use tfx_ir::text::{duration, printable};
use tfx_session::{Activity, Engine, Status};

use crate::commands::fit::TRYING;
use crate::console::print;
use crate::progress::{activity, install_notice};

#[derive(Default)]
pub struct Meter {
    bar: Option<ProgressBar>,
    announced: bool,
}

impl Meter {
    /// Shows what the engine is doing, or else the status of a task.
    pub fn update(&mut self, engine: &Engine, status: Option<Status>) {
        let search = status.as_ref().filter(|status| status.label.starts_with(TRYING));
        match engine.running().map(|running| running.activity) {
            Some(Activity::Installing(progress)) => self.installing(progress),
            Some(calling @ Activity::Calling(_)) => self.show(activity(&calling)),
            Some(ref compiling @ Activity::Compiling(_)) if let Some(search) = search => {
                self.show(format!("{} · {}", printable(&search.label), activity(compiling)));
            }
            Some(ref compiling @ Activity::Compiling(ref timeline)) => {
                let slowest = timeline
                    .passes
                    .first()
                    .map(|pass| format!(" · slowest pass {} {}", pass.name, duration(pass.micros)));
                self.show(activity(compiling) + &printable(&slowest.unwrap_or_default()));
            }
            _ if let Some(status) = status => self.show(printable(&status.label).into()),
            _ => {}
        }
    }

    pub fn installing(&mut self, progress: Installing) {
        if !std::mem::replace(&mut self.announced, true) {
            self.say(&install_notice(progress.engine));
        }
        self.show(activity(&Activity::Installing(progress)));
    }

    pub fn say(&mut self, text: &str) {
        self.clear();
        print::note(text);
    }

    fn show(&mut self, text: String) {
        let style = || {
            ProgressStyle::with_template("{spinner} {wide_msg}").unwrap_or_else(|_| ProgressStyle::default_spinner())
        };
        let bar = self.bar.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style()));
        bar.set_message(text);
        bar.tick();
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.clear();
    }
}
