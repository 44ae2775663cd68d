//! What a confined command may read and write.

use std::collections::VecDeque;
use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use helve_config::settings::Sandbox as Settings;
use helve_config::{Config, Scope};
use helve_policy::{Behavior, PathKind, PathPattern};
use helve_process::FileRules;
use helve_protocol::AbsPath;
use helve_tool_api::Agent;

/// In each working directory, whether or not they exist.
const IN_A_PROJECT: [&str; 4] = [".claude", ".mcp.json", ".vscode", ".idea"];
/// In the home folder whether or not they exist, and in a working directory if they do.
const RC_FILES: [&str; 12] = [
    ".gitconfig",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".bash_aliases",
    ".bash_logout",
    ".profile",
    ".zshrc",
    ".zprofile",
    ".zshenv",
    ".zlogin",
    ".zlogout",
];
/// In the projects and repositories below a working directory.
const NESTED: &str = "{*,*/*}/{.git,.claude,.mcp.json,.vscode,.idea}";
pub(super) const MAX_SEARCHED: usize = 200_000;

/// The rules as written. Turning their wildcards into paths reads the disk.
pub(super) struct Patterns {
    /// The paths that are known without a search.
    rules: FileRules,
    working_dirs: Vec<AbsPath>,
    writable: Vec<PathPattern>,
    protected: Vec<PathPattern>,
    // Two lists, since a `!` rule exempts only from its own.
    hidden_by_rules: Vec<PathPattern>,
    hidden_by_settings: Vec<PathPattern>,
    shown: Vec<PathPattern>,
    is_disabled: bool,
}

/// Looks for the matches of wildcards, among at most [`MAX_SEARCHED`] entries in all.
struct Search<'a> {
    working_dirs: &'a [AbsPath],
    searched: usize,
}

impl Patterns {
    pub(super) fn new(agent: &Agent, settings: &Settings, temp_dir: &AbsPath) -> Self {
        let config = agent.config();
        let policy = agent.policy();
        let mut patterns = Self {
            rules: own_paths(&config, &agent.workspace().scratch_dir, temp_dir),
            working_dirs: policy.working_dirs().to_vec(),
            writable: policy.path_patterns(Behavior::Allow, PathKind::Edit),
            protected: policy.path_patterns(Behavior::Deny, PathKind::Edit),
            hidden_by_rules: policy.path_patterns(Behavior::Deny, PathKind::Read),
            hidden_by_settings: Vec::new(),
            shown: Vec::new(),
            is_disabled: settings.filesystem.disabled,
        };
        let root = agent.root();
        if !patterns.working_dirs.contains(&root) {
            patterns.rules.exempt.push(PathBuf::from(&root));
            patterns.working_dirs.push(root);
        }
        patterns.add_settings(&config);
        patterns
    }

    /// Goes layer by layer, since a relative path starts at its own layer's folder.
    fn add_settings(&mut self, config: &Config) {
        let home = &config.places().home;
        let only_managed =
            config.managed_says(|managed| managed.sandbox.filesystem.allow_managed_read_paths_only);
        for layer in config.layers() {
            let sandbox = &layer.settings().sandbox;
            let filesystem = &sandbox.filesystem;
            let parse = |text: &String| pattern(&layer.anchor.join_typed(text, home));
            let secrets = sandbox.credentials.files.iter().map(|secret| &secret.path);
            self.writable
                .extend(filesystem.allow_write.iter().map(parse));
            self.protected
                .extend(filesystem.deny_write.iter().map(parse));
            self.hidden_by_settings
                .extend(filesystem.deny_read.iter().chain(secrets).map(parse));
            if !only_managed || layer.scope == Scope::Managed {
                self.shown.extend(filesystem.allow_read.iter().map(parse));
            }
        }
    }

