//! Removing a worktree, and finding first what that would lose.

use std::fs;

use helve_protocol::{AbsPath, HookInput};
use helve_tool_api::Agent;

use super::error::WorktreeError;
use super::{Maker, WRITTEN, Worktree, git};

/// Each option overrides a setting that could hide work.
const STATUS: [&str; 7] = [
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--ignored",
    "--untracked-files=normal",
    "--ignore-submodules=none",
];
const IGNORED_MARK: &str = "!! ";

/// Which git-ignored files count as work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ignored {
    All,
    ThoseWrittenByTools,
}

impl Worktree {
    /// Nobody is asked about this, so any doubt keeps it. Returns whether it is gone.
    pub(crate) async fn remove_if_unchanged(&self, agent: &Agent) -> bool {
        let outcome = match self.unsaved_work(Ignored::All, agent).await {
            Ok(work) if work.is_empty() => self.remove(agent).await,
            Ok(_) => return false,
            Err(error) => Err(error),
        };
        outcome
            .inspect_err(|error| tracing::warn!("{self} is kept: {error}"))
            .is_ok()
    }

    /// A phrase for each thing that removal would lose.
    pub(super) async fn unsaved_work(
        &self,
        ignored: Ignored,
        agent: &Agent,
    ) -> Result<Vec<String>, WorktreeError> {
        let git = git::in_folder(&self.path, agent);
        let status = git.run(&STATUS).await?;
        let written = written_by_tools(agent);
        let mut work = Vec::new();
        for entry in status.split('\0') {
            let Some((mark, name)) = entry.split_at_checked(IGNORED_MARK.len()) else {
                continue;
            };
            let is_work = if self.seeded.iter().any(|seeded| seeded == name) {
                !self.is_as_seeded(name)
            } else if mark == IGNORED_MARK && ignored == Ignored::ThoseWrittenByTools {
                // The entry may be a folder.
                let entry = self.path.join(name);
                written
                    .iter()
                    .any(|file| file.starts_with(&entry) && file.exists())
            } else {
                true
            };
            if is_work {
                work.push(name.to_owned());
            }
        }

        let own_branch = match &self.maker {
            Maker::Git { branch, .. } => branch.as_str(),
            Maker::Hook | Maker::Other => "",
        };
        let commits = git::count_unshared_commits(&git, own_branch).await?;
        if commits != "0" {
            work.push(format!("{commits} commit(s) that are on no other branch"));
        }
        Ok(work)
    }

    /// Whatever it holds.
    pub(super) async fn remove(&self, agent: &Agent) -> Result<(), WorktreeError> {
        let path = self.path.to_string();
        match &self.maker {
            Maker::Git { main, branch } => {
                let git = git::in_folder(main, agent);
                git.run(&["worktree", "remove", "--force", &path]).await?;
                // It may have been renamed, or checked out elsewhere, and is then better left.
                if let Err(error) = git.run(&["branch", "-D", branch]).await {
                    tracing::info!("the branch {branch} is left: {error}");
                }
                Ok(())
            }
            Maker::Hook => {
                let input = HookInput::WorktreeRemove {
                    worktree_path: path,
                };
                let decision = agent.fire(input).await;
                match decision.blocked {
                    _ if !self.path.exists() => Ok(()),
                    Some(objection) => Err(WorktreeError::HookObjected(objection)),
                    None => Err(WorktreeError::HookLeftIt),
                }
            }
            Maker::Other => Err(WorktreeError::NotOurs),
        }
    }

    /// Whether the main checkout has all that this copy or link holds.
    fn is_as_seeded(&self, name: &str) -> bool {
        let Maker::Git { main, .. } = &self.maker else {
            return false;
        };
        let copy = self.path.join(name);
        if copy.is_symlink() {
            return true;
        }
        match (fs::read(copy), fs::read(main.join(name))) {
            (Ok(copy), Ok(original)) => copy == original,
            _ => false,
        }
    }
}

fn written_by_tools(agent: &Agent) -> Vec<AbsPath> {
    let stored = agent.stored().with_prefix(WRITTEN);
    stored
        .iter()
        .filter_map(|path| AbsPath::new(path.as_str()?))
        .collect()
}
