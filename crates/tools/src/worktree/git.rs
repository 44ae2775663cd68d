use std::time::Duration;

use helve_process::{Exit, Kind, Launch};
use helve_protocol::AbsPath;
use helve_tool_api::{Host, clip};

const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// git in one folder.
#[derive(Clone, Copy)]
pub(super) struct Git<'a> {
    pub folder: &'a AbsPath,
    pub host: &'a dyn Host,
}

impl Git<'_> {
    pub(super) async fn run(self, args: &[&str]) -> Result<String, String> {
        self.run_within(Duration::from_secs(600), args).await
    }

    pub(super) async fn run_within(self, limit: Duration, args: &[&str]) -> Result<String, String> {
        let workspace = self.host.workspace();
        let mut launch = Launch::new(Kind::Helper, "git", self.folder, &workspace.env).args(args);
        // These are set when helve runs from one of git's own hooks, and would aim it elsewhere.
        launch
            .env
            .retain(|name| !["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].contains(&name));
        launch.env.set("GIT_TERMINAL_PROMPT", "0");
        let child = workspace
            .supervisor
            .spawn(launch)
            .map_err(|error| error.to_string())?;
        let ran = child
            .capture(limit, MAX_OUTPUT_BYTES)
            .await
            .map_err(|error| error.to_string())?;
        match ran.exit {
            Some(Exit(0)) => Ok(ran.stdout.trim_end_matches('\n').to_owned()),
            Some(_) => Err(format!("git says: {}", clip(ran.stderr.trim(), 1000))),
            None => Err("git took too long".to_owned()),
        }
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
