//! `--profile NAME`: a named set of settings, which ranks as a flag.

use std::collections::BTreeSet;

use crate::json::{self, MAX_SETTINGS_MEBIBYTES};
use crate::layer::Source;
use crate::lenient::Step;
use crate::{ConfigError, Layer, Scope};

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
            found.push(Layer::new(source, settings.clone(), |path| {
                line_of(layer, name, path)
            })?);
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

/// The line of a value within a profile. The file's text is not kept, so it is read again.
fn line_of(layer: &Layer, name: &str, path: &[Step]) -> usize {
    let file = layer.file.as_ref();
    let text = file.and_then(|file| helve_files::read_text(file, MAX_SETTINGS_MEBIBYTES).ok());
    let profile = ["profiles", name].map(|key| Step::Key(key.to_owned()));
    json::line_of(&text.unwrap_or_default(), &[&profile, path].concat())
}
