//! The keys that a session holds: those in variables and settings, and those from `apiKeyHelper`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use helve_config::Config;
use helve_config::settings::EnvValue;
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
const SECRET_WORD_ENDINGS: [&str; 7] = [
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIALS",
];
const TIME_LIMIT: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: usize = 64 * 1024;

struct Script {
    launch: Launch,
    supervisor: Supervisor,
    secrets: Secrets,
}

/// Whether it holds the key of a model or a cloud.
pub(crate) fn is_key_variable(name: &str) -> bool {
    KEY_VARIABLE_ENDINGS
        .iter()
        .any(|ending| name.ends_with(ending))
}

/// Those in the environment, and those in every layer of settings, even one that is outranked.
pub fn add_known_keys(config: &Config, secrets: &Secrets) {
    let add_if_secret = |name: &str, value: &str| {
        if has_secret_name(name) && !is_path(value) {
            secrets.add(name, value);
        }
    };
    for (name, value) in config.env.iter() {
        if let Some(name) = name.to_str()
            && let Some(value) = value.to_str()
        {
            add_if_secret(name, value);
        }
    }
    for layer in config.layers() {
        let settings = layer.settings();
        for (name, value) in &settings.env {
            if let EnvValue::Text(value) = value {
                add_if_secret(name, value);
            }
        }
        for (provider_name, provider) in &settings.models.providers {
            if let Some(key) = &provider.api_key {
                secrets.add(&format!("{provider_name}_apiKey"), &key.0);
            }
            if let Some(name) = &provider.api_key_env
                && let Some(key) = config.env.get(name)
            {
                secrets.add(name, key);
            }
        }
    }
}

/// Whether the name says that a variable holds a key, a token, a secret or a password.
fn has_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let is_secret_word = |word: &str| {
        ["KEY", "PASS", "PAT"].contains(&word)
            || SECRET_WORD_ENDINGS
                .iter()
                .any(|ending| word.ends_with(ending))
    };
    let is_about_a_secret = ["_FILE", "_PATH", "_DIR"]
        .iter()
        .any(|ending| name.ends_with(ending));
    // `GIT_CONFIG_KEY_0` holds the name of a setting.
    name.split(['_', '-', '.']).any(is_secret_word)
        && !is_about_a_secret
        && !name.starts_with("GIT_CONFIG_KEY_")
}

/// A key in base 64 may start with a slash too, so the folder must exist.
fn is_path(value: &str) -> bool {
    let path = Path::new(value);
    let is_in_a_folder = path
        .parent()
        .is_some_and(|folder| folder != Path::new("/") && folder.is_dir());
    value.starts_with("~/") || is_in_a_folder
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
                self.secrets.add("apiKeyHelper", &ran.stdout);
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
