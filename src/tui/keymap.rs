//! The keys. This table also makes the footer, the help and the reference.

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};
use tfx_views::Motion;

const WHEEL_ROWS: isize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    Command(&'static str, &'static [&'static str]),
    Prompt,
    Search,
    NextMatch(isize),
    PickFunction,
    PickStage,
    NextPane(isize),
    Inspect,
    Why,
    Follow,
    Listing,
    Fold,
    Around(isize),
    Neighbours(bool),
    Metadata,
    History,
    Mark,
    Paths,
    Back,
    Copy,
    Dismiss,
    Help,
    Suspend,
}

pub struct Binding {
    pub keys: &'static [&'static str],
    pub action: Action,
    pub help: &'static str,
    /// Its word in the footer, if it has a place there.
    pub hint: &'static str,
}

const fn bind(keys: &'static [&'static str], action: Action, help: &'static str, hint: &'static str) -> Binding {
    Binding { keys, action, help, hint }
}

pub const KEYMAP: &[Binding] = &[
    bind(&["?"], Action::Help, "Show this help", "help"),
    bind(&["]"], Action::Command("stage", &["next"]), "Go to the next stage", "stage"),
    bind(&["["], Action::Command("stage", &["prev"]), "Go to the previous stage", ""),
    bind(&["s"], Action::PickStage, "Pick from all stages", ""),
    bind(&["v"], Action::Listing, "Switch between the drawing and the text, or the two forms of a diff", "view"),
    bind(&["f"], Action::PickFunction, "Pick a function", "function"),
    bind(&[":"], Action::Prompt, "Type a command", "command"),
    bind(&["/"], Action::Search, "Search the stage", "search"),
    bind(&["n"], Action::NextMatch(1), "Go to the next match", ""),
    bind(&["N"], Action::NextMatch(-1), "Go to the previous match", ""),
    bind(&["i"], Action::Inspect, "Inspect what is selected", "inspect"),
    bind(&["q"], Action::Command("quit", &[]), "Quit", "quit"),
    bind(&["Tab"], Action::NextPane(1), "Go to the next pane", "pane"),
    bind(&["Shift-Tab"], Action::NextPane(-1), "Go to the previous pane", ""),
    bind(&["c"], Action::Command("compile", &[]), "Compile", "compile"),
    bind(&["Ctrl-c"], Action::Command("cancel", &[]), "Cancel the compile", ""),
    bind(&["t"], Action::Command("timing", &[]), "Show all passes and all compiles", "timing"),
    bind(&["b"], Action::Command("check", &[]), "List the blockers", ""),
    bind(&["w"], Action::Why, "Trace the shape under the cursor", "why"),
    bind(&["Enter"], Action::Follow, "Unfold the scope, go into the function or fusion, or show the pass", ""),
    bind(&["Ctrl-o"], Action::Back, "Go back to the node before, or to the list of passes", ""),
    bind(&["o"], Action::Neighbours(false), "Go to an operand", ""),
    bind(&["u"], Action::Neighbours(true), "Go to a user", ""),
    bind(&[">"], Action::Command("pass", &["next"]), "Show the next pass", ""),
    bind(&["<"], Action::Command("pass", &["prev"]), "Show the previous pass", ""),
    bind(&["H"], Action::History, "Tell which passes made and changed the instruction", ""),
    bind(&["M"], Action::Metadata, "Fold or unfold HLO's metadata", ""),
    bind(&["z", "Backspace"], Action::Fold, "Fold the scope around the node, or fold or unfold the computation", ""),
    bind(&["Z"], Action::Command("unfold", &[]), "Unfold all scopes", ""),
    bind(&["a"], Action::Around(0), "Draw only the node's neighbourhood, or all again", ""),
    bind(&["+", "="], Action::Around(1), "Widen the neighbourhood", ""),
    bind(&["-"], Action::Around(-1), "Narrow the neighbourhood", ""),
    bind(&["m"], Action::Mark, "Mark the node", ""),
    bind(&["p"], Action::Paths, "Draw the paths between the mark and the node", ""),
    bind(&["C"], Action::Command("colour", &[]), "Colour by op, by cluster or by blocker", ""),
    bind(&["y"], Action::Copy, "Copy the line", ""),
    bind(&["j", "Down"], Action::Move(Motion::Rows(1)), "Move down, or along an edge to a reader", ""),
    bind(&["k", "Up"], Action::Move(Motion::Rows(-1)), "Move up, or along an edge to an operand", ""),
    bind(&["h", "Left"], Action::Move(Motion::Left), "Scroll left, or take the edge or box to the left", ""),
    bind(&["l", "Right"], Action::Move(Motion::Right), "Scroll right, or take the edge or box to the right", ""),
    bind(&["0"], Action::Move(Motion::LineStart), "Scroll to the start of the line", ""),
    bind(&["Ctrl-d"], Action::Move(Motion::HalfPages(1)), "Move down half a page", ""),
    bind(&["Ctrl-u"], Action::Move(Motion::HalfPages(-1)), "Move up half a page", ""),
    bind(&["PageDown", "Space", "Ctrl-f"], Action::Move(Motion::HalfPages(2)), "Move down a page", ""),
    bind(&["PageUp", "Ctrl-b"], Action::Move(Motion::HalfPages(-2)), "Move up a page", ""),
    bind(&["g", "Home"], Action::Move(Motion::First), "Go to the top", ""),
    bind(&["G", "End"], Action::Move(Motion::Last), "Go to the bottom", ""),
    bind(&["Esc"], Action::Dismiss, "Clear the search and the focus, and go back to the stage", ""),
    bind(&["Ctrl-z"], Action::Suspend, "Suspend", ""),
];

pub fn action(input: &Input) -> Option<Action> {
    match input {
        Input::Key(key) => {
            KEYMAP.iter().find(|binding| binding.keys.contains(&name(key).as_str())).map(|binding| binding.action)
        }
        Input::Mouse(mouse) => Some(Action::Move(match mouse.kind {
            MouseEventKind::ScrollDown => Motion::Scroll(WHEEL_ROWS),
            MouseEventKind::ScrollUp => Motion::Scroll(-WHEEL_ROWS),
            MouseEventKind::ScrollLeft => Motion::Left,
            MouseEventKind::ScrollRight => Motion::Right,
            _ => return None,
        })),
        _ => None,
    }
}

/// Such as `j`, `Ctrl-d` or `PageDown`.
pub fn name(key: &KeyEvent) -> String {
    let name = match key.code {
        // So arrives an Enter that was typed while tfx was starting.
        KeyCode::Char('j') if key.modifiers == KeyModifiers::CONTROL => return "Enter".into(),
        KeyCode::Char(' ') => "Space".into(),
        KeyCode::Char(c) => c.into(),
        KeyCode::BackTab => "Shift-Tab".into(),
        code => format!("{code:?}"),
    };
    if key.modifiers.contains(KeyModifiers::CONTROL) { format!("Ctrl-{name}") } else { name }
}
