//! A change of permissions as an edit to the `permissions` setting.

use helve_config::{Config, edit_local_settings, edit_settings};
use helve_protocol::{Destination, PermissionChange, PermissionUpdate, RuleBehavior, RuleParts};
use serde_json::{Map, Value};

use super::PermissionError;

/// This may wait for a lock.
pub(super) fn save(update: &PermissionUpdate, config: &Config) -> Result<(), PermissionError> {
    let places = config.places();
    let change = |settings: &mut Map<String, Value>| {
        let permissions = settings.entry("permissions").or_insert(Map::new().into());
        if let Value::Object(permissions) = permissions {
            apply(&update.change, permissions);
        }
    };
    let saved = match update.destination {
        Destination::Session => return Ok(()),
        Destination::LocalSettings => edit_local_settings(places, change),
        Destination::ProjectSettings => {
            let file = places.project.join(".claude/settings.json");
            edit_settings(&file, places, change)
        }
        Destination::UserSettings => edit_settings(&places.settings_file(), places, change),
    };
    saved.map_err(|error| PermissionError::NotSaved(error.to_string()))
}

/// Works on JSON, since a file must keep whatever else the user has put in it.
pub(super) fn apply(change: &PermissionChange, permissions: &mut Map<String, Value>) {
    let texts =
        |rules: &[RuleParts]| -> Vec<String> { rules.iter().map(ToString::to_string).collect() };
    match change {
        PermissionChange::SetMode { mode } => {
            permissions.insert("defaultMode".to_owned(), mode.to_string().into());
        }
        PermissionChange::AddRules { rules, behavior } => {
            add(permissions, key(*behavior), &texts(rules))
        }
        PermissionChange::RemoveRules { rules, behavior } => {
            remove(permissions, key(*behavior), &texts(rules))
        }
        PermissionChange::ReplaceRules { rules, behavior } => {
            permissions.insert(key(*behavior).to_owned(), texts(rules).into());
        }
        PermissionChange::AddDirectories { directories } => {
            add(permissions, DIRECTORIES, directories)
        }
        PermissionChange::RemoveDirectories { directories } => {
            remove(permissions, DIRECTORIES, directories)
        }
    }
}

const DIRECTORIES: &str = "additionalDirectories";

fn key(behavior: RuleBehavior) -> &'static str {
    match behavior {
        RuleBehavior::Allow => "allow",
        RuleBehavior::Ask => "ask",
        RuleBehavior::Deny => "deny",
    }
}

fn add(permissions: &mut Map<String, Value>, key: &str, items: &[String]) {
    edit_list(permissions, key, |list| {
        for item in items {
            if !list.iter().any(|old| old == item) {
                list.push(item.as_str().into());
            }
        }
    });
}

fn remove(permissions: &mut Map<String, Value>, key: &str, items: &[String]) {
    edit_list(permissions, key, |list| {
        list.retain(|old| items.iter().all(|item| old != item))
    });
}

fn edit_list(permissions: &mut Map<String, Value>, key: &str, edit: impl FnOnce(&mut Vec<Value>)) {
    let slot = permissions.entry(key).or_insert(Value::Null);
    let mut list = match slot.take() {
        Value::Array(list) => list,
        Value::Null => Vec::new(),
        // One rule where a list belongs has one clear meaning, and must not vanish.
        one => vec![one],
    };
    edit(&mut list);
    *slot = list.into();
}
