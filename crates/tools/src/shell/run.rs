//! The life of a shell tool's call: foreground or background, its result, and its `cd`.

use std::time::Duration;

use helve_process::Launch;
use helve_protocol::{AbsPath, CommandOutput, Detail, Event, TaskInfo, TaskKind, TaskStatus};
use helve_tool_api::{Context, Output, TaskEnd, TaskLink, ToolError, Workspace, clip};
use schemars::JsonSchema;
use serde::Deserialize;

use super::job::{Ending, Job, LastWords};
use super::limits::Limits;
use super::posix::Shell;

const PREVIEW_CHARS: usize = 2000;
const LIVE_TAIL_CHARS: usize = 1000;
const MAX_BYTES_PER_CHAR: usize = 4;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    pub(super) command: String,
    /// In milliseconds: 120000 by default, and at most 600000 in the foreground.
    pub(super) timeout: Option<u64>,
    /// A few words for the user on what the command does.
    pub(super) description: Option<String>,
    /// Returns at once, with a task ID and an output file.
    #[serde(default)]
    pub(super) run_in_background: bool,
    /// Runs outside the sandbox, which needs the user's approval. Only after the sandbox has blocked the command.
    #[serde(default, rename = "dangerouslyDisableSandbox")]
    pub(super) disable_sandbox: bool,
}

pub(super) struct Command {
    pub(super) launch: Launch,
    pub(super) input: Input,
    /// Whether it moves to the background at its timeout, instead of being stopped.
    pub(super) worth_keeping: bool,
    /// Whether this status, from this command, is an answer such as "no match" and no failure.
    pub(super) is_answer: fn(command: &str, status: i32) -> bool,
}

/// The directory for the next command. One that has gone is an error, since a command meant for it
/// could do harm elsewhere.
pub(crate) fn starting_dir(context: &Context) -> Result<AbsPath, ToolError> {
    let (cwd, project) = (context.cwd(), context.root());
    if cwd.is_dir() {
        return Ok(cwd);
    }
    context.directories().set_cwd(project.clone());
    Err(format!(
        "The command did not run, because {cwd} no longer exists. Shell cwd was reset to {project}"
    )
    .into())
}

pub(crate) fn has_background(workspace: &Workspace) -> bool {
    !workspace.bare && !workspace.env.is_on("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS")
}

pub(super) async fn run(
    command: Command,
    shell: &Shell,
    limits: Limits,
    context: &Context,
) -> Result<Output, ToolError> {
    let workspace = context.workspace();
    let (input, has_background) = (&command.input, has_background(workspace));
    if input.run_in_background && !has_background {
        return Err(
            "Background commands are switched off in this session. Run it in the foreground."
                .into(),
        );
    }
    let (id, output_file) = workspace.new_file("shell", "log");
    let output = helve_process::Output::new(output_file, limits.inline_chars * MAX_BYTES_PER_CHAR);
    let asked = input
        .timeout
        .filter(|&millis| millis > 0)
        .map(Duration::from_millis);
    let process = shell
        .start(
            command.launch.clone(),
            &input.command,
            input.disable_sandbox,
            context,
        )
        .await?;
    let mut call = Running {
        id,
        job: Job::new(process, output),
        command,
        limits,
    };

    if call.command.input.run_in_background {
        let limit = limits.background(asked, workspace.attendance);
        return call.move_to_background("The command is running in the background", limit, context);
    }
    let timeout = limits.foreground(asked);
    let show_progress = |output: &mut helve_process::Output| {
        context.emit(Event::CallProgress {
            id: context.call_id.clone(),
            tail: output.last_chars(LIVE_TAIL_CHARS),
        });
    };
    let ending = tokio::select! {
        ending = call.job.wait(Some(timeout), &context.cancel, show_progress) => Some(ending),
        () = context.detach.cancelled(), if has_background => None,
    };
    let (seconds, limit) = (
        timeout.as_secs_f64(),
        limits.background(None, workspace.attendance),
    );
    match ending {
        None => call.move_to_background(
            "The user moved the command to the background",
            limit,
            context,
        ),
        Some(Ending::OutOfTime) if has_background && call.command.worth_keeping => {
            let lead = format!(
                "Command did not complete within its {seconds}s timeout and was moved to the background"
            );
            call.move_to_background(&lead, limit, context)
        }
        Some(Ending::OutOfTime) => Ok(call
            .stop(&format!("it did not finish within its {seconds}s timeout"))
            .await),
        Some(Ending::Cancelled) => Ok(call.stop("it was interrupted").await),
        Some(Ending::Failed(cause)) => Ok(call.stop(&cause).await),
        Some(Ending::Exited(status)) => Ok(call.finish(status, context)),
    }
}

