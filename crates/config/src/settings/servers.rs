//! MCP servers and language servers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use smart_default::SmartDefault;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerSettings {
    /// Start every server in the project's `.mcp.json` without a question.
    pub enable_all_project_mcp_servers: bool,
    /// The servers in `.mcp.json` that start without a question.
    pub enabled_mcpjson_servers: Vec<String>,
    /// The servers in `.mcp.json` that never start.
    pub disabled_mcpjson_servers: Vec<String>,
    /// The only MCP servers that may start.
    pub allowed_mcp_servers: Option<Vec<McpServerPattern>>,
    /// MCP servers that may not start.
    pub denied_mcp_servers: Vec<McpServerPattern>,
    /// In managed settings: only their `allowedMcpServers` counts.
    pub allow_managed_mcp_servers_only: bool,
    /// Language servers, by name. `false` turns off the server of that name.
    pub lsp_servers: LspServers,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct McpServerPattern {
    /// A server's name.
    pub server_name: Option<String>,
    /// Its program and all of its arguments.
    pub server_command: Option<Vec<String>>,
    /// Its address. `*` is a wildcard.
    pub server_url: Option<String>,
}

/// The `lspServers` setting, or a plugin's `.lsp.json`.
pub type LspServers = BTreeMap<String, LspEntry>;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum LspEntry {
    Server(Box<LspServer>),
    Switch(bool),
}

#[derive(Clone, Debug, PartialEq, SmartDefault, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LspServer {
    /// The program, which must speak on standard input and output.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Its variables.
    pub env: BTreeMap<String, String>,
    /// The extensions of its files, and the language id of each.
    pub extension_to_language: BTreeMap<String, String>,
    /// Passed to the server as it starts.
    pub initialization_options: Value,
    /// Passed to the server as its configuration.
    pub settings: Value,
    /// Its root. If this is not set, that is the project, or the outermost folder in it with a
    /// `Cargo.toml`.
    pub workspace_folder: Option<String>,
    /// Report its findings after edits.
    #[default(true)]
    pub diagnostics: bool,
    /// Start a crashed server again at its next use.
    #[default(true)]
    pub restart_on_crash: bool,
    /// How often that is done.
    #[default(3)]
    pub max_restarts: u64,
    /// Milliseconds for it to start.
    #[default(30_000)]
    pub startup_timeout: u64,
    /// Milliseconds for it to stop.
    #[default(200)]
    pub shutdown_timeout: u64,
    /// Milliseconds for indexing to end, and then again for an answer.
    #[default(60_000)]
    pub request_timeout: u64,
    /// Milliseconds that an edit may wait for its findings.
    #[default(2000)]
    pub diagnostics_timeout: u64,
}
