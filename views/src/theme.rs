//! Styles, in the terminal's own palette, and the themes that replace it.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().cyan();
pub const GOOD: Style = Style::new().green();
pub const WARNING: Style = Style::new().yellow();
pub const ERROR: Style = Style::new().red();
pub const SELECTED: Style = Style::new().reversed();
pub const MATCH: Style = Style::new().yellow().reversed();

/// One for each phase of a compile.
pub const SERIES: [Style; 5] =
    [Style::new().blue(), Style::new().cyan(), Style::new().green(), Style::new().magenta(), FAINT];

/// One for each class of op.
pub const CLASSES: [Style; 7] = [GOOD, Style::new().magenta(), Style::new().blue(), ACCENT, WARNING, PLAIN, FAINT];

/// By a grammar's scope name.
pub(crate) const SCOPES: [(&str, Style); 8] = [
    ("invalid", ERROR),
    ("comment", FAINT),
    ("string", Style::new().green()),
    ("keyword", Style::new().magenta().bold()),
    ("entity", STRONG),
    ("storage", Style::new().cyan()),
    ("support", Style::new().blue().bold()),
    ("constant", Style::new().yellow()),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Theme {
    #[default]
    Terminal,
    Light,
    Dark,
    /// Bold and reversed text stay, and with them the selection.
    None,
}

/// Each colour's stand-ins among the fixed 256, for a light and for a dark background.
const PALETTE: [(Color, u8, u8); 6] = [
    (Color::Red, 160, 210),
    (Color::Green, 28, 114),
    (Color::Yellow, 130, 221),
    (Color::Blue, 25, 75),
    (Color::Magenta, 127, 176),
    (Color::Cyan, 23, 80),
];

impl Theme {
    pub fn paint(self, style: Style) -> Style {
        Style { fg: style.fg.map(|colour| self.colour(colour)).filter(|&colour| colour != Color::Reset), ..style }
    }

    pub fn repaint(self, buffer: &mut Buffer) {
        for cell in &mut buffer.content {
            (cell.fg, cell.bg) = (self.colour(cell.fg), self.colour(cell.bg));
        }
    }

    fn colour(self, colour: Color) -> Color {
        match (self, PALETTE.iter().find(|(own, ..)| *own == colour)) {
            (Self::None, _) => Color::Reset,
            (Self::Light, Some(&(_, light, _))) => Color::Indexed(light),
            (Self::Dark, Some(&(.., dark))) => Color::Indexed(dark),
            _ => colour,
        }
    }
}
