//! The keys. This table also makes the footer, the help and the reference.

use crokey::{KeyCombination, KeyCombinationFormat, key};
use crossterm::event::{Event as Input, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::Position;
use tfx_ir::Direction;
use tfx_session::Target;
use tfx_views::{Motion, PageKey};

use crate::commands::command::{Command, OnTflite};
use crate::commands::table::COMMANDS;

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
    NextTab(isize),
    Page(PageKey),
    Follow,
    ByCost(isize),
    Listing,
    Fold,
    Around(isize),
    Neighbours(Direction),
    Metadata,
    History,
    Mark,
    Paths,
    Back,
    Copy,
    Dismiss,
    Help,
    Suspend,
    Cancel,
    Quit,
}

pub struct Binding {
    pub keys: &'static [KeyCombination],
    pub action: Action,
    pub help: &'static str,
}

const fn bind(keys: &'static [KeyCombination], action: Action, help: &'static str) -> Binding {
    Binding { keys, action, help }
}

pub const KEYMAP: &[Binding] = &[
    bind(&[key!('?')], Action::Help, "Show this help"),
    bind(&[key!(']')], Action::NextTab(1), "Go to the next stage or view"),
    bind(&[key!('[')], Action::NextTab(-1), "Go to the previous stage or view"),
    bind(&[key!(s)], Action::PickStage, "Pick from all stages"),
    bind(&[key!(v)], Action::Listing, "Switch between the drawing and the text, or the two forms of a diff"),
    bind(&[key!(f)], Action::PickFunction, "Pick a function"),
    bind(&[key!(':')], Action::Prompt, "Type a command"),
    bind(&[key!('/')], Action::Search, "Search the stage"),
    bind(&[key!(n)], Action::NextMatch(1), "Go to the next match"),
    bind(&[key!(shift - n)], Action::NextMatch(-1), "Go to the previous match"),
    bind(&[key!(i)], Action::Inspect, "Inspect what is selected"),
    bind(&[key!(q)], Action::Quit, "Quit"),
    bind(&[key!(tab)], Action::NextPane(1), "Go to the next pane"),
    bind(&[key!(shift - backtab)], Action::NextPane(-1), "Go to the previous pane"),
    bind(&[key!(c)], Action::Command("compile", &[]), "Compile"),
    bind(&[key!(ctrl - c)], Action::Cancel, "Cancel what tfx is doing, or else stop the program"),
    bind(&[key!(r)], Action::Command("rerun", &[]), "Run the program again"),
    bind(&[key!(t)], Action::Command("timing", &[]), "Show all passes and all compiles"),
    bind(&[key!(b)], Action::Command("check", &[]), "List the blockers"),
    bind(&[key!(w)], Action::Why, "Trace the shape under the cursor"),
    bind(
        &[key!(enter)],
        Action::Follow,
        "Unfold the scope, go into the call, show the pass, or go between a line and its HLO",
    ),
    bind(&[key!('}')], Action::ByCost(1), "Go to the line of source with the next lower cost"),
    bind(&[key!('{')], Action::ByCost(-1), "Go to the line of source with the next higher cost"),
    bind(&[key!(ctrl - o)], Action::Back, "Go back to the node or view before, or to the list of passes"),
    bind(&[key!(o)], Action::Neighbours(Direction::Operands), "Go to an operand"),
    bind(&[key!(u)], Action::Neighbours(Direction::Users), "Go to a user"),
    bind(&[key!('>')], Action::Command("pass", &["next"]), "Show the next pass"),
    bind(&[key!('<')], Action::Command("pass", &["prev"]), "Show the previous pass"),
    bind(&[key!(shift - h)], Action::History, "Tell which passes made and changed the instruction"),
    bind(
        &[key!(shift - k)],
        Action::Command("kernel", &[]),
        "Go to the instruction's assembly or PTX, its LLVM IR, and back",
    ),
    bind(&[key!(shift - m)], Action::Metadata, "Show or hide HLO's layouts and metadata"),
    bind(&[key!(shift - o)], Action::Command("outline", &[]), "List HLO's computations"),
    bind(&[key!(shift - s)], Action::Page(PageKey::Sort), "Sort the view by its next figure"),
    bind(&[key!(shift - b)], Action::Page(PageKey::Group), "Group the view by something else"),
    bind(
        &[key!(z), key!(backspace)],
        Action::Fold,
        "Fold the scope around the node, or fold or unfold the computation",
    ),
    bind(&[key!(shift - z)], Action::Command("unfold", &[]), "Unfold all scopes"),
    bind(&[key!(a)], Action::Around(0), "Draw only the node's neighbourhood, or all again"),
    bind(&[key!('+'), key!('=')], Action::Around(1), "Widen the neighbourhood"),
    bind(&[key!('-')], Action::Around(-1), "Narrow the neighbourhood"),
    bind(&[key!(m)], Action::Mark, "Mark the node"),
    bind(&[key!(p)], Action::Paths, "Draw the paths between the mark and the node"),
    bind(
        &[key!(shift - c)],
        Action::Command("colour", &[]),
        "Paint HLO by its next figure, or the graph by cluster or blocker",
    ),
    bind(&[key!(y)], Action::Copy, "Copy the line"),
    bind(&[key!(j), key!(down)], Action::Move(Motion::Rows(1)), "Move down, or along an edge to a reader"),
    bind(&[key!(k), key!(up)], Action::Move(Motion::Rows(-1)), "Move up, or along an edge to an operand"),
    bind(&[key!(h), key!(left)], Action::Move(Motion::Left), "Scroll left, or take the edge or box to the left"),
    bind(&[key!(l), key!(right)], Action::Move(Motion::Right), "Scroll right, or take the edge or box to the right"),
    bind(&[key!('0')], Action::Move(Motion::LineStart), "Scroll to the start of the line"),
    bind(&[key!(ctrl - d)], Action::Move(Motion::HalfPages(1)), "Move down half a page"),
    bind(&[key!(ctrl - u)], Action::Move(Motion::HalfPages(-1)), "Move up half a page"),
    bind(&[key!(pagedown), key!(space), key!(ctrl - f)], Action::Move(Motion::HalfPages(2)), "Move down a page"),
    bind(&[key!(pageup), key!(ctrl - b)], Action::Move(Motion::HalfPages(-2)), "Move up a page"),
    bind(&[key!(g), key!(home)], Action::Move(Motion::First), "Go to the top"),
    bind(&[key!(shift - g), key!(end)], Action::Move(Motion::Last), "Go to the bottom"),
    bind(&[key!(esc)], Action::Dismiss, "Clear the search and the focus, and go back to the stage"),
    bind(&[key!(ctrl - z)], Action::Suspend, "Suspend"),
];