struct Running {
    id: String,
    job: Job,
    command: Command,
    limits: Limits,
}

impl Running {
    fn finish(mut self, status: i32, context: &Context) -> Output {
        let LastWords { cwd, command } = self.job.last_words();
        let failed = self.is_failure(status, command.as_deref());
        let printed = if failed {
            self.both_ends()
        } else {
            self.whole_or_start()
        };
        let mut text = match (status, printed.is_empty()) {
            (0, true) => "[No output.]".to_owned(),
            (0, false) => printed.clone(),
            _ if failed => format!("Exit code {status}\n{printed}")
                .trim_end()
                .to_owned(),
            (_, true) => format!("[No output; exit status {status}.]"),
            (_, false) => format!("{printed}\n[Exit status {status}.]"),
        };
        text += &self.job.hindrances(status);
        if let Some(cwd) = cwd.filter(|cwd| *cwd != self.command.launch.cwd) {
            text.extend(follow_cd(cwd, status, context).map(|note| format!("\n{note}")));
        }
        let detail = CommandOutput {
            stdout: printed,
            exit_code: Some(status),
            ..CommandOutput::default()
        };
        Output {
            failed,
            ..Output::text(text).with_detail(Detail::Command(detail))
        }
    }

    async fn stop(mut self, cause: &str) -> Output {
        self.job.stop().await;
        let printed = self.both_ends();
        let text = format!(
            "The command was stopped because {cause}.\n{printed}{}",
            self.job.hindrances(0)
        );
        let detail = CommandOutput {
            stdout: printed,
            interrupted: true,
            ..CommandOutput::default()
        };
        Output {
            failed: true,
            ..Output::text(text.trim_end()).with_detail(Detail::Command(detail))
        }
    }

    fn is_failure(&self, status: i32, last_command: Option<&str>) -> bool {
        status != 0
            && !(self.command.is_answer)(
                last_command.unwrap_or(&self.command.input.command),
                status,
            )
    }

    fn whole_if_within(&self, max_chars: usize) -> Option<String> {
        let whole = self
            .job
            .output
            .whole()
            .filter(|whole| clip(whole, max_chars).len() == whole.len())?;
        Some(whole.trim_end_matches(['\n', '\r']).to_owned())
    }

    fn whole_or_start(&mut self) -> String {
        self.whole_if_within(self.limits.inline_chars)
            .unwrap_or_else(|| {
                let start = self
                    .job
                    .output
                    .first_chars(PREVIEW_CHARS.min(self.limits.inline_chars));
                format!("[{} It begins:]\n{start}", self.where_the_rest_is())
            })
    }

    /// A failure's cause is usually at the very end.
    fn both_ends(&mut self) -> String {
        let room = self.limits.failure_chars;
        self.whole_if_within(room).unwrap_or_else(|| {
            let (start, end) = (
                self.job.output.first_chars(room * 2 / 5),
                self.job.output.last_chars(room * 3 / 5),
            );
            format!("[{}]\n{start}\n[…]\n{end}", self.where_the_rest_is())
                .trim_end()
                .to_owned()
        })
    }

