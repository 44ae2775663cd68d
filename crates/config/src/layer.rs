use helve_files::read_text;
use helve_protocol::AbsPath;
use serde_json::{Map, Value};

use crate::file::is_absent;
use crate::{ConfigError, Places};

pub(crate) const MAX_MEBIBYTES: u64 = 2;
/// `~/.claude.json` grows with use.
pub(crate) const MAX_STATE_MEBIBYTES: u64 = 64;

/// The settings from one file or flag.
#[derive(Clone, Debug)]
pub struct Layer {
    pub scope: Scope,
    /// How messages name it.
    pub label: String,
    pub file: Option<AbsPath>,
    /// Where its `/path` rules start.
    pub anchor: AbsPath,
    /// Always an object.
    pub json: Value,
}

/// Lowest precedence first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    User,
    Project,
    Local,
    Flag,
    Managed,
}

impl Scope {
    /// Whether it may have arrived with the repository.
    pub fn is_in_project(self) -> bool {
        matches!(self, Self::Project | Self::Local)
    }
}

impl Layer {
    /// Removes the value at a JSON pointer, and says whether there was one.
    pub(crate) fn remove(&mut self, pointer: &str) -> bool {
        let Some((parent, key)) = pointer.rsplit_once('/') else {
            return false;
        };
        let removed = self
            .json
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
            .and_then(|map| map.shift_remove(key));
        removed.is_some_and(|value| value.as_array().is_none_or(|items| !items.is_empty()))
    }
}

/// `None` if there is no such file.
pub fn read_json(file: &AbsPath, places: &Places) -> Result<Option<Value>, ConfigError> {
    let label = || places.show(file);
    match read_text(file, MAX_STATE_MEBIBYTES) {
        Ok(text) if text.trim().is_empty() => Ok(None),
        Ok(text) => serde_json::from_str(&text).map_err(|cause| ConfigError::NotJson {
            label: label(),
            cause,
        }),
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) => Err(ConfigError::Unreadable {
            label: label(),
            cause,
        }),
    }
}

pub(crate) type Object = Map<String, Value>;

/// `None` if there is no such file.
pub(crate) fn read_object(file: &AbsPath, label: &str) -> Result<Option<Object>, ConfigError> {
    match read_text(file, MAX_MEBIBYTES) {
        Ok(text) => parse_object(&text, label).map(Some),
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) => Err(ConfigError::Unreadable {
            label: label.to_owned(),
            cause,
        }),
    }
}

pub(crate) fn parse_object(text: &str, label: &str) -> Result<Object, ConfigError> {
    if text.trim().is_empty() {
        return Ok(Object::new());
    }
    serde_json::from_str(text).map_err(|cause| ConfigError::NotJson {
        label: label.to_owned(),
        cause,
    })
}

/// Objects merge by key and lists add up; otherwise `higher` wins.
pub(crate) fn merge(lower: &mut Value, higher: Value) {
    match (lower, higher) {
        (Value::Object(lower), Value::Object(higher)) => {
            for (key, value) in higher.into_iter().filter(|(_, value)| !value.is_null()) {
                merge(lower.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(lower), Value::Array(higher)) => lower.extend(higher),
        (lower, higher) => *lower = higher,
    }
}
