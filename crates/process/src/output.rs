//! Keeping what a command prints.

use std::collections::VecDeque;
use std::io::{self, Write};

use fs_err::{File, OpenOptions};
use helve_files::create_private_dir;
use helve_protocol::{AbsPath, Secrets};

const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;
const TAIL_BYTES: usize = 64 * 1024;

/// A command's output in constant memory, with keys hidden: its start, its end, and a file once it
/// outgrows them.
///
/// The file never passes 64 MiB. When it would, its second half is dropped and writing goes on,
/// so it always holds both the start and the latest output.
#[derive(Debug)]
pub struct Output {
    secrets: Secrets,
    /// The latest bytes, while they might be the start of a key.
    pending: Vec<u8>,
    head: Vec<u8>,
    head_capacity: usize,
    tail: VecDeque<u8>,
    total: u64,
    path: AbsPath,
    /// `None` until it is needed. After an error, no more is saved.
    file: Option<io::Result<SavedOutput>>,
}

#[derive(Debug)]
struct SavedOutput {
    file: File,
    length: u64,
}

impl Output {
    /// Nothing is written to `path` while the output fits in `head_capacity` bytes.
    pub fn new(path: AbsPath, head_capacity: usize, secrets: Secrets) -> Self {
        Self {
            secrets,
            pending: Vec::new(),
            head: Vec::new(),
            head_capacity,
            tail: VecDeque::new(),
            total: 0,
            path,
            file: None,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.pending.extend_from_slice(bytes);
        let settled = self.secrets.hide_in_stream(&mut self.pending);
        self.keep(&settled);
    }

    /// Says that no more will come.
    pub fn finish(&mut self) {
        let rest = std::mem::take(&mut self.pending);
        self.keep(&rest);
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.head.len() + bytes.len() > self.head_capacity {
            self.open();
        }
        if let Err(error) = self.append(bytes) {
            tracing::warn!("no more output is saved: {error}");
            self.file = Some(Err(error));
        }
        let room = self.head_capacity - self.head.len();
        self.head.extend(bytes.iter().take(room));
        self.tail.extend(bytes);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.total += bytes.len() as u64;
    }

    /// Puts the output so far, and all that follows, in the file.
    pub fn save(&mut self) -> Result<&AbsPath, &io::Error> {
        self.open();
        match &self.file {
            Some(Err(error)) => Err(error),
            _ => Ok(&self.path),
        }
    }

    pub fn total_bytes(&self) -> u64 {
        self.total
    }

    /// Everything, if it fitted in memory.
    pub fn whole(&self) -> Option<String> {
        (self.total == self.head.len() as u64)
            .then(|| String::from_utf8_lossy(&self.head).into_owned())
    }

    pub fn first_chars(&self, count: usize) -> String {
        String::from_utf8_lossy(&self.head)
            .chars()
            .take(count)
            .collect()
    }

    /// `count` must be well under 16,000, to stay clear of a character cut at the tail's start.
    pub fn last_chars(&mut self, count: usize) -> String {
        let text = String::from_utf8_lossy(self.tail.make_contiguous());
        let skipped = text.chars().count().saturating_sub(count);
        text.chars().skip(skipped).collect()
    }

    fn open(&mut self) {
        if self.file.is_none() {
            self.file = Some(self.create_file());
        }
    }

    fn create_file(&self) -> io::Result<SavedOutput> {
        if let Some(folder) = self.path.parent() {
            create_private_dir(&folder)?;
        }
        let mut file = OpenOptions::new()
            .append(true)
            .create_new(true)
            .open(&self.path)?;
        file.write_all(&self.head)?;
        let length = self.head.len() as u64;
        Ok(SavedOutput { file, length })
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(Ok(SavedOutput { file, length })) = &mut self.file else {
            return Ok(());
        };
        if *length + bytes.len() as u64 > MAX_FILE_BYTES {
            file.set_len(MAX_FILE_BYTES / 2)?;
            file.write_all(b"\n[output left out here, to keep this file under 64 MiB]\n")?;
            file.write_all(self.tail.make_contiguous())?;
            *length = file.metadata()?.len();
        }
        *length += bytes.len() as u64;
        file.write_all(bytes)
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        self.finish();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_oversized_file_keeps_its_start_and_its_real_end() {
        let folder = tempfile::tempdir().unwrap();
        let mut output = Output::new(
            AbsPath::new(folder.path().join("out")).unwrap(),
            10,
            Secrets::default(),
        );
        output.push(b"start");
        assert_eq!(output.whole().as_deref(), Some("start"));
        assert!(!folder.path().join("out").exists());

        for _ in 0..70 {
            output.push(&vec![b'x'; 1024 * 1024]);
        }
        output.push("the énd".as_bytes());

        let saved = std::fs::read(output.save().unwrap()).unwrap();
        assert!(saved.len() as u64 <= MAX_FILE_BYTES);
        assert!(saved.starts_with(b"startxxx") && saved.ends_with("xthe énd".as_bytes()));
        assert_eq!(output.whole(), None);
        assert_eq!(output.first_chars(6), "startx");
        assert_eq!(output.last_chars(3), "énd");
    }
}
