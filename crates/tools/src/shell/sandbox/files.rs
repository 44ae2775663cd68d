//! What a confined command may read and write.

use std::collections::VecDeque;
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
#[rustfmt::skip]
const RC_FILES: [&str; 12] = [
    ".gitconfig", ".bashrc", ".bash_profile", ".bash_login", ".bash_aliases", ".bash_logout", ".profile",
    ".zshrc", ".zprofile", ".zshenv", ".zlogin", ".zlogout",
];
/// In the projects and repositories below a working directory.
const NESTED: &str = "{*,*/*}/{.git,.claude,.mcp.json,.vscode,.idea}";
pub(super) const MAX_SEARCHED: usize = 200_000;

/// The rules as written. Turning their wildcards into paths reads the disk.
pub(super) struct Patterns {
    rules: FileRules,
    working: Vec<AbsPath>,
    writable: Vec<PathPattern>,
    protected: Vec<PathPattern>,
    /// Lists of their own, since a `!` rule exempts only from its list.
    hidden: [Vec<PathPattern>; 2],
    shown: Vec<PathPattern>,
    is_disabled: bool,
    searched: usize,
}

impl Patterns {
    pub(super) fn new(agent: &Agent, settings: &Settings, temporary: &AbsPath) -> Self {
        let (config, policy, root) = (agent.config(), agent.policy(), agent.root());
        let mut this = Self {
            rules: own_paths(&config, &agent.workspace().scratch_dir, temporary),
            working: policy.working_dirs().to_vec(),
            writable: policy.path_patterns(Behavior::Allow, PathKind::Edit),
            protected: policy.path_patterns(Behavior::Deny, PathKind::Edit),
            hidden: [
                policy.path_patterns(Behavior::Deny, PathKind::Read),
                Vec::new(),
            ],
            shown: Vec::new(),
            is_disabled: settings.filesystem.disabled,
            searched: 0,
        };
        if !this.working.contains(&root) {
            this.rules.exempt.push((&root).into());
            this.working.push(root);
        }
        let only_managed =
            config.managed_says(|it| it.sandbox.filesystem.allow_managed_read_paths_only);
        for layer in config.layers() {
            let Settings {
                filesystem,
                credentials,
                ..
            } = &layer.settings().sandbox;
            let pattern =
                |text: &String| pattern(&layer.anchor.join_typed(text, &config.places().home));
            let secrets = credentials.files.iter().map(|secret| &secret.path);
            this.writable
                .extend(filesystem.allow_write.iter().map(pattern));
            this.protected
                .extend(filesystem.deny_write.iter().map(pattern));
            this.hidden[1].extend(filesystem.deny_read.iter().chain(secrets).map(pattern));
            if !only_managed || layer.scope == Scope::Managed {
                this.shown.extend(filesystem.allow_read.iter().map(pattern));
            }
        }
        this
    }

    /// Also says whether every wildcard was searched to its end.
    pub(super) fn expand(mut self) -> (FileRules, bool) {
        let mut rules = std::mem::take(&mut self.rules);
        if self.is_disabled {
            rules.writable.push("/".into());
            return (rules, true);
        }
        for folder in self.working.clone() {
            rules.writable.push((&folder).into());
            rules
                .protected
                .extend(IN_A_PROJECT.map(|name| PathBuf::from(&folder.join(name))));
            let rc_files = RC_FILES
                .iter()
                .map(|name| PathBuf::from(&folder.join(name)));
            rules
                .protected
                .extend(rc_files.filter(|path| path.exists()));
            if let Some(shared) = shared_git_dir(&folder) {
                protect_repository(&shared, &mut rules);
                rules.writable.push(shared);
            }
            protect_repository(&folder.join(".git"), &mut rules);
            for path in self.search(&folder, NESTED, 3) {
                match path.ends_with(".git") {
                    true => protect_repository(&path, &mut rules),
                    false => rules.protected.push(path),
                }
            }
        }
        self.searched = 0;
        for patterns in std::mem::take(&mut self.hidden) {
            rules.hidden.extend(self.paths(patterns));
        }
        let [protected, mut writable, shown] =
            [&mut self.protected, &mut self.writable, &mut self.shown].map(std::mem::take);
        rules.protected.extend(self.paths(protected));
        let is_complete = self.searched <= MAX_SEARCHED;
        writable.retain(|pattern| {
            !self
                .working
                .iter()
                .any(|folder| pattern.base.starts_with(folder))
        });
        rules.writable.extend(self.paths(writable));
        rules.shown.extend(self.paths(shown));
        (rules, is_complete)
    }

