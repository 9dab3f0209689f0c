//! The terminal UI. Its thread reads keys and draws, and all other work is a task.

mod app;
mod canvas;
mod chrome;
mod draw;
mod footer;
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
mod report_view;
mod scene;
mod tabs;
mod terminal;
mod timing;
mod tree;
mod workspace;
