use std::sync::Arc;

use helve_protocol::Reply;
use helve_provider::{Client, Model, Progress, ProviderError, Request};
use helve_tool_api::async_trait;

/// One conversation's way to its models.
#[async_trait]
pub trait ModelClient: Send {
    /// Asks the first of `models`, and the others in turn if it is not to be had. Dropping the
    /// future cancels the request.
    async fn complete(
        &mut self,
        models: &[Model],
        request: Request<'_>,
        on_progress: &mut (dyn FnMut(Progress) + Send),
    ) -> Result<Reply, ProviderError>;
}

/// Makes a client for a conversation, or for one request outside any.
pub type NewModelClient = Arc<dyn Fn() -> Box<dyn ModelClient> + Send + Sync>;

#[async_trait]
impl ModelClient for Client {
    async fn complete(
        &mut self,
        models: &[Model],
        request: Request<'_>,
        on_progress: &mut (dyn FnMut(Progress) + Send),
    ) -> Result<Reply, ProviderError> {
        Client::complete(self, models, request, on_progress).await
    }
}
