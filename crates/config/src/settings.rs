use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::SystemTime;

use helve_protocol::{AbsPath, Env};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::layer::{merge, parse_object, read_object};
use crate::{ConfigError, Layer, Places, Plugin, Scope, Trust, lenient, trust};

/// A session's settings, as the files stood when it was loaded.
#[derive(Debug)]
pub struct Config {
    pub request: ConfigRequest,
    /// The launch environment with the settings' `env` on top.
    pub env: Env,
    /// Lowest precedence first.
    layers: Vec<Layer>,
    /// Every file that was looked for.
    watched: Vec<(Scope, AbsPath, Stamp)>,
    broken: Vec<AbsPath>,
    trust: OnceLock<Trust>,
    plugins: OnceLock<Vec<Arc<Plugin>>>,
    warnings: Mutex<Warnings>,
}

#[derive(Clone, Debug)]
pub struct ConfigRequest {
    pub places: Places,
    pub launch_env: Env,
    pub sources: Sources,
    pub flags: Vec<FlagSettings>,
    /// The folders of `--add-dir`, which also bring their skills and agents.
    pub added_dirs: Vec<AbsPath>,
    pub plugin_dirs: Vec<AbsPath>,
    /// The definitions of `--agents`, by name.
    pub agents: serde_json::Map<String, Value>,
    /// The user has trusted the project for this session alone.
    pub trusted_for_now: bool,
}

/// Which of the user's and the project's files load. Managed settings and flags always do.
#[derive(Clone, Copy, Debug)]
pub struct Sources {
    pub user: bool,
    pub project: bool,
    pub local: bool,
    /// Whether instruction files and hooks are looked for.
    pub discovery: bool,
}

#[derive(Clone, Debug)]
pub enum FlagSettings {
    /// The value of `--profile`: a name under `profiles` in the user's own settings.
    Profile(String),
    /// The value of `--settings`: JSON, or a file's path.
    Given(String),
    /// Another flag, as the settings that it stands for.
    Implied { flag: &'static str, json: Value },
}

type Stamp = Option<(SystemTime, u64)>;

#[derive(Debug, Default)]
struct Warnings {
    pending: Vec<String>,
    given: HashSet<String>,
}

impl ConfigRequest {
    /// What a launch with no flags asks for.
    pub fn new(places: Places, launch_env: Env) -> Self {
        Self {
            places,
            launch_env,
            sources: Sources::default(),
            flags: Vec::new(),
            added_dirs: Vec::new(),
            plugin_dirs: Vec::new(),
            agents: serde_json::Map::new(),
            trusted_for_now: false,
        }
    }
}

impl Default for Sources {
    fn default() -> Self {
        Self {
            user: true,
            project: true,
            local: true,
            discovery: true,
        }
    }
}

impl Config {
    /// A broken file is reported and left out, except that flags and managed settings are guard
    /// rails which a run must not start without.
    pub fn load(request: ConfigRequest) -> Result<Self, ConfigError> {
        let mut config = Self {
            env: request.launch_env.clone(),
            request: request.clone(),
            layers: Vec::new(),
            watched: Vec::new(),
            broken: Vec::new(),
            trust: OnceLock::new(),
            plugins: OnceLock::new(),
            warnings: Mutex::default(),
        };
        for (scope, file, anchor) in user_and_project_files(&request) {
            if let Err(error) = config.add_file(scope, &file, anchor) {
                config.warn(format!(
                    "{error}. None of its settings or rules apply until it is fixed."
                ));
                config.broken.push(file);
            }
        }
        for flag in &request.flags {
            config.add_flag(flag)?;
        }
        for file in managed_files(&request.places) {
            config.add_file(Scope::Managed, &file, request.places.project.clone())?;
        }
        let mut layers = std::mem::take(&mut config.layers);
        for layer in layers
            .iter_mut()
            .filter(|layer| layer.scope.is_in_project())
        {
            trust::restrict(layer, &config);
        }
        config.layers = layers;
        for (name, value) in config.section::<EnvSettings>().env {
            config.env.set(name, value.0);
        }
        Ok(config)
    }

