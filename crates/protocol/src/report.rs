use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{AbsPath, ModelInfo, PermissionMode, RuleBehavior, Spending, TaskInfo};

/// A session as it stands, for `/context`, `/status` and their like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub model: Option<ModelInfo>,
    /// The models worth offering, each with a description.
    pub model_choices: Vec<(String, String)>,
    pub mode: PermissionMode,
    pub output_style: String,
    pub output_styles: Vec<String>,
    pub cwd: AbsPath,
    pub working_dirs: Vec<AbsPath>,
    /// Each with the name of its file or flag.
    pub rules: Vec<(RuleBehavior, String, String)>,
    /// A line for each.
    pub hooks: Vec<String>,
    pub instruction_files: Vec<AbsPath>,
    pub commands: Vec<CommandInfo>,
    pub tasks: Vec<TaskInfo>,
    /// The size of the next request.
    pub context_tokens: u64,
    /// The size at which the conversation is compacted.
    pub compacts_at: u64,
    /// Estimates that add up to `context_tokens`.
    pub tokens_by_source: Vec<(String, u64)>,
    pub spending: BTreeMap<String, Spending>,
    /// What extensions hold, such as skills or servers.
    pub listings: Vec<Listing>,
}

/// A `/name` that a prompt may start with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandInfo {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub kind: ListingKind,
    pub name: String,
    /// A server's state, or where a definition came from.
    pub status: String,
    pub description: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ListingKind {
    Agent,
    Skill,
    Plugin,
    McpServer,
}
