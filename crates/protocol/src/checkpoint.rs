//! Going back: to a saved conversation, or to the files as they were before a prompt.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use uuid::Uuid;

use crate::Change;

/// Each is answered with a [`CheckpointReport`] or a refusal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckpointRequest {
    List {
        prompts: Vec<Uuid>,
    },
    /// `undone` holds the prompts whose work would be lost, oldest first.
    Preview {
        point: RestorePoint,
        undone: Vec<Uuid>,
    },
    Restore(RestorePoint),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RestorePoint {
    BeforePrompt(Uuid),
    BeforeLastRewind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckpointReport {
    /// For each prompt that was asked about, the files that its turn changed, if it has a checkpoint.
    Listed {
        turns: Vec<Option<Vec<String>>>,
        can_undo: bool,
    },
    Preview(RestorePreview),
    Restored {
        point: RestorePoint,
        files: usize,
        failures: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestorePreview {
    pub point: RestorePoint,
    /// From the files as they are to the files as they would be.
    pub changes: Vec<Change>,
    /// Those of the files that something other than a turn has changed.
    pub hand_edited: Vec<String>,
    /// What was ignored or too large, and so stays as it is.
    pub left_out: Vec<String>,
}

/// Enough of a saved conversation to recognise it by.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedSession {
    pub id: Uuid,
    pub title: Option<String>,
    pub first_prompt: String,
    pub last_reply: String,
    pub prompts: usize,
    pub changed_files: Vec<String>,
    pub project: String,
    pub branch: Option<String>,
    pub modified: SystemTime,
    /// Resuming it continues a copy.
    pub is_from_claude_code: bool,
}
