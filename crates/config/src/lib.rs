//! Finds and merges settings, instructions, agents, skills and plugins: Claude Code's, where they are, and helve's own.

mod definitions;
mod edit;
mod file;
mod frontmatter;
mod instructions;
mod layer;
mod lenient;
mod managed;
mod path_scope;
mod placeholders;
mod places;
pub mod plugin;
mod profile;
mod settings;
mod trust;

pub use definitions::{
    AgentDefinition, MemoryScope, Origin, OutputStyle, SkillDefinition, SkillListing,
};
pub use edit::{edit_local_settings, edit_settings, exclude_from_git};
pub use instructions::{InstructionFile, Instructions, LoadReason, Mention, mentions};
pub use layer::{Layer, Scope, read_json};
pub use path_scope::PathScope;
pub use placeholders::{fill_json, fill_placeholders, look_up_in};
pub use places::{Places, folder_name};
pub use plugin::Plugin;
pub use settings::{Config, ConfigRequest, FlagSettings, Sources};
pub use trust::{Trust, grant_trust, routes_requests};

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("there is no profile `{name}`. {}", profile::advice(.known))]
    NoProfile { name: String, known: Vec<String> },
    #[error("HOME is not set to an absolute path; set it so that helve can find your settings")]
    NoHome,
    #[error("cannot read {label}: {cause}")]
    Unreadable {
        label: String,
        cause: std::io::Error,
    },
    #[error("{label} is not valid JSON: {cause}")]
    NotJson {
        label: String,
        cause: serde_json::Error,
    },
    #[error("cannot write {label}: {cause}")]
    Unwritable {
        label: String,
        cause: std::io::Error,
    },
}
