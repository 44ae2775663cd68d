//! What the model is told, and what is kept.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

#[derive(Clone, Debug, SmartDefault, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ContextSettings {
    /// The language that replies are in.
    pub language: Option<String>,
    /// The output style's name.
    pub output_style: Option<String>,
    /// The agent that the main conversation runs as, unless `--agent` names one.
    pub agent: Option<String>,
    pub attribution: Attribution,
    /// In managed settings: instructions for every session.
    pub claude_md: Option<String>,
    /// Globs for the absolute paths of instruction files to leave out.
    pub claude_md_excludes: Vec<String>,
    /// Compact the conversation when it nears the model's window.
    #[default(true)]
    pub auto_compact_enabled: bool,
    /// Compact as if the window held only so many tokens.
    pub auto_compact_window: Option<u64>,
    /// Let the model keep notes on the project between sessions.
    #[default(true)]
    pub auto_memory_enabled: bool,
    /// Where Claude Code keeps its notes, which helve reads too.
    pub auto_memory_directory: Option<String>,
    /// Keep snapshots of files, so that a rewind can restore them.
    #[default(true)]
    pub file_checkpointing_enabled: bool,
    /// The days for which feedback drafts are kept. Conversations are never removed.
    #[default(CLEANUP_PERIOD_DAYS)]
    pub cleanup_period_days: NonZeroU64,
}

const CLEANUP_PERIOD_DAYS: NonZeroU64 = NonZeroU64::new(30).unwrap();

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Attribution {
    /// The text that ends each commit message that the model writes.
    pub commit: Option<String>,
    /// The text that ends each pull request's description.
    pub pr: Option<String>,
}
