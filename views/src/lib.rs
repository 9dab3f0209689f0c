//! The widgets of the terminal UI. They draw the data that they are given, and do no I/O.

mod code;
mod diagram;
mod highlight;
mod list;
mod page;
mod page_view;
pub mod text;
pub mod theme;
mod timing;
mod viewport;

pub use code::Code;
pub use diagram::Diagram;
pub use highlight::{highlight, load_grammars};
pub use list::{List, pane, popup};
pub use page::{Link, Page, PageKey};
pub use page_view::PageView;
pub use timing::{Bar, Breakdown, Timing};
pub use viewport::{Motion, Viewport};
