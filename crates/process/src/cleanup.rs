//! Things on disk that must not outlast helve, however it ends.

use std::path::{Path, PathBuf};

use crate::cgroup;
use crate::jail::placeholder;
use crate::reaper::Registration;

/// What a path is, which decides how it is removed. The reaper is told its number.
#[derive(Clone, Copy, Debug)]
pub(crate) enum PathKind {
    Cgroup,
    Placeholder,
    Folder,
}

/// Removes its path on drop. If helve is killed first, the reaper does.
#[derive(Debug)]
pub(crate) struct CleanupGuard {
    pub(crate) kind: PathKind,
    pub(crate) path: PathBuf,
    pub(crate) _registration: Registration,
}

impl PathKind {
    pub(crate) fn from_number(number: u8) -> Option<Self> {
        [Self::Cgroup, Self::Placeholder, Self::Folder]
            .into_iter()
            .find(|&kind| kind as u8 == number)
    }

    pub(crate) fn remove(self, path: &Path) {
        match self {
            Self::Cgroup => cgroup::remove(path),
            Self::Placeholder => placeholder::remove_if_unused(path),
            Self::Folder => {
                if let Err(error) = fs_err::remove_dir_all(path) {
                    tracing::debug!("{error}");
                }
            }
        }
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        self.kind.remove(&self.path);
    }
}
