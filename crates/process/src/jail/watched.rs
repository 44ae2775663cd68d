//! Protected paths that no mount can guard, and that are put back afterwards instead.

use std::path::{Path, PathBuf};

/// A link, or a path that must stay absent.
#[derive(Debug)]
pub(super) struct WatchedPath {
    path: PathBuf,
    /// `None` if there must be nothing at the path.
    target: Option<PathBuf>,
}

impl WatchedPath {
    pub(super) fn new(path: PathBuf) -> Self {
        Self {
            target: path.read_link().ok(),
            path,
        }
    }

    /// Returns the path if it had changed. What was put there is moved aside, never deleted.
    pub(super) fn restore(&self) -> Option<&Path> {
        let is_there = is_taken(&self.path);
        let is_unchanged = match &self.target {
            Some(target) => self.path.read_link().is_ok_and(|now| now == *target),
            None => !is_there,
        };
        if is_unchanged {
            return None;
        }
        if is_there && let Err(error) = fs_err::rename(&self.path, self.unused_name()?) {
            tracing::warn!("a protected path stays changed: {error}");
        }
        if let Some(target) = &self.target
            && let Err(error) = fs_err::os::unix::fs::symlink(target, &self.path)
        {
            tracing::warn!("a protected link was not put back: {error}");
        }
        Some(&self.path)
    }

    fn unused_name(&self) -> Option<PathBuf> {
        (1..)
            .map(|number| self.path.with_added_extension(format!("blocked-{number}")))
            .find(|name| !is_taken(name))
    }
}

/// Unlike `exists`, this counts a link that leads nowhere.
fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
