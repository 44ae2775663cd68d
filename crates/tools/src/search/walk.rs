//! The parallel walk that Glob and Grep share.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use helve_protocol::AbsPath;
use helve_tool_api::Context;
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::plural;

const DEFAULT_SECONDS: u64 = 20;
const VERSION_CONTROL: [&str; 6] = [".git", ".hg", ".svn", ".bzr", ".jj", ".sl"];

/// Calls a visitor, one for each thread, with every entry that is not a folder. A visitor returns
/// whether it could read the entry. The result is a note on what the walk missed, or empty.
pub(super) fn walk<V: FnMut(&DirEntry) -> bool + Send>(
    builder: &mut WalkBuilder,
    root: &AbsPath,
    context: &Context,
    new_visitor: impl Fn() -> V,
) -> String {
    let filter = context.policy().read_filter();
    let linked_root = root
        .canonicalize()
        .ok()
        .filter(|real| real != &**root)
        .map(|real| (root.clone(), real));
    builder.filter_entry(move |entry| {
        let real_path = || {
            linked_root
                .as_ref()
                .and_then(|(root, real)| Some(real.join(entry.path().strip_prefix(root).ok()?)))
        };
        !VERSION_CONTROL
            .iter()
            .any(|name| entry.file_name() == *name)
            && !filter.hides(entry.path())
            && !real_path().is_some_and(|path| filter.hides(&path))
    });

    let seconds = context
        .workspace()
        .env
        .parse("CLAUDE_CODE_GLOB_TIMEOUT_SECONDS")
        .unwrap_or(DEFAULT_SECONDS);
    let began = Instant::now();
    let (stopped, unreadable) = (&AtomicBool::new(false), &AtomicUsize::new(0));
    builder.build_parallel().run(|| {
        let mut visit = new_visitor();
        Box::new(move |entry| {
            if began.elapsed() > Duration::from_secs(seconds) || context.cancel.is_cancelled() {
                stopped.store(true, Relaxed);
                return WalkState::Quit;
            }
            if !entry.is_ok_and(|entry| {
                entry.file_type().is_some_and(|kind| kind.is_dir()) || visit(&entry)
            }) {
                unreadable.fetch_add(1, Relaxed);
            }
            WalkState::Continue
        })
    });
    match (stopped.load(Relaxed), unreadable.load(Relaxed)) {
        (true, _) => format!(
            "\n[The search was stopped after {} s, so this is incomplete. Narrow it.]",
            began.elapsed().as_secs()
        ),
        (false, 0) => String::new(),
        (false, count) => format!("\n[{} could not be read.]", plural(count, "path")),
    }
}

/// The most recently changed of the files offered to it.
pub(super) struct Newest {
    capacity: usize,
    total: AtomicUsize,
    files: Mutex<BTreeSet<(Reverse<Option<SystemTime>>, PathBuf)>>,
}

impl Newest {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            total: AtomicUsize::new(0),
            files: Mutex::default(),
        }
    }

    pub(super) fn offer(&self, path: &Path, modified: Option<SystemTime>) {
        self.total.fetch_add(1, Relaxed);
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files.insert((Reverse(modified), path.to_owned()));
        if files.len() > self.capacity {
            files.pop_last();
        }
    }

    /// The files as results show them, newest first, and how many were offered.
    pub(super) fn list(&self, cwd: &AbsPath) -> (Vec<String>, usize) {
        let files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        (
            files.iter().map(|(_, path)| shown(path, cwd)).collect(),
            self.total.load(Relaxed),
        )
    }
}

pub(super) fn shown(path: &Path, cwd: &AbsPath) -> String {
    path.strip_prefix(cwd).unwrap_or(path).display().to_string()
}
