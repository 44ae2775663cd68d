use std::sync::Mutex;

use helve_protocol::{AbsPath, lock};

/// Where one conversation works. The process's own directory is never used, since sessions share it.
pub struct Directories(Mutex<Place>);

struct Place {
    root: AbsPath,
    cwd: AbsPath,
}

impl Directories {
    pub(crate) fn new(root: AbsPath) -> Self {
        Self(Mutex::new(Place {
            cwd: root.clone(),
            root,
        }))
    }

    /// The project, or the worktree that stands in for it.
    pub fn root(&self) -> AbsPath {
        lock(&self.0).root.clone()
    }

    /// Moves to a worktree, or back.
    pub fn set_root(&self, root: AbsPath) {
        *lock(&self.0) = Place {
            cwd: root.clone(),
            root,
        };
    }

    /// Where the next command starts, and what relative paths are relative to.
    pub fn cwd(&self) -> AbsPath {
        lock(&self.0).cwd.clone()
    }

    pub fn set_cwd(&self, cwd: AbsPath) {
        lock(&self.0).cwd = cwd;
    }
}
