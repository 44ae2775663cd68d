//! A server's answers as lines that a model can act on: `path:line:column`, and the code there.

use std::collections::HashMap;

use helve_policy::ReadFilter;
use helve_protocol::AbsPath;
use helve_tool_api::{Context, clip};
use serde::Deserialize;
use serde_json::Value;

use crate::place::{Position, Range, path_of, read_source};

const MAX_LINES: usize = 300;
const MAX_CODE_CHARS: usize = 160;
const MAX_HOVER_CHARS: usize = 8000;
const KINDS: &str = "file module namespace package class method property field constructor enum interface \
    function variable constant string number boolean array object key null variant struct event operator \
    type-parameter";

pub(crate) struct Listing<'a> {
    context: &'a Context,
    denied: ReadFilter,
    sources: HashMap<AbsPath, Vec<String>>,
    lines: Vec<String>,
    left_out: usize,
}

struct Place<'a> {
    file: String,
    /// `line:column`.
    at: String,
    code: &'a str,
}

/// An answer may be null, one thing or a list.
pub(crate) fn list(answer: &Value) -> &[Value] {
    match answer {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// Where a location, a link, a symbol or an item of a call hierarchy has its name.
pub(crate) fn start(item: &Value) -> Position {
    let ranges = [
        &item["targetSelectionRange"],
        &item["selectionRange"],
        &item["location"]["range"],
        &item["range"],
        item,
    ];
    ranges
        .into_iter()
        .find_map(|range| Range::deserialize(range).ok())
        .map(|range| range.start)
        .unwrap_or_default()
}

fn uri(item: &Value) -> &Value {
    item.get("targetUri")
        .or(item.get("uri"))
        .unwrap_or(&item["location"]["uri"])
}

fn title(symbol: &Value) -> String {
    let kind = symbol["kind"]
        .as_u64()
        .and_then(|kind| KINDS.split_whitespace().nth(kind.checked_sub(1)? as usize));
    let container = symbol["containerName"]
        .as_str()
        .filter(|name| !name.is_empty());
    let container = container
        .map(|name| format!(" in {name}"))
        .unwrap_or_default();
    format!(
        "{} {}{container}",
        kind.unwrap_or("symbol"),
        symbol["name"].as_str().unwrap_or_default()
    )
}

pub(crate) fn hover(answer: &Value) -> String {
    let parts = list(&answer["contents"])
        .iter()
        .filter_map(|part| part.as_str().or(part["value"].as_str()));
    clip(
        parts.collect::<Vec<_>>().join("\n\n").trim(),
        MAX_HOVER_CHARS,
    )
    .to_owned()
}

impl<'a> Listing<'a> {
    pub(crate) fn new(context: &'a Context) -> Self {
        let denied = context.policy().read_filter();
        Self {
            context,
            denied,
            sources: HashMap::new(),
            lines: Vec::new(),
            left_out: 0,
        }
    }

    pub(crate) fn locations(&mut self, answer: &Value) {
        let mut places: Vec<_> = list(answer)
            .iter()
            .map(|item| (uri(item), start(item)))
            .collect();
        places.sort_by_key(|(uri, start)| (uri.as_str(), *start));
        places.dedup();
        places.into_iter().for_each(|(uri, start)| {
            self.add(uri, start, |Place { file, at, code }| {
                format!("{file}:{at}: {code}")
            })
        });
    }

    pub(crate) fn symbols(&mut self, answer: &Value) {
        for symbol in list(answer) {
            self.add(uri(symbol), start(symbol), |Place { file, at, .. }| {
                format!("{file}:{at}: {}", title(symbol))
            });
        }
    }

    /// One file's symbols, each under the one that holds it.
    pub(crate) fn outline(&mut self, file: &Value, symbols: &Value, depth: usize) {
        let mut symbols: Vec<_> = list(symbols).iter().collect();
        symbols.sort_by_key(|symbol| start(symbol));
        for symbol in symbols {
            self.add(file, start(symbol), |place| {
                format!("{}{} {}", "  ".repeat(depth), title(symbol), place.at)
            });
            self.outline(file, &symbol["children"], depth + 1);
        }
    }

    /// Each caller or callee of `item`, and under it the calls themselves.
    pub(crate) fn calls(&mut self, item: &Value, answer: &Value) {
        for call in list(answer) {
            self.symbols(call.get("from").unwrap_or(&call["to"]));
            for range in list(&call["fromRanges"]) {
                let caller = call.get("from").unwrap_or(item);
                self.add(uri(caller), start(range), |Place { file, at, code }| {
                    format!("  call at {file}:{at}: {code}")
                });
            }
        }
    }

    /// A file that may not be read is left out.
    fn add(&mut self, uri: &Value, start: Position, write: impl FnOnce(Place<'_>) -> String) {
        let path = path_of(uri);
        if path.as_ref().is_some_and(|path| self.denied.hides(path)) {
            return;
        } else if self.lines.len() >= MAX_LINES {
            self.left_out += 1;
            return;
        }
        let file = path.as_ref().map_or_else(
            || uri.as_str().unwrap_or_default().to_owned(),
            |path| self.context.show(path),
        );
        let read = |path: &AbsPath| {
            read_source(path)
                .unwrap_or_default()
                .lines()
                .map(str::to_owned)
                .collect()
        };
        let source = path.map(|path| &*self.sources.entry(path).or_insert_with_key(read));
        let code = source
            .and_then(|lines| lines.get(start.line))
            .map(String::as_str);
        let (at, code) = (
            start.show(code),
            clip(code.unwrap_or_default().trim(), MAX_CODE_CHARS),
        );
        self.lines.push(write(Place { file, at, code }));
    }

    pub(crate) fn finish(mut self) -> String {
        self.lines
            .extend((self.left_out > 0).then(|| format!("[{} more are left out.]", self.left_out)));
        self.lines.join("\n")
    }
}