    /// Also says whether every wildcard that denies was searched to its end.
    pub(super) fn expand(self) -> (FileRules, bool) {
        let mut rules = self.rules;
        if self.is_disabled {
            rules.writable.push("/".into());
            return (rules, true);
        }
        let mut search = Search::new(&self.working_dirs);
        for folder in &self.working_dirs {
            open_working_dir(folder, &mut search, &mut rules);
        }

        // A new count, so that a large project does not use up what the user's own rules need.
        let mut search = Search::new(&self.working_dirs);
        rules.hidden.extend(search.paths(self.hidden_by_rules));
        rules.hidden.extend(search.paths(self.hidden_by_settings));
        rules.protected.extend(search.paths(self.protected));
        let is_complete = search.searched <= MAX_SEARCHED;

        let is_open_already = |path: &AbsPath| {
            self.working_dirs
                .iter()
                .any(|folder| path.starts_with(folder))
        };
        let mut writable = self.writable;
        writable.retain(|pattern| !is_open_already(&pattern.base));
        rules.writable.extend(search.paths(writable));
        rules.shown.extend(search.paths(self.shown));
        (rules, is_complete)
    }
}

impl<'a> Search<'a> {
    fn new(working_dirs: &'a [AbsPath]) -> Self {
        Self {
            working_dirs,
            searched: 0,
        }
    }

    fn paths(&mut self, patterns: Vec<PathPattern>) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for pattern in patterns {
            let base = &pattern.base;
            let found = match &pattern.glob {
                None => vec![PathBuf::from(base)],
                Some(glob) if glob.contains("**") => self.find(base, glob, usize::MAX),
                Some(glob) => self.find(base, glob, glob.split('/').count()),
            };
            if pattern.negated {
                paths.retain(|path| !found.iter().any(|exempt| path.starts_with(exempt)));
            } else {
                paths.extend(found);
            }
        }
        paths
    }

    /// Shallow paths and those in working directories come first, in case the search is cut short.
    fn find(&mut self, base: &Path, glob: &str, max_depth: usize) -> Vec<PathBuf> {
        let matcher = match matcher(glob) {
            Ok(matcher) => matcher,
            Err(error) => {
                tracing::debug!("{glob} is taken as a plain path: {error}");
                return vec![base.join(glob)];
            }
        };
        let mut folders: VecDeque<PathBuf> = self
            .working_dirs
            .iter()
            .map(PathBuf::from)
            .filter(|folder| folder.starts_with(base) && folder != base)
            .collect();
        let mut last_start = Some(base.to_owned());
        let mut found = Vec::new();
        while let Some(folder) = folders.pop_front().or_else(|| last_start.take()) {
            for entry in entries(&folder) {
                self.searched += 1;
                if self.searched > MAX_SEARCHED {
                    return found;
                }
                let path = entry.path();
                let below = path.strip_prefix(base).unwrap_or(&path);
                if matcher.is_match(below) {
                    found.push(path);
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && below.components().count() < max_depth
                    && !(glob == NESTED && holds_no_projects(&path))
                {
                    folders.push_back(path);
                }
            }
        }
        found
    }
}

/// Makes it writable, but for what would run a program outside the sandbox later.
fn open_working_dir(folder: &AbsPath, search: &mut Search<'_>, rules: &mut FileRules) {
    rules.writable.push(folder.into());
    for name in IN_A_PROJECT {
        rules.protected.push(PathBuf::from(&folder.join(name)));
    }
    for name in RC_FILES {
        let file = folder.join(name);
        if file.exists() {
            rules.protected.push(PathBuf::from(&file));
        }
    }
    if let Some(shared) = shared_git_dir(folder) {
        protect_repository(&shared, rules);
        rules.writable.push(shared);
    }
    protect_repository(&folder.join(".git"), rules);
    for path in search.find(folder, NESTED, 3) {
        if path.ends_with(".git") {
            protect_repository(&path, rules);
        } else {
            rules.protected.push(path);
        }
    }
}

/// A folder that cannot be listed has none.
fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    let listing = folder.read_dir();
    if let Err(error) = &listing
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::debug!("{} is not searched: {error}", folder.display());
    }
    listing.into_iter().flatten().filter_map(Result::ok)
}

fn holds_no_projects(folder: &Path) -> bool {
    [".git", ".claude", "node_modules"]
        .iter()
        .any(|name| folder.ends_with(name))
}

