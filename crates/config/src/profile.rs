//! `--profile NAME`: a named set of settings, which ranks as a flag.

use std::collections::BTreeSet;

use crate::{ConfigError, Layer, Scope};

/// One layer for each of the user's own files that defines the profile. A project's files are not
/// searched: what they may set is limited, and a flag's rank would lift those limits.
pub(crate) fn layers(name: &str, loaded: &[Layer]) -> Result<Vec<Layer>, ConfigError> {
    let mut found = Vec::new();
    let mut known = BTreeSet::new();
    for layer in loaded.iter().filter(|layer| layer.scope == Scope::User) {
        let Some(profiles) = layer.json["profiles"].as_object() else {
            continue;
        };
        for (its_name, settings) in profiles.iter().filter(|(_, it)| it.is_object()) {
            known.insert(its_name.clone());
            if its_name == name {
                found.push(Layer {
                    scope: Scope::Flag,
                    label: format!("the profile {name} in {}", layer.label),
                    file: layer.file.clone(),
                    anchor: layer.anchor.clone(),
                    json: settings.clone(),
                });
            }
        }
    }
    if found.is_empty() {
        return Err(ConfigError::NoProfile {
            name: name.to_owned(),
            known: known.into_iter().collect(),
        });
    }
    Ok(found)
}

/// The second sentence of [`ConfigError::NoProfile`].
pub(crate) fn advice(known: &[String]) -> String {
    if known.is_empty() {
        "Add it as an object under `profiles` in your user settings".to_owned()
    } else {
        format!("Your user settings have: {}", known.join(", "))
    }
}
