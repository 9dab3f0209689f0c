//! `:help`.

use anyhow::Result;
use itertools::Itertools;
use ratatui::text::Line;
use serde::Serialize;
use tfx_session::Stage;
use tfx_views::text::table;
use tfx_views::{Page, theme};

use crate::commands::command::{Call, Command};
use crate::commands::context::Context;
use crate::commands::report::Report;

#[derive(Serialize)]
struct HelpJson {
    commands: Vec<CommandJson>,
}

#[derive(Serialize)]
struct CommandJson {
    name: &'static str,
    aliases: &'static [&'static str],
    usage: String,
    summary: &'static str,
}

pub fn help(context: &mut Context, call: &Call) -> Result<Report> {
    let mut page = Page::new("Help");
    let Some(name) = call.get(0) else {
        overview(&mut page, call.commands);
        return context.report(|| page, || HelpJson { commands: call.commands.iter().map(as_json).collect() });
    };
    let command = Command::find(call.commands, name)?;
    let forced = command.forced.map(|effect| format!(":{}! {effect}", command.name));
    let aliases =
        (!command.aliases.is_empty()).then(|| format!("Also written :{}", command.aliases.iter().format(", :")));
    let sentences = [Some(command.summary.into()), forced, aliases].into_iter().flatten();
    page.section(command.synopsis(), sentences.map(|sentence| Line::from(format!("  {sentence}."))).collect());
    if command.name == "stage" {
        stages(&mut page);
    }
    context.report(|| page, || as_json(command))
}

pub fn overview(page: &mut Page, commands: &[Command]) {
    let rows = commands.iter().map(|command| [command.synopsis(), command.summary.into()]);
    page.section("Commands", table([('<', theme::ACCENT), ('<', theme::PLAIN)], rows));
    stages(page);
}

fn stages(page: &mut Page) {
    let rows = Stage::all().map(|stage| [stage.name.into(), stage.summary.into()]);
    page.section("Stages", table([('<', theme::ACCENT), ('<', theme::PLAIN)], rows));
}

fn as_json(command: &Command) -> CommandJson {
    CommandJson { name: command.name, aliases: command.aliases, usage: command.usage(), summary: command.summary }
}
