//! What was typed in this project before. The file is read when history is first wanted.

use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};

use fs_err::os::unix::fs::OpenOptionsExt;
use helve_protocol::AbsPath;

/// Only this much of the file's end is read.
const MAX_READ_BYTES: u64 = 4 << 20;
const MAX_ENTRY_BYTES: usize = 1 << 20;

pub(crate) struct History {
    /// `None` if nothing is to be saved.
    file: Option<AbsPath>,
    /// Oldest first.
    entries: Option<Vec<String>>,
}

impl History {
    pub(crate) fn new(file: Option<AbsPath>) -> Self {
        Self {
            file,
            entries: None,
        }
    }

    pub(super) fn add(&mut self, text: &str) {
        if text.trim().is_empty()
            || text.len() > MAX_ENTRY_BYTES
            || self.entries().last().is_some_and(|last| last == text)
        {
            return;
        }
        self.entries().push(text.to_owned());
        // It is still there for this session, and the prompt itself is in the transcript.
        let _ = self.file.as_ref().map(|file| append(file, text));
    }

    /// 0 is the latest.
    pub(super) fn back(&mut self, steps: usize) -> Option<&str> {
        self.entries().iter().rev().nth(steps).map(String::as_str)
    }

    pub(super) fn entries(&mut self) -> &mut Vec<String> {
        self.entries.get_or_insert_with(|| {
            self.file
                .as_ref()
                .and_then(|file| read(file).ok())
                .unwrap_or_default()
        })
    }
}

fn append(path: &AbsPath, text: &str) -> io::Result<()> {
    path.parent()
        .map_or(Ok(()), |folder| helve_files::create_private_dir(&folder))?;
    let mut file = fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(format!("{}\n", serde_json::Value::from(text)).as_bytes())
}

fn read(path: &AbsPath) -> io::Result<Vec<String>> {
    let (mut file, metadata) = helve_files::open_regular(path)?;
    file.seek(SeekFrom::Start(
        metadata.len().saturating_sub(MAX_READ_BYTES),
    ))?;
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    Ok(lines
        .filter_map(|line| serde_json::from_slice(&line).ok())
        .collect())
}
