//! How commands are confined.

use schemars::JsonSchema;
use serde::Deserialize;
use smart_default::SmartDefault;

#[derive(Clone, Debug, SmartDefault, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Sandbox {
    /// Confine commands.
    pub enabled: bool,
    /// Refuse commands if the sandbox cannot start.
    pub fail_if_unavailable: bool,
    /// Confined commands skip the prompt.
    #[default(true)]
    pub auto_allow_bash_if_sandboxed: bool,
    /// A script made only of these runs outside, under the usual rules. A bare name takes any
    /// arguments.
    pub excluded_commands: Vec<String>,
    /// Whether the model may ask to leave the sandbox, with `dangerouslyDisableSandbox`.
    #[default(true)]
    pub allow_unsandboxed_commands: bool,
    /// Show the machine's `/proc`, for containers that forbid mounting one.
    pub enable_weaker_nested_sandbox: bool,
    /// In managed settings: the bubblewrap program. No test covers this.
    pub bwrap_path: Option<String>,
    pub filesystem: SandboxFiles,
    pub network: SandboxNetwork,
    pub credentials: SandboxCredentials,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SandboxFiles {
    /// Paths that commands may write, beside the working directories.
    pub allow_write: Vec<String>,
    /// Paths that commands may not write.
    pub deny_write: Vec<String>,
    /// Paths that commands may not read.
    pub deny_read: Vec<String>,
    /// Paths that commands may read, inside those that they may not.
    pub allow_read: Vec<String>,
    /// Drop the file limits, except for the user-level and `.claude` protected paths.
    pub disabled: bool,
    /// In managed settings: only their `allowRead` counts.
    pub allow_managed_read_paths_only: bool,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SandboxNetwork {
    /// Hosts that commands reach without a question.
    pub allowed_domains: Vec<String>,
    /// Hosts that commands never reach.
    pub denied_domains: Vec<String>,
    /// Refuse any other host, and do not ask.
    pub strict_allowlist: bool,
    /// In managed settings: only the hosts that they allow are reached.
    pub allow_managed_domains_only: bool,
    /// Let commands use Unix sockets.
    pub allow_all_unix_sockets: bool,
    /// Hand HTTP connections to your own proxy on this machine, which then decides alone.
    pub http_proxy_port: Option<u16>,
    /// The same, for SOCKS connections.
    pub socks_proxy_port: Option<u16>,
}

// An entry's `mode` is not read: whatever it says, the command does not get the secret.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct SandboxCredentials {
    /// Files that are hidden from commands.
    pub files: Vec<CredentialFile>,
    /// Variables that are hidden from commands.
    pub env_vars: Vec<CredentialVariable>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct CredentialFile {
    /// The file or folder.
    pub path: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct CredentialVariable {
    /// The variable's name.
    pub name: String,
}
