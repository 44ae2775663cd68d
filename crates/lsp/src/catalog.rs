//! Which server handles a file: one from settings, else a plugin's, else a well-known one on the PATH.

use std::collections::BTreeMap;
use std::time::Duration;

use helve_config::{Config, fill_json, look_up_in};
use helve_process::find_program;
use helve_protocol::{AbsPath, Env};
use serde::Deserialize;
use serde_json::{Value, json};

/// One entry of `.lsp.json`, or of the `lspServers` setting.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    #[serde(skip)]
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    extension_to_language: BTreeMap<String, String>,
    pub initialization_options: Value,
    pub settings: Value,
    workspace_folder: Option<String>,
    startup_timeout: Option<u64>,
    shutdown_timeout: Option<u64>,
    request_timeout: Option<u64>,
    diagnostics_timeout: Option<u64>,
    restart_on_crash: Option<bool>,
    max_restarts: Option<u32>,
    diagnostics: Option<bool>,
}

struct Known {
    name: &'static str,
    /// Command lines, the preferred one first.
    commands: &'static [&'static str],
    /// `extension:language` pairs.
    languages: &'static str,
    /// A file that marks the top of a project, for a server that does not look below its root for one.
    marker: Option<&'static str>,
    install: &'static str,
}

const KNOWN: &[Known] = &[
    Known {
        name: "rust",
        commands: &["rust-analyzer"],
        languages: "rs:rust",
        marker: Some("Cargo.toml"),
        install: "rustup component add rust-analyzer rust-src",
    },
    Known {
        name: "python",
        commands: &[
            "pyright-langserver --stdio",
            "basedpyright-langserver --stdio",
            "ty server",
            "pylsp",
        ],
        languages: "py:python pyi:python",
        marker: None,
        install: "npm install -g pyright",
    },
    Known {
        name: "typescript",
        commands: &["typescript-language-server --stdio"],
        languages: "ts:typescript mts:typescript cts:typescript tsx:typescriptreact js:javascript \
            mjs:javascript cjs:javascript jsx:javascriptreact",
        marker: None,
        install: "npm install -g typescript-language-server typescript@5",
    },
    Known {
        name: "go",
        commands: &["gopls"],
        languages: "go:go",
        marker: None,
        install: "go install golang.org/x/tools/gopls@latest",
    },
    Known {
        name: "c",
        commands: &["clangd"],
        languages: "c:c h:c cc:cpp cpp:cpp cxx:cpp hh:cpp hpp:cpp hxx:cpp",
        marker: None,
        install: "apt install clangd, or brew install llvm",
    },
];

/// The server for `path`, or why there is none.
pub(crate) fn choose(path: &AbsPath, config: &Config, env: &Env) -> Result<Spec, String> {
    let extension = extension(path);
    let mut entries = declared(config);
    let off: Vec<_> = entries
        .extract_if(.., |(_, entry)| *entry == false)
        .map(|(name, _)| name)
        .collect();
    let handles = |entry: &Value| {
        let mut keys = entry["extensionToLanguage"]
            .as_object()
            .into_iter()
            .flatten();
        keys.any(|(key, _)| is_extension(key, &extension))
    };
    if let Some((name, entry)) = entries
        .into_iter()
        .find(|(name, entry)| handles(entry) && !off.contains(name))
    {
        let spec = Spec::deserialize(entry)
            .map_err(|error| format!("The language server {name} is set up wrongly: {error}."))?;
        return Ok(Spec { name, ..spec });
    }

    let known = Known::of(path).filter(|known| !off.iter().any(|name| name == known.name)).ok_or_else(|| {
        format!("No language server is set up for .{extension} files. The user can add one under `lspServers` in settings, or with a plugin.")
    })?;
    let is_installed = |line: &&&str| {
        line.split(' ')
            .next()
            .is_some_and(|name| find_program(name, env).is_some())
    };
    let line = known.commands.iter().find(is_installed);
    let line = line.ok_or_else(|| {
        format!(
            "No language server for .{extension} files is on the PATH.{}",
            install_hint(path)
        )
    })?;
    if !config.trust().project {
        return Err(
            "A language server can run a project's code, so it starts only in a trusted folder. The user \
                    can trust this one with `helve trust`."
                .to_owned(),
        );
    }
    if config
        .layers()
        .iter()
        .rev()
        .find_map(|layer| layer.json["sandbox"]["enabled"].as_bool())
        == Some(true)
    {
        return Err(
            "A language server would run the project's code outside the sandbox, so none starts by itself. \
                    The user can name one under `lspServers` in settings."
                .to_owned(),
        );
    }
    Ok(known.spec(line))
}

