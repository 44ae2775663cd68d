//! Work in the background.

use serde::{Deserialize, Serialize};

use crate::AbsPath;

/// One row of the task table. The JSON is what Stop hooks get.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskInfo {
    /// What TaskStop takes.
    pub id: String,
    /// What sort of work it is.
    pub kind: TaskKind,
    /// A few words on it.
    pub description: String,
    /// Where its output goes, if it keeps any.
    pub output_file: Option<AbsPath>,
    /// The call that started it.
    pub call_id: String,
}

impl TaskInfo {
    /// A plugin's monitor lasts as long as the session, so the session's end does not wait for it.
    pub fn is_standing(&self) -> bool {
        self.kind == TaskKind::Monitor && self.call_id.is_empty()
    }
}

/// What sort of work a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskKind {
    /// A shell command.
    #[serde(rename = "local_bash")]
    Command,
    /// A subagent.
    #[serde(rename = "local_agent")]
    Agent,
    /// A script that runs subagents.
    #[serde(rename = "local_workflow")]
    Workflow,
    /// A source of lines that are news for the model.
    #[serde(rename = "monitor")]
    Monitor,
    /// An async hook, which a session never waits for.
    #[serde(rename = "hook")]
    Hook,
}

/// How a task ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskStatus {
    /// By itself, and well.
    Completed,
    /// By itself, and badly.
    Failed,
    /// Because it was told to, or with its session.
    Stopped,
}
