//! Locks on open files. The system releases one when its file is closed or its process dies.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use helve_protocol::AbsPath;

use crate::{Cause, FileError};

const FIRST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockKind {
    Exclusive,
    Shared,
}

/// Takes the lock unless somebody else has it. This never waits, so any thread may call it.
///
/// Some network file systems have no locks. The work matters more than its lock, so there the
/// answer is always yes.
#[must_use]
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn try_lock(file: &File, kind: LockKind) -> bool {
    let attempt = match kind {
        LockKind::Exclusive => file.try_lock(),
        LockKind::Shared => file.try_lock_shared(),
    };
    match attempt {
        Ok(()) => true,
        Err(TryLockError::WouldBlock) => false,
        Err(TryLockError::Error(error)) => {
            tracing::warn!("going on without a lock: {error}");
            true
        }
    }
}

/// Waits at most `limit` for the lock on `file`, which an error calls `path`.
pub fn wait_for_lock(
    file: &File,
    path: &AbsPath,
    kind: LockKind,
    limit: Duration,
) -> Result<(), FileError> {
    Patience::new(limit, &|| false)
        .wait(file, kind)
        .map_err(|cause| FileError::new(path, cause))
}

/// One time limit for any number of locks.
pub(crate) struct Patience<'a> {
    started: Instant,
    limit: Duration,
    is_cancelled: &'a dyn Fn() -> bool,
}

impl<'a> Patience<'a> {
    pub(crate) fn new(limit: Duration, is_cancelled: &'a dyn Fn() -> bool) -> Self {
        Self {
            started: Instant::now(),
            limit,
            is_cancelled,
        }
    }

    /// Polls, because the system's own wait can be neither timed nor cancelled.
    pub(crate) fn wait(&self, file: &File, kind: LockKind) -> Result<(), Cause> {
        let mut pause = FIRST_PAUSE;
        while !try_lock(file, kind) {
            self.check()?;
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<(), Cause> {
        if (self.is_cancelled)() {
            return Err(Cause::Cancelled);
        }
        if self.started.elapsed() >= self.limit {
            return Err(Cause::Busy(self.limit));
        }
        Ok(())
    }
}
