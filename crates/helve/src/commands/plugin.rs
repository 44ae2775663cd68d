//! `helve plugin`. Plugins are copied into helve's state folder, each under its name.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use helve::launch::Launcher;
use helve_config::plugin::{
    MANIFEST, MARKETPLACE, check_name, known_marketplace, marketplace_entry,
};
use helve_config::{Config, read_json};
use helve_process::Git;
use helve_protocol::AbsPath;
use serde_json::{Value, json};

use super::{say, warn};

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Install or update a plugin
    Install {
        /// A folder, a git address, or NAME@MARKETPLACE. A marketplace is a folder, a git address,
        /// GitHub's OWNER/REPO, or the name of one that Claude Code or your settings know
        source: String,
    },
    /// List the plugins that load here
    List,
    /// Remove a plugin that helve installed
    #[command(alias = "uninstall")]
    Remove { name: String },
}

pub(super) fn run(action: Action, launcher: &Launcher) -> Result<u8> {
    let (config, home) = (launcher.config()?, launcher.places.plugins_dir());
    match action {
        Action::Install { source } => {
            if let Some(key) = managed_restriction(&config) {
                bail!(
                    "your organisation limits where plugins come from ({key}), so helve installs none"
                );
            }
            helve_files::create_private_dir(&home)?;
            let staging = tempfile::Builder::new()
                .prefix(".install-")
                .tempdir_in(&home)?;
            let installer = Installer {
                launcher,
                config: &config,
                staging: home.join(staging.path()),
            };
            say(&format!("Installed {}.", installer.install(&source)?))?;
        }
        Action::List => {
            for plugin in config.plugins() {
                let version = plugin.manifest["version"].as_str().unwrap_or("-");
                say(&format!(
                    "{}\t{version}\t{}",
                    plugin.name,
                    launcher.places.show(&plugin.root)
                ))?;
            }
        }
        Action::Remove { name } => {
            check_name(&name).map_err(|why| anyhow!(why))?;
            ensure!(
                home.join(&name).is_dir(),
                "helve has not installed {name}; to switch off Claude Code's, use `enabledPlugins`"
            );
            fs_err::remove_dir_all(home.join(&name))?;
            say(&format!("Removed {name}."))?;
        }
    }
    config
        .take_warnings()
        .iter()
        .for_each(|warning| warn(warning));
    Ok(0)
}

/// helve does not evaluate these lists, and must not be a way round them.
fn managed_restriction(config: &Config) -> Option<&'static str> {
    if config.managed_says(|it| it.extensions.strict_known_marketplaces.is_some()) {
        Some("strictKnownMarketplaces")
    } else if config.managed_says(|it| !it.extensions.blocked_marketplaces.is_empty()) {
        Some("blockedMarketplaces")
    } else {
        None
    }
}

struct Installer<'a> {
    launcher: &'a Launcher,
    config: &'a Config,
    staging: AbsPath,
}

