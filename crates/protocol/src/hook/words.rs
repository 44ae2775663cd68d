//! The closed sets of words in hooks' input, most of which matchers are tested against.
#![allow(missing_docs, reason = "docs/hooks.md describes the words")]

use serde::{Deserialize, Serialize};

/// Why a conversation is starting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StartSource {
    Startup,
    Resume,
    Clear,
    Compact,
    Fork,
}

/// Which flag asked for Setup hooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SetupTrigger {
    Init,
    Maintenance,
}

/// Where a slash command comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExpansionKind {
    SlashCommand,
    McpPrompt,
}

/// Why the user is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    PermissionPrompt,
    IdlePrompt,
}

/// Whose instructions a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum MemoryKind {
    Managed,
    User,
    Project,
    Local,
}

/// Why a file of instructions was loaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InstructionsReason {
    SessionStart,
    Compact,
    NestedTraversal,
    PathGlobMatch,
    Include,
}

/// Whose settings a file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum SettingsSource {
    #[serde(rename = "user_settings")]
    User,
    #[serde(rename = "project_settings")]
    Project,
    #[serde(rename = "local_settings")]
    Local,
    #[serde(rename = "policy_settings")]
    Policy,
}

/// What added a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DirectorySource {
    SlashCommand,
}

/// What happened to a watched file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum FileEvent {
    Add,
    Change,
    Unlink,
}

/// How an MCP server wants its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ElicitationMode {
    Form,
    Url,
}
