//! The servers of a session and its subagents: started on first use, and again after a crash.

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use helve_protocol::AbsPath;
use helve_tool_api::{Agent, CallObserver, Extension, ObservedCall, async_trait, lock};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout};

use crate::catalog::{Spec, choose, install_hint};
use crate::news::{FOLLOW_LIMIT, follow};
use crate::place::real;
use crate::server::{Server, StartError};

/// Each worktree has servers of its own, and one can take gigabytes.
const MAX_SERVERS: usize = 8;

/// The one used longest ago comes first.
#[derive(Default)]
pub struct Servers(Mutex<Vec<Slot>>);

struct Slot {
    server: Arc<Server>,
    restarts: u64,
    /// The task that reports on the latest edit.
    follower: Option<AbortHandle>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(follower) = &self.follower {
            follower.abort();
        }
    }
}

impl Servers {
    /// The server for `path`, which may still be starting. One that could not start is tried again
    /// only if `insists`, since it may have been installed meanwhile.
    pub(crate) fn get(
        &self,
        spec: Spec,
        path: &AbsPath,
        agent: &Agent,
        insists: bool,
    ) -> Result<Arc<Server>, Unavailable> {
        let project = real(&agent.root());
        let root = spec.root(path, &project);
        let mut slots = lock(&self.0);
        // A library's source is best known to a server whose project uses it.
        let fits = |server: &Server| {
            *server.spec == spec && (server.root == root || !path.starts_with(&project))
        };
        let old = slots
            .iter()
            .rposition(|slot| fits(&slot.server))
            .map(|index| slots.remove(index));
        let mut restarts = 0;
        if let Some(slot) = old {
            let server = slot.server.clone();
            match server.link.ended() {
                _ if server.never_started() && insists => restarts = slot.restarts,
                Some(why) if !server.never_started() => {
                    if slot.restarts >= spec.restarts() {
                        slots.push(slot);
                        let command = spec.options.command;
                        return Err(Unavailable::Crashed { command, why });
                    }
                    restarts = slot.restarts + 1;
                    tracing::info!(server = spec.name, restarts, "restarting a language server");
                }
                _ => {
                    slots.push(slot);
                    return Ok(server);
                }
            }
        }
        let server = Server::spawn(spec.clone(), root, agent.workspace())
            .map_err(|cause| Unavailable::cannot_start(&spec, cause, path))?;
        if slots.len() >= MAX_SERVERS {
            slots.remove(0);
        }
        slots.push(Slot {
            server: server.clone(),
            restarts,
            follower: None,
        });
        Ok(server)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Unavailable {
    #[error("The language server {command} cannot start: {cause}.{hint}")]
    CannotStart {
        command: String,
        cause: StartError,
        hint: String,
    },
    #[error("{command} has crashed, and is not restarted again: {why}.")]
    Crashed { command: String, why: String },
}

impl Unavailable {
    pub(crate) fn cannot_start(spec: &Spec, cause: StartError, path: &AbsPath) -> Self {
        Self::CannotStart {
            command: spec.options.command.clone(),
            cause,
            hint: install_hint(path),
        }
    }
}

#[async_trait]
impl Extension for Servers {
    async fn stop(&self) {
        let servers: Vec<_> = lock(&self.0)
            .drain(..)
            .map(|slot| slot.server.clone())
            .collect();
        join_all(servers.iter().map(|server| server.stop())).await;
    }
}

#[async_trait]
impl CallObserver for Servers {
    async fn after_call(
        &self,
        call: &ObservedCall<'_>,
        touched: Option<&AbsPath>,
    ) -> Option<String> {
        let context = call.context;

        let agent = context.agent.clone();
        // A lone call would end before its server had anything to say.
        let path =
            touched.filter(|_| call.changes && agent.has_model() && !agent.workspace().bare)?;
        let spec = choose(path, &agent.config(), &agent.workspace().env)
            .inspect_err(|why| tracing::debug!(%path, "no diagnostics: {why}"))
            .ok()
            .filter(Spec::gives_diagnostics)?;
        let path = real(path);
        let deadline = Instant::now().checked_add(spec.diagnostics_limit())?;
        let server = self
            .get(spec, &path, &agent, false)
            .inspect_err(|why| tracing::warn!(%path, "no diagnostics: {why}"))
            .ok()?;

        let (sender, first) = oneshot::channel();
        let followed = server.clone();
        let task = tokio::spawn(async move {
            timeout(
                FOLLOW_LIMIT,
                follow(&followed, &path, &agent, deadline, sender),
            )
            .await
        });
        if let Some(slot) = lock(&self.0)
            .iter_mut()
            .find(|slot| Arc::ptr_eq(&slot.server, &server))
            && let Some(earlier) = slot.follower.replace(task.abort_handle())
        {
            earlier.abort();
        }
        first.await.ok()?
    }
}
