use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::{AbsPath, Detail, PermissionMode, Prompt, Question, Reply, StopReason, StreamEvent};
use crate::{CommandInfo, HookEvent, Listing, Report, ToolResult, ToolUse, Usage};

/// What a session tells its front end. Whatever an event shows is already in the transcript.
#[derive(Clone, Debug)]
pub enum Event {
    /// Sent once, after start-up hooks and before any turn.
    Started(Box<SessionInfo>),
    TurnStarted,
    PromptAccepted(Prompt),
    /// Void if [`Event::Retrying`] or the turn's end comes before [`Event::Replied`].
    Stream(StreamEvent),
    Replied(Reply),
    Retrying(Retry),
    CallStarted {
        id: String,
        tool: String,
        subject: String,
    },
    /// The latest lines of a running call, replacing the earlier ones.
    CallProgress {
        id: String,
        tail: String,
    },
    CallFinished(Box<FinishedCall>),
    Asked(Box<Question>),
    Withdrawn {
        question: u64,
    },
    Compacting,
    Compacted(Compaction),
    ModeChanged(PermissionMode),
    ModelChanged(ModelInfo),
    /// The server's new status, or why it could not be changed.
    ServerChanged {
        name: String,
        outcome: Result<&'static str, String>,
    },
    TaskStarted(TaskInfo),
    TaskEnded {
        task: TaskInfo,
        status: TaskStatus,
        summary: String,
    },
    HookStarted(HookRun),
    HookFinished {
        run: HookRun,
        outcome: HookOutcome,
    },
    Notice(Notice),
    /// Why a command was not carried out.
    Refused(String),
    /// The model's task list, whole, whenever it changes.
    Checklist(Vec<ChecklistItem>),
    /// A hook's title change, notification or bell, for a terminal to pass on.
    TerminalSequence(String),
    Report(Box<Report>),
    Checkpoint(crate::CheckpointReport),
    /// Questions, tasks and notices are never wrapped in this.
    Subagent {
        agent: Arc<AgentInfo>,
        event: Box<Event>,
    },
    TurnEnded(Box<TurnSummary>),
    /// The last event.
    Ended,
}

#[derive(Clone, Debug)]
pub struct SessionInfo {
    pub id: Uuid,
    pub project: AbsPath,
    pub transcript: Option<AbsPath>,
    pub title: Option<String>,
    /// `None` in a session that only runs calls.
    pub model: Option<ModelInfo>,
    pub mode: PermissionMode,
    /// Whether the mode may be changed to `bypassPermissions`.
    pub may_bypass: bool,
    pub output_style: String,
    pub tools: Vec<String>,
    pub commands: Vec<CommandInfo>,
    pub listings: Vec<Listing>,
    pub context_tokens: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChecklistItem {
    pub subject: String,
    /// What to show while it is under way, such as "Running the tests".
    pub active_form: Option<String>,
    pub status: Progress,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    #[default]
    Pending,
    InProgress,
    Completed,
}

#[derive(Clone, Debug)]
pub struct AgentInfo {
    pub id: String,
    /// The name of its definition.
    pub kind: String,
    pub description: String,
    /// The call that started it.
    pub call_id: String,
    /// Its name, if it is one of the session's team.
    pub teammate: Option<String>,
    /// 1 for a child of the main conversation.
    pub depth: u32,
}

#[derive(Clone, Debug)]
pub struct ModelInfo {
    pub name: String,
    pub key_source: String,
    pub effort: Option<String>,
    pub context_window: u64,
    pub max_output_tokens: u64,
    pub sees_pictures: bool,
    pub reads_pdf: bool,
    pub searches_web: bool,
}

/// Whether a model's window is so small that all that it is told must be brief.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WindowSize {
    Small,
    #[default]
    Usual,
}

impl WindowSize {
    pub fn of(tokens: u64) -> Self {
        if tokens <= 16_384 {
            Self::Small
        } else {
            Self::Usual
        }
    }
}

#[derive(Clone, Debug)]
pub struct Retry {
    pub attempt: u32,
    pub max_retries: u32,
    pub delay: Duration,
    pub status: Option<u16>,
    pub kind: &'static str,
    pub cause: String,
}

