//! Git worktrees. None is removed while it holds a commit or a file that is nowhere else, unless the
//! call says to discard them.

mod create;
mod enter;
mod exit;
mod git;
mod isolation;

use std::fmt;

pub(crate) use enter::EnterWorktree;
pub(crate) use exit::ExitWorktree;
use git::Git;
use helve_protocol::{AbsPath, HookInput};
use helve_tool_api::{Agent, ToolError};
pub(crate) use isolation::Isolation;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const FOLDER: &str = ".claude/worktrees";
const CURRENT: &str = "worktree/current";
const WRITTEN: &str = "worktree/written/";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Worktree {
    pub path: AbsPath,
    maker: Maker,
    /// What was copied or linked into it at the start.
    seeded: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Maker {
    Git {
        main: AbsPath,
        branch: String,
    },
    Hook,
    /// It was entered by its path, and is not helve's to remove.
    Other,
}

/// Which git-ignored files count as work.
#[derive(Clone, Copy, PartialEq)]
enum Ignored {
    All,
    ThoseWrittenByTools,
}

impl Worktree {
    /// It starts from the parent's commit, since that is what the parent's task is about.
    pub(crate) async fn for_subagent(agent: &Agent) -> Result<Self, ToolError> {
        Self::create(None, Some("HEAD"), agent)
            .await
            .map_err(|why| format!("No worktree was made: {why}.").into())
    }

    /// Nobody is asked about this, so any doubt keeps it.
    pub(crate) async fn remove_if_unchanged(&self, agent: &Agent) -> bool {
        self.unsaved_work(Ignored::All, agent)
            .await
            .is_ok_and(|work| work.is_empty())
            && self.remove(agent).await.is_ok()
    }

    /// The main conversation's.
    fn current(agent: &Agent) -> Option<Self> {
        serde_json::from_value(agent.stored().with_prefix(CURRENT).pop()?).ok()
    }

    fn enter(&self, agent: &Agent) {
        agent.directories().set_root(self.path.clone());
        agent.stored().put(CURRENT.to_owned(), json!(self));
    }

    fn leave(agent: &Agent) {
        agent
            .directories()
            .set_root(agent.workspace().places.project.clone());
        agent.stored().put(CURRENT.to_owned(), Value::Null);
    }

    /// A phrase for each thing that removal would lose.
    async fn unsaved_work(&self, ignored: Ignored, agent: &Agent) -> Result<Vec<String>, String> {
        let git = Git {
            folder: &self.path,
            agent,
        };
        let status = git
            .run(&[
                "status",
                "--porcelain",
                "-z",
                "--no-renames",
                "--ignored",
                "--untracked-files=normal",
                "--ignore-submodules=none",
            ])
            .await?;
        let written = agent.stored().with_prefix(WRITTEN);
        let was_written = |name: &str| {
            let mut paths = written
                .iter()
                .filter_map(|path| AbsPath::new(path.as_str()?));
            paths.any(|path| path.starts_with(self.path.join(name)) && path.exists())
        };
        let is_work =
            |&(mark, name): &(&str, &str)| match self.seeded.iter().any(|seeded| seeded == name) {
                true => !self.is_as_seeded(name),
                false => mark != "!! " || ignored == Ignored::All || was_written(name),
            };
        let entries = status
            .split('\0')
            .filter_map(|entry| entry.split_at_checked(3));
        let mut work: Vec<_> = entries
            .filter(is_work)
            .map(|(_, name)| name.to_owned())
            .collect();

        let own = if let Maker::Git { branch, .. } = &self.maker {
            branch.as_str()
        } else {
            ""
        };
        let (tip, excluded) = (format!("refs/heads/{own}"), format!("--exclude={own}"));
        let args = [
            "rev-list",
            "--count",
            "--ignore-missing",
            "HEAD",
            &tip,
            "--not",
            &excluded,
            "--branches",
            "--remotes",
            "--tags",
        ];
        let commits = git.run(&args).await?;
        work.extend(
            (commits != "0").then(|| format!("{commits} commit(s) that are on no other branch")),
        );
        Ok(work)
    }

    fn is_as_seeded(&self, name: &str) -> bool {
        let (Maker::Git { main, .. }, copy) = (&self.maker, self.path.join(name)) else {
            return false;
        };
        copy.is_symlink()
            || std::fs::read(copy)
                .is_ok_and(|ours| std::fs::read(main.join(name)).is_ok_and(|it| it == ours))
    }

    async fn remove(&self, agent: &Agent) -> Result<(), String> {
        let path = self.path.to_string();
        match &self.maker {
            Maker::Git { main, branch } => {
                let git = Git {
                    folder: main,
                    agent,
                };
                git.run(&["worktree", "remove", "--force", &path]).await?;
                // It may have been renamed, or checked out elsewhere, and is then better left.
                let _ = git.run(&["branch", "-D", branch]).await;
                Ok(())
            }
            Maker::Hook => {
                let decision = agent
                    .fire(HookInput::WorktreeRemove {
                        worktree_path: path.to_string(),
                    })
                    .await;
                let why = decision
                    .blocked
                    .unwrap_or_else(|| "no WorktreeRemove hook removed it".to_owned());
                if self.path.exists() { Err(why) } else { Ok(()) }
            }
            Maker::Other => Err("this session did not make it".to_owned()),
        }
    }
}

impl fmt::Display for Worktree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the worktree {}", self.path)?;
        if let Maker::Git { branch, .. } = &self.maker {
            write!(f, " (branch {branch})")
        } else {
            Ok(())
        }
    }
}
