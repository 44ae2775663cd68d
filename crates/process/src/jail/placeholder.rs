//! Guarding protected paths that give a mount nothing to hold on to.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use helve_files::{LockKind, try_lock, wait_for_lock};
use helve_protocol::AbsPath;

use crate::Supervisor;
use crate::litter::{CleanupGuard, Sort};

/// The sticky bit tells a placeholder from an empty folder of the user's.
const MARK: u32 = 0o1000;
/// The lock is exclusive only for the moment in which its last holder removes the placeholder.
const LOCK_LIMIT: Duration = Duration::from_secs(2);

/// An empty stand-in for a missing path. Removing a mount point lifts its mount in every jail, so
/// each command that relies on one holds a shared lock, and the last one removes it.
#[derive(Debug)]
pub(crate) struct Placeholder {
    lock: File,
    _litter: CleanupGuard,
}

/// A link, or a path that must stay absent. It is put back as it was when the command ends.
#[derive(Debug)]
pub(crate) struct Fixed {
    path: PathBuf,
    target: Option<PathBuf>,
}

impl Placeholder {
    /// `None` if something real is there.
    pub(crate) fn claim(
        path: &Path,
        as_file: bool,
        supervisor: &Supervisor,
    ) -> io::Result<Option<Self>> {
        loop {
            let created = match as_file {
                true => OpenOptions::new()
                    .write(true)
                    .create_new(true)
                    .mode(MARK | 0o644)
                    .open(path)
                    .map(drop),
                false => DirBuilder::new().mode(MARK | 0o755).create(path),
            };
            match created {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
                Err(_) if path.symlink_metadata().is_ok() && !is_placeholder(path) => {
                    return Ok(None);
                }
                _ => {}
            }
            let lock = match File::open(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                opened => opened?,
            };
            wait_for_lock(
                &lock,
                &AbsPath::root().join(path),
                LockKind::Shared,
                LOCK_LIMIT,
            )?;
            // Its last holder may have removed it meanwhile.
            if lock.metadata()?.nlink() > 0 {
                return Ok(Some(Self {
                    lock,
                    _litter: supervisor.litter(Sort::Placeholder, path),
                }));
            }
        }
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        // A child between fork and exec shares the lock, so closing the file might not release it.
        let _ = self.lock.unlock();
    }
}

fn is_placeholder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| {
        let is_empty = || match meta.is_dir() {
            true => path
                .read_dir()
                .is_ok_and(|mut entries| entries.next().is_none()),
            false => meta.is_file() && meta.len() == 0,
        };
        meta.mode() & MARK != 0 && is_empty()
    })
}

pub(crate) fn remove_if_unused(path: &Path) {
    if is_placeholder(path)
        && let Ok(lock) = File::open(path)
        && try_lock(&lock, LockKind::Exclusive)
    {
        let _ = fs::remove_dir(path).or_else(|_| fs::remove_file(path));
    }
}

impl Fixed {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            target: path.read_link().ok(),
            path,
        }
    }

    /// Returns the path if it had changed. What was put there is moved aside, never deleted.
    pub(crate) fn restore(&self) -> Option<&Path> {
        let is_there = self.path.symlink_metadata().is_ok();
        if self.path.read_link().ok() == self.target && is_there == self.target.is_some() {
            return None;
        }
        let mut names =
            (1..).map(|number| self.path.with_added_extension(format!("blocked-{number}")));
        let _ = fs::rename(
            &self.path,
            names.find(|name| name.symlink_metadata().is_err())?,
        );
        self.target
            .iter()
            .for_each(|target| drop(std::os::unix::fs::symlink(target, &self.path)));
        Some(&self.path)
    }
}
