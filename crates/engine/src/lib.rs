//! The session: its loop, its gate, its inbox and compaction. It knows no one tool and no front end.
//!
//! A `session` takes commands and runs the main `agent`, one `turn` at a time. A turn asks the model
//! and sends each call through the `gate`. What all of a session's agents have in common is `shared`.

mod agent;
mod compaction;
mod gate;
mod inbox;
mod journal;
mod keys;
mod permissions;
mod questions;
mod report;
mod session;
mod setup;
mod shared;
mod slips;
mod system_prompt;
mod tasks;
mod turn;

pub use gate::explain;
use helve_tool_api::lock;
pub use session::start;
pub use setup::{Conversing, Setup, StartError};

pub use system_prompt::SystemPrompt;
