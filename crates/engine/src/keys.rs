//! The keys that a session holds: those in variables and settings, and those from `apiKeyHelper`.

use std::sync::Arc;
use std::time::Duration;

use helve_config::Config;
use helve_process::{Exit, Kind, Launch, Supervisor};
use helve_protocol::Secrets;
use helve_provider::KeyHelper;
use helve_tool_api::{async_trait, clip};

const KEY_VARIABLE_ENDINGS: [&str; 8] = [
    "HF_TOKEN",
    "_API_KEY",
    "_AUTH_TOKEN",
    "_OAUTH_TOKEN",
    "_SECRET_ACCESS_KEY",
    "_SESSION_TOKEN",
    "_CLIENT_SECRET",
    "_TOKEN_BEDROCK",
];
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: usize = 64 * 1024;

struct Script {
    launch: Launch,
    supervisor: Supervisor,
    secrets: Secrets,
}

pub(crate) fn is_key_variable(name: &str) -> bool {
    KEY_VARIABLE_ENDINGS
        .iter()
        .any(|ending| name.ends_with(ending))
}

/// Those in the environment, and those in every layer of settings, even one that is outranked.
pub fn add_known_keys(config: &Config, secrets: &Secrets) {
    for (name, value) in config.env.iter() {
        if let (Some(name), Some(key)) = (name.to_str(), value.to_str())
            && is_key_variable(name)
        {
            secrets.add(key);
        }
    }
    for layer in config.layers() {
        for provider in layer.settings().models.providers.values() {
            if let Some(key) = &provider.api_key {
                secrets.add(&key.0);
            }
            if let Some(key) = provider
                .api_key_env
                .as_ref()
                .and_then(|name| config.env.get(name))
            {
                secrets.add(key);
            }
        }
    }
}

/// Each key that it gives joins `secrets`.
pub(crate) fn helper(
    config: &Config,
    supervisor: &Supervisor,
    secrets: &Secrets,
) -> Option<Arc<dyn KeyHelper>> {
    let command = config
        .settings()
        .models
        .api_key_helper
        .clone()
        .filter(|command| !command.trim().is_empty())?;
    // A relative script must not resolve to one that an untrusted project supplies.
    let folder = if config.trust().project {
        &config.places().project
    } else {
        &config.places().home
    };
    let launch = Launch::sh(Kind::Helper, &command, folder, &config.env);
    Some(Arc::new(Script {
        launch,
        supervisor: supervisor.clone(),
        secrets: secrets.clone(),
    }))
}

#[async_trait]
impl KeyHelper for Script {
    async fn key(&self) -> Result<String, String> {
        let child = self
            .supervisor
            .spawn(self.launch.clone())
            .map_err(|error| error.to_string())?;
        let ran = child
            .capture(TIME_LIMIT, MAX_OUTPUT_BYTES)
            .await
            .map_err(|error| error.to_string())?;
        match ran.exit {
            Some(Exit(0)) => {
                self.secrets.add(&ran.stdout);
                Ok(ran.stdout)
            }
            Some(Exit(status)) => Err(format!(
                "exit status {status}: {}",
                clip(ran.stderr.trim(), 500)
            )),
            None => Err("it did not finish within two minutes".to_owned()),
        }
    }
}
