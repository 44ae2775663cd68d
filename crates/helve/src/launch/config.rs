//! The settings that a session's flags and files add up to.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use helve_config::{Config, ConfigRequest, FlagSettings, Sources};
use helve_mcp::Mcp;
use helve_policy::split_rules;
use helve_protocol::AbsPath;
use serde_json::{Map, Value, json};

use super::Launcher;

impl Launcher {
    /// Reads the files afresh.
    pub fn config(&self) -> Result<Arc<Config>> {
        let flags = &self.options.flags;
        let agents = self.objects("--agents", &flags.agents)?;
        let config = Config::load(ConfigRequest {
            places: self.places.clone(),
            launch_env: self.env.clone(),
            sources: self.sources()?,
            flags: self.flag_settings(),
            added_dirs: self.folders("--add-dir", &flags.add_dir)?,
            plugin_dirs: self.folders("--plugin-dir", &flags.plugin_dir)?,
            agents: agents.into_iter().flatten().collect(),
            trusted_for_now: self.options.trusted_for_now,
        })?;
        helve_engine::add_known_keys(&config, &self.secrets);
        Ok(Arc::new(config))
    }

    pub(super) fn mcp(&self) -> Result<Arc<Mcp>> {
        let flags = &self.options.flags;
        let given = self.objects("--mcp-config", &flags.mcp_config)?;
        Ok(Mcp::new(helve_mcp::Options {
            given: given.into_iter().map(Value::from).collect(),
            is_strict: flags.strict_mcp_config,
            ..self.servers.clone()
        }))
    }

    /// From the lowest rank to the highest.
    fn flag_settings(&self) -> Vec<FlagSettings> {
        let flags = &self.options.flags;
        let mut settings = Vec::from_iter(flags.profile.clone().map(FlagSettings::Profile));
        settings.extend(flags.settings.iter().cloned().map(FlagSettings::Given));
        let lists = [
            ("--allowedTools", "allow", rules(&flags.allowed_tools)),
            ("--disallowedTools", "deny", rules(&flags.disallowed_tools)),
            ("--add-dir", "additionalDirectories", flags.add_dir.clone()),
        ];
        for (flag, key, list) in lists {
            if !list.is_empty() {
                let json = json!({ "permissions": { key: list } });
                settings.push(FlagSettings::Implied { flag, json });
            }
        }
        if let Some(tokens) = flags.autocompact {
            let json = json!({ "autoCompactWindow": tokens });
            settings.push(FlagSettings::Implied {
                flag: "--autocompact",
                json,
            });
        }
        settings
    }

    fn folders(&self, flag: &str, typed: &[String]) -> Result<Vec<AbsPath>> {
        let folders: Vec<_> = typed.iter().map(|folder| self.locate(folder)).collect();
        if let Some(missing) = folders.iter().find(|folder| !folder.is_dir()) {
            bail!("{flag}: {missing} is not a directory");
        }
        Ok(folders)
    }

    /// The values of a flag that takes JSON, or a file that holds it.
    fn objects(&self, flag: &str, values: &[String]) -> Result<Vec<Map<String, Value>>> {
        let parse = |given: &String| {
            let (text, label) = if is_json(given) {
                (given.clone(), flag)
            } else {
                (self.read(given.as_ref())?, given.as_str())
            };
            serde_json::from_str(&text).with_context(|| format!("{label} is not a JSON object"))
        };
        values.iter().map(parse).collect()
    }

    fn sources(&self) -> Result<Sources> {
        let flags = &self.options.flags;
        let discovery = !flags.bare && !flags.safe_mode;
        let Some(list) = &flags.setting_sources else {
            return Ok(Sources {
                discovery,
                ..Sources::default()
            });
        };
        let mut sources = Sources {
            user: false,
            project: false,
            local: false,
            discovery,
        };
        for name in list.split(',').map(str::trim) {
            match name {
                "" => {}
                "user" => sources.user = true,
                "project" => sources.project = true,
                "local" => sources.local = true,
                _ => bail!(
                    "--setting-sources: there is no source `{name}`; use user, project or local"
                ),
            }
        }
        Ok(sources)
    }
}

/// Whether a flag's value is JSON itself, and not the name of a file.
pub(super) fn is_json(given: &str) -> bool {
    given.trim_start().starts_with('{')
}

/// Each of a flag's values may hold several.
pub(super) fn rules(values: &[String]) -> Vec<String> {
    values.iter().flat_map(|value| split_rules(value)).collect()
}
