//! Keeping a server's picture of the files the same as the disk, whoever changes them.

use std::collections::{HashMap, VecDeque};
use std::time::SystemTime;

use helve_policy::ReadFilter;
use helve_protocol::AbsPath;
use serde_json::{Value, json};

use crate::catalog::Spec;
use crate::link::Link;
use crate::place::{read_source, uri_of};

const MAX_OPEN_FILES: usize = 40;
/// After a change of branch there are too many to open, and the server is left to read them itself.
const MAX_OPENED_FOR_CHANGE: usize = 16;
const MAX_WALKED_ENTRIES: usize = 200_000;
const PROJECT_FILES: &str = "Cargo.toml go.mod go.work package.json tsconfig.json jsconfig.json pyproject.toml \
    pyrightconfig.json compile_commands.json compile_flags.txt";
const CREATED: u8 = 1;
const CHANGED: u8 = 2;
const DELETED: u8 = 3;

/// When each file that concerns a server last changed, and its size.
pub(crate) type Stamps = HashMap<AbsPath, (Option<SystemTime>, u64)>;

#[derive(Default)]
pub(crate) struct OpenDocuments {
    /// With the text that the server has. The one used longest ago comes first.
    open: VecDeque<(AbsPath, String)>,
    /// One count for all files, so that a file that is opened again does not start over.
    version: i64,
    pub stamps: Stamps,
}

pub(crate) fn survey(root: &AbsPath, spec: &Spec) -> Stamps {
    let is_package_store = |entry: &ignore::DirEntry| entry.file_name() == "node_modules";
    let walk = ignore::WalkBuilder::new(&**root)
        .require_git(false)
        .filter_entry(move |it| !is_package_store(it))
        .build();
    let concerns = |entry: &ignore::DirEntry| {
        spec.language(entry.path()).is_some()
            || PROJECT_FILES
                .split_whitespace()
                .any(|name| entry.file_name() == name)
    };
    let stamp = |entry: ignore::DirEntry| {
        let metadata = entry
            .metadata()
            .ok()
            .filter(|metadata| metadata.is_file())?;
        Some((
            AbsPath::new(entry.path())?,
            (metadata.modified().ok(), metadata.len()),
        ))
    };
    walk.take(MAX_WALKED_ENTRIES)
        .flatten()
        .filter(concerns)
        .filter_map(stamp)
        .collect()
}

impl OpenDocuments {
    /// Tells the server what has changed since the last survey. Returns the files that it was sent anew.
    pub(crate) fn catch_up(
        &mut self,
        now: Stamps,
        denied: &ReadFilter,
        spec: &Spec,
        link: &Link,
    ) -> Vec<AbsPath> {
        let before = std::mem::replace(&mut self.stamps, now);
        let differing = self
            .stamps
            .iter()
            .filter(|(path, stamp)| before.get(*path) != Some(stamp));
        let changed = differing.map(|(path, _)| {
            (
                path.clone(),
                if before.contains_key(path) {
                    CHANGED
                } else {
                    CREATED
                },
            )
        });
        let deleted = before
            .keys()
            .filter(|path| !self.stamps.contains_key(*path))
            .map(|path| (path.clone(), DELETED));
        let events: Vec<_> = changed.chain(deleted).collect();
        if !events.is_empty() {
            let changes: Value = events
                .iter()
                .map(|(path, kind)| json!({ "uri": uri_of(path), "type": kind }))
                .collect();
            link.notify(
                "workspace/didChangeWatchedFiles",
                json!({ "changes": changes }),
            );
        }
        let mut sent = self.refresh(spec, link);
        // Some servers look again only at files that are open.
        let present = events
            .into_iter()
            .filter(|(path, kind)| *kind != DELETED && !denied.hides(path));
        sent.extend(
            present
                .map(|(path, _)| path)
                .filter(|path| self.show(path, spec, link))
                .take(MAX_OPENED_FOR_CHANGE),
        );
        sent
    }

    /// Brings the open files up to date, and returns those that had changed.
    pub(crate) fn refresh(&mut self, spec: &Spec, link: &Link) -> Vec<AbsPath> {
        let open: Vec<_> = self.open.iter().map(|(path, _)| path.clone()).collect();
        open.into_iter()
            .filter(|path| self.show(path, spec, link))
            .collect()
    }

    /// Opens a file, or updates it. Returns whether the server was sent its text.
    pub(crate) fn show(&mut self, path: &AbsPath, spec: &Spec, link: &Link) -> bool {
        let known = self
            .open
            .iter()
            .position(|(open, _)| open == path)
            .and_then(|index| self.open.remove(index));
        let Some((text, language)) = spec
            .language(path)
            .and_then(|id| Some((read_source(path).ok()?, id)))
        else {
            known.iter().for_each(|_| close(path, link));
            return false;
        };
        let is_new = known.as_ref().is_none_or(|(_, old)| *old != text);
        if is_new {
            self.version += 1;
            let (uri, version) = (uri_of(path), self.version);
            link.state.send_modify(|state| {
                state
                    .files
                    .entry(path.clone())
                    .or_default()
                    .outdate(version)
            });
            if known.is_some() {
                let document = json!({ "uri": uri, "version": version });
                link.notify(
                    "textDocument/didChange",
                    json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
                );
                saved(path, link);
            } else {
                let document =
                    json!({ "uri": uri, "languageId": language, "version": version, "text": text });
                link.notify("textDocument/didOpen", json!({ "textDocument": document }));
            }
        }
        self.open.push_back((path.clone(), text));
        if self.open.len() > MAX_OPEN_FILES {
            self.open
                .pop_front()
                .iter()
                .for_each(|(oldest, _)| close(oldest, link));
        }
        is_new
    }

    pub(crate) fn is_open(&self, path: &AbsPath) -> bool {
        self.open.iter().any(|(open, _)| open == path)
    }
}

/// Some servers run their slower checks only for this.
pub(crate) fn saved(path: &AbsPath, link: &Link) {
    link.notify(
        "textDocument/didSave",
        json!({ "textDocument": { "uri": uri_of(path) } }),
    );
}

fn close(path: &AbsPath, link: &Link) {
    link.notify(
        "textDocument/didClose",
        json!({ "textDocument": { "uri": uri_of(path) } }),
    );
    link.state
        .send_modify(|state| drop(state.files.remove(path)));
}
