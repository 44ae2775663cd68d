//! What may run without a question.

use helve_protocol::PermissionMode;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Permissions {
    /// Rules for calls that run without a question.
    pub allow: Vec<String>,
    /// Rules for calls that always ask.
    pub ask: Vec<String>,
    /// Rules for calls that never run.
    pub deny: Vec<String>,
    /// Folders that count as working directories, beside the project.
    pub additional_directories: Vec<String>,
    /// The mode that a session starts in. No project can choose `auto` or `bypassPermissions`.
    #[schemars(with = "Option<String>", extend("enum" = MODES))]
    pub default_mode: Option<PermissionMode>,
    /// `disable` forbids the mode `bypassPermissions`.
    pub disable_bypass_permissions_mode: Option<ModeLock>,
    /// `disable` forbids the mode `auto`.
    pub disable_auto_mode: Option<ModeLock>,
    /// Outside the working directories, the file tools refuse to read, and commands ask first.
    pub block_reads_outside_working_directories: bool,
    /// The file tools refuse to write outside the working directories.
    pub block_writes_outside_working_directories: bool,
}

/// `manual` is another name for `default`.
const MODES: [&str; 7] = [
    "default",
    "manual",
    "acceptEdits",
    "plan",
    "auto",
    "dontAsk",
    "bypassPermissions",
];

// Claude Code's word is `disable`, but the key's name invites `true`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ModeLock {
    Word(LockWord),
    Switch(bool),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LockWord {
    Disable,
    Enable,
}

impl ModeLock {
    pub fn is_set(self) -> bool {
        matches!(self, Self::Word(LockWord::Disable) | Self::Switch(true))
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AutoMode {
    /// Sentences that tell the reviewing model which systems are your own. Here and in the three
    /// lists below, `$defaults` stands for the built-in entries.
    pub environment: Option<Vec<String>>,
    /// Exceptions to `soft_deny`.
    pub allow: Option<Vec<String>>,
    /// What is blocked unless you asked for it.
    pub soft_deny: Option<Vec<String>>,
    /// What is always blocked.
    pub hard_deny: Option<Vec<String>>,
    /// Review even the commands that an allow rule covers.
    #[serde(rename = "classifyAllShell")]
    pub classify_all_shell: bool,
}
