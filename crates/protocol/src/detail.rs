//! What a call did, in a form that front ends can draw.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::AbsPath;

/// The outcome of a call, beside the text that the model gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum Detail {
    /// The text says all.
    #[default]
    None,
    /// A file was written.
    Change(Change),
    /// A file was shown.
    View {
        /// Its kind, such as `text`.
        r#type: String,
        /// The part that was shown.
        file: FileView,
    },
    /// Files were searched.
    Search(Search),
    /// A command ran.
    Command(CommandOutput),
    /// Whatever the tool chose.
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

/// What happened to one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    /// Whether it is new, changed or gone.
    pub r#type: ChangeKind,
    /// The file.
    pub file_path: AbsPath,
    /// The difference, which is cut short if it is huge.
    pub structured_patch: Vec<Hunk>,
}

/// The kind of a [`Change`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// There was no such file.
    Create,
    /// Its content is different.
    Update,
    /// It is gone.
    Delete,
}

/// Part of a unified diff. Each line starts with a space, `+` or `-`, and has no line end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    /// Where it began, counting lines from 1.
    pub old_start: usize,
    /// How many lines it had.
    pub old_lines: usize,
    /// Where it now begins.
    pub new_start: usize,
    /// How many lines it now has.
    pub new_lines: usize,
    /// The old and new lines, merged.
    pub lines: Vec<String>,
}

/// Some lines of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileView {
    /// The file.
    pub file_path: AbsPath,
    /// The lines, without their numbers.
    pub content: String,
    /// The number of the first, counting from 1.
    pub start_line: u64,
    /// How many are shown.
    pub num_lines: u64,
    /// How many the file has.
    pub total_lines: u64,
}

/// One page of what a search found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Search {
    /// The files on this page of results.
    pub filenames: Vec<String>,
    /// How many files matched.
    pub num_files: usize,
    /// Whether there are more pages.
    pub truncated: bool,
    /// The matching lines, if they were asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
}

/// What a shell command gave.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandOutput {
    /// Both streams, in the order written.
    pub stdout: String,
    /// Always empty, and present because hook scripts read it.
    pub stderr: String,
    /// It was stopped before its end.
    pub interrupted: bool,
    /// Always false, and present because hook scripts read it.
    pub is_image: bool,
    /// `None` while it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The task that it goes on as.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub background_task_id: Option<String>,
}
