//! A run's log: the lines of `--output-format stream-json`, put into words as they come.

use std::io::{self, Write};
use std::path::Path;

use helve_protocol::printable;
use helve_tool_api::clip;
use serde_json::Value;

const MAX_CALL_CHARS: usize = 2000;

pub(super) struct Log {
    file: fs_err::File,
    partial_line: Vec<u8>,
    /// The model's last words, or why there were none.
    pub result: String,
    /// The start of it.
    pub stderr: String,
}

impl Log {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: fs_err::File::create(path)?,
            partial_line: Vec::new(),
            result: String::new(),
            stderr: String::new(),
        })
    }

    /// A full disk ends the log, and not the work.
    pub(super) fn note(&mut self, text: &str) {
        if let Err(error) = writeln!(self.file, "{}", printable(text.trim_end())) {
            tracing::warn!("{error}");
        }
    }

    /// A run that cannot start says why on standard error alone.
    pub(super) fn take_stderr(&mut self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        self.note(&text);
        self.stderr = clip(&format!("{}{text}", self.stderr), MAX_CALL_CHARS).to_owned();
    }

    pub(super) fn take_events(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial_line.extend(piece);
            if piece.ends_with(b"\n") {
                match serde_json::from_slice(&std::mem::take(&mut self.partial_line)) {
                    Ok(event) => self.take_event(&event),
                    Err(error) => tracing::debug!("a run printed a line that is no event: {error}"),
                }
            }
        }
    }

    fn take_event(&mut self, event: &Value) {
        if event["type"] == "result" {
            self.result = as_text(event.get("result").unwrap_or(&event["errors"]));
        } else if event["subtype"] == "informational" {
            self.note(&as_text(&event["content"]));
        }
        for block in event["message"]["content"].as_array().into_iter().flatten() {
            let brief = |field| clip(&as_text(&block[field]), MAX_CALL_CHARS).to_owned();
            match block["type"].as_str() {
                Some("text") => self.note(&as_text(&block["text"])),
                Some("tool_use") => self.note(&format!("> {} {}", brief("name"), brief("input"))),
                Some("tool_result") => {
                    self.note(&format!("  {}", brief("content").replace('\n', "\n  ")))
                }
                _ => {}
            }
        }
    }
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
