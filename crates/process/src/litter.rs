//! Things on disk that must not outlast helve, however it ends.

use std::path::{Path, PathBuf};

use crate::jail::placeholder;
use crate::memory;
use crate::supervisor::Ticket;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Sort {
    Cgroup,
    Placeholder,
    Folder,
}

/// Cleared away on drop, or else by the reaper.
#[derive(Debug)]
pub(crate) struct CleanupGuard {
    pub(crate) sort: Sort,
    pub(crate) path: PathBuf,
    pub(crate) _ticket: Ticket,
}

impl Sort {
    /// In the order of their numbers.
    pub(crate) const ALL: [Self; 3] = [Self::Cgroup, Self::Placeholder, Self::Folder];

    pub(crate) fn clear(self, path: &Path) {
        match self {
            Self::Cgroup => memory::remove_cgroup(path),
            Self::Placeholder => placeholder::remove_if_unused(path),
            Self::Folder => drop(std::fs::remove_dir_all(path)),
        }
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        self.sort.clear(&self.path);
    }
}
