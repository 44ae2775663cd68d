//! The real binary in a pseudo-terminal, read off an emulated screen.

mod catching_up;
mod deciding;
mod first_run;
mod models;
mod recovery;
mod rewind;
mod schedule;
#[cfg(feature = "second-tier")]
mod second_tier;
mod sessions;
mod tty;
mod turns;
mod typing;