pub(crate) fn install_hint(path: &AbsPath) -> String {
    Known::of(path)
        .map(|known| format!(" One can be installed with: {}", known.install))
        .unwrap_or_default()
}

/// Highest precedence first. An entry of `false` turns off the server of that name.
fn declared(config: &Config) -> Vec<(String, Value)> {
    let named = |servers: Value| match servers {
        Value::Object(servers) => servers,
        _ => Default::default(),
    };
    let layers = config
        .layers()
        .iter()
        .rev()
        .filter(|layer| layer.json["lspServers"].is_object());
    let layers = layers.filter(|layer| !layer.scope.is_in_project() || config.trust().project);
    let mut entries: Vec<_> = layers
        .flat_map(|layer| named(layer.json["lspServers"].clone()))
        .collect();
    for plugin in config.plugins() {
        for mut part in plugin.parts("lspServers", ".lsp.json", config) {
            fill_json(&mut part, &look_up_in(&plugin.placeholders()));
            entries.extend(named(part));
        }
    }
    entries
}

impl Known {
    fn of(path: &AbsPath) -> Option<&'static Self> {
        let extension = extension(path);
        KNOWN
            .iter()
            .find(|known| known.languages().any(|(known, _)| known == extension))
    }

    fn languages(&self) -> impl Iterator<Item = (&str, &str)> {
        self.languages
            .split_whitespace()
            .filter_map(|pair| pair.split_once(':'))
    }

    fn spec(&self, line: &str) -> Spec {
        let mut words = line.split(' ').map(str::to_owned);
        // Its own target folder keeps its checks from blocking the model's builds.
        let rust = json!({ "cargo": { "targetDir": true }, "workspace": { "symbol": { "search": { "kind": "all_symbols" } } } });
        Spec {
            name: self.name.to_owned(),
            command: words.next().unwrap_or_default(),
            args: words.collect(),
            extension_to_language: self
                .languages()
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            initialization_options: if self.name == "rust" {
                rust
            } else {
                Value::Null
            },
            ..Spec::default()
        }
    }
}

impl Spec {
    pub(crate) fn language(&self, path: &std::path::Path) -> Option<&str> {
        let extension = extension(path);
        self.extension_to_language
            .iter()
            .find(|(key, _)| is_extension(key, &extension))
            .map(|(_, id)| id.as_str())
    }

    /// The folder that the server is given, for a file of `project`.
    pub(crate) fn root(&self, path: &AbsPath, project: &AbsPath) -> AbsPath {
        if let Some(folder) = &self.workspace_folder {
            return project.join(folder);
        }
        let marker = Known::of(path).and_then(|known| known.marker);
        let folders = path
            .ancestors()
            .take_while(|folder| folder.starts_with(project));
        let marked =
            folders.filter(|folder| marker.is_some_and(|marker| folder.join(marker).is_file()));
        marked.last().unwrap_or_else(|| project.clone())
    }

    pub(crate) fn gives_diagnostics(&self) -> bool {
        self.diagnostics != Some(false)
    }

    pub(crate) fn restarts(&self) -> u32 {
        if self.restart_on_crash == Some(false) {
            0
        } else {
            self.max_restarts.unwrap_or(3)
        }
    }

    pub(crate) fn startup_limit(&self) -> Duration {
        Duration::from_millis(self.startup_timeout.unwrap_or(30_000))
    }

    pub(crate) fn shutdown_limit(&self) -> Duration {
        Duration::from_millis(self.shutdown_timeout.unwrap_or(200))
    }

    /// For indexing to end, and then again for the answer.
    pub(crate) fn request_limit(&self) -> Duration {
        Duration::from_millis(self.request_timeout.unwrap_or(60_000))
    }

    /// The longest that an edit is held up.
    pub(crate) fn diagnostics_limit(&self) -> Duration {
        Duration::from_millis(self.diagnostics_timeout.unwrap_or(2000))
    }
}

fn extension(path: &std::path::Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

fn is_extension(key: &str, extension: &str) -> bool {
    key.trim_start_matches('.').eq_ignore_ascii_case(extension)
}
