//! Grep's `glob` parameter.

use std::path::Path;

use helve_protocol::AbsPath;
use helve_tool_api::ToolError;

use super::pattern::PathGlobs;

/// It is kept apart from the walker's overrides, which would bring ignored files back.
pub(super) struct FileFilter {
    wanted: PathGlobs,
    unwanted: PathGlobs,
    /// Models write a glob from wherever they think that it starts, so each of these is tried.
    bases: Vec<AbsPath>,
}

impl FileFilter {
    pub(super) fn new(list: &str, root: &AbsPath, cwd: &AbsPath) -> Result<Self, ToolError> {
        let mut wanted = Vec::new();
        let mut unwanted = Vec::new();
        for pattern in split_list(list) {
            match pattern.strip_prefix('!') {
                Some(negated) => unwanted.push(negated.trim_end_matches('/')),
                None => wanted.push(pattern),
            }
        }
        let mut bases = vec![root.clone(), cwd.clone()];
        if list.starts_with('/') {
            bases.push(AbsPath::root());
        }
        Ok(Self {
            wanted: PathGlobs::new(wanted)?,
            unwanted: PathGlobs::new(unwanted)?,
            bases,
        })
    }

    pub(super) fn admits(&self, path: &Path) -> bool {
        self.is_wanted(path) && !self.is_unwanted(path)
    }

    fn is_wanted(&self, path: &Path) -> bool {
        self.wanted.is_empty() || self.relative_forms(path).any(|it| self.wanted.matches(it))
    }

    /// Leaving out a folder leaves out all that is in it.
    fn is_unwanted(&self, path: &Path) -> bool {
        let mut with_folders = self.relative_forms(path).flat_map(Path::ancestors);
        !self.unwanted.is_empty() && with_folders.any(|it| self.unwanted.matches(it))
    }

    fn relative_forms<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = &'a Path> {
        self.bases
            .iter()
            .filter_map(|base| path.strip_prefix(base).ok())
    }
}

/// Splits at the commas and spaces that are outside any brackets.
fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c: char| {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth -= 1,
            _ => {}
        }
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    let mut patterns: Vec<_> = list.split(is_separator).collect();
    patterns.retain(|pattern| !pattern.is_empty());
    // A space may also be part of one name.
    if list.contains(' ') {
        patterns.push(list);
    }
    patterns
}
