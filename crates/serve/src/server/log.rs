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
    pub complaint: String,
}

impl Log {
    pub(super) fn create(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: fs_err::File::create(path)?,
            partial_line: Vec::new(),
            result: String::new(),
            complaint: String::new(),
        })
    }

    /// A full disk ends the log, and not the work.
    pub(super) fn note(&mut self, text: &str) {
        let _ = writeln!(self.file, "{}", printable(text.trim_end()));
    }

    /// A run that cannot start says why on standard error alone.
    pub(super) fn take_complaint(&mut self, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        self.note(&text);
        self.complaint = clip(&format!("{}{text}", self.complaint), MAX_CALL_CHARS).to_owned();
    }

    pub(super) fn take_events(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial_line.extend(piece);
            if piece.ends_with(b"\n") {
                let event = serde_json::from_slice(&std::mem::take(&mut self.partial_line));
                self.take_event(&event.unwrap_or_default());
            }
        }
    }

    fn take_event(&mut self, event: &Value) {
        if event["type"] == "result" {
            self.result = words(event.get("result").unwrap_or(&event["errors"]));
        } else if event["subtype"] == "informational" {
            self.note(&words(&event["content"]));
        }
        for block in event["message"]["content"].as_array().into_iter().flatten() {
            let brief = |field| clip(&words(&block[field]), MAX_CALL_CHARS).to_owned();
            match block["type"].as_str() {
                Some("text") => self.note(&words(&block["text"])),
                Some("tool_use") => self.note(&format!("> {} {}", brief("name"), brief("input"))),
                Some("tool_result") => {
                    self.note(&format!("  {}", brief("content").replace('\n', "\n  ")))
                }
                _ => {}
            }
        }
    }
}

fn words(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
