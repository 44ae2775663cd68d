//! Plugins: those named by flag, those that helve installed, and those that Claude Code did.

use std::sync::Arc;

use helve_protocol::AbsPath;

use serde_json::{Map, Value};

use crate::file::children;
use crate::settings::ExtensionSettings;
use crate::{Config, Places, read_json};

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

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
        let (places, settings) = (config.places(), &config.settings().extensions);
        let mut found: Vec<_> = config
            .request
            .plugin_dirs
            .iter()
            .map(|root| (root.clone(), None))
            .collect();
        if config.request.sources.discovery {
            let is_on = |root: &AbsPath| {
                settings
                    .enabled_plugins
                    .get(&folder_name(root))
                    .is_none_or(|on| *on)
            };
            let own = children(&places.plugins_dir())
                .into_iter()
                .filter(|root| !folder_name(root).starts_with('.'));
            found.extend(
                own.filter(|root| config.request.sources.user && is_on(root))
                    .map(|root| (root, None)),
            );
            let enabled = settings
                .enabled_plugins
                .iter()
                .filter(|(id, on)| **on && id.contains('@'));
            found.extend(installed_by_claude_code(
                enabled.map(|(id, _)| id.as_str()).collect(),
                config,
            ));
        }
        let mut plugins: Vec<Arc<Self>> = Vec::new();
        for (root, id) in found {
            match Self::load(root.clone(), id, settings, places) {
                Ok(plugin) if plugins.iter().any(|other| other.name == plugin.name) => {}
                Ok(plugin) => plugins.push(Arc::new(plugin)),
                Err(problem) => config.warn(format!(
                    "The plugin in {} is not loaded: {problem}",
                    places.show(&root)
                )),
            }
        }
        plugins
    }

    /// `id` is `name@marketplace`, if it came from one.
    fn load(
        root: AbsPath,
        id: Option<&str>,
        settings: &ExtensionSettings,
        places: &Places,
    ) -> Result<Self, String> {
        if !root.is_dir() {
            return Err("there is no such folder".to_owned());
        }
        let listed = || {
            let (name, marketplace) = id?.split_once('@')?;
            marketplace_entry(&known_marketplace(marketplace, places)?, name).ok()
        };
        let manifest =
            read_json(&root.join(MANIFEST), places).map_err(|error| error.to_string())?;
        let manifest = manifest.or_else(listed).unwrap_or_default();
        let name = manifest["name"]
            .as_str()
            .or(id.and_then(|id| id.split('@').next()));
        let name = name.map_or_else(|| folder_name(&root), str::to_owned);
        check_name(&name)?;

        let declared = manifest["userConfig"].as_object().into_iter().flatten();
        let mut options: Map<_, _> = declared
            .map(|(key, option)| (key.clone(), option["default"].clone()))
            .collect();
        if let Some(chosen) = settings.plugin_configs.get(id.unwrap_or(&name)) {
            options.extend(chosen.options.clone());
        }
        let data_dir = places.state_dir.join("plugin-data").join(&name);
        Ok(Self {
            name,
            root,
            manifest,
            data_dir,
            project: places.project.clone(),
            options,
        })
    }

    /// Where its definitions of one kind are. The manifest adds to `skills`, and replaces the others.
    pub(crate) fn folders(&self, kind: &str) -> Vec<AbsPath> {
        let named = as_list(
            &self.manifest[if kind == "output-styles" {
                "outputStyles"
            } else {
                kind
            }],
        );
        let named: Vec<_> = named
            .iter()
            .filter_map(|path| Some(self.root.join(path.as_str()?)))
            .collect();
        let usual = (named.is_empty() || kind == "skills").then(|| self.root.join(kind));
        usual.into_iter().chain(named).collect()
    }

    /// The JSON in `usual_file` and under `key` in the manifest, which may hold it or name its files.
    pub fn parts(&self, key: &str, usual_file: &str, config: &Config) -> Vec<Value> {
        let declared = self
            .manifest
            .get(key)
            .unwrap_or(&self.manifest["experimental"][key]);
        let mut files = vec![self.root.join(usual_file)];
        files.extend(
            as_list(declared)
                .iter()
                .filter_map(|path| Some(self.root.join(path.as_str()?))),
        );
        files.dedup();
        let read = |file| {
            read_json(file, config.places())
                .inspect_err(|error| config.warn(error.to_string()))
                .ok()?
        };
        let inline = as_list(declared)
            .iter()
            .filter(|part| part.is_object())
            .cloned();
        // A file may wrap its content in the key.
        let unwrapped = |mut part: Value| part.get_mut(key).map(Value::take).unwrap_or(part);
        files
            .iter()
            .filter_map(read)
            .chain(inline)
            .map(unwrapped)
            .collect()
    }

    /// What its commands find in their environment.
    pub fn variables(&self) -> Vec<(String, String)> {
        let _ = helve_files::create_private_dir(&self.data_dir);
        let options = self.options().map(|(key, value)| {
            (
                format!("CLAUDE_PLUGIN_OPTION_{}", key.to_uppercase()),
                value,
            )
        });
        self.paths().chain(options).collect()
    }

    /// What `${NAME}` stands for in text that no shell parses.
    pub fn placeholders(&self) -> Vec<(String, String)> {
        self.paths()
            .chain(
                self.options()
                    .map(|(key, value)| (format!("user_config.{key}"), value)),
            )
            .collect()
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
        let set = self.options.iter().filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| {
            (
                key,
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned),
            )
        })
    }
}

