//! What was typed in this project before. The file is read when history is first wanted.

use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};

use fs_err::os::unix::fs::OpenOptionsExt;
use helve_protocol::{AbsPath, Secrets};

/// Only this much of the file's end is read.
const MAX_READ_BYTES: u64 = 4 << 20;
const MAX_ENTRY_BYTES: usize = 1 << 20;

pub(crate) struct History {
    /// `None` if nothing is to be saved.
    file: Option<AbsPath>,
    secrets: Secrets,
    /// Oldest first.
    entries: Option<Vec<String>>,
}

impl History {
    pub(crate) fn new(file: Option<AbsPath>, secrets: Secrets) -> Self {
        Self {
            file,
            secrets,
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
        if let Some(file) = &self.file
            && let Err(error) = append(file, &self.secrets.hide(text.to_owned()))
        {
            tracing::warn!("a prompt was not added to the history: {error}");
        }
    }

    /// 0 is the latest.
    pub(super) fn back(&mut self, steps: usize) -> Option<&str> {
        self.entries().iter().rev().nth(steps).map(String::as_str)
    }

    pub(super) fn entries(&mut self) -> &mut Vec<String> {
        self.entries.get_or_insert_with(|| {
            let Some(file) = &self.file else {
                return Vec::new();
            };
            read(file).unwrap_or_else(|error| {
                tracing::debug!("there is no history of prompts: {error}");
                Vec::new()
            })
        })
    }
}

fn append(path: &AbsPath, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        helve_files::create_private_dir(&folder)?;
    }
    let mut file = fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(format!("{}\n", serde_json::Value::from(text)).as_bytes())
}

fn read(path: &AbsPath) -> io::Result<Vec<String>> {
    let (mut file, metadata) = helve_files::open_regular(path)?;
    let start = metadata.len().saturating_sub(MAX_READ_BYTES);
    file.seek(SeekFrom::Start(start))?;
    // A line that does not parse was cut, by that seek or by a kill.
    let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
    Ok(lines
        .filter_map(|line| serde_json::from_slice(&line).ok())
        .collect())
}