    fn where_the_rest_is(&mut self) -> String {
        let size = self.job.output.total_bytes();
        match self.job.output.save() {
            Ok(path) => {
                format!(
                    "The output is {size} bytes, too long to show whole. Read or Grep it in {path} ."
                )
            }
            Err(error) => {
                format!(
                    "The output is {size} bytes, too long to show whole, and was not saved: {error}."
                )
            }
        }
    }

    fn move_to_background(
        mut self,
        lead: &str,
        limit: Option<Duration>,
        context: &Context,
    ) -> Result<Output, ToolError> {
        let saved = self.job.output.save().cloned();
        let file = saved.map_err(|error| {
            format!("The command was stopped, because its output cannot be saved: {error}.")
        })?;
        let id = self.id.clone();
        let description = self
            .command
            .input
            .description
            .clone()
            .unwrap_or_else(|| clip(&self.command.input.command, 120).to_owned());
        let mut text = format!(
            "{lead} (ID: {id}). Its output goes to {file} and you will be told when it ends."
        );
        if !self.command.input.run_in_background {
            text += &format!(" Session cwd remains {}", context.cwd());
        }
        let task = TaskInfo {
            id: id.clone(),
            kind: TaskKind::Command,
            description: description.clone(),
            output_file: Some(file),
            call_id: context.call_id.clone(),
        };
        context.tasks().start(
            task,
            Box::new(move |link| Box::pin(self.run_in_background(description, limit, link))),
        )?;
        let detail = CommandOutput {
            background_task_id: Some(id),
            ..CommandOutput::default()
        };
        Ok(Output::text(text).with_detail(Detail::Command(detail)))
    }

    async fn run_in_background(
        mut self,
        description: String,
        limit: Option<Duration>,
        link: TaskLink,
    ) -> TaskEnd {
        let ending = self.job.wait(limit, &link.stop, |_| {}).await;
        self.job.stop().await;
        let hindrances = self.job.hindrances(if let Ending::Exited(status) = ending {
            status
        } else {
            0
        });
        let (status, what) = match ending {
            Ending::Exited(status)
                if self.is_failure(status, self.job.last_words().command.as_deref()) =>
            {
                (
                    TaskStatus::Failed,
                    format!("failed with exit code {status}"),
                )
            }
            Ending::Exited(status) => (
                TaskStatus::Completed,
                format!("finished with exit code {status}"),
            ),
            Ending::OutOfTime => (
                TaskStatus::Stopped,
                "was stopped after reaching its background time limit".to_owned(),
            ),
            Ending::Cancelled => (TaskStatus::Stopped, "was stopped".to_owned()),
            Ending::Failed(cause) => (TaskStatus::Failed, format!("was stopped because {cause}")),
        };
        let mut summary = format!(
            "Background command \"{description}\" {what} (ID: {}).",
            self.id
        );
        let end = self.job.output.last_chars(LIVE_TAIL_CHARS);
        if let (Ok(file), false) = (self.job.output.save(), end.trim().is_empty()) {
            summary += &format!(" Its output is in {file} and ends:\n{}", end.trim_end());
        }
        TaskEnd::new(status, summary + &hindrances)
    }
}

/// Carries a `cd` over to the next command, or returns a note on why it does not.
fn follow_cd(cwd: AbsPath, status: i32, context: &Context) -> Option<String> {
    let workspace = context.workspace();
    if workspace
        .env
        .is_on("CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR")
        || context.info().is_some()
    {
        return None;
    } else if status != 0 {
        return Some(format!("Session cwd remains {}", context.cwd()));
    }
    let real = cwd.canonicalize().ok().and_then(AbsPath::new);
    match real.filter(|real| context.policy().is_working_dir(real)) {
        Some(real) => {
            context.directories().set_cwd(real);
            None
        }
        None => {
            context.directories().set_cwd(context.root());
            Some(format!("Shell cwd was reset to {}", context.root()))
        }
    }
}
