//! The vocabulary that helve's crates share. Nothing here does I/O.

mod access;
mod checkpoint;
mod command;
mod detail;
mod env;
mod event;
mod hook;
mod message;
mod path;
mod permission;
mod report;
mod secrets;
mod seen;
mod stream;
mod text;
mod usage;

pub use access::{Access, Dialect, PermissionMode, Script};
pub use checkpoint::{
    CheckpointReport, CheckpointRequest, RestorePoint, RestorePreview, SavedSession,
};
pub use command::{Authority, Command, Delivery, Prompt, ServerChange, Session};
pub use detail::{Change, ChangeKind, CommandOutput, Detail, FileView, Hunk, Search};
pub use env::Env;
pub use event::*;
pub use hook::{HookDecision, HookEvent, HookPermission};
pub use message::{
    Block, MediaSource, Message, Role, ToolResult, ToolSpec, ToolUse, mcp_name, text_of,
};
pub use path::AbsPath;
pub use permission::*;
pub use report::{CommandInfo, Listing, ListingKind, Report};
pub use secrets::Secrets;
pub use seen::Seen;
pub use stream::{Delta, Reply, StopReason, StreamEvent};
pub use text::printable;
pub use usage::{Usage, estimate_tokens};
pub use uuid::Uuid;
