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
use serde_json::Value;

use super::{say, warn};

/// A folder with no manifest is a plugin if it has one of these.
const PARTS: [&str; 7] = [
    "skills",
    "commands",
    "agents",
    "hooks",
    "output-styles",
    ".mcp.json",
    ".lsp.json",
];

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
    let config = launcher.config()?;
    match action {
        Action::Install { source } => install(&source, launcher, &config)?,
        Action::List => {
            for plugin in config.plugins() {
                let version = plugin.manifest["version"].as_str().unwrap_or("-");
                let folder = launcher.places.show(&plugin.root);
                say(&format!("{}\t{version}\t{folder}", plugin.name))?;
            }
        }
        Action::Remove { name } => remove(&name, launcher)?,
    }
    for warning in config.take_warnings() {
        warn(&warning);
    }
    Ok(0)
}

fn install(source: &str, launcher: &Launcher, config: &Config) -> Result<()> {
    if let Some(key) = managed_restriction(config) {
        bail!("your organisation limits where plugins come from ({key}), so helve installs none");
    }
    let home = launcher.places.plugins_dir();
    helve_files::create_private_dir(&home)?;
    // Beside the plugins, so that a rename can move the new one into place.
    let staging = tempfile::Builder::new()
        .prefix(".install-")
        .tempdir_in(&home)?;
    let installer = Installer {
        launcher,
        config,
        staging: home.join(staging.path()),
    };
    let name = installer.install(source)?;
    Ok(say(&format!("Installed {name}."))?)
}

fn remove(name: &str, launcher: &Launcher) -> Result<()> {
    check_name(name).map_err(|why| anyhow!(why))?;
    let folder = launcher.places.plugins_dir().join(name);
    ensure!(
        folder.is_dir(),
        "helve has not installed {name}; to switch off Claude Code's, use `enabledPlugins`"
    );
    fs_err::remove_dir_all(folder)?;
    Ok(say(&format!("Removed {name}."))?)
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
        let (folder, entry) = match self.as_listed(source) {
            Some((name, marketplace)) => {
                let root = self.marketplace(marketplace)?;
                let entry = marketplace_entry(&root, name)
                    .map_err(|why| anyhow!("{marketplace}: {why}"))?;
                (self.fetch(&entry["source"], &root, "plugin")?, Some(entry))
            }
            None => (self.fetch_typed(source, "plugin")?, None),
        };
        let own = read_json(&folder.join(MANIFEST), &self.launcher.places)?;
        let manifest = own.as_ref().or(entry.as_ref());
        if manifest.is_none() {
            ensure_plugin(&folder, source)?;
        }
        let name = match manifest.and_then(|manifest| manifest["name"].as_str()) {
            Some(name) => name.to_owned(),
            None => name_from(source),
        };
        check_name(&name).map_err(|why| anyhow!(why))?;

        let copy = self.staging.join("copy");
        let target = self.launcher.places.plugins_dir().join(&name);
        helve_files::copy_tree(&folder, &copy)?;
        // The marketplace's entry stands in for a manifest that the plugin lacks.
        if own.is_none()
            && let Some(entry) = entry
        {
            fs_err::create_dir_all(copy.join(".claude-plugin"))?;
            fs_err::write(copy.join(MANIFEST), format!("{entry:#}\n"))?;
        }
        if target.exists() {
            fs_err::rename(&target, self.staging.join("old"))?;
        }
        fs_err::rename(&copy, &target)?;
        Ok(name)
    }

    /// The two halves of NAME@MARKETPLACE, which `git@host:path` and a folder's name are not.
    fn as_listed<'s>(&self, source: &'s str) -> Option<(&'s str, &'s str)> {
        let (name, marketplace) = source.split_once('@')?;
        let is_listed =
            name != "git" && check_name(name).is_ok() && !self.launcher.locate(source).exists();
        is_listed.then_some((name, marketplace))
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

    /// `source` is as the user typed it. A clone goes in the staging folder `into`.
    fn fetch_typed(&self, source: &str, into: &str) -> Result<AbsPath> {
        let path = self.launcher.locate(source);
        if path.is_dir() {
            return Ok(path);
        }
        let (address, revision) = source.split_once('#').unwrap_or((source, "HEAD"));
        let url = if address.contains(':') {
            address.to_owned()
        } else if address.split('/').count() == 2 && !address.starts_with(['.', '/', '~']) {
            github_url(address)
        } else {
            bail!("{source} is not a folder, a git address or a known marketplace");
        };
        inside(&self.check_out(&url, revision, into)?, ".")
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
            Some("github") => github_url(text("repo")?),
            Some("url" | "git" | "git-subdir") => text("url")?.to_owned(),
            Some(other) => bail!(
                "its source is of the kind `{other}`, \
                 and helve installs only from folders and git"
            ),
        };
        let revision = text("sha").or(text("ref")).unwrap_or("HEAD");
        let clone = self.check_out(&url, revision, into)?;
        inside(&clone, text("path").unwrap_or("."))
    }

    /// By a fetch and not a clone, which cannot take a commit's id.
    fn check_out(&self, url: &str, revision: &str, into: &str) -> Result<AbsPath> {
        let clone = self.staging.join(into);
        fs_err::create_dir(&clone)?;
        let git = Git::new(&clone, &self.launcher.env, &self.launcher.supervisor).on_terminal();
        for args in [
            &["init", "--quiet"][..],
            &["fetch", "--quiet", "--depth=1", "--", url, revision],
            &["checkout", "--quiet", "--detach", "FETCH_HEAD"],
        ] {
            git.run_blocking(args)
                .with_context(|| format!("cannot fetch {url}"))?;
        }
        Ok(clone)
    }
}

/// For a folder that has no manifest.
fn ensure_plugin(folder: &AbsPath, source: &str) -> Result<()> {
    ensure!(
        !folder.join(MARKETPLACE).exists(),
        "that is a marketplace; install one of its plugins as NAME@{source}"
    );
    ensure!(
        PARTS.iter().any(|part| folder.join(part).exists()),
        "{source} holds no plugin"
    );
    Ok(())
}

/// The last part of a path or an address, without its `.git`.
fn name_from(source: &str) -> String {
    let stem = Path::new(source.trim_end_matches(['/', '.'])).file_stem();
    stem.unwrap_or_default().to_string_lossy().into_owned()
}

fn github_url(repository: &str) -> String {
    format!("https://github.com/{repository}.git")
}

/// A marketplace must not get the user's other files copied in as a plugin.
fn inside(base: &AbsPath, path: &str) -> Result<AbsPath> {
    let folder = fs_err::canonicalize(base.join(path))?;
    let base = fs_err::canonicalize(base)?;
    AbsPath::new(&folder)
        .filter(|_| folder.starts_with(base))
        .with_context(|| format!("{path} leads outside its repository"))
}
