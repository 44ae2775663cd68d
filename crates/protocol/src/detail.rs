//! What a call did, in a form that front ends can draw.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::AbsPath;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum Detail {
    #[default]
    None,
    Change(Change),
    View {
        r#type: String,
        file: FileView,
    },
    Search(Search),
    Command(CommandOutput),
    Json(Value),
}

impl Detail {
    /// The untagged form that hooks get as `tool_response`, and SDK hosts as `tool_use_result`.
    pub fn to_plain_json(&self) -> Option<Value> {
        match self {
            Self::None => None,
            Self::Change(change) => serde_json::to_value(change).ok(),
            Self::View { r#type, file } => {
                let file = serde_json::to_value(file).ok()?;
                Some(serde_json::json!({ "type": r#type, "file": file }))
            }
            Self::Search(search) => serde_json::to_value(search).ok(),
            Self::Command(output) => serde_json::to_value(output).ok(),
            Self::Json(value) => Some(value.clone()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub r#type: ChangeKind,
    pub file_path: AbsPath,
    pub structured_patch: Vec<Hunk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Create,
    Update,
    Delete,
}

/// Part of a unified diff. Each line starts with a space, `+` or `-`, and has no line end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    pub old_start: usize,
    pub old_lines: usize,
    pub new_start: usize,
    pub new_lines: usize,
    pub lines: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileView {
    pub file_path: AbsPath,
    pub content: String,
    pub start_line: u64,
    pub num_lines: u64,
    pub total_lines: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// The files on this page of results.
    pub filenames: Vec<String>,
    pub num_files: usize,
    pub truncated: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandOutput {
    /// Both streams, in the order written.
    pub stdout: String,
    /// Always empty, and present because hook scripts read it.
    pub stderr: String,
    pub interrupted: bool,
    pub is_image: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background_task_id: Option<String>,
}