pub fn action(input: &Input) -> Option<Action> {
    match input {
        Input::Key(_) => {
            let pressed = pressed(input)?;
            KEYMAP.iter().find(|binding| binding.keys.contains(&pressed)).map(|binding| binding.action)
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

pub fn pressed(input: &Input) -> Option<KeyCombination> {
    let mut event = input.as_key_event()?;
    // A key that follows Esc closely arrives with Alt.
    event.modifiers -= KeyModifiers::ALT;
    Some(match event.into() {
        // So arrives an Enter that was typed while tfx was starting.
        key!(ctrl - j) => key!(enter),
        other => other,
    })
}

pub fn click(input: &Input) -> Option<Position> {
    let mouse = input.as_mouse_event().filter(|mouse| mouse.kind == MouseEventKind::Down(MouseButton::Left))?;
    Some(Position::new(mouse.column, mouse.row))
}

/// Such as `j`, `Ctrl-d` or `PageDown`.
pub fn name(key: KeyCombination) -> String {
    match key {
        key!('-') => "-".into(),
        key!(shift - backtab) => "Shift-Tab".into(),
        _ => KeyCombinationFormat::default().with_implicit_shift().to_string(key),
    }
}

impl Action {
    /// A TensorFlow Lite file has no HLO, no source and no scopes.
    pub fn works_for(self, target: &Target) -> bool {
        match self {
            _ if target.subgraph().is_none() => true,
            Self::Why | Self::History | Self::Metadata | Self::ByCost(_) | Self::Fold | Self::Command("unfold", _) => {
                false
            }
            Self::Command(name, _) => {
                Command::find(COMMANDS, name).is_ok_and(|command| !matches!(command.on_tflite, OnTflite::Nothing))
            }
            _ => true,
        }
    }
}

impl Binding {
    pub fn key_names(&self) -> impl Iterator<Item = String> {
        self.keys.iter().copied().map(name)
    }
}
