use std::sync::Arc;

use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Mcp;
use crate::client::listing;

pub(crate) struct WaitForServers(pub Arc<Mcp>);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// All of them by default.
    servers: Option<Vec<String>>,
}

#[async_trait]
impl Tool for WaitForServers {
    type Input = Input;

    fn name(&self) -> &str {
        "WaitForMcpServers"
    }

    fn description(&self) -> &str {
        include_str!("wait.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            read_only: true,
            ..Traits::DEFERRED
        }
    }

    fn suits(&self, agent: &Agent) -> bool {
        self.0.has_servers() && agent.is_main()
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(
            input.servers.clone().unwrap_or_default().join(", "),
            [],
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let named = |names: Vec<String>| names.iter().map(|name| self.0.server(name)).collect();
        let servers: Vec<_> = input
            .servers
            .filter(|names| !names.is_empty())
            .map_or(Ok(self.0.servers()), named)?;
        for server in &servers {
            context.cancel.run_until_cancelled(server.settled()).await;
        }
        let lines = servers
            .iter()
            .map(|server| listing(server))
            .map(|it| format!("{}: {}. {}", it.name, it.status, it.description));
        Ok(Output::text(lines.collect::<Vec<_>>().join("\n")))
    }
}
