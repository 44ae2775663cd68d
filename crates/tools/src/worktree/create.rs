//! Making a worktree, or opening one that exists. Nothing here resets a branch or a file.

use std::time::Duration;

use helve_config::settings::BaseRef;
use helve_process::{Git, GitError};
use helve_protocol::{AbsPath, HookInput};
use helve_tool_api::Agent;

use super::error::WorktreeError;
use super::name::{self, PullRequest};
use super::{FOLDER, Maker, Worktree, git, seed};

const FETCH_AFTER: Duration = Duration::from_hours(24);
/// The fetch is a courtesy, and a person is waiting.
const FETCH_LIMIT: Duration = Duration::from_secs(5);

/// The commit that a new branch starts from, unless a pull request is named.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Base {
    FromSettings,
    Head,
}

impl Worktree {
    /// `wanted` is a name, or a pull request's `#number` or address.
    pub(super) async fn create(
        wanted: Option<&str>,
        base: Base,
        agent: &Agent,
    ) -> Result<Self, WorktreeError> {
        let request = wanted.and_then(PullRequest::parse);
        let name = match &request {
            Some(request) => format!("pr-{}", request.number),
            None => wanted.map_or_else(name::generate, str::to_owned),
        };
        name::check(&name)?;
        if let Some(worktree) = Self::by_hook(&name, agent).await? {
            return Ok(worktree);
        }

        let main = agent.workspace().places.main_checkout.as_ref();
        let main = main.ok_or(WorktreeError::NotARepository)?;
        let path = main.join(FOLDER).join(&name);
        if is_behind_link(&path, main) {
            return Err(WorktreeError::BehindLink(path));
        }
        let git = git::in_folder(main, agent);
        let branch = format!("worktree-{name}");
        let exists = git::worktrees(&git).await?.contains(&path) && path.is_dir();
        let mut seeded = Vec::new();
        if !exists {
            let start = match request {
                Some(request) => fetch_request(&git, &request).await?,
                None => starting_commit(&git, base, agent).await?,
            };
            let settings = agent.config().settings().tools.worktree.clone();
            check_out(&git, &path, &branch, &start, &settings.sparse_paths, agent).await?;
            hide_from_status(agent).await;
            seeded = match seed::seed(&path, &git, &settings.symlink_directories).await {
                Ok(names) => names,
                Err(cause) => return Err(WorktreeError::NotSeeded { path, cause }),
            };
        }
        let main = main.clone();
        Ok(Self {
            path,
            maker: Maker::Git { main, branch },
            seeded,
        })
    }

    /// A worktree that somebody else made, of this repository or of one inside it.
    pub(super) async fn existing(path: &AbsPath, agent: &Agent) -> Result<Self, WorktreeError> {
        let Some(path) = path.canonicalize().ok().and_then(AbsPath::new) else {
            return Err(WorktreeError::Missing(path.clone()));
        };
        let listed = git::worktrees(&git::in_folder(&path, agent))
            .await
            .inspect_err(|error| tracing::debug!("{path} has no worktrees: {error}"))
            .unwrap_or_default();
        if let Some((main, linked)) = listed.split_first()
            && linked.contains(&path)
            && main.starts_with(agent.workspace().places.trust_root())
        {
            return Ok(Self::unseeded(path, Maker::Other));
        }
        Err(WorktreeError::NotLinked(path))
    }

    /// `None` if there is no such hook.
    async fn by_hook(name: &str, agent: &Agent) -> Result<Option<Self>, WorktreeError> {
        let name = name.to_owned();
        let decision = agent.fire(HookInput::WorktreeCreate { name }).await;
        if !decision.heard {
            return Ok(None);
        }
        if let Some(objection) = decision.objection() {
            return Err(WorktreeError::HookObjected(objection.to_owned()));
        }
        let last_line = decision.printed.last().and_then(|text| text.lines().last());
        let named = decision.changes.worktree_path.as_deref().or(last_line);
        let path = named
            .map(|path| agent.root().join(path.trim()))
            .filter(|path| path.is_dir())
            .ok_or(WorktreeError::HookNamedNoFolder)?;
        Ok(Some(Self::unseeded(path, Maker::Hook)))
    }

    fn unseeded(path: AbsPath, maker: Maker) -> Self {
        Self {
            path,
            maker,
            seeded: Vec::new(),
        }
    }
}

fn is_behind_link(path: &AbsPath, main: &AbsPath) -> bool {
    path.ancestors()
        .take_while(|folder| folder != main)
        .any(|folder| folder.is_symlink())
}

/// Returns its latest commit.
async fn fetch_request(git: &Git, request: &PullRequest) -> Result<String, GitError> {
    git.run(&["fetch", "--quiet", "origin", &request.reference])
        .await?;
    git.run(&["rev-parse", "FETCH_HEAD"]).await
}

async fn starting_commit(main: &Git, base: Base, agent: &Agent) -> Result<String, WorktreeError> {
    let prefers_head = agent.config().settings().tools.worktree.base_ref == BaseRef::Head;
    if base == Base::FromSettings
        && !prefers_head
        && git::has_revision(main, "refs/remotes/origin/HEAD").await
    {
        fetch_if_stale(main).await;
        return Ok("origin/HEAD".to_owned());
    }
    // The agent may be in a worktree, whose HEAD is not the main checkout's.
    let here = git::in_folder(&agent.root(), agent);
    here.run(&["rev-parse", "--verify", "HEAD"])
        .await
        .map_err(|error| match error {
            GitError::Failed { .. } => WorktreeError::NoCommit,
            other => other.into(),
        })
}

async fn fetch_if_stale(git: &Git) {
    let last_fetch = git.folder().join(".git/FETCH_HEAD").metadata();
    if let Ok(time) = last_fetch.and_then(|metadata| metadata.modified())
        && time.elapsed().is_ok_and(|age| age <= FETCH_AFTER)
    {
        return;
    }
    let hurried = git.clone().within(FETCH_LIMIT);
    if let Err(error) = hurried.run(&["fetch", "--quiet", "origin"]).await {
        tracing::info!("the worktree starts from an earlier fetch: {error}");
    }
}

/// A `branch` that exists is taken as it is, and `start` is then ignored.
async fn check_out(
    main: &Git,
    path: &AbsPath,
    branch: &str,
    start: &str,
    sparse_paths: &[String],
    agent: &Agent,
) -> Result<(), GitError> {
    let is_sparse = !sparse_paths.is_empty();
    let folder = path.to_string();
    let mut args = vec!["worktree", "add", "--quiet"];
    if is_sparse {
        args.push("--no-checkout");
    }
    if git::has_revision(main, &format!("refs/heads/{branch}")).await {
        args.extend([folder.as_str(), branch]);
    } else {
        args.extend(["--no-track", "-b", branch, &folder, start]);
    }
    main.run(&args).await?;

    if is_sparse {
        let inside = git::in_folder(path, agent);
        let mut args = vec!["sparse-checkout", "set", "--"];
        args.extend(sparse_paths.iter().map(String::as_str));
        inside.run(&args).await?;
        inside.run(&["checkout", "--quiet"]).await?;
    }
    Ok(())
}

async fn hide_from_status(agent: &Agent) {
    let places = agent.workspace().places.clone();
    let hide = move || helve_config::exclude_from_git(&places, &format!("**/{FOLDER}/"));
    if let Err(error) = tokio::task::spawn_blocking(hide).await {
        tracing::warn!("worktrees are not hidden from git: {error}");
    }
}
