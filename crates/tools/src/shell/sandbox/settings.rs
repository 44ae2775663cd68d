//! The `sandbox` setting.

use helve_config::{Config, Layer, Scope};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Settings {
    pub(super) enabled: bool,
    pub(super) fail_if_unavailable: bool,
    pub(super) excluded_commands: Vec<String>,
    pub(super) allow_unsandboxed_commands: Option<bool>,
    pub(super) enable_weaker_nested_sandbox: bool,
    pub(super) bwrap_path: Option<String>,
    pub(super) filesystem: Filesystem,
    pub(super) network: Network,
    pub(super) credentials: Credentials,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Filesystem {
    pub(super) allow_write: Vec<String>,
    pub(super) deny_write: Vec<String>,
    pub(super) deny_read: Vec<String>,
    pub(super) allow_read: Vec<String>,
    pub(super) disabled: bool,
    pub(super) allow_managed_read_paths_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Network {
    pub(super) allowed_domains: Vec<String>,
    pub(super) denied_domains: Vec<String>,
    pub(super) allow_managed_domains_only: bool,
    pub(super) strict_allowlist: bool,
    pub(super) allow_all_unix_sockets: bool,
    pub(super) http_proxy_port: Option<u16>,
    pub(super) socks_proxy_port: Option<u16>,
}

/// Whatever an entry's `mode`, the command does not get the secret.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Credentials {
    pub(super) files: Vec<Secret>,
    pub(super) env_vars: Vec<Secret>,
}

#[derive(Deserialize)]
pub(super) struct Secret {
    #[serde(alias = "path")]
    pub(super) name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Section {
    sandbox: Settings,
}

impl Settings {
    pub(super) fn merged(config: &Config) -> Self {
        if config.value("sandbox").is_null() {
            Self::default()
        } else {
            config.section::<Section>().sandbox
        }
    }

    pub(super) fn by_layer(config: &Config) -> impl DoubleEndedIterator<Item = (&Layer, Self)> {
        config
            .layers()
            .iter()
            .map(|layer| (layer, config.section_of::<Section>(layer).sandbox))
    }

    pub(super) fn managed(config: &Config) -> impl DoubleEndedIterator<Item = Self> {
        Self::by_layer(config)
            .filter(|(layer, _)| layer.scope == Scope::Managed)
            .map(|(_, it)| it)
    }
}
