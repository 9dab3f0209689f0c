//! The application. It is a library only so that the fuzz targets can drive it; the interface is the command line.

pub mod allocator;
pub mod cli;
pub mod commands;
pub mod console;
pub mod engines;
mod event;
mod history;
pub mod manual;
mod places;
pub mod preferences;
mod progress;
pub mod record;
pub mod signals;
pub mod startup;
pub mod tui;
mod view_state;
