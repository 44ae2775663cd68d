//! One running server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use helve_policy::ReadFilter;
use helve_process::{Kind, Launch, find_program};
use helve_protocol::AbsPath;
use helve_tool_api::{Workspace, lock};
use serde_json::{Value, json};
use tokio::sync::SetOnce;
use tokio::time::{sleep, timeout};

use crate::catalog::Spec;
use crate::link::{Failure, Link};
use crate::mirror::{OpenDocuments, Stamps, saved, survey};
use crate::news::KnownDiagnostics;
use crate::place::uri_of;
use crate::state::{Diagnostic, State};

/// Servers work in stages, with short silences between them.
pub(crate) const LULL: Duration = Duration::from_millis(150);
/// Some servers say nothing of a file with no faults, so their first word is not waited for for ever.
const FIRST_WORD_LIMIT: Duration = Duration::from_secs(5);
/// The server was cancelled, or the content changed under it: the request is worth making again.
const TRANSIENT: std::ops::RangeInclusive<i64> = -32802..=-32800;
const MAX_ATTEMPTS: u32 = 8;

pub(crate) struct Server {
    pub spec: Arc<Spec>,
    pub root: AbsPath,
    pub link: Arc<Link>,
    pub ledger: Mutex<KnownDiagnostics>,
    mirror: Mutex<OpenDocuments>,
    /// Its capabilities, once it has been greeted.
    greeted: SetOnce<Result<Value, String>>,
}

impl Server {
    pub(crate) fn spawn(
        spec: Spec,
        root: AbsPath,
        workspace: &Workspace,
    ) -> Result<Arc<Self>, String> {
        let mut env = workspace.env.clone();
        spec.options
            .env
            .iter()
            .for_each(|(name, value)| env.set(name, value));
        let program = match spec.options.command.contains('/') {
            true => root
                .join_typed(&spec.options.command, &workspace.places.home)
                .to_path_buf(),
            false => find_program(&spec.options.command, &env).ok_or("it is not on the PATH")?,
        };
        let launch = Launch::new(Kind::Lsp, program, &root, &env).args(&spec.options.args);
        let child = workspace
            .supervisor
            .spawn(launch)
            .map_err(|error| error.to_string())?;
        let link = Link::new(child, spec.options.settings.clone(), folders(&root));
        let (ledger, mirror, greeted) = Default::default();
        let server = Arc::new(Self {
            spec: Arc::new(spec),
            root,
            link,
            ledger,
            mirror,
            greeted,
        });
        // In a task of its own, so that a caller who gives up does not leave the greeting half done.
        let greeter = server.clone();
        tokio::spawn(async move {
            let greeted = greeter
                .greet()
                .await
                .inspect_err(|_| greeter.link.kill.cancel());
            greeter
                .greeted
                .set(greeted.map_err(|failure| failure.to_string()))
        });
        Ok(server)
    }

    /// Its capabilities.
    pub(crate) async fn ready(&self) -> Result<&Value, String> {
        self.greeted.wait().await.as_ref().map_err(String::clone)
    }

    pub(crate) fn never_started(&self) -> bool {
        self.greeted.get().is_some_and(Result::is_err)
    }

    async fn greet(&self) -> Result<Value, Failure> {
        let formats = ["markdown", "plaintext"];
        let capabilities = json!({
            "general": { "positionEncodings": ["utf-16"] },
            "window": { "workDoneProgress": true },
            "workspace": {
                "configuration": true, "workspaceFolders": true, "symbol": {},
                "didChangeWatchedFiles": { "dynamicRegistration": true },
            },
            "textDocument": {
                "synchronization": { "didSave": true },
                "publishDiagnostics": { "versionSupport": true }, "diagnostic": {},
                "hover": { "contentFormat": formats },
                "documentSymbol": { "hierarchicalDocumentSymbolSupport": true, "symbolKind": { "valueSet": Vec::from_iter(1..=26) } },
                "definition": { "linkSupport": true }, "implementation": { "linkSupport": true },
                "references": {}, "callHierarchy": {},
            },
            "experimental": { "serverStatusNotification": true },
        });
        let params = json!({
            "processId": std::process::id(),
            "clientInfo": { "name": "helve", "version": env!("CARGO_PKG_VERSION") },
            "rootUri": uri_of(&self.root),
            "workspaceFolders": folders(&self.root),
            "initializationOptions": self.spec.options.initialization_options,
            "capabilities": capabilities,
        });
        let (stamps, answer) = tokio::join!(
            self.survey(),
            self.link
                .request("initialize", params, self.spec.startup_limit())
        );
        let mut answer = answer?;
        lock(&self.mirror).stamps = stamps;
        if answer["serverInfo"]["name"] == "rust-analyzer" {
            self.link
                .state
                .send_modify(|state| state.is_quiescent = Some(false));
        }
        self.link.notify("initialized", json!({}));
        let settings = if self.spec.options.settings.is_null() {
            json!({})
        } else {
            self.spec.options.settings.clone()
        };
        self.link.notify(
            "workspace/didChangeConfiguration",
            json!({ "settings": settings }),
        );
        Ok(answer
            .get_mut("capabilities")
            .map(Value::take)
            .unwrap_or_default())
    }

