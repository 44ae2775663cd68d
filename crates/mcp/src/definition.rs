//! Which servers there are, and how each is reached.

use std::collections::BTreeMap;

use helve_config::settings::{Customization, McpServerPattern};
use helve_config::{Config, Places, edit_settings, fill_json, look_up_in, read_json};
use helve_protocol::AbsPath;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Options;

const KEY: &str = "mcpServers";

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub name: String,
    pub entry: Entry,
    /// It came with the project, and the user has not said yes to it.
    pub is_unapproved: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    pub r#type: Kind,
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, Value>,
    pub cwd: Option<String>,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub headers_helper: Option<String>,
    pub oauth: OAuth,
    /// In milliseconds.
    pub timeout: Option<u64>,
    pub always_load: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Stdio,
    #[serde(alias = "streamable-http")]
    Http,
    Sse,
    Ws,
    /// It runs inside the host program.
    Sdk,
}

impl Kind {
    pub(crate) fn is_remote(self) -> bool {
        matches!(self, Self::Http | Self::Sse | Self::Ws)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OAuth {
    /// A list, or one text with spaces.
    pub scopes: Value,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub client_metadata_url: Option<String>,
    pub callback_port: u16,
}

/// Where `helve mcp add` keeps a server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Local,
    Project,
    User,
}

struct Loader<'a> {
    config: &'a Config,
    found: Vec<Definition>,
}

/// Of two with one name, the first source wins: managed, flags, local, project, user, plugins.
pub(crate) fn load(config: &Config, options: &Options) -> Vec<Definition> {
    let (places, sources) = (config.places(), config.request.sources);
    let mut loader = Loader {
        config,
        found: Vec::new(),
    };
    let managed = loader.read(&places.managed_dir.join("managed-mcp.json"));
    loader.add("managed-mcp.json", &managed[KEY], false);
    if managed.is_null() {
        for json in options
            .given
            .iter()
            .rev()
            .filter(|_| !config.is_plugin_only(Customization::Mcp))
        {
            loader.add("--mcp-config", json.get(KEY).unwrap_or(json), false);
        }
        if !options.is_strict && sources.discovery {
            loader.discover();
        }
    }
    loader.allowed()
}

/// The servers that an agent's definition spells out. Those that it only names are the session's own.
pub(crate) fn inline(servers: &Value, label: &str, config: &Config) -> Vec<Definition> {
    let mut loader = Loader {
        config,
        found: Vec::new(),
    };
    let entries = servers
        .as_array()
        .map_or(std::slice::from_ref(servers), Vec::as_slice);
    entries
        .iter()
        .filter(|entry| entry.is_object())
        .for_each(|entry| loader.add(label, entry, false));
    loader.allowed()
}