fn matcher(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(glob).literal_separator(true).build()?;
    Ok(glob.compile_matcher())
}

/// Splits a path before its first wildcard.
fn pattern(path: &AbsPath) -> PathPattern {
    // A rule for a folder covers all that is in it, with no search.
    let path = match path.parent() {
        Some(folder) if path.ends_with("**") => folder,
        _ => path.clone(),
    };
    let is_literal =
        |path: &AbsPath| path.exists() || !path.to_string_lossy().contains(['*', '?', '[', '{']);
    let base = path
        .ancestors()
        .find(is_literal)
        .unwrap_or_else(AbsPath::root);
    let glob = path
        .strip_prefix(&base)
        .ok()
        .map(|rest| rest.to_string_lossy().into_owned());
    PathPattern {
        base,
        glob: glob.filter(|glob| !glob.is_empty()),
        negated: false,
    }
}

/// What steers helve, Claude Code or the user's shell, wherever the project is.
fn own_paths(config: &Config, scratch: &AbsPath, temp_dir: &AbsPath) -> FileRules {
    let places = config.places();
    let mut files: Vec<PathBuf> = RC_FILES
        .iter()
        .map(|name| (&places.home.join(name)).into())
        .collect();
    files.push((&places.claude_state_file).into());

    // Folders come before the files in them, which then need no stand-in.
    let mut protected = vec![
        places.project.join(".claude"),
        places.claude_dir.clone(),
        places.settings_dir.clone(),
        places.state_dir.clone(),
        places.managed_dir.clone(),
        scratch.clone(),
        places.home.join(".config/git"),
    ];
    for plugin in config.plugins() {
        if plugin.root != places.project {
            protected.push(plugin.root.clone());
        }
    }
    for file in config.files() {
        protected.push(file.clone());
    }
    if let Some(file) = config.env.get("CLAUDE_ENV_FILE") {
        protected.push(places.project.join(file));
    }
    FileRules {
        protected: protected
            .iter()
            .map(PathBuf::from)
            .chain(files.clone())
            .collect(),
        protected_files: files,
        exempt: vec![temp_dir.into()],
        shown: vec![scratch.into()],
        ..FileRules::default()
    }
}

/// Where a linked worktree's commits go, if its repository knows the worktree.
fn shared_git_dir(worktree: &AbsPath) -> Option<PathBuf> {
    let read = |file: &AbsPath| helve_files::read_text(file, 1).ok();
    let git_file = worktree.join(".git");
    let own_dir = worktree.join(read(&git_file)?.strip_prefix("gitdir:")?.trim());
    let all_worktrees = own_dir.parent()?;
    let shared = all_worktrees.parent()?;
    if !all_worktrees.ends_with("worktrees") || !shared.join("HEAD").is_file() {
        return None;
    }
    // Without the link back, a `.git` file could make any repository writable.
    let link_back = own_dir.join(read(&own_dir.join("gitdir"))?.trim());
    if link_back.canonicalize().ok()? != git_file.canonicalize().ok()? {
        return None;
    }
    Some(PathBuf::from(&shared))
}

/// All that would make git run a program later, or look elsewhere for its settings.
fn protect_repository(git_dir: &Path, rules: &mut FileRules) {
    if !git_dir.join("HEAD").exists() {
        rules.protected.push(git_dir.to_owned());
        return;
    }
    rules
        .protected
        .extend(["hooks", "config"].map(|name| git_dir.join(name)));
    rules.absent.push(git_dir.join("commondir"));
    let children = |name| entries(&git_dir.join(name)).map(|entry| entry.path());
    for folder in children("worktrees").chain([git_dir.to_owned()]) {
        let pointers = ["commondir", "gitdir", "config.worktree"].map(|name| folder.join(name));
        rules
            .protected
            .extend(pointers.into_iter().filter(|path| path.exists()));
    }
    for module in children("modules") {
        if !module.is_symlink() && module.join("HEAD").exists() {
            protect_repository(&module, rules);
        }
    }
}
