//! Loading a session's settings, and loading them again when a file changes.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use helve_protocol::{AbsPath, Env};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json::{MAX_SETTINGS_MEBIBYTES, read_if_present};
use crate::layer::{self, Source};
use crate::request::SettingsFile;
use crate::restrict::restrict;
use crate::{ConfigError, ConfigRequest, FlagSettings, Layer, Places, Plugin, Scope, Settings};
use crate::{Trust, lenient, profile, spelling, trust};

/// More wrong values than this in one file are counted, and not named.
const MAX_NAMED_PROBLEMS: usize = 20;

/// A session's settings, as the files stood when it was loaded.
#[derive(Debug)]
pub struct Config {
    pub request: ConfigRequest,
    /// The launch environment with the settings' `env` on top.
    pub env: Env,
    settings: Arc<Settings>,
    /// Lowest precedence first.
    layers: Vec<Layer>,
    /// Every file that was looked for.
    watched: Vec<WatchedFile>,
    trust: OnceLock<Trust>,
    plugins: OnceLock<Vec<Arc<Plugin>>>,
    warnings: Mutex<Warnings>,
}

#[derive(Debug)]
struct WatchedFile {
    scope: Scope,
    path: AbsPath,
    stamp: Stamp,
}

/// A file's time of change and its length, if it exists.
type Stamp = Option<(SystemTime, u64)>;

#[derive(Debug, Default)]
struct Warnings {
    pending: Vec<String>,
    given: HashSet<String>,
}

/// What a load in mid-session falls back on.
#[derive(Clone, Copy)]
struct Earlier<'a> {
    config: &'a Config,
    /// Files whose changes are not to be taken.
    frozen: &'a [AbsPath],
}

impl Config {
    /// A broken file is reported and left out, unless a guard may be lost with it: then the run
    /// must not start. That is always so for flags and managed settings.
    pub fn load(request: ConfigRequest) -> Result<Self, ConfigError> {
        let mut config = Self::read_all(request, None)?;
        for (name, value) in &config.settings.clone().env {
            let value = value.to_string();
            if value.contains('\0') {
                config.warn(format!("`env.{name}` is ignored: it holds a NUL"));
            } else {
                config.env.set(name, value);
            }
        }
        Ok(config)
    }

    /// Loads the files again. A file that has broken since keeps the settings it had, so that a
    /// half-saved edit never drops a deny rule. So does each file in `frozen`.
    pub fn reload(&self, frozen: &[AbsPath]) -> Result<Self, ConfigError> {
        let earlier = Earlier {
            config: self,
            frozen,
        };
        Self::read_all(self.request.clone(), Some(earlier))
    }

