//! What a writer leaves in the state folder while it works, so that another can clear up after it.
//!
//! | File | Holds |
//! |---|---|
//! | `KEY.target` | A link to the file that is being written. It comes first and goes last |
//! | `KEY.staged` | The new file, for the moment before it is renamed into place |
//! | `KEY.old`, `KEY.new` | Both contents, while a file is overwritten in place |
//!
//! Only the holder of the lock `KEY` touches them.

use std::fmt;
use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use helve_protocol::{AbsPath, Uuid};

use crate::folder::remove_if_present;
use crate::locks::Key;
use crate::{Cause, create_private_dir, read_file, write_private};

const TARGET: &str = "target";
const STAGED: &str = "staged";
const OLD: &str = "old";
const NEW: &str = "new";

/// What became of a file whose writer was killed. Its user should be told.
#[derive(Debug, PartialEq, Eq)]
pub enum Recovery {
    RolledBack {
        path: AbsPath,
    },
    /// It has been changed since or cannot be written, so it is left as it is.
    CopyKept {
        path: AbsPath,
        copy: AbsPath,
    },
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RolledBack { path } => {
                write!(f, "A write to {path} was cut off, and has been undone.")
            }
            Self::CopyKept { path, copy } => write!(
                f,
                "A write to {path} was cut off, so check it. Its earlier content is in {copy}."
            ),
        }
    }
}

/// The keys of writes that have begun and not ended.
pub(crate) fn unfinished(folder: &AbsPath) -> Vec<Key> {
    let Ok(entries) = folder.read_dir() else {
        return Vec::new();
    };
    entries
        .flatten()
        .filter_map(|entry| {
            let name = entry.file_name();
            let (key, extension) = name.to_str()?.split_once('.')?;
            Key::parse(key).filter(|_| extension == TARGET)
        })
        .collect()
}

#[derive(Debug)]
pub(crate) struct Journal {
    folder: AbsPath,
    key: Key,
}

impl Journal {
    pub(crate) fn new(folder: &AbsPath, key: Key) -> Self {
        Self {
            folder: folder.clone(),
            key,
        }
    }

    /// Runs `write` with a note of it on disk.
    pub(crate) fn during<T>(&self, target: &AbsPath, write: impl FnOnce() -> T) -> T {
        // A link, because it is made whole in one step.
        let noted = create_private_dir(&self.folder)
            .and_then(|()| std::os::unix::fs::symlink(target, self.file(TARGET)));
        if let Err(error) = noted {
            tracing::warn!("a kill while {target} is written would not be cleared up: {error}");
        }
        let outcome = write();
        self.clear();
        outcome
    }

    pub(crate) fn staging_name(&self) -> AbsPath {
        self.file(STAGED)
    }

    /// The name for a temporary file beside `target`, which recovery can work out again.
    pub(crate) fn spare_name(&self, target: &AbsPath) -> PathBuf {
        target.with_file_name(format!(".helve-{}.tmp", self.key))
    }

    /// Overwrites a file that a rename would harm. `confirm` is the last chance to refuse.
    pub(crate) fn overwrite(
        &self,
        target: &AbsPath,
        file: &File,
        new: &[u8],
        confirm: impl FnOnce() -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        let old = fs::read(target)?;
        write_private(&self.file(OLD), &old)?;
        write_private(&self.file(NEW), new)?;
        confirm()?;
        let Err(error) = write_in_place(file, new) else {
            return Ok(());
        };
        if write_in_place(file, &old).is_ok() {
            return Err(error.into());
        }
        tracing::warn!("{target} is half written: {error}");
        let copy = self.keep_old(target);
        Err(Cause::Interrupted { copy })
    }

    /// Clears up after the lock's last holder, if it was killed in the midst of a write.
    pub(crate) fn recover(&self) -> Option<Recovery> {
        let path = AbsPath::new(self.file(TARGET).read_link().ok()?)?;
        tracing::info!("clearing up after a write to {path} that was cut off");
        remove_if_present(&self.spare_name(&path));
        // The file is not touched until both copies are there, and `new` comes second.
        let recovery = if self.file(NEW).exists() {
            self.roll_back(&path).unwrap_or_else(|error| {
                tracing::warn!("cannot undo the write to {path}: {error}");
                let copy = self.keep_old(&path);
                Some(Recovery::CopyKept { path, copy })
            })
        } else {
            None
        };
        self.clear();
        recovery
    }

    /// Goes back and not forward, since nobody was told that the write had been made.
    fn roll_back(&self, path: &AbsPath) -> io::Result<Option<Recovery>> {
        let old = fs::read(self.file(OLD))?;
        let new = fs::read(self.file(NEW))?;
        let now = read_file(path, old.len().max(new.len()) as u64)?;
        if now == old || now == new {
            return Ok(None);
        }
        if !is_mixture(&now, &old, &new) {
            return Err(io::Error::other("somebody has changed it since"));
        }
        write_in_place(&OpenOptions::new().write(true).open(path)?, &old)?;
        Ok(Some(Recovery::RolledBack { path: path.clone() }))
    }

    /// Moves the old content to a name that no later write uses.
    fn keep_old(&self, target: &AbsPath) -> AbsPath {
        let name = target.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().take(48).collect();
        let unique = Uuid::new_v4().as_fields().0;
        let copy = self.folder.join(format!("{name}.{unique:08x}"));
        if let Err(error) = fs::rename(self.file(OLD), &copy)
            && error.kind() != ErrorKind::NotFound
        {
            tracing::error!("cannot keep the earlier content of {target}: {error}");
        }
        copy
    }

    fn clear(&self) {
        for extension in [NEW, OLD, STAGED, TARGET] {
            remove_if_present(&self.file(extension));
        }
    }

    fn file(&self, extension: &str) -> AbsPath {
        self.folder.join(format!("{}.{extension}", self.key))
    }
}

/// Truncating comes last, so that going back needs no more room on the disk.
fn write_in_place(file: &File, content: &[u8]) -> io::Result<()> {
    file.write_all_at(content, 0)?;
    file.set_len(content.len() as u64)?;
    file.sync_data()
}

/// Whether writing one content over the other, and stopping short, could have left `now`.
fn is_mixture(now: &[u8], old: &[u8], new: &[u8]) -> bool {
    let is_from_either =
        |(index, byte)| old.get(index) == Some(byte) || new.get(index) == Some(byte);
    now.len() >= old.len().min(new.len()) && now.iter().enumerate().all(is_from_either)
}