    fn paths(&mut self, patterns: Vec<PathPattern>) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for PathPattern {
            base,
            glob,
            negated,
        } in patterns
        {
            let found = match glob {
                None => vec![PathBuf::from(&base)],
                Some(glob) if glob.contains("**") => self.search(&base, &glob, usize::MAX),
                Some(glob) => self.search(&base, &glob, glob.split('/').count()),
            };
            match negated {
                true => paths
                    .retain(|path: &PathBuf| !found.iter().any(|exempt| path.starts_with(exempt))),
                false => paths.extend(found),
            }
        }
        paths
    }

    /// Shallow paths come first, and those in working directories, in case the search is cut short.
    fn search(&mut self, base: &Path, glob: &str, max_depth: usize) -> Vec<PathBuf> {
        let Some(matcher) = matcher(glob) else {
            return vec![base.join(glob)];
        };
        let starts = self
            .working
            .iter()
            .filter(|it| it.starts_with(base) && ***it != *base)
            .map(PathBuf::from);
        let (mut folders, mut found) = (starts.collect::<VecDeque<_>>(), Vec::new());
        let mut rest = Some(base.to_owned());
        while let Some(folder) = folders.pop_front().or_else(|| rest.take()) {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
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
                    && !(glob == NESTED && is_not_the_users(&path))
                {
                    folders.push_back(path);
                }
            }
        }
        found
    }
}

fn is_not_the_users(folder: &Path) -> bool {
    [".git", ".claude", "node_modules"]
        .iter()
        .any(|name| folder.ends_with(name))
}

fn matcher(glob: &str) -> Option<GlobMatcher> {
    Some(
        GlobBuilder::new(glob)
            .literal_separator(true)
            .build()
            .ok()?
            .compile_matcher(),
    )
}

fn pattern(path: &AbsPath) -> PathPattern {
    let path = path
        .parent()
        .filter(|_| path.ends_with("**"))
        .unwrap_or_else(|| path.clone());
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
fn own_paths(config: &Config, scratch: &AbsPath, temporary: &AbsPath) -> FileRules {
    let places = config.places();
    let mut files: Vec<PathBuf> = RC_FILES
        .iter()
        .map(|name| (&places.home.join(name)).into())
        .collect();
    files.push((&places.claude_state_file).into());
    let env_file = config
        .env
        .get("CLAUDE_ENV_FILE")
        .map(|file| places.project.join(file));
    let (project_settings, git) = (
        places.project.join(".claude"),
        places.home.join(".config/git"),
    );
    // Folders come before the files in them, which then need no stand-in.
    let folders = [
        &project_settings,
        &places.claude_dir,
        &places.settings_dir,
        &places.state_dir,
    ];
    let protected = (folders
        .into_iter()
        .chain([&places.managed_dir, scratch, &git]))
    .chain(
        config
            .plugins()
            .iter()
            .map(|plugin| &plugin.root)
            .filter(|root| **root != places.project),
    )
    .chain(config.files())
    .chain(&env_file);
    FileRules {
        protected: protected.map(PathBuf::from).chain(files.clone()).collect(),
        protected_files: files,
        exempt: vec![temporary.into()],
        shown: vec![scratch.into()],
        ..FileRules::default()
    }
}

/// Where a linked worktree's commits go. The link back shows that the repository knows the worktree.
fn shared_git_dir(worktree: &AbsPath) -> Option<PathBuf> {
    let read = |file: &AbsPath| helve_files::read_text(file, 1).ok();
    let own = worktree.join(
        read(&worktree.join(".git"))?
            .strip_prefix("gitdir:")?
            .trim(),
    );
    let back = own
        .join(read(&own.join("gitdir"))?.trim())
        .canonicalize()
        .ok()?;
    let shared = own
        .parent()
        .filter(|folder| folder.ends_with("worktrees"))?
        .parent()?;
    (back == worktree.join(".git").canonicalize().ok()? && shared.join("HEAD").is_file())
        .then(|| (&shared).into())
}

/// All that would make git run a program later, or look elsewhere for its settings.
fn protect_repository(git_dir: &Path, rules: &mut FileRules) {
    if !git_dir.join("HEAD").exists() {
        return rules.protected.push(git_dir.to_owned());
    }
    rules
        .protected
        .extend(["hooks", "config"].map(|name| git_dir.join(name)));
    rules.absent.push(git_dir.join("commondir"));
    let children = |name| {
        git_dir
            .join(name)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
    };
    for folder in children("worktrees").chain([git_dir.to_owned()]) {
        let pointers = ["commondir", "gitdir", "config.worktree"].map(|name| folder.join(name));
        rules
            .protected
            .extend(pointers.into_iter().filter(|path| path.exists()));
    }
    let modules =
        children("modules").filter(|module| !module.is_symlink() && module.join("HEAD").exists());
    modules.for_each(|module| protect_repository(&module, rules));
}
