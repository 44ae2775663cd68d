use std::sync::Arc;

use helve_tool_api::{
    Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait, lock, save_long_text,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connection::typed;
use crate::server::Server;
use crate::{Mcp, content};

const MAX_LIST_CHARS: usize = 50_000;
const TRAITS: Traits = Traits {
    read_only: true,
    ..Traits::DEFERRED
};

pub(crate) struct ListResources(pub Arc<Mcp>);
pub(crate) struct ReadResource(pub Arc<Mcp>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ListInput {
    /// All of them by default.
    server: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ReadInput {
    server: String,
    uri: String,
}

#[async_trait]
impl Tool for ListResources {
    type Input = ListInput;

    fn name(&self) -> &str {
        "ListMcpResourcesTool"
    }

    fn description(&self) -> &str {
        include_str!("list_resources.md")
    }

    fn traits(&self) -> Traits {
        TRAITS
    }

    fn suits(&self, _: &Agent) -> bool {
        self.0.has_servers()
    }

    async fn plan(&self, input: &ListInput, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(input.server.clone().unwrap_or_default(), []))
    }

    async fn run(&self, input: ListInput, context: &Context) -> Result<Output, ToolError> {
        let servers = input.server.map_or(Ok(self.0.servers()), |name| {
            self.0.server(&name).map(|server| vec![server])
        })?;
        let mut lines = Vec::new();
        for server in servers
            .iter()
            .filter(|server| lock(&server.offers).has_resources)
        {
            lines.extend(list(server).await.unwrap_or_else(|why| vec![why]));
        }
        let text = if lines.is_empty() {
            "There are no resources.".to_owned()
        } else {
            lines.join("\n")
        };
        Ok(Output::text(save_long_text(
            text,
            MAX_LIST_CHARS,
            context.workspace(),
        )))
    }
}

async fn list(server: &Arc<Server>) -> Result<Vec<String>, String> {
    let listed = server.connection().await?.list("resources").await;
    let resources = server.check(listed).await?;
    // `ui://` pages are for hosts that draw MCP Apps.
    let readable = resources.iter().filter(|resource| {
        resource["uri"]
            .as_str()
            .is_some_and(|uri| !uri.starts_with("ui://"))
    });
    let line = |resource: &Value| {
        let parts = ["uri", "name", "mimeType", "description"]
            .into_iter()
            .filter_map(|key| resource[key].as_str());
        format!(
            "{}: {}",
            server.name(),
            parts.collect::<Vec<_>>().join(" · ")
        )
    };
    Ok(readable.map(line).collect())
}

impl ReadResource {
    pub(crate) const NAME: &str = "ReadMcpResourceTool";
}

#[async_trait]
impl Tool for ReadResource {
    type Input = ReadInput;

    fn name(&self) -> &str {
        Self::NAME
    }

    fn description(&self) -> &str {
        include_str!("read_resource.md")
    }

    fn traits(&self) -> Traits {
        TRAITS
    }

    fn suits(&self, _: &Agent) -> bool {
        self.0.has_servers()
    }

    async fn plan(&self, input: &ReadInput, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(format!("{}:{}", input.server, input.uri), []))
    }

    async fn run(&self, input: ReadInput, context: &Context) -> Result<Output, ToolError> {
        let server = self.0.server(&input.server)?;
        let connection = server.connection().await?;
        let read = connection
            .service
            .read_resource(typed(json!({ "uri": input.uri }))?)
            .await;
        let read = json!(
            server
                .check(read.map_err(|error| connection.explain(&error)))
                .await?
        );
        Ok(Output {
            content: content::for_model(read["contents"].clone(), None, None, context).await?,
            ..Output::default()
        })
    }
}
