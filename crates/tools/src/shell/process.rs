//! A command's process, with whatever holds it in.

use std::io;

use helve_process::{Child, Launch, Output};
use helve_tool_api::{ToolError, Workspace};

use super::sandbox::Confinement;

/// How much of each end of the output is searched for signs of the sandbox.
const SEARCHED_CHARS: usize = 8000;

pub(crate) struct Process {
    pub(crate) child: Child,
    confinement: Option<Confinement>,
}

impl Process {
    pub(crate) fn unconfined(launch: Launch, workspace: &Workspace) -> Result<Self, ToolError> {
        let child = workspace.supervisor.spawn(launch).map_err(did_not_run)?;
        Ok(Self {
            child,
            confinement: None,
        })
    }

    pub(super) fn confined(child: Child, confinement: Confinement) -> Self {
        Self {
            child,
            confinement: Some(confinement),
        }
    }

    /// What helve's own limits did to the command, as lines to put after its result.
    pub(crate) fn limit_notes(&self, status: i32, output: &mut Output) -> String {
        let mut notes = String::new();
        if let Some(cap) = self.child.memory_cap_hit() {
            let what = if status == 0 {
                "A process was killed while this ran"
            } else {
                "It was killed"
            };
            notes += &format!(
                "\n[{what}: all commands together may use {cap} of memory \
                 (CLAUDE_CODE_TOOL_MEMORY_LIMIT).]"
            );
        }
        if let Some(confinement) = &self.confinement {
            let printed = output.first_chars(SEARCHED_CHARS) + &output.last_chars(SEARCHED_CHARS);
            notes += &confinement.note(status, &printed);
        }
        notes
    }
}

pub(crate) fn did_not_run(error: io::Error) -> ToolError {
    format!("The command did not run: {error}.").into()
}
