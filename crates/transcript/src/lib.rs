//! Conversations on disk. A transcript is an append-only list of [`Entry`] lines, and a
//! [`Conversation`] is what applying them in order gives, whether live or on resuming.

mod claude_code;
mod conversation;
mod entry;
mod history;
mod narrator;
mod recall;
mod restored;
mod source;
mod storage;
mod store;
mod writer;

pub use conversation::Conversation;
pub use entry::{Entry, FORMAT_VERSION, Receipt, Topic};
pub use narrator::Narrator;
pub use restored::{Restored, Unfinished, WaitingQuestion};
pub use storage::{Storage, StorageError, SyncJob};
pub use store::{Opened, Origin, Store, StoreError, Which};
pub use writer::Writer;