    async fn survey(&self) -> Stamps {
        let (root, spec) = (self.root.clone(), self.spec.clone());
        tokio::task::spawn_blocking(move || survey(&root, &spec))
            .await
            .unwrap_or_default()
    }

    /// Sends `path`, and whatever else has changed on disk. Returns the files whose text was sent.
    pub(crate) async fn sync(
        &self,
        path: &AbsPath,
        was_edited: bool,
        denied: &ReadFilter,
    ) -> Vec<AbsPath> {
        let stamps = self.survey().await;
        let mut mirror = lock(&self.mirror);
        let was_open = mirror.is_open(path);
        let mut sent = mirror.catch_up(stamps, denied, &self.spec, &self.link);
        sent.extend(
            mirror
                .show(path, &self.spec, &self.link)
                .then(|| path.clone()),
        );
        if was_edited && !was_open {
            saved(path, &self.link);
        }
        sent
    }

    /// Sends the open files that have changed on disk.
    pub(crate) fn refresh(&self) {
        lock(&self.mirror).refresh(&self.spec, &self.link);
    }

    /// Waits until the server has taken in `sent` and is done indexing.
    pub(crate) async fn settle(&self, sent: &[AbsPath]) {
        let is_ready = |state: &State| state.indexing().is_none();
        if !sent.is_empty() && !self.answers_for_diagnostics() {
            let is_heard = |state: &State| {
                sent.iter()
                    .filter_map(|path| state.files.get(path))
                    .all(|it| it.is_heard())
            };
            let _ = timeout(FIRST_WORD_LIMIT, self.link.until(is_heard)).await;
        }
        let mut may_resume = !sent.is_empty();
        while self.link.ended().is_none() && (may_resume || !is_ready(&self.link.state.borrow())) {
            self.link.until(is_ready).await;
            sleep(LULL).await;
            may_resume = false;
        }
    }

    pub(crate) async fn ask(&self, method: &str, params: Value) -> Result<Value, Failure> {
        let mut attempt = 1;
        loop {
            match self
                .link
                .request(method, params.clone(), self.spec.request_limit())
                .await
            {
                Err(Failure::Refused { code, .. })
                    if TRANSIENT.contains(&code) && attempt < MAX_ATTEMPTS =>
                {
                    sleep(LULL * attempt).await;
                    attempt += 1;
                }
                outcome => return outcome,
            }
        }
    }

    pub(crate) fn answers_for_diagnostics(&self) -> bool {
        matches!(self.greeted.get(), Some(Ok(capabilities)) if capabilities["diagnosticProvider"].is_object())
    }

    pub(crate) async fn pull_diagnostics(&self, path: &AbsPath) {
        let version = |state: &State| state.files.get(path).map(|findings| findings.version());
        let asked = version(&self.link.state.borrow());
        let params = json!({ "textDocument": { "uri": uri_of(path) } });
        let Ok(report) = self.ask("textDocument/diagnostic", params).await else {
            return;
        };
        self.link.state.send_modify(|state| {
            if let Some(findings) = state
                .files
                .get_mut(path)
                .filter(|it| Some(it.version()) == asked)
            {
                findings.pulled = Some(Diagnostic::list(&report["items"]));
            }
        });
    }

    pub(crate) async fn stop(&self) {
        let limit = self.spec.shutdown_limit();
        let politely = async {
            let _ = self.link.request("shutdown", Value::Null, limit).await;
            self.link.notify("exit", Value::Null);
            self.link.ending().await
        };
        let _ = timeout(limit, politely).await;
        self.link.kill.cancel();
        self.link.ending().await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.link.kill.cancel();
    }
}

fn folders(root: &AbsPath) -> Value {
    json!([{ "uri": uri_of(root), "name": root.file_name().unwrap_or_default().to_string_lossy() }])
}
