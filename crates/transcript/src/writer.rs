use std::io::{self, Write};

use fs_err::os::unix::fs::OpenOptionsExt;
use fs_err::{File, OpenOptions};
use helve_protocol::{AbsPath, Secrets};

use crate::Entry;

/// Appends to a transcript. The file is locked, and is created only once there is something to say.
#[derive(Debug)]
pub struct Writer {
    path: AbsPath,
    file: Option<File>,
    /// What is not on disk yet. After a failed write, such as on a full disk, it waits here.
    pending: Vec<u8>,
}

impl Writer {
    /// `start` is written before the first entry.
    pub(crate) fn new(path: AbsPath, file: Option<File>, start: Vec<u8>) -> Self {
        Self {
            path,
            file,
            pending: start,
        }
    }

    /// A transcript that belongs to a session, such as a subagent's.
    pub fn at(path: AbsPath) -> Self {
        Self::new(path, None, Vec::new())
    }

    pub fn path(&self) -> &AbsPath {
        &self.path
    }

    /// After an error nothing is lost yet: the next call writes this entry too.
    pub fn append(&mut self, entry: &Entry, secrets: &Secrets) -> io::Result<()> {
        self.pending.extend(secrets.to_json(entry)?.as_bytes());
        self.pending.push(b'\n');
        let is_substance = !matches!(
            entry,
            Entry::Session { .. } | Entry::Model { .. } | Entry::Mode { .. }
        );
        if is_substance || self.file.is_some() {
            self.flush()
        } else {
            Ok(())
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(create(&self.path)?),
        };
        // Only what was written is struck off, so a torn line is finished by the next flush.
        while !self.pending.is_empty() {
            match file.write(&self.pending)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => drop(self.pending.drain(..written)),
            }
        }
        self.pending = Vec::new();
        Ok(())
    }
}

fn create(path: &AbsPath) -> io::Result<File> {
    path.parent()
        .map_or(Ok(()), |folder| helve_files::create_private_dir(&folder))?;
    let file = OpenOptions::new()
        .append(true)
        .create_new(true)
        .mode(0o600)
        .open(path)?;
    // The file is new, so nobody else has its lock.
    let _ = helve_files::try_lock(file.file(), helve_files::LockKind::Exclusive);
    Ok(file)
}
