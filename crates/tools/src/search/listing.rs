//! Gathering results from a walk's threads, in memory that depends only on the page asked for.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use helve_protocol::AbsPath;
use helve_tool_api::lock;

use super::matches::{FileLines, GAP};

/// A search's first entries, and its totals.
#[derive(Default)]
pub(super) struct Found {
    pub(super) entries: Vec<String>,
    pub(super) filenames: Vec<String>,
    pub(super) total_entries: usize,
    pub(super) total_files: usize,
    pub(super) total_matches: usize,
}

/// The most recently changed of the files offered to it.
pub(super) struct Newest {
    capacity: usize,
    state: Mutex<NewestState>,
}

#[derive(Default)]
struct NewestState {
    files: BTreeSet<(Reverse<Option<SystemTime>>, PathBuf)>,
    offered: usize,
}

impl Newest {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::default(),
        }
    }

    pub(super) fn offer(&self, path: &Path, modified: Option<SystemTime>) {
        let mut state = lock(&self.state);
        state.offered += 1;
        state.files.insert((Reverse(modified), path.to_owned()));
        if state.files.len() > self.capacity {
            state.files.pop_last();
        }
    }

    /// An entry for each file, newest first.
    pub(super) fn finish(self, cwd: &AbsPath) -> Found {
        let state = lock(&self.state);
        let filenames: Vec<_> = state.files.iter().map(|(_, it)| shown(it, cwd)).collect();
        Found {
            entries: filenames.clone(),
            filenames,
            total_entries: state.offered,
            total_files: state.offered,
            total_matches: state.offered,
        }
    }
}

/// The first `capacity` entries in the order of their files' names, so that pages are stable.
pub(super) struct ByName {
    capacity: usize,
    state: Mutex<ByNameState>,
}

#[derive(Default)]
struct ByNameState {
    files: BTreeMap<String, Vec<String>>,
    /// How many lines `files` holds.
    kept: usize,
    totals: Found,
}

impl ByName {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::default(),
        }
    }

    pub(super) fn add(&self, name: String, file: FileLines) {
        let state = &mut *lock(&self.state);
        state.totals.total_files += 1;
        state.totals.total_matches += file.matches;
        state.totals.total_entries += file.total_lines;
        state.kept += file.lines.len();
        state.files.insert(name, file.lines);
        while let Some(last) = state.files.last_entry()
            && state.kept - last.get().len() >= self.capacity
        {
            state.kept -= last.remove().len();
        }
    }

    pub(super) fn finish(self) -> Found {
        let state = std::mem::take(&mut *lock(&self.state));
        let mut found = state.totals;
        for (name, lines) in state.files {
            for line in lines {
                let entry = if line == GAP {
                    line
                } else {
                    format!("{name}{line}")
                };
                found.entries.push(entry);
            }
            found.filenames.push(name);
        }
        found
    }
}

pub(super) fn shown(path: &Path, cwd: &AbsPath) -> String {
    path.strip_prefix(cwd).unwrap_or(path).display().to_string()
}
