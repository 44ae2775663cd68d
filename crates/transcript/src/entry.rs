use helve_protocol::{AbsPath, Block, Change, PermissionMode, Seen, ToolResult, Usage, Uuid};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Raised only when an older helve would misread a transcript. New entry types and fields do not
/// need it, since readers skip what they do not know.
pub const FORMAT_VERSION: u32 = 1;

/// One line of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    /// The first line.
    Session {
        version: u32,
        id: Uuid,
        project: AbsPath,
        time: Timestamp,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        branch: Option<String>,
    },
    /// What the user said.
    Prompt {
        id: Uuid,
        time: Timestamp,
        content: Vec<Block>,
    },
    Reply {
        model: String,
        content: Vec<Block>,
        usage: Usage,
    },
    Result {
        result: ToolResult,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        subject: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        change: Option<Change>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seen: Option<Seen>,
    },
    /// What helve told the model: instructions, an attachment, a task's end, a hook's words.
    Note {
        content: Vec<Block>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        topic: Option<Topic>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        seen: Option<Seen>,
    },
    /// The latest prompt, which had no reply, is taken back with its attachments.
    Retraction,
    /// From here on, `content` stands for everything before.
    Compaction {
        content: Vec<Block>,
    },
    /// This call is to be tried again when the session resumes.
    Deferred {
        call_id: String,
    },
    Model {
        name: String,
    },
    Mode {
        mode: PermissionMode,
    },
    Title {
        title: String,
    },
    /// What a tool keeps for the session, such as a task. Null removes the key.
    State {
        key: String,
        value: Value,
    },
    #[serde(other)]
    Unknown,
}

/// Marks a note that needs saying again only when its text changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Topic {
    pub name: String,
    pub digest: u64,
}

impl Topic {
    pub fn new(name: impl Into<String>, text: &str) -> Self {
        Self {
            name: name.into(),
            digest: xxhash_rust::xxh3::xxh3_64(text.as_bytes()),
        }
    }
}
