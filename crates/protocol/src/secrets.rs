use std::cmp::Reverse;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::Value;

use crate::lock;

/// Anything shorter is a stand-in for a key, such as `ollama`, and could well be a word of the
/// conversation.
const MIN_BYTES: usize = 16;
const MARK: &str = "[a key, left out of what helve saves]";

/// The keys that a session knows of, so that they are in nothing that it saves. Clones share one
/// list.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Vec<String>>>);

impl Secrets {
    /// From now on, it is hidden.
    pub fn add(&self, key: &str) {
        let key = key.trim();
        let mut keys = lock(&self.0);
        if key.len() >= MIN_BYTES && keys.iter().all(|known| known != key) {
            keys.push(key.to_owned());
            // One may be the start of another.
            keys.sort_by_key(|key| Reverse(key.len()));
        }
    }

    /// `text` with a mark in each key's place.
    pub fn hide(&self, mut text: String) -> String {
        for key in lock(&self.0).iter() {
            if text.contains(key) {
                text = text.replace(key, MARK);
            }
        }
        text
    }

    /// `value` as JSON, with a mark in each key's place.
    pub fn to_json(&self, value: &impl Serialize) -> serde_json::Result<String> {
        let json = serde_json::to_string(value)?;
        if !lock(&self.0).iter().any(|key| json.contains(key)) {
            return Ok(json);
        }
        // Replacing in the text itself could cut an escape in two.
        let mut value = serde_json::to_value(value)?;
        self.hide_in(&mut value);
        Ok(value.to_string())
    }

    fn hide_in(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(std::mem::take(text)),
            Value::Array(items) => {
                for item in items {
                    self.hide_in(item);
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.hide_in(field);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}
