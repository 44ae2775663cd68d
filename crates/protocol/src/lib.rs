//! The vocabulary that helve's crates share. Nothing here does I/O.
#![warn(missing_docs)]

mod access;
mod checkpoint;
mod command;
mod detail;
mod env;
mod event;
mod hook;
mod input;
mod link;
mod message;
mod model;
mod path;
mod permission;
mod report;
mod response;
mod secrets;
mod seen;
mod stream;
mod task;
mod text;
mod turn;
mod usage;
mod view;

pub use access::{Access, Dialect, PermissionMode, Script};
pub use checkpoint::{
    CheckpointReport, CheckpointRequest, RestorePoint, RestorePreview, SavedSession,
};
pub use command::{ClientRole, Command, EndReason, ServerChange};
pub use detail::{Change, ChangeKind, CommandOutput, Detail, FileView, Hunk, Search};
pub use env::Env;
pub use event::*;
pub use hook::*;
pub use input::{Authority, Delivery, Dequeued, Input, Prompt};
pub use link::{
    AgentId, Broadcast, Client, Events, Lagged, Request, Responder, SessionHandle, WhenFull,
};
pub use message::{
    Block, MediaSource, Message, Role, ToolResult, ToolSpec, ToolUse, mcp_name, text_of,
};
pub use model::{Failure, FailureKind, ModelInfo, Retry, Spending, WindowSize, total_cost};
pub use path::{AbsPath, NotAbsolute};
pub use permission::*;
pub use report::{CommandInfo, Listing, ListingKind, ModelChoice, Report, RuleInfo};
pub use response::{Refusal, Response, ServerStatus};
pub use secrets::{Secrets, TakenOut};
pub use seen::Seen;
pub use stream::{Delta, Reply, StopReason, StreamEvent};
pub use task::{TaskInfo, TaskKind, TaskStatus};
pub use text::printable;
pub use turn::{TurnEnd, TurnSummary};
pub use usage::{Usage, estimate_tokens};
pub use uuid::Uuid;
pub use view::{RunningCall, SessionView, Tail, TurnView};

/// Locks in helve are held only for plain reads and writes, so what a panic leaves is still sound.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
