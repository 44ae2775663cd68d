//! Globs, as both searches take them.

use std::path::Path;

use globset::{Glob, GlobBuilder, GlobSet};
use helve_tool_api::ToolError;
use unicode_normalization::UnicodeNormalization;

/// Globs for relative paths. As in ripgrep, one without a slash matches a name at any depth.
/// Names match in either Unicode normal form.
pub(super) struct PathGlobs(GlobSet);

impl PathGlobs {
    pub(super) fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, ToolError> {
        let globs: Vec<_> = patterns
            .into_iter()
            .map(compile)
            .collect::<Result<_, _>>()?;
        match GlobSet::new(globs) {
            Ok(set) => Ok(Self(set)),
            Err(error) => Err(format!("The glob is not usable: {}.", error.kind()).into()),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn matches(&self, relative: &Path) -> bool {
        match relative.to_str().filter(|path| !path.is_ascii()) {
            Some(path) => self.0.is_match(path.nfc().collect::<String>()),
            None => self.0.is_match(relative),
        }
    }
}

fn compile(pattern: &str) -> Result<Glob, ToolError> {
    let depth = if pattern.contains('/') { "" } else { "**/" };
    let relative = pattern.trim_start_matches("./").trim_start_matches('/');
    GlobBuilder::new(&format!("{depth}{}", relative.nfc()))
        .literal_separator(true)
        .empty_alternates(true)
        .build()
        .map_err(|error| format!("`{pattern}` is not a valid glob: {}.", error.kind()).into())
}

pub(super) fn refuse_nul(name: &str, value: &str) -> Result<(), ToolError> {
    if value.contains('\0') {
        Err(format!("`{name}` holds a NUL byte, which is not allowed.").into())
    } else {
        Ok(())
    }
}
