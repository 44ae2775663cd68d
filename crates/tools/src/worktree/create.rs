//! Making a worktree, or opening one that exists. Nothing here resets a branch or a file.

use std::time::Duration;

use helve_config::settings::BaseRef;
use helve_protocol::{AbsPath, HookInput, Uuid};
use helve_tool_api::Agent;

use super::git::Git;
use super::{FOLDER, Maker, Worktree};

const MAX_NAME_CHARS: usize = 64;
const FETCH_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

impl Worktree {
    /// `name` may be a pull request's `#number` or address.
    pub(super) async fn create(
        name: Option<&str>,
        base: Option<&str>,
        agent: &Agent,
    ) -> Result<Self, String> {
        let request = name.and_then(pull_request);
        let generated = || format!("work-{:06x}", Uuid::new_v4().as_fields().0 >> 8);
        let name = request
            .as_ref()
            .map(|(number, _)| format!("pr-{number}"))
            .or(name.map(str::to_owned));
        let name = name.unwrap_or_else(generated);
        check_name(&name)?;
        if let Some(worktree) = Self::by_hook(&name, agent).await? {
            return Ok(worktree);
        }
        let main = agent
            .workspace()
            .places
            .main_checkout
            .clone()
            .ok_or("this is not a git repository")?;
        let (git, branch) = (
            Git {
                folder: &main,
                agent,
            },
            format!("worktree-{name}"),
        );
        let path = main.join(FOLDER).join(&name);
        if path
            .ancestors()
            .take_while(|folder| *folder != main)
            .any(|folder| folder.is_symlink())
        {
            return Err(format!(
                "{path} is reached through a link, and could lead anywhere"
            ));
        }
        let mut worktree = Self {
            path,
            maker: Maker::Git {
                main: main.clone(),
                branch: branch.clone(),
            },
            seeded: Vec::new(),
        };
        if git.worktrees().await?.contains(&worktree.path) && worktree.path.is_dir() {
            return Ok(worktree);
        }

        let (options, path) = (
            agent.config().settings().tools.worktree.clone(),
            worktree.path.to_string(),
        );
        let mut args = vec!["worktree", "add", "--quiet"];
        args.extend((!options.sparse_paths.is_empty()).then_some("--no-checkout"));
        let start = match (request, base) {
            (Some((_, reference)), _) => {
                git.run(&["fetch", "--quiet", "origin", &reference]).await?;
                git.run(&["rev-parse", "FETCH_HEAD"]).await?
            }
            (None, None) if options.base_ref == BaseRef::Fresh && is_fresh(git).await => {
                "origin/HEAD".to_owned()
            }
            (None, base) => {
                let head = Git {
                    folder: &agent.root(),
                    agent,
                }
                .run(&["rev-parse", "--verify", base.unwrap_or("HEAD")])
                .await;
                head.map_err(|_| "the repository has no commit yet")?
            }
        };
        match git.has(&format!("refs/heads/{branch}")).await {
            true => args.extend([path.as_str(), &branch]),
            false => args.extend(["--no-track", "-b", &branch, &path, &start]),
        }
        git.run(&args).await?;
        if !options.sparse_paths.is_empty() {
            let (inside, paths) = (
                Git {
                    folder: &worktree.path,
                    agent,
                },
                options.sparse_paths.iter().map(String::as_str),
            );
            inside
                .run(
                    &["sparse-checkout", "set", "--"]
                        .into_iter()
                        .chain(paths)
                        .collect::<Vec<_>>(),
                )
                .await?;
            inside.run(&["checkout", "--quiet"]).await?;
        }
        let places = agent.workspace().places.clone();
        let hide = move || helve_config::exclude_from_git(&places, &format!("**/{FOLDER}/"));
        tokio::task::spawn_blocking(hide)
            .await
            .map_err(|error| error.to_string())?;
        worktree
            .seed(git, &options.symlink_directories)
            .await
            .map_err(|error| format!("{path} was made, but {error}"))?;
        Ok(worktree)
    }

