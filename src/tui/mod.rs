//! The terminal UI. Its thread reads keys and draws, and all other work is a task.

mod app;
mod canvas;
mod chrome;
mod draw;
mod inspector;
mod key_jobs;
pub(crate) mod keymap;
mod keys;
mod layer;
pub mod main_loop;
mod opening;
mod pager;
mod picker;
mod program;
mod prompt;
mod scene;
mod terminal;
mod timing;
mod tree;
mod workspace;
