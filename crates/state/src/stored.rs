use std::sync::Arc;

use helve_transcript::Entry;
use serde_json::Value;

use crate::Log;

/// Values that tools keep in the session's log, so that they survive a resume.
pub struct Stored(pub(crate) Arc<Log>);

impl Stored {
    /// Null removes the key.
    pub fn put(&self, key: String, value: Value) {
        self.0.append(Entry::State { key, value });
    }

    /// The values whose keys start with `prefix`, in the order of their keys.
    pub fn with_prefix(&self, prefix: &str) -> Vec<Value> {
        self.0.read(|conversation| {
            conversation
                .state
                .range(prefix.to_owned()..)
                .take_while(|(key, _)| key.starts_with(prefix))
                .map(|(_, value)| value.clone())
                .collect()
        })
    }
}
