//! What a server asks or tells its client.

use std::sync::{Arc, Weak};

use reqwest::Url;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, RoleClient};
use serde_json::{Value, json};

use crate::connection::{internal_error, typed};
use crate::elicitation;
use crate::list_changes::ListChanges;
use crate::server::Server;

pub(crate) struct Handler {
    /// Weak, since the server owns the connection that owns this.
    server: Weak<Server>,
    list_changes: ListChanges,
}

impl Handler {
    pub(crate) fn new(server: &Arc<Server>) -> Self {
        Self {
            server: Arc::downgrade(server),
            list_changes: ListChanges::follow(server),
        }
    }

    fn server(&self) -> Result<Arc<Server>, ErrorData> {
        self.server
            .upgrade()
            .ok_or_else(|| internal_error("the session has ended"))
    }
}

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "roots": {}, "elicitation": { "form": {}, "url": {} } },
            "clientInfo": { "name": "helve", "version": env!("CARGO_PKG_VERSION") },
        });
        typed(info).unwrap_or_default()
    }

    #[allow(
        deprecated,
        reason = "servers on every protocol before 2026-07-28 still ask"
    )]
    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        let policy = self.server()?.agent.policy();
        let uris = policy
            .working_dirs()
            .iter()
            .filter_map(|dir| Url::from_file_path(dir).ok());
        let roots: Value = uris.map(|uri| json!({ "uri": uri.as_str() })).collect();
        typed(json!({ "roots": roots })).map_err(internal_error)
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        context: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let server = self.server()?;
        let request = json!(request);
        let answer = context
            .ct
            .run_until_cancelled(elicitation::answer(&server, &request))
            .await;
        typed(answer.unwrap_or(json!({ "action": "cancel" }))).map_err(internal_error)
    }

    async fn on_progress(&self, _: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        if let Some(server) = self.server.upgrade() {
            server.progress.notify_waiters();
        }
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changes.notice();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.list_changes.notice();
    }
}