#[derive(Clone, Debug)]
pub struct FinishedCall {
    pub call: ToolUse,
    pub subject: String,
    pub result: ToolResult,
    pub detail: Detail,
    /// The gate refused it, so it did not run.
    pub denied: bool,
}

#[derive(Clone, Debug)]
pub struct Compaction {
    pub trigger: CompactTrigger,
    pub tokens_before: u64,
    pub tokens_after: u64,
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CompactTrigger {
    Manual,
    Auto,
}

#[derive(Clone, Debug, Serialize)]
pub struct TaskInfo {
    pub id: String,
    pub kind: TaskKind,
    pub description: String,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum TaskKind {
    #[serde(rename = "local_bash")]
    Command,
    #[serde(rename = "local_agent")]
    Agent,
    #[serde(rename = "local_workflow")]
    Workflow,
    #[serde(rename = "monitor")]
    Monitor,
    /// An async hook, which a session never waits for.
    #[serde(rename = "hook")]
    Hook,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskStatus {
    Completed,
    Failed,
    Stopped,
}

#[derive(Clone, Debug)]
pub struct HookRun {
    pub id: Uuid,
    pub event: HookEvent,
    /// The event and what it matched, such as `PreToolUse:Bash`.
    pub name: String,
    pub status_message: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct HookOutcome {
    pub succeeded: bool,
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Clone, Debug)]
pub struct Notice {
    pub level: Level,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Warning,
}

#[derive(Clone, Debug, Default)]
pub struct TurnSummary {
    /// The prompt that started it, if one did.
    pub prompt_id: Option<Uuid>,
    pub end: TurnEnd,
    /// The last reply's text, with any parts that the output limit split off.
    pub answer: String,
    pub structured_output: Option<Value>,
    pub stop_reason: Option<StopReason>,
    pub requests: u32,
    pub duration: Duration,
    pub api_duration: Duration,
    pub usage: Usage,
    pub context_tokens: u64,
    /// By model, since the session was launched.
    pub spending: BTreeMap<String, Spending>,
    pub denials: Vec<ToolUse>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum TurnEnd {
    #[default]
    Completed,
    Interrupted,
    MaxTurns(u32),
    OverBudget(f64),
    /// A structured value was asked for, and the model never gave a valid one.
    NoStructuredOutput,
    /// A hook refused the prompt or halted the turn, for this reason.
    StoppedByHook(String),
    /// A hook put this call off until the session is resumed.
    Deferred(Box<ToolUse>),
    Failed(Failure),
}

impl TurnEnd {
    /// A failure that no server caused.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Failure {
            message: message.into(),
            kind: "invalid_request",
            status: None,
        })
    }
}

/// A sentence for the user.
impl fmt::Display for TurnEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Completed => f.write_str("Done."),
            Self::Interrupted => f.write_str("Interrupted."),
            Self::MaxTurns(limit) => write!(f, "Stopped at the limit of {limit} model requests."),
            Self::OverBudget(limit) => write!(f, "Stopped at the budget of ${limit}."),
            Self::NoStructuredOutput => {
                f.write_str("The model gave no value that fits the schema.")
            }
            Self::StoppedByHook(reason) => write!(f, "Stopped by a hook: {reason}"),
            Self::Deferred(call) => write!(
                f,
                "A hook deferred a call to {}. Resume to retry it.",
                call.name
            ),
            Self::Failed(failure) => f.write_str(&failure.message),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub message: String,
    pub kind: &'static str,
    pub status: Option<u16>,
}

#[derive(Clone, Debug)]
pub struct Spending {
    pub model: ModelInfo,
    pub usage: Usage,
    /// `None` if the model's price is not known.
    pub cost_usd: Option<f64>,
}

/// `None` if any model's price is not known.
pub fn total_cost(spending: &BTreeMap<String, Spending>) -> Option<f64> {
    spending
        .values()
        .try_fold(0.0, |total, spent| Some(total + spent.cost_usd?))
}

impl Event {
    pub fn info(text: impl Into<String>) -> Self {
        Self::Notice(Notice {
            level: Level::Info,
            text: text.into(),
        })
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self::Notice(Notice {
            level: Level::Warning,
            text: text.into(),
        })
    }
}
