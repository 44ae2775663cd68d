//! `--profile NAME`: a named set of settings, which ranks as a flag.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::json::{self, MAX_SETTINGS_MEBIBYTES};
use crate::layer::Source;
use crate::lenient::Step;
use crate::{Config, ConfigError, Layer, Scope};

/// One layer for each of the user's own files that defines the profile, with its warnings. A
/// project's files are not searched: what they may set is limited, and a flag's rank would lift
/// those limits.
pub(crate) fn layers(
    name: &str,
    loaded: &[Layer],
) -> Result<Vec<(Layer, Vec<String>)>, ConfigError> {
    let mut found = Vec::new();
    let mut known = BTreeSet::new();
    for layer in loaded.iter().filter(|layer| layer.scope == Scope::User) {
        let profiles = &layer.settings().profiles;
        known.extend(profiles.keys().cloned());
        if let Some(settings) = profiles.get(name) {
            let source = Source {
                scope: Scope::Flag,
                label: format!("the profile {name} in {}", layer.label),
                file: layer.file.clone(),
                anchor: layer.anchor.clone(),
            };
            let line_of = |path: &[Step]| line_of(layer, name, path);
            let (mut profile, warnings) = Layer::new(source, settings.clone(), line_of)?;
            profile.profile = Some(name.to_owned());
            found.push((profile, warnings));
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

impl Config {
    /// The profile in force, if it gives `provider` an address or a key of its own.
    pub fn profile_of(&self, provider: &str) -> Option<&str> {
        self.layers()
            .iter()
            .filter(|layer| sets_address(layer, provider) || sets_key(layer, provider))
            .find_map(|layer| layer.profile.as_deref())
    }
}

/// A personal key must not go to a work gateway, nor outrank the profile's own key. `providers` is
/// the sum of the layers below `layer`.
pub(crate) fn drop_inherited_keys(layer: &Layer, providers: &mut Value) {
    if layer.profile.is_none() {
        return;
    }
    for (name, provider) in providers.as_object_mut().into_iter().flatten() {
        let dropped: &[&str] = if sets_address(layer, name) {
            &["apiKey", "apiKeyEnv", "baseUrl", "headers"]
        } else if sets_key(layer, name) {
            &["apiKey", "apiKeyEnv"]
        } else {
            &[]
        };
        if let Some(provider) = provider.as_object_mut() {
            provider.retain(|field, _| !dropped.contains(&field.as_str()));
        }
    }
}

fn sets_address(layer: &Layer, provider: &str) -> bool {
    let own = layer.settings().models.providers.get(provider);
    own.is_some_and(|own| own.base_url.is_some())
        || sets_variable(layer, provider, ["BASE_URL", "HOST"])
}

fn sets_key(layer: &Layer, provider: &str) -> bool {
    let own = layer.settings().models.providers.get(provider);
    own.is_some_and(|own| own.api_key.is_some() || own.api_key_env.is_some())
        || sets_variable(layer, provider, ["API_KEY", "AUTH_TOKEN"])
}

fn sets_variable(layer: &Layer, provider: &str, endings: [&str; 2]) -> bool {
    let start = provider.to_ascii_uppercase();
    let env = &layer.settings().env;
    endings
        .iter()
        .any(|ending| env.contains_key(&format!("{start}_{ending}")))
}

/// The second sentence of [`ConfigError::NoProfile`].
pub(crate) fn advice(known: &[String]) -> String {
    if known.is_empty() {
        "Add it as an object under `profiles` in your user settings".to_owned()
    } else {
        format!("Your user settings have: {}", known.join(", "))
    }
}

/// The line of a value within a profile. The file's text is not kept, so it is read again.
fn line_of(layer: &Layer, name: &str, path: &[Step]) -> usize {
    let file = layer.file.as_ref();
    let text = file.and_then(|file| helve_files::read_text(file, MAX_SETTINGS_MEBIBYTES).ok());
    let profile = ["profiles", name].map(|key| Step::Key(key.to_owned()));
    json::line_of(&text.unwrap_or_default(), &[&profile, path].concat())
}
