//! What a server has said of its own accord: what it is busy with, and what is wrong in each file.

use std::collections::{BTreeMap, HashMap};

use helve_protocol::AbsPath;
use serde::Deserialize;
use serde_json::Value;

use crate::place::{Range, path_of};

#[derive(Default)]
pub(crate) struct State {
    /// Why the server is gone.
    pub ended: Option<String>,
    /// The titles of work in progress, by token.
    progress: BTreeMap<String, String>,
    /// rust-analyzer says outright whether it is ready, and its progress includes work that queries do not need.
    pub is_quiescent: Option<bool>,
    /// What it says is wrong with the workspace as a whole.
    pub complaint: Option<String>,
    pub files: HashMap<AbsPath, Findings>,
}

#[derive(Default)]
pub(crate) struct Findings {
    /// The version that the server was last sent.
    version: i64,
    pushed: Vec<Diagnostic>,
    /// The file has changed since `pushed` came.
    is_stale: bool,
    /// The answer to asking about this version.
    pub pulled: Option<Vec<Diagnostic>>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Diagnostic {
    pub range: Range,
    severity: Option<u8>,
    #[serde(default)]
    pub code: Value,
    pub message: String,
}

impl Diagnostic {
    /// Errors and warnings. Hints are not worth a model's attention.
    pub(crate) fn list(json: &Value) -> Vec<Self> {
        let all = json
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|item| Self::deserialize(item).ok());
        all.filter(|diagnostic| diagnostic.severity.is_none_or(|severity| severity <= 2))
            .collect()
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity != Some(2)
    }
}

impl Findings {
    pub(crate) fn outdate(&mut self, version: i64) {
        (self.version, self.is_stale, self.pulled) = (version, true, None);
    }

    pub(crate) fn version(&self) -> i64 {
        self.version
    }

    /// Whether the server has said anything of the latest version.
    pub(crate) fn is_heard(&self) -> bool {
        !self.is_stale || self.pulled.is_some()
    }

    /// What is known to be wrong now.
    pub(crate) fn current(&self) -> impl Iterator<Item = &Diagnostic> {
        self.pulled
            .iter()
            .flatten()
            .chain(self.pushed.iter().filter(|_| !self.is_stale))
    }

    /// The same, with what was wrong before and has not been checked again.
    pub(crate) fn possible(&self) -> impl Iterator<Item = &Diagnostic> {
        self.pulled.iter().flatten().chain(&self.pushed)
    }
}

impl State {
    /// Returns whether the notification changed anything.
    pub(crate) fn note(&mut self, method: &str, params: &Value) -> bool {
        match method {
            "textDocument/publishDiagnostics" => {
                let Some(path) = path_of(&params["uri"]) else {
                    return false;
                };
                let findings = self.files.entry(path).or_default();
                if params["version"]
                    .as_i64()
                    .is_some_and(|version| version < findings.version)
                {
                    return false;
                }
                (findings.pushed, findings.is_stale) =
                    (Diagnostic::list(&params["diagnostics"]), false);
            }
            "$/progress" => match params["value"]["kind"].as_str() {
                Some("begin") => {
                    let title = params["value"]["title"]
                        .as_str()
                        .filter(|title| !title.is_empty());
                    self.progress.insert(
                        params["token"].to_string(),
                        title.unwrap_or("analysing").to_owned(),
                    );
                }
                Some("end") => drop(self.progress.remove(&params["token"].to_string())),
                _ => return false,
            },
            "experimental/serverStatus" => {
                self.is_quiescent = params["quiescent"].as_bool();
                self.complaint = params["message"]
                    .as_str()
                    .filter(|_| params["health"] != "ok")
                    .map(str::to_owned);
            }
            _ => return false,
        }
        true
    }

    /// What it is doing, if answers may be incomplete until that is done.
    pub(crate) fn indexing(&self) -> Option<&str> {
        let work = self.progress.values().next().map(String::as_str);
        match self.is_quiescent {
            Some(is_quiescent) => (!is_quiescent).then(|| work.unwrap_or("loading the project")),
            None => work,
        }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.progress.is_empty() && self.is_quiescent != Some(false)
    }
}
