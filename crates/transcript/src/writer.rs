//! A log in a file.

use std::io::{self, Write};
use std::sync::Arc;

use fs_err::os::unix::fs::OpenOptionsExt;
use fs_err::{File, OpenOptions};
use helve_protocol::{AbsPath, Secrets};

use crate::{Entry, Storage, StorageError, SyncJob};

/// Appends to a transcript. It holds the file's lock, so nobody can take the session over, and it
/// makes the file only once there is something to say.
#[derive(Debug)]
pub struct Writer {
    path: AbsPath,
    file: Option<Arc<File>>,
    /// What is not on disk yet. After a failed write, such as on a full disk, it waits here.
    pending: Vec<u8>,
    is_behind: bool,
    /// Whether there is a conversation in it, and not only input that was queued and taken back.
    has_substance: bool,
    /// A log that is never resumed is not worth the wait for a disk.
    is_synced: bool,
}

impl Writer {
    /// For a file that is still to be made. `start` is written before the first entry.
    pub(crate) fn new(path: AbsPath, start: Vec<u8>) -> Self {
        Self {
            path,
            file: None,
            pending: start,
            is_behind: false,
            has_substance: false,
            is_synced: true,
        }
    }

    /// For a file that is open and locked.
    pub(crate) fn resuming(path: AbsPath, file: File, start: Vec<u8>) -> Self {
        let mut writer = Self::new(path, start);
        writer.file = Some(Arc::new(file));
        writer.has_substance = true;
        writer
    }

    /// A transcript that belongs to a session, such as a subagent's.
    pub fn at(path: AbsPath) -> Self {
        let mut writer = Self::new(path, Vec::new());
        writer.is_synced = false;
        writer
    }

    /// Makes the file now, and keeps it even if nothing more is said.
    pub fn save(&mut self) -> io::Result<()> {
        self.has_substance = true;
        self.write_pending()
    }

    fn write_pending(&mut self) -> io::Result<()> {
        self.is_behind = true;
        let mut file = match &self.file {
            Some(file) => file.file(),
            None => self.file.insert(Arc::new(create(&self.path)?)).file(),
        };
        // Only what was written is struck off, so a torn line is finished by the next flush.
        while !self.pending.is_empty() {
            let written = file.write(&self.pending)?;
            if written == 0 {
                return Err(io::ErrorKind::WriteZero.into());
            }
            self.pending.drain(..written);
        }
        // One large entry must not keep its buffer for good.
        self.pending = Vec::new();
        self.is_behind = false;
        Ok(())
    }
}

impl Storage for Writer {
    fn append(&mut self, entry: &Entry, secrets: &Secrets) -> Result<(), StorageError> {
        let line = secrets.to_json(entry).map_err(io::Error::from)?;
        self.pending.extend(line.as_bytes());
        self.pending.push(b'\n');
        self.has_substance |= entry.is_substance();
        if entry.needs_file() || self.file.is_some() || self.is_behind {
            self.write_pending()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StorageError> {
        Ok(self.write_pending()?)
    }

    fn sync_job(&self) -> Option<SyncJob> {
        let file = self.file.as_ref().filter(|_| self.is_synced)?;
        // The lock goes with the file, and a job that is still queued must not hold it.
        let file = Arc::downgrade(file);
        Some(Box::new(move || {
            file.upgrade().map_or(Ok(()), |file| file.sync_data())
        }))
    }

    fn unsaved_bytes(&self) -> usize {
        self.pending.len()
    }

    fn path(&self) -> Option<&AbsPath> {
        Some(&self.path)
    }

    fn close(&mut self, has_queue: bool) -> Result<(), StorageError> {
        if !self.has_substance && !has_queue {
            // Left there, it would be the conversation that `--continue` picks.
            if self.file.take().is_some() {
                fs_err::remove_file(&self.path)?;
            }
        } else if self.is_behind {
            self.write_pending()?;
        }
        Ok(())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        // A sync in progress keeps the file open, and the next owner need not wait for that.
        if let Some(file) = &self.file
            && let Err(error) = file.file().unlock()
        {
            tracing::debug!("{} was not unlocked: {error}", self.path);
        }
    }
}

fn create(path: &AbsPath) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        helve_files::create_private_dir(&folder)?;
    }
    let file = OpenOptions::new()
        .append(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    // The file is new, so nobody else has its lock.
    let _ = helve_files::try_lock(file.file(), helve_files::LockKind::Exclusive);
    Ok(file)
}
