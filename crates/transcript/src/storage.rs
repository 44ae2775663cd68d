//! Where a log's entries go.

use std::io;

use helve_protocol::{AbsPath, Secrets};

use crate::Entry;

/// Makes what has been appended so far outlast a power cut. It blocks.
pub type SyncJob = Box<dyn FnOnce() -> io::Result<()> + Send>;

/// The end of one log.
pub trait Storage: Send {
    /// Once this succeeds, the entry outlasts a kill. After [`StorageError::Io`] nothing is lost
    /// yet: the next call stores this entry too.
    fn append(&mut self, entry: &Entry, secrets: &Secrets) -> Result<(), StorageError>;

    /// Tries again to store what could not be.
    fn flush(&mut self) -> Result<(), StorageError> {
        Ok(())
    }

    /// `None` if there is nothing to sync.
    fn sync_job(&self) -> Option<SyncJob> {
        None
    }

    /// How much has been appended and could not be stored.
    fn unsaved_bytes(&self) -> usize {
        0
    }

    /// The file, if the log is one.
    fn path(&self) -> Option<&AbsPath> {
        None
    }

    /// A last try at what could not be stored. `has_queue` says whether any input is still owed.
    fn close(&mut self, _has_queue: bool) -> Result<(), StorageError> {
        Ok(())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Nothing more can be appended, ever.
    #[error("another owner has taken the session over")]
    TakenOver,
}
