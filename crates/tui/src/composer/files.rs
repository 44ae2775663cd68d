//! The paths that an `@` completes to.

use helve_protocol::AbsPath;
use ignore::{DirEntry, WalkBuilder};

const MAX_FILES: usize = 200_000;

/// The files and folders under `root`, relative to it.
pub(crate) fn list_files(root: &AbsPath, respects_gitignore: bool) -> Vec<String> {
    let walk = WalkBuilder::new(root)
        .standard_filters(respects_gitignore)
        .hidden(false)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git")
        .build();
    let names = walk.filter_map(|entry| match entry {
        Ok(entry) if entry.depth() == 0 => None,
        Ok(entry) => name(&entry, root),
        Err(error) => {
            tracing::debug!("a path is left out of the completions: {error}");
            None
        }
    });
    names.take(MAX_FILES).collect()
}

/// A folder's ends in a slash. `None` for a name that cannot be typed.
fn name(entry: &DirEntry, root: &AbsPath) -> Option<String> {
    let path = entry.path().strip_prefix(root).ok()?.to_str()?;
    let slash = if entry.file_type()?.is_dir() { "/" } else { "" };
    Some(format!("{path}{slash}"))
}
