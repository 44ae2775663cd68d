//! Paths: where they lead, which patterns match them, and which are protected.

mod pattern;
pub(crate) mod protected;
mod resolve;

pub(crate) use pattern::{Anchors, PathMatcher};
pub use pattern::{PathKind, PathPattern};
pub(crate) use resolve::{Folder, ResolvedPath, nfc};
