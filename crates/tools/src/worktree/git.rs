use std::time::Duration;

use helve_protocol::AbsPath;
use helve_tool_api::Agent;

/// git in one folder.
#[derive(Clone, Copy)]
pub(super) struct Git<'a> {
    pub folder: &'a AbsPath,
    pub agent: &'a Agent,
}

impl Git<'_> {
    pub(super) async fn run(self, args: &[&str]) -> Result<String, String> {
        self.run_within(Duration::from_secs(600), args).await
    }

    pub(super) async fn run_within(self, limit: Duration, args: &[&str]) -> Result<String, String> {
        let workspace = self.agent.workspace();
        helve_process::Git::new(self.folder, &workspace.env, &workspace.supervisor)
            .trusted(self.agent.config().trust().project)
            .within(limit)
            .run(args)
            .await
            .map_err(|error| error.to_string())
    }

    pub(super) async fn has(self, revision: &str) -> bool {
        self.run(&["rev-parse", "--verify", "--quiet", revision])
            .await
            .is_ok()
    }

    /// The main checkout first.
    pub(super) async fn worktrees(self) -> Result<Vec<AbsPath>, String> {
        let listed = self.run(&["worktree", "list", "--porcelain", "-z"]).await?;
        Ok(listed
            .split('\0')
            .filter_map(|field| AbsPath::new(field.strip_prefix("worktree ")?))
            .collect())
    }
}
