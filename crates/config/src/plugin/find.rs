//! Which plugins are on, and where they are.

use helve_protocol::AbsPath;
use serde_json::Value;

use super::as_list;
use crate::file::children;
use crate::{Config, read_json};

/// A plugin that is yet to be loaded.
pub(super) struct Location<'a> {
    pub root: AbsPath,
    /// `name@marketplace`, if it came from one.
    pub id: Option<&'a str>,
}

impl Location<'_> {
    pub(super) fn folder_name(&self) -> String {
        let name = self.root.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    fn at(root: AbsPath) -> Self {
        Self { root, id: None }
    }
}

/// Those named by flag, then those that helve installed, then those that Claude Code did.
pub(super) fn all(config: &Config) -> Vec<Location<'_>> {
    let request = &config.request;
    let mut found: Vec<_> = request
        .plugin_dirs
        .iter()
        .cloned()
        .map(Location::at)
        .collect();
    if request.sources.discovery {
        if request.sources.user {
            found.extend(installed_by_helve(config));
        }
        found.extend(installed_by_claude_code(config));
    }
    found
}

/// These are on unless settings turn them off.
fn installed_by_helve(config: &Config) -> Vec<Location<'_>> {
    let switches = &config.settings().extensions.enabled_plugins;
    let mut found = Vec::new();
    for root in children(&config.places().plugins_dir()) {
        let location = Location::at(root);
        let name = location.folder_name();
        if switches.get(&name) == Some(&false) {
            tracing::debug!(name, "plugin skipped: enabledPlugins has it off");
        } else if !name.starts_with('.') {
            found.push(location);
        }
    }
    found
}

/// These are off unless settings turn them on.
fn installed_by_claude_code(config: &Config) -> Vec<Location<'_>> {
    let switches = &config.settings().extensions.enabled_plugins;
    let enabled: Vec<&str> = switches
        .iter()
        .filter(|(id, is_on)| **is_on && id.contains('@'))
        .map(|(id, _)| id.as_str())
        .collect();
    if enabled.is_empty() {
        return Vec::new();
    }
    let places = config.places();
    let file = places.claude_dir.join("plugins/installed_plugins.json");
    let record = match read_json(&file, places) {
        Ok(record) => record.unwrap_or_default(),
        Err(error) => {
            config.warn(error.to_string());
            return Vec::new();
        }
    };
    let mut found = Vec::new();
    for id in enabled {
        match install_path(as_list(&record["plugins"][id]), &places.project) {
            Some(root) => found.push(Location { root, id: Some(id) }),
            None => tracing::debug!(id, "plugin skipped: it is not installed for this project"),
        }
    }
    found
}

/// An install for this project comes before one for all projects.
fn install_path(installs: &[Value], project: &AbsPath) -> Option<AbsPath> {
    let applies = |install: &&Value| {
        let only_for = install["projectPath"].as_str();
        only_for.is_none_or(|path| project.starts_with(path))
    };
    let install = installs
        .iter()
        .filter(applies)
        .max_by_key(|install| install["projectPath"].is_string())?;
    AbsPath::new(install["installPath"].as_str()?)
}
