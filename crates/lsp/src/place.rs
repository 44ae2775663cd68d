//! Places as the protocol gives them, in UTF-16 units from 0, and as people do, in characters from 1.

use helve_protocol::AbsPath;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

const MAX_SOURCE_MEBIBYTES: u64 = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(crate) struct Position {
    pub line: usize,
    pub character: usize,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct Range {
    pub start: Position,
}

impl Position {
    /// The place that follows `before` on a line that counts from 0.
    pub(crate) fn after(before: &str, line: usize) -> Self {
        Self {
            line,
            character: before.encode_utf16().count(),
        }
    }

    /// `line:column`. `text` is the line's own.
    pub(crate) fn show(self, text: Option<&str>) -> String {
        let in_characters =
            |text: &str| char::decode_utf16(text.encode_utf16().take(self.character)).count();
        let column = text.map_or(self.character, in_characters);
        format!(
            "{}:{}",
            self.line.saturating_add(1),
            column.saturating_add(1)
        )
    }
}

/// The byte offset of `name` as a whole word.
pub(crate) fn find_word(line: &str, name: &str) -> Option<usize> {
    let is_part = |c: char| c.is_alphanumeric() || c == '_';
    let stands_alone = |&start: &usize| {
        let (before, rest) = line.split_at(start);
        !before.ends_with(is_part) && !rest.split_at(name.len()).1.starts_with(is_part)
    };
    line.match_indices(name)
        .map(|(start, _)| start)
        .find(stands_alone)
}

pub(crate) fn uri_of(path: &AbsPath) -> String {
    Url::from_file_path(&**path)
        .map(String::from)
        .unwrap_or_default()
}

pub(crate) fn path_of(uri: &Value) -> Option<AbsPath> {
    let url = Url::parse(uri.as_str()?)
        .ok()
        .filter(|url| url.scheme() == "file")?;
    Some(real(&AbsPath::new(url.to_file_path().ok()?)?))
}

/// Servers resolve links, so a file must be known to them by one name.
pub(crate) fn real(path: &AbsPath) -> AbsPath {
    path.canonicalize()
        .ok()
        .and_then(AbsPath::new)
        .unwrap_or_else(|| path.clone())
}

/// A file's text as an editor would hold it.
pub(crate) fn read_source(path: &AbsPath) -> std::io::Result<String> {
    helve_files::read_text(path, MAX_SOURCE_MEBIBYTES)
}
