use std::sync::Arc;

use helve_config::Places;
use helve_process::Supervisor;
use helve_protocol::{AbsPath, Env, Uuid};
use tokio_util::sync::CancellationToken;

use crate::Host;

/// What stays the same for a whole session.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub session_id: Uuid,
    pub places: Places,
    /// The environment for child processes.
    pub env: Env,
    pub supervisor: Supervisor,
    /// This session's private folder, which may not exist yet. Reading from it never asks.
    pub scratch_dir: AbsPath,
    pub attendance: Attendance,
    /// `--bare`: commands never move to the background.
    pub bare: bool,
}

/// Who is there while a session runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attendance {
    /// A person, at a terminal.
    Person,
    /// A program that sends prompts as it goes.
    Program,
    /// Nobody: one prompt was given at launch.
    Nobody,
}

impl Workspace {
    pub fn has_background(&self) -> bool {
        !self.bare && !self.env.is_on("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS")
    }

    pub fn team_name(&self) -> String {
        format!("session-{:08x}", self.session_id.as_fields().0)
    }

    /// A path in the scratch folder that nothing else has.
    pub fn new_file(&self, kind: &str, extension: &str) -> (String, AbsPath) {
        let id = format!("{kind}-{:08x}", Uuid::new_v4().as_fields().0);
        let path = self.scratch_dir.join(format!("{id}.{extension}"));
        (id, path)
    }

    /// Where the model may write without asking, in any mode: plans and the like.
    pub fn notes_dir(&self) -> AbsPath {
        self.scratch_dir.join("notes")
    }

    /// Where hooks write the script that runs before each command.
    pub fn env_file(&self) -> AbsPath {
        self.scratch_dir.join("hook-env.sh")
    }
}

/// One call's link to its session.
#[derive(Clone)]
pub struct Context {
    pub host: Arc<dyn Host>,
    pub call_id: String,
    pub cancel: CancellationToken,
    /// Fires when the user wants the call to go on in the background.
    pub detach: CancellationToken,
}

impl Context {
    pub fn workspace(&self) -> &Workspace {
        self.host.workspace()
    }

    /// A path as results and prompts give it: relative, where that is shorter and opens the same file.
    pub fn show(&self, path: &AbsPath) -> String {
        path.shown_from(&self.host.cwd()).display().to_string()
    }
}
