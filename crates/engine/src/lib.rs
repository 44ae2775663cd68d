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
mod tasks;
mod turn;

pub use gate::explain;
use helve_tool_api::lock;
pub use session::start;
pub use setup::{Conversing, Setup, StartError};

/// What the main conversation's model is told, unless the user replaces it.
pub fn system_prompt(style: Option<helve_config::OutputStyle>) -> String {
    let keeps_coding = style
        .as_ref()
        .is_none_or(|style| style.keeps_coding_instructions);
    let sections = include_str!("prompts/system.md").split("\n# ");
    let kept = sections
        .filter(|section| keeps_coding || !section.starts_with("Working\n"))
        .map(str::to_owned);
    let style = style.map(|style| {
        format!(
            "The user's chosen style, which wins over the above\n\n{}",
            style.text
        )
    });
    kept.chain(style).collect::<Vec<_>>().join("\n# ")
}
