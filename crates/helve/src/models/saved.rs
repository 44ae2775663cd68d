//! What is kept in the user's own settings: a model, and providers' keys and addresses.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use helve_config::{Config, Places, edit_settings, read_json};
use helve_provider::{ProviderSettings, Secret};
use serde_json::{Map, Value};

type Object = Map<String, Value>;

/// What the user has given for one provider.
#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub provider: String,
    pub address: Option<String>,
    pub key: Option<String>,
    /// Where the key was tried, if only a variable said so. It is saved too, so that a shell
    /// without the variable does not send the key elsewhere.
    pub tried_at: Option<String>,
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

    fn write(self, settings: &mut Object, profile: Option<&str>) {
        change_provider(settings, profile, &self.provider, |provider| {
            if let Some(address) = self.address {
                // What was meant for the old address must not go to the new one.
                provider.clear();
                provider.insert("baseUrl".to_owned(), address.into());
            }
            if let Some(address) = self.tried_at {
                provider.insert("baseUrl".to_owned(), address.into());
            }
            if let Some(key) = self.key {
                provider.insert("apiKey".to_owned(), key.into());
            }
        });
    }
}

/// It goes in the profile, if that has a set-up of its own for the provider.
pub(crate) async fn save_entry(config: &Config, entry: Entry) -> Result<()> {
    let places = config.places();
    let profile = config.profile_of(&entry.provider).map(str::to_owned);
    // The file is made private first. An address can hold a password too.
    edit(places, |_| {}).await?;
    fs_err::set_permissions(places.settings_file(), Permissions::from_mode(0o600))?;
    edit(places, move |settings| {
        entry.write(settings, profile.as_deref())
    })
    .await
}

pub(crate) async fn save_model(places: &Places, name: &str) -> Result<()> {
    let name = Value::from(name);
    let change = |settings: &mut Object| {
        settings.insert("model".to_owned(), name);
    };
    edit(places, change).await
}

/// The providers whose key in force is in helve's own settings file.
pub(super) fn with_keys(config: &Config) -> Result<Vec<String>> {
    let places = config.places();
    let settings = read_json(&places.settings_file(), places)?.unwrap_or_default();
    let has_key = |name: &&String| {
        let holder = match config.profile_of(name) {
            Some(profile) => &settings["profiles"][profile],
            None => &settings,
        };
        holder["providers"][name.as_str()]["apiKey"].is_string()
    };
    // A key may have been saved since `config` was read.
    let latest = config.reload(&[])?;
    let names = latest.settings().models.providers.keys();
    Ok(names.filter(has_key).cloned().collect())
}

pub(super) async fn remove_key(config: &Config, provider: &str) -> Result<()> {
    let name = provider.to_owned();
    let profile = config.profile_of(provider).map(str::to_owned);
    let change = move |settings: &mut Object| {
        change_provider(settings, profile.as_deref(), &name, |provider| {
            provider.shift_remove("apiKey");
        });
    };
    edit(config.places(), change).await
}

fn change_provider(
    settings: &mut Object,
    profile: Option<&str>,
    name: &str,
    change: impl FnOnce(&mut Object),
) {
    let change_in = |holder: &mut Object| {
        change_object(holder, "providers", |providers| {
            change_object(providers, name, change)
        });
    };
    let Some(profile) = profile else {
        return change_in(settings);
    };
    change_object(settings, "profiles", |profiles| {
        change_object(profiles, profile, change_in);
        // Even an empty one must stay, or `--profile` would no longer find it.
        profiles
            .entry(profile)
            .or_insert_with(|| Object::new().into());
    });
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
