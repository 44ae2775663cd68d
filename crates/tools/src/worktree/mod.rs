//! Git worktrees. None is removed while it holds a commit or a file that is nowhere else, unless
//! the call says to discard them.

mod create;
mod enter;
mod error;
mod exit;
mod git;
mod isolation;
mod name;
mod remove;
mod seed;

use std::fmt;

use helve_protocol::AbsPath;
use helve_tool_api::{Agent, ToolError};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::create::Base;
pub(crate) use self::enter::EnterWorktree;
pub(crate) use self::exit::ExitWorktree;
pub(crate) use self::isolation::Isolation;

const FOLDER: &str = ".claude/worktrees";
/// The stored key of the worktree that the main conversation is in.
const CURRENT: &str = "worktree/current";
/// Starts the stored key of each file that a tool has written in a worktree.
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

impl Worktree {
    /// It starts from the parent's commit, since that is what the parent's task is about.
    pub(crate) async fn for_subagent(agent: &Agent) -> Result<Self, ToolError> {
        Self::create(None, Base::Head, agent)
            .await
            .map_err(|why| format!("No worktree was made: {why}.").into())
    }

    /// The main conversation's.
    fn current(agent: &Agent) -> Option<Self> {
        let stored = agent.stored().with_prefix(CURRENT).pop()?;
        serde_json::from_value(stored)
            .inspect_err(|error| tracing::warn!("the session's worktree is forgotten: {error}"))
            .ok()
    }

    fn enter(&self, agent: &Agent) {
        agent.directories().set_root(self.path.clone());
        agent.stored().put(CURRENT.to_owned(), json!(self));
    }

    fn leave(agent: &Agent) {
        let project = agent.workspace().places.project.clone();
        agent.directories().set_root(project);
        agent.stored().put(CURRENT.to_owned(), Value::Null);
    }
}

impl fmt::Display for Worktree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the worktree {}", self.path)?;
        if let Maker::Git { branch, .. } = &self.maker {
            write!(f, " (branch {branch})")?;
        }
        Ok(())
    }
}
