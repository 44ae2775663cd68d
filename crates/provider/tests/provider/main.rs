//! The crate's public API against a scripted server on loopback.
#![cfg(test)]

mod anthropic;
mod catalog;
mod chunking;
mod clouds;
mod deferral;
mod faults;
mod local;
mod names;
mod openai;
mod quirks;
mod responses;
mod server;
mod talk;