    /// The settings in force: those of all layers, added up.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn places(&self) -> &Places {
        &self.request.places
    }

    /// Lowest precedence first.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    pub fn plugins(&self) -> &[Arc<Plugin>] {
        self.plugins.get_or_init(|| Plugin::load_all(self))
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

    /// Reads JSON from outside the settings files, such as a plugin's hooks, as leniently as
    /// settings are read. What is left out is reported under `label`.
    pub fn read<T: DeserializeOwned + JsonSchema>(
        &self,
        mut json: Value,
        label: &str,
    ) -> Option<T> {
        let mut wrong_values = Vec::new();
        let schema: LazyLock<Value> = LazyLock::new(lenient::schema_of::<T>);
        let read = lenient::read(&mut json, &schema, &mut wrong_values);
        let warnings = wrong_values.iter().map(|wrong| format!("{label}: {wrong}"));
        self.warn_of_all(warnings.collect(), label);
        read.inspect_err(|error| self.warn(format!("{label} is ignored: {error}")))
            .ok()
    }

    /// The settings files that helve would read, whether or not they exist.
    pub fn files(&self) -> impl Iterator<Item = &AbsPath> {
        self.watched.iter().map(|file| &file.path)
    }

    pub fn changed_files(&self) -> Vec<(Scope, AbsPath)> {
        self.watched
            .iter()
            .filter(|file| stamp(&file.path) != file.stamp)
            .map(|file| (file.scope, file.path.clone()))
            .collect()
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

    fn warn_of_all(&self, warnings: Vec<String>, label: &str) {
        let unnamed = warnings.len().saturating_sub(MAX_NAMED_PROBLEMS);
        for warning in warnings.into_iter().take(MAX_NAMED_PROBLEMS) {
            self.warn(warning);
        }
        if unnamed > 0 {
            self.warn(format!("{label}: {unnamed} more values are wrong"));
        }
    }

    fn warnings(&self) -> MutexGuard<'_, Warnings> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_all(request: ConfigRequest, earlier: Option<Earlier<'_>>) -> Result<Self, ConfigError> {
        let mut config = Self {
            env: request.launch_env.clone(),
            request,
            settings: Arc::default(),
            layers: Vec::new(),
            watched: Vec::new(),
            trust: OnceLock::new(),
            plugins: OnceLock::new(),
            warnings: Mutex::default(),
        };
        if let Some(earlier) = earlier {
            config.env = earlier.config.env.clone();
            config.warnings().given = earlier.config.warnings().given.clone();
        }
        for file in config.request.user_and_project_files() {
            config.add_file(file, earlier)?;
        }
        for flag in config.request.flags.clone() {
            config.add_flag(flag, earlier)?;
        }
        for file in config.request.managed_files() {
            config.add_file(file, earlier)?;
        }
        config.restrict_project()?;
        config.settings = layer::combine(&config.layers)?;
        Ok(config)
    }

    fn restrict_project(&mut self) -> Result<(), ConfigError> {
        let is_in_project = |layer: &mut Layer| layer.scope.is_in_project();
        let mut in_project: Vec<Layer> = self.layers.extract_if(.., is_in_project).collect();
        for layer in &mut in_project {
            restrict(layer, self)?;
        }
        self.layers.append(&mut in_project);
        self.layers.sort_by_key(|layer| layer.scope);
        Ok(())
    }

    fn add_flag(
        &mut self,
        flag: FlagSettings,
        earlier: Option<Earlier<'_>>,
    ) -> Result<(), ConfigError> {
        let project = self.places().project.clone();
        let (label, text) = match flag {
            FlagSettings::Profile(name) => {
                for (layer, warnings) in profile::layers(&name, &self.layers)? {
                    self.push_layer(layer, warnings);
                }
                return Ok(());
            }
            FlagSettings::Implied { flag, json } => (flag, json.to_string()),
            FlagSettings::Given(text) if text.trim_start().starts_with('{') => ("--settings", text),
            FlagSettings::Given(typed) => {
                let path = project.join_typed(&typed, &self.places().home);
                if !path.exists() {
                    let advice = "there is no such file; --settings takes a path or JSON";
                    return Err(ConfigError::Unreadable {
                        label: typed,
                        cause: std::io::Error::other(advice),
                    });
                }
                let file = SettingsFile {
                    scope: Scope::Flag,
                    anchor: path.parent().unwrap_or(project),
                    path,
                };
                return self.add_file(file, earlier);
            }
        };
        let source = Source {
            scope: Scope::Flag,
            label: label.to_owned(),
            file: None,
            anchor: project,
        };
        self.add_layer(source, &text)
    }

    fn add_file(
        &mut self,
        file: SettingsFile,
        earlier: Option<Earlier<'_>>,
    ) -> Result<(), ConfigError> {
        let SettingsFile {
            scope,
            path,
            anchor,
        } = file;
        self.watched.push(WatchedFile {
            scope,
            path: path.clone(),
            stamp: stamp(&path),
        });
        if let Some(earlier) = earlier
            && earlier.frozen.contains(&path)
        {
            tracing::debug!(file = %path, "settings not read again: their change was blocked");
            self.layers.extend(earlier.layer_of(&path));
            return Ok(());
        }

        let label = self.places().show(&path);
        let (error, may_lose_a_guard) = match read_if_present(&path, &label, MAX_SETTINGS_MEBIBYTES)
        {
            Ok(None) => {
                tracing::debug!(file = %path, "settings skipped: there is no such file");
                return Ok(());
            }
            Ok(Some(text)) => {
                let source = Source {
                    scope,
                    label,
                    file: Some(path.clone()),
                    anchor,
                };
                match self.add_layer(source, &text) {
                    Ok(()) => return Ok(()),
                    Err(error @ ConfigError::WrongGuard { .. }) => (error, true),
                    Err(error) => (error, spelling::speaks_of_a_guard(&text)),
                }
            }
            Err(error) => (error, false),
        };
        tracing::warn!(file = %path, %error, "settings skipped");

        if matches!(scope, Scope::Flag | Scope::Managed) {
            return Err(error);
        }
        match earlier.map(|earlier| earlier.layer_of(&path)) {
            None if may_lose_a_guard => return Err(ConfigError::GuardAtStake(Box::new(error))),
            Some(Some(layer)) => {
                self.warn(format!(
                    "{error}. Its earlier settings hold until it is fixed."
                ));
                self.layers.push(layer);
            }
            None | Some(None) => self.warn(format!(
                "{error}. None of its settings or rules apply until it is fixed."
            )),
        }
        Ok(())
    }

    fn add_layer(&mut self, source: Source, text: &str) -> Result<(), ConfigError> {
        let (layer, warnings) = Layer::parse(source, text)?;
        self.push_layer(layer, warnings);
        Ok(())
    }

    fn push_layer(&mut self, layer: Layer, warnings: Vec<String>) {
        tracing::debug!(source = layer.label, scope = ?layer.scope, "settings read");
        self.warn_of_all(warnings, &layer.label);
        self.layers.push(layer);
    }
}

impl Earlier<'_> {
    fn layer_of(self, file: &AbsPath) -> Option<Layer> {
        let mut layers = self.config.layers.iter();
        layers
            .find(|layer| layer.file.as_ref() == Some(file))
            .cloned()
    }
}

fn stamp(file: &AbsPath) -> Stamp {
    let metadata = file.metadata().ok()?;
    Some((metadata.modified().ok()?, metadata.len()))
}
