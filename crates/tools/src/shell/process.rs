//! A command's process, with whatever holds it in.

use helve_process::{Child, Launch, Output};
use helve_tool_api::{ToolError, Workspace};

use super::sandbox::Confinement;

const SEARCHED_CHARS: usize = 8000;

pub(crate) struct Process {
    pub(crate) child: Child,
    confinement: Option<Confinement>,
}

impl Process {
    pub(crate) fn unconfined(launch: Launch, workspace: &Workspace) -> Result<Self, ToolError> {
        let child = workspace.supervisor.spawn(launch);
        Ok(Self {
            child: child.map_err(|error| format!("The command did not run: {error}."))?,
            confinement: None,
        })
    }

    pub(super) fn confined((child, confinement): (Child, Confinement)) -> Self {
        Self {
            child,
            confinement: Some(confinement),
        }
    }

    /// What helve's own limits did to the command, as lines to put after its result.
    pub(crate) fn hindrances(&self, status: i32, output: &mut Output) -> String {
        let memory = self.child.memory_cap_hit().map(|cap| {
            let whose = if status == 0 { "A process was killed while this ran" } else { "It was killed" };
            format!(
                "\n[{whose}: all commands together may use {cap} of memory (CLAUDE_CODE_TOOL_MEMORY_LIMIT).]"
            )
        });
        let sandbox = self.confinement.as_ref().map(|confinement| {
            confinement.blocks(
                status,
                &(output.first_chars(SEARCHED_CHARS) + &output.last_chars(SEARCHED_CHARS)),
            )
        });
        memory.into_iter().chain(sandbox).collect()
    }
}
