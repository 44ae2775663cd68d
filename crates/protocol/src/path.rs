use std::fmt;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// An absolute path with no `.` or `..` in it.
///
/// Sessions share a process, so nothing may depend on the process's own directory. Links are not
/// resolved: `..` is removed by spelling alone, and the path that was checked is the one opened.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct AbsPath(PathBuf);

/// A relative path, where an absolute one is needed.
#[derive(Debug, thiserror::Error)]
#[error("{} is not an absolute path", .0.display())]
pub struct NotAbsolute(PathBuf);

impl AbsPath {
    /// `/`.
    pub fn root() -> Self {
        Self(PathBuf::from("/"))
    }

    /// `None` if `path` is relative.
    pub fn new(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref().is_absolute().then(|| Self::root().join(path))
    }

    /// An absolute `path` replaces `self`.
    pub fn join(&self, path: impl AsRef<Path>) -> Self {
        let mut joined = self.0.clone();
        for component in path.as_ref().components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    joined.pop();
                }
                other => joined.push(other),
            }
        }
        Self(joined)
    }

    /// Joins a path as a person would type it, where a leading `~` is `home`.
    pub fn join_typed(&self, typed: impl AsRef<Path>, home: &AbsPath) -> Self {
        match typed.as_ref().strip_prefix("~") {
            Ok(below_home) => home.join(below_home),
            Err(_) => self.join(typed),
        }
    }

    /// `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        self.0.parent().map(|parent| Self(parent.to_owned()))
    }

    /// This path, then each folder above it.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// The short form for showing: relative below `base`, and absolute elsewhere.
    pub fn shown_from(&self, base: &AbsPath) -> &Path {
        self.strip_prefix(base)
            .ok()
            .filter(|rest| !rest.as_os_str().is_empty())
            .unwrap_or(self)
    }
}

impl TryFrom<PathBuf> for AbsPath {
    type Error = NotAbsolute;

    fn try_from(path: PathBuf) -> Result<Self, NotAbsolute> {
        Self::new(&path).ok_or(NotAbsolute(path))
    }
}

impl From<&AbsPath> for PathBuf {
    fn from(path: &AbsPath) -> Self {
        path.0.clone()
    }
}

impl Deref for AbsPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for AbsPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl fmt::Display for AbsPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_removes_dots_and_expands_home() {
        let base = AbsPath::new("/a/b").unwrap();
        let home = AbsPath::new("/home/me").unwrap();
        for (typed, joined) in [
            ("c/./d/", "/a/b/c/d"),
            ("../../../x", "/x"),
            ("/etc/../usr", "/usr"),
            ("~/notes", "/home/me/notes"),
            ("~backup", "/a/b/~backup"),
        ] {
            assert_eq!(base.join_typed(typed, &home).to_string(), joined);
        }
        assert_eq!(AbsPath::new("relative"), None);
    }
}
