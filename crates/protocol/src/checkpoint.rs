//! Going back: to a saved conversation, or to the files as they were before a prompt.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use uuid::Uuid;

use crate::Change;

/// Each is answered with a [`CheckpointReport`] or a refusal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckpointRequest {
    /// Which files each turn changed.
    List {
        /// The prompts that began those turns.
        prompts: Vec<Uuid>,
    },
    /// What a restore would do.
    Preview {
        /// Where to go back to.
        point: RestorePoint,
        /// The prompts whose work would be lost, oldest first.
        undone: Vec<Uuid>,
    },
    /// Puts the files back.
    Restore(RestorePoint),
}

/// A state of the files to go back to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RestorePoint {
    /// As they were when this prompt was sent.
    BeforePrompt(Uuid),
    /// Undoes the last restore.
    BeforeLastRewind,
}

/// The answer to a [`CheckpointRequest`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum CheckpointReport {
    /// For each prompt that was asked about, the files that its turn changed, if it has a checkpoint.
    Listed {
        /// In the order asked.
        turns: Vec<Option<Vec<String>>>,
        /// Whether [`RestorePoint::BeforeLastRewind`] exists.
        can_undo: bool,
    },
    /// Nothing has changed yet.
    Preview(RestorePreview),
    /// The files have been put back.
    Restored {
        /// Where they went back to.
        point: RestorePoint,
        /// How many changed.
        files: usize,
        /// A sentence for each that could not be.
        failures: Vec<String>,
    },
}

/// What a restore would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestorePreview {
    /// Where it would go back to.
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
    /// What `--resume` takes.
    pub id: Uuid,
    /// Its name, if it was given one.
    pub title: Option<String>,
    /// How it began.
    pub first_prompt: String,
    /// How it ended.
    pub last_reply: String,
    /// How many the user sent.
    pub prompts: usize,
    /// Those that its calls wrote to.
    pub changed_files: Vec<String>,
    /// The folder that it ran in.
    pub project: String,
    /// The git branch that it ran on.
    pub branch: Option<String>,
    /// When it was last written.
    pub modified: SystemTime,
    /// Resuming it continues a copy.
    pub is_from_claude_code: bool,
}
