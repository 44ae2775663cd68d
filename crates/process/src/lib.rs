//! Child processes and the rest of helve's platform code.
//!
//! Every child starts through a [`Supervisor`], in a session of its own, and ends with its whole
//! tree when its [`Child`] is dropped or helve dies.

mod cgroup;
mod child;
mod cleanup;
mod git;
mod helper;
mod jail;
mod launch;
mod memory_cap;
mod output;
mod reaper;
mod supervisor;
mod tree;

pub use child::{Captured, Child, Exit, Stream};
pub use git::{Git, GitError};
pub use helper::{Helper, run_helper_if_asked};
pub use jail::{FileRules, Jail, PathGuards, ProxySocket};
pub use launch::{Kind, Launch, find_program};
pub use output::Output;
pub use supervisor::Supervisor;

pub fn is_root() -> bool {
    nix::unistd::geteuid().is_root()
}
