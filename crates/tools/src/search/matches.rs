//! Turning the searcher's matches into result lines, keeping only those that a page can show.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, PoisonError};

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch};
use helve_tool_api::CancellationToken;

use super::grep::{Found, Mode};

const MAX_LINE_BYTES: usize = 500;
const BYTES_BEFORE_MATCH: usize = 150;
const GAP: &str = "--";

#[derive(Clone, Copy)]
pub(super) struct Style {
    pub(super) mode: Mode,
    pub(super) only_matching: bool,
    /// Counts matches rather than lines.
    pub(super) counts_matches: bool,
    pub(super) max_lines: usize,
}

/// What was found in one file.
pub(super) struct FileMatches<'a> {
    matcher: &'a RegexMatcher,
    style: Style,
    cancel: &'a CancellationToken,
    pub(super) count: usize,
    /// Each as it follows the file's name.
    lines: Vec<String>,
    total_lines: usize,
}

impl<'a> FileMatches<'a> {
    pub(super) fn new(
        matcher: &'a RegexMatcher,
        style: Style,
        cancel: &'a CancellationToken,
    ) -> Self {
        Self {
            matcher,
            style,
            cancel,
            count: 0,
            lines: Vec::new(),
            total_lines: 0,
        }
    }

    fn push(&mut self, separator: char, first_number: Option<u64>, text: &[u8]) {
        for (line, index) in text.lines().zip(0..) {
            self.total_lines += 1;
            if self.lines.len() < self.style.max_lines {
                let number = first_number
                    .map(|first| format!("{}{separator}", first + index))
                    .unwrap_or_default();
                self.lines
                    .push(format!("{separator}{number}{}", self.excerpt(line)));
            }
        }
    }

    /// A long line is cut down to the part around its match.
    fn excerpt(&self, line: &[u8]) -> String {
        if line.len() <= MAX_LINE_BYTES {
            return line.to_str_lossy().into_owned();
        }
        let at = self
            .matcher
            .find(line)
            .ok()
            .flatten()
            .map_or(0, |found| found.start());
        let start = at.saturating_sub(BYTES_BEFORE_MATCH);
        let end = line.len().min(start + MAX_LINE_BYTES);
        let (before, after) = (
            if start > 0 { "…" } else { "" },
            if end < line.len() { "…" } else { "" },
        );
        format!(
            "{before}{}{after}",
            line[start..end].to_str_lossy().trim_matches('\u{fffd}')
        )
    }
}

impl Sink for FileMatches<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let (bytes, style) = (found.bytes(), self.style);
        let mut spans = Vec::new();
        if style.only_matching || style.counts_matches {
            let _ = self.matcher.find_iter(bytes, |span| {
                spans.push(span);
                style.mode != Mode::FilesWithMatches
            });
        }
        self.count += if style.counts_matches {
            spans.len().max(1)
        } else {
            1
        };
        if style.mode == Mode::Content && style.only_matching {
            let (mut number, mut counted) = (found.line_number(), 0);
            for span in spans {
                number = number.map(|number| {
                    number + bytes[counted..span.start()].find_iter("\n").count() as u64
                });
                counted = span.start();
                self.push(':', number, &bytes[span]);
            }
        } else if style.mode == Mode::Content {
            self.push(':', found.line_number(), bytes);
        }
        Ok(style.mode != Mode::FilesWithMatches
            && (!self.count.is_multiple_of(4096) || !self.cancel.is_cancelled()))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        self.push('-', context.line_number(), context.bytes());
        Ok(true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        self.total_lines += 1;
        self.lines
            .extend((self.lines.len() < self.style.max_lines).then(|| GAP.to_owned()));
        Ok(true)
    }
}

/// The first `capacity` entries in the order of their files' names, so that pages are stable.
pub(super) struct Listing {
    capacity: usize,
    state: Mutex<ListingState>,
}

#[derive(Default)]
struct ListingState {
    files: BTreeMap<String, Vec<String>>,
    kept: usize,
    totals: Found,
}

impl Listing {
    pub(super) fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::default(),
        }
    }

    pub(super) fn add(&self, name: String, found: FileMatches<'_>) {
        let (lines, total_lines) = match found.style.mode {
            Mode::Count => (vec![format!(":{}", found.count)], 1),
            _ => (found.lines, found.total_lines),
        };
        let state = &mut *self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.totals.total_files += 1;
        state.totals.total_matches += found.count;
        state.totals.total_entries += total_lines;
        state.kept += lines.len();
        state.files.insert(name, lines);
        while let Some(last) = state
            .files
            .last_entry()
            .filter(|last| state.kept - last.get().len() >= self.capacity)
        {
            state.kept -= last.remove().len();
        }
    }

    pub(super) fn take(&self) -> Found {
        let ListingState { files, totals, .. } =
            std::mem::take(&mut *self.state.lock().unwrap_or_else(PoisonError::into_inner));
        let entry = |name: &str, line: &str| {
            if line == GAP {
                GAP.to_owned()
            } else {
                format!("{name}{line}")
            }
        };
        let entries = files
            .iter()
            .flat_map(|(name, lines)| lines.iter().map(|line| entry(name, line)))
            .collect();
        Found {
            entries,
            filenames: files.into_keys().collect(),
            ..totals
        }
    }
}