    pub fn places(&self) -> &Places {
        &self.request.places
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn plugins(&self) -> &[Arc<Plugin>] {
        self.plugins.get_or_init(|| Plugin::load_all(self))
    }

    /// A top-level setting, from the highest layer that has it.
    pub fn value(&self, key: &str) -> &Value {
        self.layers
            .iter()
            .rev()
            .find_map(|layer| layer.json.get(key))
            .unwrap_or(&Value::Null)
    }

    pub fn trust(&self) -> Trust {
        *self.trust.get_or_init(|| {
            let stored = trust::look_up(self.places());
            Trust {
                project: stored.project || self.request.trusted_for_now,
                ..stored
            }
        })
    }

    /// The keys that `T` names, merged over all layers. Each crate declares the settings it reads.
    pub fn section<T: DeserializeOwned + Default>(&self) -> T {
        let mut merged = serde_json::Map::new().into();
        for layer in &self.layers {
            let mut json = layer.json.clone();
            lenient::read::<T>(&mut json, |problem| {
                self.warn(format!("{}: {problem}", layer.label))
            });
            let replaces = ["fallbackModel"]
                .into_iter()
                .chain((layer.scope == Scope::Managed).then_some("availableModels"));
            for key in replaces.filter(|key| json.get(key).is_some()) {
                Value::as_object_mut(&mut merged).map(|merged| merged.shift_remove(key));
            }
            merge(&mut merged, json);
        }
        lenient::read(&mut merged, |problem| {
            self.warn(format!("settings: {problem}"))
        })
    }

    /// The keys that `T` names, from one layer.
    pub fn section_of<T: DeserializeOwned + Default>(&self, layer: &Layer) -> T {
        lenient::read(&mut layer.json.clone(), |problem| {
            self.warn(format!("{}: {problem}", layer.label))
        })
    }

    /// The settings files that helve would read, whether or not they exist.
    pub fn files(&self) -> impl Iterator<Item = &AbsPath> {
        self.watched.iter().map(|(_, file, _)| file)
    }

    pub fn changed_files(&self) -> Vec<(Scope, AbsPath)> {
        let changed = self
            .watched
            .iter()
            .filter(|(_, file, then)| stamp(file) != *then);
        changed
            .map(|(scope, file, _)| (*scope, file.clone()))
            .collect()
    }

    /// Loads the files again. A file that has broken since keeps the settings it had, so that a
    /// half-saved edit never drops a deny rule. So does each file in `frozen`.
    pub fn reload(&self, frozen: &[AbsPath]) -> Result<Self, ConfigError> {
        let mut new = Self::load(self.request.clone())?;
        let kept: Vec<AbsPath> = new.broken.iter().chain(frozen).cloned().collect();
        let is_kept = |layer: &Layer| layer.file.as_ref().is_some_and(|file| kept.contains(file));
        new.layers.retain(|layer| !is_kept(layer));
        new.layers
            .extend(self.layers.iter().filter(|layer| is_kept(layer)).cloned());
        let position = |layer: &Layer| {
            new.watched
                .iter()
                .position(|(_, file, _)| Some(file) == layer.file.as_ref())
        };
        new.layers.sort_by_key(|layer| {
            (
                layer.scope,
                position(layer).filter(|_| layer.scope != Scope::Flag),
            )
        });
        new.env = self.env.clone();
        let mut warnings = new.warnings();
        warnings
            .pending
            .retain(|warning| !self.warnings().given.contains(warning));
        warnings.given.extend(self.warnings().given.iter().cloned());
        drop(warnings);
        Ok(new)
    }

    /// Queues a warning for the user, unless it has been given before.
    pub fn warn(&self, warning: String) {
        let mut warnings = self.warnings();
        if warnings.given.insert(warning.clone()) {
            warnings.pending.push(warning);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings().pending)
    }

    fn warnings(&self) -> std::sync::MutexGuard<'_, Warnings> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns whether the file exists.
    fn add_file(
        &mut self,
        scope: Scope,
        file: &AbsPath,
        anchor: AbsPath,
    ) -> Result<bool, ConfigError> {
        self.watched.push((scope, file.clone(), stamp(file)));
        let label = self.places().show(file);
        let Some(json) = read_object(file, &label)? else {
            return Ok(false);
        };
        self.layers.push(Layer {
            scope,
            label,
            file: Some(file.clone()),
            anchor,
            json: json.into(),
        });
        Ok(true)
    }

    fn add_flag(&mut self, flag: &FlagSettings) -> Result<(), ConfigError> {
        let project = self.places().project.clone();
        let (label, json) = match flag {
            FlagSettings::Profile(name) => {
                let layers = crate::profile::layers(name, &self.layers)?;
                self.layers.extend(layers);
                return Ok(());
            }
            FlagSettings::Implied { flag, json } => (*flag, json.clone()),
            FlagSettings::Given(text) if text.trim_start().starts_with('{') => (
                "--settings",
                parse_object(text, "the value of --settings")?.into(),
            ),
            FlagSettings::Given(path) => {
                let file = project.join_typed(path, &self.places().home);
                if self.add_file(Scope::Flag, &file, file.parent().unwrap_or(project))? {
                    return Ok(());
                }
                let cause =
                    std::io::Error::other("there is no such file; --settings takes a path or JSON");
                return Err(ConfigError::Unreadable {
                    label: path.clone(),
                    cause,
                });
            }
        };
        self.layers.push(Layer {
            scope: Scope::Flag,
            label: label.to_owned(),
            file: None,
            anchor: project,
            json,
        });
        Ok(())
    }
}

/// Each with its scope and the anchor of its `/path` rules, lowest precedence first.
fn user_and_project_files(request: &ConfigRequest) -> Vec<(Scope, AbsPath, AbsPath)> {
    let ConfigRequest {
        places, sources, ..
    } = request;
    let project = &places.project;
    let mut seen = HashSet::new();
    [
        (
            sources.user,
            Scope::User,
            places.claude_dir.join("settings.json"),
            &places.claude_dir,
        ),
        (
            sources.user,
            Scope::User,
            places.settings_file(),
            &places.settings_dir,
        ),
        (
            sources.project,
            Scope::Project,
            project.join(".claude/settings.json"),
            project,
        ),
        (
            sources.local,
            Scope::Local,
            project.join(".claude/settings.local.json"),
            project,
        ),
        (
            sources.local,
            Scope::Local,
            places.local_settings_file(),
            project,
        ),
    ]
    .into_iter()
    .filter(|(wanted, _, file, _)| seen.insert(file.clone()) && *wanted)
    .map(|(_, scope, file, anchor)| (scope, file, anchor.clone()))
    .collect()
}

fn managed_files(places: &Places) -> Vec<AbsPath> {
    let folder = places.managed_dir.join("managed-settings.d");
    let mut files: Vec<AbsPath> = (folder.read_dir().into_iter().flatten().flatten())
        .map(|entry| entry.file_name())
        .filter(|name| {
            name.to_str()
                .is_some_and(|name| name.ends_with(".json") && !name.starts_with('.'))
        })
        .map(|name| folder.join(name))
        .collect();
    files.sort();
    files.insert(0, places.managed_dir.join("managed-settings.json"));
    files
}

fn stamp(file: &AbsPath) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EnvSettings {
    env: BTreeMap<String, EnvValue>,
}

/// People write numbers and booleans here as often as strings.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct EnvValue(String);

impl TryFrom<Value> for EnvValue {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) if !text.contains('\0') => Ok(Self(text)),
            Value::Number(_) | Value::Bool(_) => Ok(Self(value.to_string())),
            _ => Err("expected a string"),
        }
    }
}