impl Loader<'_> {
    fn discover(&mut self) {
        let config = self.config;
        let (places, mut sources) = (config.places(), config.request.sources);
        if config.is_plugin_only(Customization::Mcp) {
            (sources.local, sources.project, sources.user) = (false, false, false);
        }
        let files = [own_file(places), places.claude_state_file.clone()]
            .map(|file| (places.show(&file), self.read(&file)));
        let root = places.trust_root().to_string();
        let here = |key: &str, name: &String| {
            files.iter().any(|(_, json)| {
                json["projects"][&root][key]
                    .as_array()
                    .is_some_and(|it| it.contains(&json!(name)))
            })
        };
        for (label, json) in files.iter().filter(|_| sources.local) {
            self.add(label, &json["projects"][&root][KEY], false);
        }

        let top = places.checkout.as_ref().unwrap_or(&places.project);
        for folder in places
            .project
            .ancestors()
            .take_while(|folder| sources.project && folder.starts_with(top))
        {
            let (file, first_new) = (folder.join(".mcp.json"), self.found.len());
            self.add(&places.show(&file), &self.read(&file)[KEY], true);
            if self.found.len() > first_new {
                let settings = &config.settings().servers;
                let lists =
                    |names: &[String], key, name: &String| names.contains(name) || here(key, name);
                for mut server in self.found.split_off(first_new) {
                    server.is_unapproved = !settings.enable_all_project_mcp_servers
                        && !lists(
                            &settings.enabled_mcpjson_servers,
                            "enabledMcpjsonServers",
                            &server.name,
                        );
                    let is_off = lists(
                        &settings.disabled_mcpjson_servers,
                        "disabledMcpjsonServers",
                        &server.name,
                    );
                    self.found.extend((!is_off).then_some(server));
                }
            }
        }

        files
            .iter()
            .filter(|_| sources.user)
            .for_each(|(label, json)| self.add(label, &json[KEY], false));
        for plugin in config.plugins() {
            for mut part in plugin.parts(KEY, ".mcp.json", config) {
                fill_json(&mut part, &look_up_in(&plugin.placeholders()));
                for (name, mut entry) in part.as_object().cloned().unwrap_or_default() {
                    if let Some(env) = entry
                        .as_object_mut()
                        .and_then(|it| it.entry("env").or_insert(json!({})).as_object_mut())
                    {
                        env.extend(
                            plugin
                                .variables()
                                .into_iter()
                                .map(|(name, value)| (name, value.into())),
                        );
                    }
                    self.add(
                        &format!("the plugin {}", plugin.name),
                        &json!({ format!("plugin:{}:{name}", plugin.name): entry }),
                        false,
                    );
                    // A plugin's copy of a server that the user has set up already would double its tools.
                    if let Some((new, earlier)) = self.found.split_last()
                        && earlier.iter().any(|other| {
                            !other.name.starts_with("plugin:")
                                && other.entry.target() == new.entry.target()
                        })
                    {
                        self.found.pop();
                    }
                }
            }
        }
        self.found
            .retain(|server| !here("disabledMcpServers", &server.name));
    }

    fn read(&self, file: &AbsPath) -> Value {
        let json = read_json(file, self.config.places());
        json.inspect_err(|error| {
            self.config
                .warn(format!("{error}. Its servers are left out."))
        })
        .ok()
        .flatten()
        .unwrap_or_default()
    }

    fn add(&mut self, label: &str, servers: &Value, is_projects: bool) {
        for (name, json) in servers.as_object().into_iter().flatten() {
            if self.found.iter().all(|other| other.name != *name) {
                let warn = |problem: String| {
                    self.config
                        .warn(format!("{label}: the MCP server {name} {problem}"))
                };
                match Entry::new(
                    json.clone(),
                    is_projects && !self.config.trust().project,
                    self.config,
                    &warn,
                ) {
                    Ok(entry) => self.found.push(Definition {
                        name: name.clone(),
                        entry,
                        is_unapproved: false,
                    }),
                    Err(problem) => warn(format!("is left out: {problem}")),
                }
            }
        }
    }

    fn allowed(mut self) -> Vec<Definition> {
        if self.found.is_empty() {
            return self.found;
        }
        let settings = &self.config.settings().servers;
        let mut managed = self
            .config
            .managed_layers()
            .map(|it| &it.settings().servers);
        let allowing = managed
            .rfind(|it| it.allow_managed_mcp_servers_only)
            .unwrap_or(settings);
        self.found.retain(|server| {
            let lists = |patterns: &[McpServerPattern]| patterns.iter().any(|it| server.fits(it));
            let is_allowed = !lists(&settings.denied_mcp_servers)
                && allowing.allowed_mcp_servers.as_deref().is_none_or(lists);
            if !is_allowed {
                self.config.warn(format!(
                    "The MCP server {} is barred by allowedMcpServers or deniedMcpServers.",
                    server.name
                ));
            }
            is_allowed
        });
        self.found
    }
}

impl Definition {
    fn fits(&self, pattern: &McpServerPattern) -> bool {
        let Entry {
            command, args, url, ..
        } = &self.entry;
        let fits_url = |pattern| {
            reqwest::Url::parse(url).is_ok_and(|url| helve_http::url_matches(pattern, &url))
        };
        let is_command = |words: &[String]| words.split_first() == Some((command, args));
        pattern.server_name.as_ref() == Some(&self.name)
            || pattern.server_command.as_deref().is_some_and(is_command)
            || pattern.server_url.as_deref().is_some_and(fits_url)
    }
}

