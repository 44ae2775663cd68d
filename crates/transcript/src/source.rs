//! One saved conversation's file, and reading it through.

use std::cmp::Reverse;
use std::io::{self, BufRead, BufReader};
use std::time::SystemTime;

use fs_err::File;
use helve_protocol::{AbsPath, Uuid};

use crate::{Entry, FORMAT_VERSION, StoreError, claude_code};

const BUFFER_BYTES: usize = 256 * 1024;

pub(crate) struct Source {
    pub id: Uuid,
    pub path: AbsPath,
    pub modified: SystemTime,
    pub is_from_claude_code: bool,
}

/// What was wrong with a file that has been read.
#[derive(Default)]
pub(crate) struct Damage {
    pub lines: usize,
    pub ends_mid_line: bool,
}

impl Source {
    pub(crate) fn at(folder: &AbsPath, id: Uuid, is_from_claude_code: bool) -> Option<Self> {
        let path = folder.join(format!("{id}.jsonl"));
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
        Some(Self {
            id,
            path,
            modified: metadata.modified().ok()?,
            is_from_claude_code,
        })
    }

    pub(crate) fn all_in(folder: &AbsPath, is_from_claude_code: bool) -> Vec<Self> {
        let files = folder.read_dir().into_iter().flatten().flatten();
        files
            .filter_map(|file| {
                file.file_name()
                    .to_str()?
                    .strip_suffix(".jsonl")?
                    .parse()
                    .ok()
            })
            .filter_map(|id| Self::at(folder, id, is_from_claude_code))
            .collect()
    }

    pub(crate) fn newest_first(mut sources: Vec<Self>) -> Vec<Self> {
        sources.sort_by_key(|source| Reverse((source.modified, source.id)));
        sources
    }

    /// Hands over each entry with its line, up to the prompt `cut`. A line that does not parse costs
    /// only itself.
    pub(crate) fn replay(
        &self,
        cut: Option<Uuid>,
        mut each: impl FnMut(Entry, &[u8]),
    ) -> Result<Damage, StoreError> {
        let mut lines = BufReader::with_capacity(BUFFER_BYTES, File::open(&self.path)?);
        let mut damage = Damage::default();
        let is_cut = |entry: &Entry| matches!(entry, Entry::Prompt { id, .. } if Some(*id) == cut);
        if self.is_from_claude_code {
            let entries = claude_code::read(lines, self.id)?;
            for entry in entries.into_iter().take_while(|entry| !is_cut(entry)) {
                let line = serde_json::to_vec(&entry).map_err(io::Error::from)?;
                each(entry, &line);
            }
            return Ok(damage);
        }
        let mut line = Vec::new();
        while lines.read_until(b'\n', &mut line)? > 0 {
            match serde_json::from_slice(&line) {
                Ok(Entry::Session { version, .. }) if version > FORMAT_VERSION => {
                    return Err(StoreError::TooNew {
                        path: self.path.clone(),
                        version,
                    });
                }
                Ok(entry) if is_cut(&entry) => break,
                Ok(entry) => each(entry, &line),
                Err(_) if line.trim_ascii().is_empty() => {}
                Err(error) => {
                    tracing::debug!("a line of {} is skipped: {error}", self.path);
                    damage.lines += 1;
                }
            }
            damage.ends_mid_line = !line.ends_with(b"\n");
            line.clear();
        }
        Ok(damage)
    }
}