/// A plugin's name becomes part of folders' and tools' names.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_plain = name
        .chars()
        .all(|c| c.is_alphanumeric() || "-_.".contains(c));
    let is_fit = is_plain && name.starts_with(char::is_alphanumeric);
    is_fit
        .then_some(())
        .ok_or_else(|| format!("its name, {name:?}, must be letters, digits and hyphens"))
}

/// The folder of a marketplace that Claude Code has added.
pub fn known_marketplace(name: &str, places: &Places) -> Option<AbsPath> {
    let known = read_json(
        &places.claude_dir.join("plugins/known_marketplaces.json"),
        places,
    )
    .ok()??;
    AbsPath::new(known[name]["installLocation"].as_str()?)
}

pub fn marketplace_entry(folder: &AbsPath, name: &str) -> Result<Value, String> {
    let file = folder.join(MARKETPLACE);
    let json =
        crate::json::read_if_present(&file, MARKETPLACE, crate::json::MAX_SETTINGS_MEBIBYTES)
            .and_then(|text| {
                text.map(|text| crate::json::parse_object(&text, MARKETPLACE))
                    .transpose()
            })
            .map_err(|error| error.to_string())?;
    let json = Value::from(json.ok_or_else(|| format!("it has no {MARKETPLACE}"))?);
    let plugins = as_list(&json["plugins"]);
    let mut entry = plugins
        .iter()
        .find(|entry| entry["name"] == name)
        .cloned()
        .ok_or_else(|| {
            let names: Vec<_> = plugins
                .iter()
                .filter_map(|entry| entry["name"].as_str())
                .collect();
            format!("it has no plugin {name}; it has {}", names.join(", "))
        })?;
    let bare_source = entry["source"]
        .as_str()
        .filter(|source| !source.starts_with("./"));
    if let Some((root, source)) = json["metadata"]["pluginRoot"].as_str().zip(bare_source) {
        entry["source"] = format!("{root}/{source}").into();
    }
    Ok(entry)
}

fn installed_by_claude_code<'a>(
    enabled: Vec<&'a str>,
    config: &Config,
) -> Vec<(AbsPath, Option<&'a str>)> {
    if enabled.is_empty() {
        return Vec::new();
    }
    let places = config.places();
    let record = read_json(
        &places.claude_dir.join("plugins/installed_plugins.json"),
        places,
    );
    let record = record
        .inspect_err(|error| config.warn(error.to_string()))
        .ok()
        .flatten()
        .unwrap_or_default();
    let locate = |id: &'a str| {
        let applies = |install: &&Value| {
            install["projectPath"]
                .as_str()
                .is_none_or(|path| places.project.starts_with(path))
        };
        let installs = as_list(&record["plugins"][id]).iter().filter(applies);
        let install = installs.max_by_key(|install| install["projectPath"].is_string())?;
        Some((AbsPath::new(install["installPath"].as_str()?)?, Some(id)))
    };
    enabled.into_iter().filter_map(locate).collect()
}

fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn folder_name(path: &AbsPath) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
