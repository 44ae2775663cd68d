use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Answer;

/// A moment at which a user's hooks may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    Setup,
    SessionEnd,
    UserPromptSubmit,
    UserPromptExpansion,
    PreSkillShellCommand,
    PreToolUse,
    PermissionRequest,
    PermissionDenied,
    PostToolUse,
    PostToolUseFailure,
    PostToolBatch,
    Stop,
    StopFailure,
    SubagentStart,
    SubagentStop,
    TaskCreated,
    TaskCompleted,
    TeammateIdle,
    Notification,
    MessageDisplay,
    InstructionsLoaded,
    ConfigChange,
    CwdChanged,
    DirectoryAdded,
    FileChanged,
    WorktreeCreate,
    WorktreeRemove,
    PreCompact,
    PostCompact,
    PreModelSwitch,
    PostModelSwitch,
    Elicitation,
    ElicitationResult,
}

impl fmt::Display for HookEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What all of an event's hooks said, taken together.
#[derive(Clone, Debug, Default)]
pub struct HookDecision {
    /// Whether any hook ran and was waited for.
    pub heard: bool,
    /// Why the action must not happen or, if it has, what is wrong with it.
    pub blocked: Option<String>,
    /// Why the turn must end.
    pub halted: Option<String>,
    /// The strictest opinion on a tool call, short of blocking it, with its reason.
    pub permission: Option<(HookPermission, String)>,
    pub answer: Option<Answer>,
    /// Text for the model.
    pub context: Vec<String>,
    /// What successful hooks printed that was neither JSON nor context.
    pub printed: Vec<String>,
    /// The remaining fields of `hookSpecificOutput`. Of two hooks, the later in the settings wins.
    pub specific: Map<String, Value>,
}

/// Ordered from the most lenient to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HookPermission {
    Allow,
    Ask,
    Defer,
}

impl HookDecision {
    /// Why the action must not happen, by either route.
    pub fn objection(&self) -> Option<&str> {
        self.blocked.as_deref().or(self.halted.as_deref())
    }
}
