//! The questions that worktrees put to git.

use helve_process::{Git, GitError};
use helve_protocol::AbsPath;
use helve_tool_api::Agent;

/// The repository's own hooks and filters run only if the user trusts the project.
pub(super) fn in_folder(folder: &AbsPath, agent: &Agent) -> Git {
    let workspace = agent.workspace();
    Git::new(folder, &workspace.env, &workspace.supervisor).trusted(agent.config().trust().project)
}

pub(super) async fn has_revision(git: &Git, revision: &str) -> bool {
    let args = ["rev-parse", "--verify", "--quiet", revision];
    git.run(&args).await.is_ok()
}

/// The main checkout first.
pub(super) async fn worktrees(git: &Git) -> Result<Vec<AbsPath>, GitError> {
    let listed = git.run(&["worktree", "list", "--porcelain", "-z"]).await?;
    Ok(listed
        .split('\0')
        .filter_map(|field| AbsPath::new(field.strip_prefix("worktree ")?))
        .collect())
}

/// The commits of `HEAD` and of `own_branch` that no other branch, remote or tag has.
pub(super) async fn count_unshared_commits(
    git: &Git,
    own_branch: &str,
) -> Result<String, GitError> {
    let tip = format!("refs/heads/{own_branch}");
    let but_own = format!("--exclude={own_branch}");
    let wanted = ["rev-list", "--count", "--ignore-missing", "HEAD", &tip];
    let others = ["--not", &but_own, "--branches", "--remotes", "--tags"];
    git.run(&[wanted, others].concat()).await
}
