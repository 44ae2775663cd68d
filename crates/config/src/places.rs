//! The folders that helve reads and writes.

use helve_files::read_text;
use helve_protocol::{AbsPath, Env};

use crate::ConfigError;

const MANAGED_DIR: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

/// Where things are. Decided from the launch environment, which no settings file can change.
#[derive(Clone, Debug)]
pub struct Places {
    /// The folder that the session was launched in.
    pub project: AbsPath,
    /// The root of the git checkout around `project`.
    pub checkout: Option<AbsPath>,
    /// The same, except that a linked worktree gives the repository's main checkout.
    pub main_checkout: Option<AbsPath>,
    pub home: AbsPath,
    pub claude_dir: AbsPath,
    pub claude_state_file: AbsPath,
    pub managed_dir: AbsPath,
    pub settings_dir: AbsPath,
    pub state_dir: AbsPath,
}

impl Places {
    pub fn find(project: AbsPath, env: &Env) -> Result<Self, ConfigError> {
        let absolute = |name| env.get_os(name).and_then(AbsPath::new);
        let home = absolute("HOME").ok_or(ConfigError::NoHome)?;
        let chosen = |name| env.get_os(name).map(|path| project.join_typed(path, &home));
        let helve_dir = |xdg_name, xdg_default| {
            chosen("HELVE_HOME").unwrap_or_else(|| {
                absolute(xdg_name)
                    .unwrap_or_else(|| home.join(xdg_default))
                    .join("helve")
            })
        };
        let claude_dir = chosen("CLAUDE_CONFIG_DIR");
        let checkout = project
            .ancestors()
            .find(|folder| folder.join(".git").exists());
        Ok(Self {
            main_checkout: checkout
                .as_ref()
                .map(|root| main_checkout(root).unwrap_or_else(|| root.clone())),
            checkout,
            claude_state_file: claude_dir.as_ref().unwrap_or(&home).join(".claude.json"),
            claude_dir: claude_dir.unwrap_or_else(|| home.join(".claude")),
            managed_dir: AbsPath::root().join(MANAGED_DIR),
            settings_dir: helve_dir("XDG_CONFIG_HOME", ".config"),
            state_dir: helve_dir("XDG_STATE_HOME", ".local/state"),
            project,
            home,
        })
    }

    /// The folder that trust is granted to.
    pub fn trust_root(&self) -> &AbsPath {
        self.main_checkout.as_ref().unwrap_or(&self.project)
    }

    pub fn settings_file(&self) -> AbsPath {
        self.settings_dir.join("settings.json")
    }

    /// Where approvals are saved, so that all of a repository's folders and worktrees share them.
    pub fn local_settings_file(&self) -> AbsPath {
        let root = self
            .main_checkout
            .as_ref()
            .filter(|&root| *root != self.home && helve_files::is_own(root));
        root.unwrap_or(&self.project)
            .join(".claude/settings.local.json")
    }

    pub fn plugins_dir(&self) -> AbsPath {
        self.state_dir.join("plugins")
    }

    /// The model's own notes on this repository, shared by its worktrees.
    pub fn memory_dir(&self) -> AbsPath {
        self.state_dir
            .join("memory")
            .join(folder_name(self.trust_root()))
    }

    /// The notes of agents whose memory spans projects.
    pub fn agent_memory_dir(&self) -> AbsPath {
        self.state_dir.join("agent-memory")
    }

    /// The locks that all of this user's sessions share.
    pub fn files(&self) -> helve_files::Files {
        helve_files::Files::new(&self.state_dir)
    }

    /// The checked-out branch, read without starting git.
    pub fn branch(&self) -> Option<String> {
        let head = read_text(&git_dir(self.checkout.as_ref()?).join("HEAD"), 1).ok()?;
        Some(head.trim().strip_prefix("ref: refs/heads/")?.to_owned())
    }

    /// A path for a message, with `~` for home.
    pub fn show(&self, path: &AbsPath) -> String {
        if self.project != self.home
            && *path != self.project
            && let Ok(inside) = path.strip_prefix(&self.project)
        {
            return inside.display().to_string();
        }
        match path.strip_prefix(&self.home) {
            Ok(inside) => format!("~/{}", inside.display()),
            Err(_) => path.to_string(),
        }
    }
}

/// A name for helve's own folder about `project`. The words are for people, and the hash keeps
/// apart the paths that they would run together.
pub fn folder_name(project: &AbsPath) -> String {
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    let name: String = name
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' })
        .take(40)
        .collect();
    let hash = xxhash_rust::xxh3::xxh3_64(project.as_os_str().as_encoded_bytes());
    format!("{name}-{hash:016x}")
}

/// In a linked worktree or a submodule, `.git` is a file that names the folder.
fn git_dir(checkout: &AbsPath) -> AbsPath {
    let dot_git = checkout.join(".git");
    let linked = read_text(&dot_git, 1)
        .ok()
        .and_then(|text| Some(checkout.join(text.strip_prefix("gitdir:")?.trim())));
    linked.unwrap_or(dot_git)
}

fn main_checkout(worktree: &AbsPath) -> Option<AbsPath> {
    let git_dir = git_dir(worktree);
    let pointer = |name| Some(git_dir.join(read_text(&git_dir.join(name), 1).ok()?.trim()));
    // Without the link back, any folder could claim a trusted repository as its own.
    let links_back =
        pointer("gitdir")?.canonicalize().ok()? == worktree.join(".git").canonicalize().ok()?;
    let common = pointer("commondir")?;
    let is_linked = links_back && common.ends_with(".git") && git_dir.starts_with(&common);
    if is_linked { common.parent() } else { None }
}