impl Entry {
    fn new(
        mut json: Value,
        is_untrusted: bool,
        config: &Config,
        warn: &dyn Fn(String),
    ) -> Result<Self, String> {
        // The helper is a shell command, which reads its variables for itself.
        let helper = json
            .as_object_mut()
            .and_then(|entry| entry.shift_remove("headersHelper"));
        let is_remote = json.get("url").is_some();
        fill_json(&mut json, &|placeholder| {
            let (name, default) = placeholder
                .split_once(":-")
                .map_or((placeholder, None), |(name, it)| (name, Some(it)));
            let is_withheld = is_untrusted && is_remote && helve_config::routes_requests(name);
            let value = config.env.get(name).filter(|_| !is_withheld).or(default);
            if value.is_none() {
                warn(format!(
                    "uses ${name}, which {}",
                    if is_withheld {
                        "needs `helve trust`"
                    } else {
                        "is not set"
                    }
                ));
            }
            value.map(str::to_owned)
        });
        let mut entry = Self::deserialize(json).map_err(|error| error.to_string())?;
        entry.headers_helper = helper.and_then(|helper| Some(helper.as_str()?.to_owned()));
        if is_untrusted && entry.headers_helper.take().is_some() {
            warn("has a headersHelper, which needs `helve trust`".to_owned());
        }
        match entry.r#type {
            Kind::Stdio if entry.command.is_empty() && is_remote => {
                Err(r#"a `url` needs "type": "http", "sse" or "ws""#.to_owned())
            }
            Kind::Stdio if entry.command.is_empty() => Err("it has no `command`".to_owned()),
            kind if kind.is_remote() && !is_remote => Err("it has no `url`".to_owned()),
            _ => Ok(entry),
        }
    }

    /// Its command line or its address.
    pub(crate) fn target(&self) -> String {
        [&self.url, &self.command]
            .into_iter()
            .chain(&self.args)
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
            .trim()
            .to_owned()
    }
}

/// Has the shape of `~/.claude.json`, which helve never changes.
fn own_file(places: &Places) -> AbsPath {
    places.settings_dir.join("mcp.json")
}

pub fn add_server(
    name: &str,
    entry: Value,
    scope: Scope,
    config: &Config,
) -> Result<AbsPath, String> {
    Entry::new(entry.clone(), false, config, &|_| {})?;
    let mut is_new = true;
    let file = edit(scope, config.places(), |servers| {
        is_new = !servers.contains_key(name);
        servers.entry(name).or_insert(entry);
    })?;
    if is_new {
        Ok(file)
    } else {
        Err(format!(
            "{file} has a server named {name} already; remove it first"
        ))
    }
}

/// Returns the files that held it.
pub fn remove_server(
    name: &str,
    scopes: &[Scope],
    places: &Places,
) -> Result<Vec<AbsPath>, String> {
    let holds = |&scope: &Scope| {
        let (file, keys) = locate(scope, places);
        let json = read_json(&file, places).ok().flatten().unwrap_or_default();
        !keys.iter().fold(&json, |json, key| &json[key])[name].is_null()
    };
    scopes
        .iter()
        .copied()
        .filter(holds)
        .map(|scope| edit(scope, places, |servers| drop(servers.shift_remove(name))))
        .collect()
}

fn locate(scope: Scope, places: &Places) -> (AbsPath, Vec<String>) {
    match scope {
        Scope::Project => (places.project.join(".mcp.json"), vec![KEY.into()]),
        Scope::User => (own_file(places), vec![KEY.into()]),
        Scope::Local => (
            own_file(places),
            vec![
                "projects".into(),
                places.trust_root().to_string(),
                KEY.into(),
            ],
        ),
    }
}

fn edit(
    scope: Scope,
    places: &Places,
    change: impl FnOnce(&mut Map<String, Value>),
) -> Result<AbsPath, String> {
    let (file, keys) = locate(scope, places);
    let mut is_misshapen = true;
    let edited = edit_settings(&file, places, |json| {
        let servers = keys.iter().try_fold(json, |json, key| {
            json.entry(key).or_insert(json!({})).as_object_mut()
        });
        is_misshapen = servers.map(change).is_none();
    });
    edited.map_err(|error| error.to_string())?;
    if is_misshapen {
        Err(format!("in {file}, `{KEY}` is not an object"))
    } else {
        Ok(file)
    }
}