    /// A worktree that somebody else made, of this repository or of one inside it.
    pub(super) async fn existing(path: &AbsPath, agent: &Agent) -> Result<Self, String> {
        let path = path
            .canonicalize()
            .ok()
            .and_then(AbsPath::new)
            .ok_or_else(|| format!("{path} does not exist"))?;
        let listed = Git {
            folder: &path,
            agent,
        }
        .worktrees()
        .await
        .unwrap_or_default();
        match listed.split_first() {
            Some((main, linked))
                if linked.contains(&path)
                    && main.starts_with(agent.workspace().places.trust_root()) =>
            {
                Ok(Self {
                    path,
                    maker: Maker::Other,
                    seeded: Vec::new(),
                })
            }
            _ => Err(format!(
                "{path} is not a linked worktree of this repository"
            )),
        }
    }

    async fn by_hook(name: &str, agent: &Agent) -> Result<Option<Self>, String> {
        let decision = agent
            .fire(HookInput::WorktreeCreate {
                name: name.to_owned(),
            })
            .await;
        if !decision.heard {
            return Ok(None);
        }
        decision.objection().map_or(Ok(()), Err)?;
        let printed = decision.printed.last().and_then(|text| text.lines().last());
        let path = decision.changes.worktree_path.as_deref().or(printed);
        let path = path
            .map(|path| agent.root().join(path.trim()))
            .filter(|path| path.is_dir());
        Ok(Some(Self {
            path: path.ok_or("the WorktreeCreate hook named no folder")?,
            maker: Maker::Hook,
            seeded: Vec::new(),
        }))
    }

    /// Brings in what git leaves out: the ignored files that `.worktreeinclude` lists, and shared folders.
    async fn seed(&mut self, main: Git<'_>, linked: &[String]) -> Result<(), String> {
        let list = async |by| {
            main.run(&["ls-files", "-z", "--others", "--ignored", by])
                .await
        };
        if main.folder.join(".worktreeinclude").is_file() {
            let (wanted, ignored) = (
                list("--exclude-from=.worktreeinclude").await?,
                list("--exclude-standard").await?,
            );
            let ignored: std::collections::HashSet<_> = ignored.split('\0').collect();
            for name in wanted
                .split('\0')
                .filter(|name| ignored.contains(name) && main.folder.join(name).is_file())
            {
                let copy = self.path.join(name);
                let copied = copy
                    .parent()
                    .map_or(Ok(()), std::fs::create_dir_all)
                    .and_then(|()| std::fs::copy(main.folder.join(name), &copy));
                copied.map_err(|error| format!("{name} was not copied: {error}"))?;
                self.seeded.push(name.to_owned());
            }
        }
        for name in linked {
            let (target, link) = (main.folder.join(name), self.path.join(name));
            if link.starts_with(&self.path) && target.is_dir() && !link.exists() {
                std::os::unix::fs::symlink(&target, &link)
                    .map_err(|error| format!("{name} was not linked: {error}"))?;
                self.seeded.push(name.trim_end_matches('/').to_owned());
            }
        }
        Ok(())
    }
}

/// Whether `origin/HEAD` is there to start from. It is fetched if it is old, but not waited for long.
async fn is_fresh(git: Git<'_>) -> bool {
    if !git.has("refs/remotes/origin/HEAD").await {
        return false;
    }
    let fetched = git
        .folder
        .join(".git/FETCH_HEAD")
        .metadata()
        .and_then(|metadata| metadata.modified());
    if fetched
        .ok()
        .and_then(|time| time.elapsed().ok())
        .is_none_or(|age| age > FETCH_AFTER)
    {
        let _ = git
            .run_within(Duration::from_secs(5), &["fetch", "--quiet", "origin"])
            .await;
    }
    true
}

fn check_name(name: &str) -> Result<(), String> {
    let is_fit = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let is_fit = name.split('/').all(is_fit) && name.chars().count() <= MAX_NAME_CHARS;
    is_fit.then_some(()).ok_or_else(|| {
        format!("a name is up to {MAX_NAME_CHARS} letters, digits, `-`, `_` and `.`")
    })
}

/// Its number, and the reference to fetch.
fn pull_request(name: &str) -> Option<(u64, String)> {
    let number = |text: &str| text.split(['/', '?', '#']).next()?.parse::<u64>().ok();
    let in_address = |mark| {
        name.split_once(mark)
            .filter(|_| name.contains("://"))
            .and_then(|(_, rest)| number(rest))
    };
    let pull = name
        .strip_prefix('#')
        .and_then(number)
        .or_else(|| in_address("/pull/"));
    let merge = || {
        in_address("/merge_requests/")
            .map(|number| (number, format!("merge-requests/{number}/head")))
    };
    pull.map(|number| (number, format!("pull/{number}/head")))
        .or_else(merge)
}
