//! Stand-ins for protected paths that do not exist, since a mount needs something to cover.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

use helve_files::{LockKind, try_lock, wait_for_lock};
use helve_protocol::AbsPath;

use crate::Supervisor;
use crate::cleanup::{CleanupGuard, PathKind};

/// The sticky bit tells a placeholder from an empty folder of the user's.
const MARK: u32 = 0o1000;
/// The lock is exclusive only for the moment in which its last holder removes the placeholder.
const LOCK_LIMIT: Duration = Duration::from_secs(2);

/// An empty stand-in for a missing path. Removing a mount point lifts its mount in every jail, so
/// each command that relies on one holds a shared lock, and the last one removes it.
#[derive(Debug)]
pub(super) struct Placeholder {
    lock: File,
    _cleanup: CleanupGuard,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    File,
    Folder,
}

impl Placeholder {
    /// `None` if something real is there.
    pub(super) fn claim(
        path: &Path,
        shape: Shape,
        supervisor: &Supervisor,
    ) -> io::Result<Option<Self>> {
        // Its last holder may remove it between any two of these steps, and then it is made again.
        loop {
            if let Err(error) = create(path, shape) {
                if error.kind() != ErrorKind::AlreadyExists {
                    return Err(error);
                }
                if path.symlink_metadata().is_ok() && !is_placeholder(path) {
                    return Ok(None);
                }
            }
            let lock = match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened?,
            };
            wait_for_lock(
                &lock,
                &AbsPath::root().join(path),
                LockKind::Shared,
                LOCK_LIMIT,
            )?;
            if lock.metadata()?.nlink() > 0 {
                return Ok(Some(Self {
                    lock,
                    _cleanup: supervisor.clean_up_later(PathKind::Placeholder, path),
                }));
            }
        }
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        // A child between fork and exec shares the lock, so closing the file might not release it.
        if let Err(error) = self.lock.unlock() {
            tracing::debug!("cannot release a placeholder: {error}");
        }
    }
}

pub(crate) fn remove_if_unused(path: &Path) {
    if is_placeholder(path)
        && let Ok(lock) = File::open(path)
        && try_lock(&lock, LockKind::Exclusive)
        && let Err(error) = fs::remove_dir(path).or_else(|_| fs::remove_file(path))
    {
        tracing::debug!("the placeholder {} is left: {error}", path.display());
    }
}

fn create(path: &Path, shape: Shape) -> io::Result<()> {
    match shape {
        Shape::File => {
            let mut options = OpenOptions::new();
            options.write(true).create_new(true).mode(MARK | 0o644);
            options.open(path)?;
            Ok(())
        }
        Shape::Folder => DirBuilder::new().mode(MARK | 0o755).create(path),
    }
}

fn is_placeholder(path: &Path) -> bool {
    let Ok(metadata) = path.symlink_metadata() else {
        return false;
    };
    if metadata.mode() & MARK == 0 {
        return false;
    }
    if metadata.is_dir() {
        path.read_dir()
            .is_ok_and(|mut entries| entries.next().is_none())
    } else {
        metadata.is_file() && metadata.len() == 0
    }
}
