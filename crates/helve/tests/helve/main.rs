//! The real binary in a scratch project, against a scripted model. One executable, so it links
//! once.
#![cfg(test)]

mod bad_input;
mod compaction;
mod extensions;
mod file_tools;
mod gate;
mod headless;
mod hooks;
mod library;
mod log;
mod mcp;
mod media;
mod model;
mod models;
mod monitor;
mod project;
#[cfg(feature = "second-tier")]
mod second_tier;
mod secrets;
mod serve;
mod settings;
mod slips;
mod small_window;
mod stand_in;
mod stored;
mod survival;
mod terminal;
mod together;
mod web;
mod workflow;
mod worktrees;
mod writers;
