//! Marketplaces: folders that list plugins and where to get them.

use helve_protocol::AbsPath;
use serde_json::Value;

use super::{PluginError, as_list};
use crate::{Places, json, read_json};

pub const MARKETPLACE: &str = ".claude-plugin/marketplace.json";

/// The folder of a marketplace that Claude Code has added.
pub fn known_marketplace(name: &str, places: &Places) -> Option<AbsPath> {
    let file = places.claude_dir.join("plugins/known_marketplaces.json");
    let known = read_json(&file, places)
        .inspect_err(|error| tracing::warn!(%error, "Claude Code's marketplaces are left out"))
        .ok()??;
    AbsPath::new(known[name]["installLocation"].as_str()?)
}

/// What the marketplace in `folder` says of one plugin.
pub fn marketplace_entry(folder: &AbsPath, name: &str) -> Result<Value, PluginError> {
    let file = folder.join(MARKETPLACE);
    let text = json::read_if_present(&file, MARKETPLACE, json::MAX_SETTINGS_MEBIBYTES)?;
    let text = text.ok_or(PluginError::NoMarketplace)?;
    let listing = Value::from(json::parse_object(&text, MARKETPLACE)?);
    let plugins = as_list(&listing["plugins"]);
    let Some(mut entry) = plugins.iter().find(|it| it["name"] == name).cloned() else {
        let listed = plugins.iter().filter_map(|entry| entry["name"].as_str());
        return Err(PluginError::NotListed {
            name: name.to_owned(),
            listed: listed.map(str::to_owned).collect(),
        });
    };
    if let Some(root) = listing["metadata"]["pluginRoot"].as_str()
        && let Some(source) = entry["source"].as_str()
        && !source.starts_with("./")
    {
        entry["source"] = format!("{root}/{source}").into();
    }
    Ok(entry)
}
