//! `WaitForMcpServers`.

use std::sync::Arc;

use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Mcp;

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
        let names = input.servers.as_deref().unwrap_or_default();
        Ok(Plan::new(names.join(", "), []))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let mut servers = Vec::new();
        for name in input.servers.unwrap_or_default() {
            servers.push(self.0.server(&name)?);
        }
        if servers.is_empty() {
            servers = self.0.servers();
        }
        for server in &servers {
            context.cancel.run_until_cancelled(server.settled()).await;
        }
        let lines: Vec<_> = servers
            .iter()
            .map(|server| server.listing())
            .map(|it| format!("{}: {}. {}", it.name, it.status, it.description))
            .collect();
        Ok(Output::text(lines.join("\n")))
    }
}