impl Installer<'_> {
    /// Returns the plugin's name. An earlier copy is replaced only once the new one is whole.
    fn install(&self, source: &str) -> Result<String> {
        let is_listed = |(name, _): &(&str, &str)| {
            *name != "git" && check_name(name).is_ok() && !self.launcher.locate(source).exists()
        };
        let (folder, entry) = match source.split_once('@').filter(is_listed) {
            Some((name, marketplace)) => {
                let root = self.marketplace(marketplace)?;
                let entry = marketplace_entry(&root, name)
                    .map_err(|why| anyhow!("{marketplace}: {why}"))?;
                (self.fetch(&entry["source"], &root, "plugin")?, Some(entry))
            }
            None => (self.fetch_typed(source, "plugin")?, None),
        };
        let own = read_json(&folder.join(MANIFEST), &self.launcher.places)?;
        if own.is_none() && entry.is_none() {
            ensure!(
                !folder.join(MARKETPLACE).exists(),
                "that is a marketplace; install one of its plugins as NAME@{source}"
            );
            let parts = [
                "skills",
                "commands",
                "agents",
                "hooks",
                "output-styles",
                ".mcp.json",
                ".lsp.json",
            ];
            ensure!(
                parts.iter().any(|part| folder.join(part).exists()),
                "{source} holds no plugin"
            );
        }
        let from_source = Path::new(source.trim_end_matches(['/', '.']))
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy();
        let name = own
            .as_ref()
            .or(entry.as_ref())
            .and_then(|manifest| manifest["name"].as_str())
            .unwrap_or(&from_source)
            .to_owned();
        check_name(&name).map_err(|why| anyhow!(why))?;

        let (copy, target) = (
            self.staging.join("copy"),
            self.launcher.places.plugins_dir().join(&name),
        );
        helve_files::copy_tree(&folder, &copy)?;
        if let Some(entry) = entry.filter(|_| own.is_none()) {
            fs_err::create_dir_all(copy.join(".claude-plugin"))?;
            fs_err::write(copy.join(MANIFEST), format!("{entry:#}\n"))?;
        }
        if target.exists() {
            fs_err::rename(&target, self.staging.join("old"))?;
        }
        fs_err::rename(&copy, &target)?;
        Ok(name)
    }

    fn marketplace(&self, name: &str) -> Result<AbsPath> {
        let mut layers = self.config.layers().iter().rev();
        let declared =
            layers.find_map(|it| it.settings().extensions.extra_known_marketplaces.get(name));
        match (known_marketplace(name, &self.launcher.places), declared) {
            (Some(folder), _) => Ok(folder),
            (None, Some(declared)) => self.fetch(
                &declared.source.clone().into(),
                &AbsPath::root(),
                "marketplace",
            ),
            (None, None) => self.fetch_typed(name, "marketplace"),
        }
    }

    fn fetch_typed(&self, source: &str, into: &str) -> Result<AbsPath> {
        let (path, (url, reference)) =
            (self.launcher.locate(source), source.split_once('#').unzip());
        let url = url.unwrap_or(source);
        match url.split('/').count() {
            _ if path.is_dir() => Ok(path),
            _ if url.contains(':') => self.fetch(
                &json!({ "source": "url", "url": url, "ref": reference }),
                &path,
                into,
            ),
            2 if !url.starts_with(['.', '/', '~']) => self.fetch(
                &json!({ "source": "github", "repo": url, "ref": reference }),
                &path,
                into,
            ),
            _ => bail!("{source} is not a folder, a git address or a known marketplace"),
        }
    }

    /// `source` is as a marketplace writes it, and a path in it is relative to `base`.
    fn fetch(&self, source: &Value, base: &AbsPath, into: &str) -> Result<AbsPath> {
        let text = |key: &str| {
            source[key]
                .as_str()
                .with_context(|| format!("its source has no `{key}`"))
        };
        let url = match source["source"].as_str() {
            None => return inside(base, source.as_str().context("it has no source")?),
            Some("directory") => return Ok(self.launcher.locate(text("path")?)),
            Some("github") => format!("https://github.com/{}.git", text("repo")?),
            Some("url" | "git" | "git-subdir") => text("url")?.to_owned(),
            Some(other) => {
                bail!(
                    "its source is of the kind `{other}`, and helve installs only from folders and git"
                )
            }
        };
        let clone = self.staging.join(into);
        fs_err::create_dir(&clone)?;
        let revision = text("sha").or(text("ref")).unwrap_or("HEAD");
        let git = Git::new(&clone, &self.launcher.env, &self.launcher.supervisor).on_terminal();
        for args in [
            &["init", "--quiet"][..],
            &["fetch", "--quiet", "--depth=1", "--", &url, revision],
            &["checkout", "--quiet", "--detach", "FETCH_HEAD"],
        ] {
            git.run_blocking(args)
                .with_context(|| format!("cannot fetch {url}"))?;
        }
        inside(&clone, text("path").unwrap_or("."))
    }
}

/// A marketplace must not get the user's other files copied in as a plugin.
fn inside(base: &AbsPath, path: &str) -> Result<AbsPath> {
    let (base, folder) = (
        fs_err::canonicalize(base)?,
        fs_err::canonicalize(base.join(path))?,
    );
    AbsPath::new(&folder)
        .filter(|_| folder.starts_with(base))
        .with_context(|| format!("{path} leads outside its repository"))
}
