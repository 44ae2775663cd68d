use std::io;
use std::time::Duration;

use helve_protocol::AbsPath;

/// Why a file was not locked, read or changed.
#[derive(Debug, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct FileError {
    pub path: AbsPath,
    pub cause: Cause,
}

/// Each reads as a clause about the file, for callers that name the file in their own way.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("it is locked by another writer, which did not finish within {0:?}")]
    Busy(Duration),
    #[error("the wait for its lock was cancelled")]
    Cancelled,
    #[error("another program changed it in the meantime")]
    Changed,
    #[error("it is marked read-only")]
    ReadOnly,
    #[error("a write to it was cut off, so check it; its earlier content is saved in {copy}")]
    Interrupted { copy: AbsPath },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl FileError {
    pub(crate) fn new(path: &AbsPath, cause: impl Into<Cause>) -> Self {
        Self {
            path: path.clone(),
            cause: cause.into(),
        }
    }
}

impl Cause {
    fn kind(&self) -> io::ErrorKind {
        match self {
            Self::Busy(_) => io::ErrorKind::TimedOut,
            Self::ReadOnly => io::ErrorKind::PermissionDenied,
            Self::Cancelled | Self::Changed | Self::Interrupted { .. } => io::ErrorKind::Other,
            Self::Io(error) => error.kind(),
        }
    }
}

impl From<Cause> for io::Error {
    fn from(cause: Cause) -> Self {
        Self::new(cause.kind(), cause)
    }
}

impl From<FileError> for io::Error {
    fn from(error: FileError) -> Self {
        Self::new(error.cause.kind(), error)
    }
}
