use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{AbsPath, Destination, ModelInfo, PermissionMode, RuleBehavior, Spending, TaskInfo};

/// A session as it stands, for `/context`, `/status` and their like.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub model: Option<ModelInfo>,
    /// The models worth offering.
    pub model_choices: Vec<ModelChoice>,
    pub mode: PermissionMode,
    pub output_style: String,
    pub output_styles: Vec<String>,
    pub cwd: AbsPath,
    pub working_dirs: Vec<AbsPath>,
    /// The permission rules in force.
    pub rules: Vec<RuleInfo>,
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

/// A model that a client may offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// What `--model` takes.
    pub name: String,
    /// A line about it.
    pub description: String,
}

/// A permission rule, and where it comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleInfo {
    /// What happens to a call that it matches.
    pub behavior: RuleBehavior,
    /// As it was written, such as `Bash(npm test *)`.
    pub rule: String,
    /// Its file or flag, as messages name it.
    pub source: String,
    /// Where an update must go to remove it. `None` if helve does not change its source.
    pub origin: Option<Destination>,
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
