//! What is kept in the user's own settings: a model, and providers' keys and addresses.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use helve_config::{Places, edit_settings, read_json};
use helve_provider::{ProviderSettings, Secret};
use serde_json::{Map, Value};

type Object = Map<String, Value>;

/// What the user has given for one provider.
#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub provider: String,
    pub address: Option<String>,
    pub key: Option<String>,
}

impl Entry {
    pub(super) fn is_empty(&self) -> bool {
        self.address.is_none() && self.key.is_none()
    }

    /// Makes `settings` what they will be once this is saved.
    pub(super) fn apply(&self, settings: &mut ProviderSettings) {
        let config = settings.providers.entry(self.provider.clone()).or_default();
        if let Some(address) = &self.address {
            *config = Default::default();
            config.base_url = Some(Secret(address.clone()));
        }
        if let Some(key) = &self.key {
            config.api_key = Some(Secret(key.clone()));
        }
    }

    fn write(self, settings: &mut Object) {
        change_object(settings, "providers", |providers| {
            change_object(providers, &self.provider, |provider| {
                if let Some(address) = self.address {
                    // What was meant for the old address must not go to the new one.
                    provider.clear();
                    provider.insert("baseUrl".to_owned(), address.into());
                }
                if let Some(key) = self.key {
                    provider.insert("apiKey".to_owned(), key.into());
                }
            });
        });
    }
}

pub(crate) async fn save_entry(places: &Places, entry: Entry) -> Result<()> {
    if entry.key.is_some() {
        // The file is made private before the key is in it.
        edit(places, |_| {}).await?;
        fs_err::set_permissions(places.settings_file(), Permissions::from_mode(0o600))?;
    }
    edit(places, |settings| entry.write(settings)).await
}

pub(crate) async fn save_model(places: &Places, name: &str) -> Result<()> {
    let name = Value::from(name);
    let change = |settings: &mut Object| {
        settings.insert("model".to_owned(), name);
    };
    edit(places, change).await
}

/// The providers that have a key in helve's own settings file.
pub(super) fn with_keys(places: &Places) -> Result<Vec<String>> {
    let settings = read_json(&places.settings_file(), places)?.unwrap_or_default();
    let providers = settings["providers"].as_object().into_iter().flatten();
    let with_keys = providers.filter(|(_, provider)| provider["apiKey"].is_string());
    Ok(with_keys.map(|(name, _)| name.clone()).collect())
}

pub(super) async fn remove_key(places: &Places, provider: &str) -> Result<()> {
    let name = provider.to_owned();
    let change = move |settings: &mut Object| {
        change_object(settings, "providers", |providers| {
            change_object(providers, &name, |provider| {
                provider.shift_remove("apiKey");
            });
        });
    };
    edit(places, change).await
}

/// The edit may wait for a lock, so it runs off the thread that reads keys.
async fn edit(places: &Places, change: impl FnOnce(&mut Object) + Send + 'static) -> Result<()> {
    let places = places.clone();
    let editing = move || edit_settings(&places.settings_file(), &places, change);
    Ok(tokio::task::spawn_blocking(editing).await??)
}

/// The object at `key` is made if there is none, and removed if it ends up empty.
fn change_object(parent: &mut Object, key: &str, change: impl FnOnce(&mut Object)) {
    let old = parent.get(key).and_then(Value::as_object);
    let mut object = old.cloned().unwrap_or_default();
    change(&mut object);
    if object.is_empty() {
        parent.shift_remove(key);
    } else {
        parent.insert(key.to_owned(), object.into());
    }
}
