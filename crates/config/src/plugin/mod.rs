//! A plugin: its manifest, its parts, and the variables that its commands get.

mod find;
mod marketplace;

use std::sync::Arc;

use helve_protocol::AbsPath;
use serde_json::{Map, Value};

use self::find::Location;
pub use self::marketplace::{MARKETPLACE, known_marketplace, marketplace_entry};
use crate::{Config, ConfigError, read_json};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";

#[derive(Debug, thiserror::Error)]
pub enum PluginError {
    #[error("there is no such folder")]
    NoFolder,
    #[error("its name, {0:?}, must be letters, digits and hyphens")]
    BadName(String),
    #[error("it has no {MARKETPLACE}")]
    NoMarketplace,
    #[error("it has no plugin {name}; it has {}", listed.join(", "))]
    NotListed { name: String, listed: Vec<String> },
    #[error(transparent)]
    File(#[from] ConfigError),
}

#[derive(Debug)]
pub struct Plugin {
    pub name: String,
    pub root: AbsPath,
    pub manifest: Value,
    /// Where it may keep files across versions.
    data_dir: AbsPath,
    project: AbsPath,
    options: Map<String, Value>,
}

impl Plugin {
    /// Of two with one name, the earlier source wins.
    pub(crate) fn load_all(config: &Config) -> Vec<Arc<Self>> {
        let mut plugins: Vec<Arc<Self>> = Vec::new();
        for location in find::all(config) {
            let folder = config.places().show(&location.root);
            match Self::load(location, config) {
                Ok(plugin) if plugins.iter().any(|other| other.name == plugin.name) => {
                    tracing::debug!(
                        folder,
                        name = plugin.name,
                        "plugin skipped: its name is taken"
                    );
                }
                Ok(plugin) => {
                    tracing::debug!(folder, name = plugin.name, "plugin read");
                    plugins.push(Arc::new(plugin));
                }
                Err(error) => {
                    tracing::warn!(folder, %error, "plugin skipped");
                    config.warn(format!("The plugin in {folder} is not loaded: {error}"));
                }
            }
        }
        plugins
    }

    fn load(location: Location<'_>, config: &Config) -> Result<Self, PluginError> {
        let places = config.places();
        if !location.root.is_dir() {
            return Err(PluginError::NoFolder);
        }
        let listed_as = location.id.and_then(|id| id.split_once('@'));
        // A marketplace's entry stands in for a manifest.
        let entry = || {
            let (name, marketplace) = listed_as?;
            marketplace_entry(&known_marketplace(marketplace, places)?, name)
                .inspect_err(|error| tracing::debug!(name, marketplace, %error, "no entry"))
                .ok()
        };
        let manifest = read_json(&location.root.join(MANIFEST), places)?;
        let manifest = manifest.or_else(entry).unwrap_or_default();
        let name = match (manifest["name"].as_str(), listed_as) {
            (Some(name), _) | (None, Some((name, _))) => name.to_owned(),
            (None, None) => location.folder_name(),
        };
        check_name(&name)?;

        let declared = manifest["userConfig"].as_object().into_iter().flatten();
        let mut options: Map<_, _> = declared
            .map(|(key, option)| (key.clone(), option["default"].clone()))
            .collect();
        let configs = &config.settings().extensions.plugin_configs;
        if let Some(chosen) = configs.get(location.id.unwrap_or(&name)) {
            options.extend(chosen.options.clone());
        }
        Ok(Self {
            data_dir: places.state_dir.join("plugin-data").join(&name),
            name,
            root: location.root,
            manifest,
            project: places.project.clone(),
            options,
        })
    }

    /// Where its definitions of one kind are. The manifest adds to `skills`, and replaces the
    /// others.
    pub(crate) fn folders(&self, kind: &str) -> Vec<AbsPath> {
        let key = match kind {
            "output-styles" => "outputStyles",
            kind => kind,
        };
        let mut folders = self.paths_in(&self.manifest[key]);
        if folders.is_empty() || kind == "skills" {
            folders.insert(0, self.root.join(kind));
        }
        folders
    }

    /// The JSON in `usual_file` and under `key` in the manifest, which may hold it or name its
    /// files.
    pub fn parts(&self, key: &str, usual_file: &str, config: &Config) -> Vec<Value> {
        let declared = self
            .manifest
            .get(key)
            .unwrap_or(&self.manifest["experimental"][key]);
        let mut files = vec![self.root.join(usual_file)];
        files.extend(self.paths_in(declared));
        files.dedup();

        let mut parts = Vec::new();
        for file in &files {
            match read_json(file, config.places()) {
                Ok(part) => parts.extend(part),
                Err(error) => config.warn(error.to_string()),
            }
        }
        let inline = as_list(declared).iter().filter(|part| part.is_object());
        parts.extend(inline.cloned());
        for part in &mut parts {
            // A file may wrap its content in the key.
            if let Some(content) = part.get_mut(key) {
                *part = content.take();
            }
        }
        parts
    }

    /// What its commands find in their environment.
    pub fn variables(&self) -> Vec<(String, String)> {
        if let Err(error) = helve_files::create_private_dir(&self.data_dir) {
            tracing::warn!(plugin = self.name, %error, "its data folder cannot be made");
        }
        let variable = |key: &str| format!("CLAUDE_PLUGIN_OPTION_{}", key.to_uppercase());
        let options = self.options().map(|(key, value)| (variable(key), value));
        self.paths().chain(options).collect()
    }

    /// What `${NAME}` stands for in text that no shell parses.
    pub fn placeholders(&self) -> Vec<(String, String)> {
        let options = self
            .options()
            .map(|(key, value)| (format!("user_config.{key}"), value));
        self.paths().chain(options).collect()
    }

    /// The same, for text that a model reads, so without the options that are secrets.
    pub fn public_placeholders(&self) -> Vec<(String, String)> {
        let is_secret = |name: &str| {
            self.manifest["userConfig"][name.trim_start_matches("user_config.")]["sensitive"]
                == true
        };
        self.placeholders()
            .into_iter()
            .filter(|(name, _)| !is_secret(name))
            .collect()
    }

    /// The paths that a manifest's value names, which is one or a list.
    fn paths_in(&self, declared: &Value) -> Vec<AbsPath> {
        let named = as_list(declared).iter().filter_map(Value::as_str);
        named.map(|path| self.root.join(path)).collect()
    }

    fn paths(&self) -> impl Iterator<Item = (String, String)> {
        [
            ("CLAUDE_PLUGIN_ROOT", &self.root),
            ("CLAUDE_PLUGIN_DATA", &self.data_dir),
            ("CLAUDE_PROJECT_DIR", &self.project),
        ]
        .map(|(name, path)| (name.to_owned(), path.to_string()))
        .into_iter()
    }

    fn options(&self) -> impl Iterator<Item = (&String, String)> {
        self.options.iter().filter_map(|(key, value)| match value {
            Value::Null => None,
            Value::String(text) => Some((key, text.clone())),
            other => Some((key, other.to_string())),
        })
    }
}

/// A plugin's name becomes part of folders' and tools' names.
pub fn check_name(name: &str) -> Result<(), PluginError> {
    let is_plain = name
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.".contains(c));
    if is_plain && name.starts_with(char::is_alphanumeric) {
        Ok(())
    } else {
        Err(PluginError::BadName(name.to_owned()))
    }
}

fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}
