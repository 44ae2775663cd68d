//! Starting a command in the user's bash or zsh.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use helve_config::Config;
use helve_files::create_private_dir;
use helve_process::{Kind, Launch, find_program};
use helve_protocol::{AbsPath, Access, Dialect, Env, Script};
use helve_tool_api::{Context, Plan, ToolError, Workspace};
use tokio::sync::OnceCell;

use super::sandbox::Sandbox;
use super::{Process, starting_dir};

const SNAPSHOT_TIME_LIMIT: Duration = Duration::from_secs(10);
/// Linux takes at most 128 KiB in one argument.
const MAX_ARGUMENT_BYTES: usize = 100 * 1024;

pub(crate) struct Shell {
    env: Env,
    found: OnceCell<Found>,
    sandbox: Sandbox,
}

struct Found {
    program: PathBuf,
    is_zsh: bool,
    /// A script that restores the aliases, functions, options and `PATH` of the user's rc file.
    snapshot: Option<AbsPath>,
}

/// What happens to the two output streams.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Streams {
    /// Both go to standard output, in order. Standard error then carries the shell's last words,
    /// which [`Job`](super::job::Job) reads.
    Merged,
    Apart,
}

impl Shell {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            env: config.env.clone(),
            found: OnceCell::new(),
            sandbox: Sandbox::default(),
        }
    }

    pub(crate) async fn plan(
        &self,
        command: &str,
        dialect: Dialect,
        wants_out: bool,
        context: &Context,
    ) -> Result<Plan, ToolError> {
        if command.trim().is_empty() || command.contains('\0') {
            return Err("`command` must not be empty or hold a NUL byte.".into());
        }
        let terms = self
            .sandbox
            .terms(command, wants_out, &context.agent)
            .await?;
        let sandboxed = terms.is_some_and(|terms| terms.is_users_wish);
        let script = Script {
            text: command.to_owned(),
            dialect,
            cwd: starting_dir(context)?,
            sandboxed,
        };
        Ok(Plan::new(command, [Access::Run(script)]))
    }

    pub(crate) async fn start(
        &self,
        launch: Launch,
        command: &str,
        wants_out: bool,
        context: &Context,
    ) -> Result<Process, ToolError> {
        match self
            .sandbox
            .terms(command, wants_out, &context.agent)
            .await?
        {
            Some(terms) => self
                .sandbox
                .spawn(launch, terms, context)
                .await
                .map(Process::confined),
            None => Process::unconfined(launch, context.workspace()),
        }
    }

    /// The command's text is the end of the script, unchanged, so it means what it would in a file.
    pub(crate) async fn launch(
        &self,
        command: &str,
        cwd: &AbsPath,
        streams: Streams,
        workspace: &Workspace,
    ) -> io::Result<Launch> {
        let shell = self.found.get_or_try_init(|| self.find(workspace)).await?;
        let mut script = match streams {
            Streams::Apart => String::new(),
            Streams::Merged if shell.is_zsh => {
                r#"exec {__helve}>&2 2>&1; trap '{ builtin printf "\0%s\0" "$PWD" >&$__helve; } 2>/dev/null' EXIT; "#.to_owned()
            }
            Streams::Merged => {
                r#"exec 213>&2 2>&1; trap '{ builtin printf "\0%s\0%s" "$PWD" "$BASH_COMMAND" >&213; } 2>/dev/null' EXIT; "#.to_owned()
            }
        };
        script += &self.sourcing(shell.snapshot.as_ref(), workspace)?;
        script += &match self.env.get("CLAUDE_CODE_SHELL_PREFIX") {
            Some(prefix) => format!("{prefix} {}", quote(command)?),
            // zsh parses all of `-c` before it runs any, which is too early for aliases.
            None if shell.is_zsh => format!("eval -- {}", quote(command)?),
            None => format!("LINENO=0\n{command}"),
        };

        let mut launch = Launch::new(Kind::Command, &shell.program, cwd, &workspace.env);
        launch.env.set("GIT_EDITOR", "true");
        let name = if shell.is_zsh { "zsh" } else { "bash" };
        if script.len() <= MAX_ARGUMENT_BYTES {
            return Ok(launch.args(["-c", &script, name]));
        }
        let (_, file) = workspace.new_file("command", "sh");
        create_private_dir(&workspace.scratch_dir)?;
        std::fs::write(&file, script)?;
        Ok(launch.args([file.as_os_str()]))
    }

    /// Starts another shell with the environment files applied and its streams merged. Its last words
    /// go to descriptor 213, and the caller adds its arguments.
    pub(super) fn launcher(
        &self,
        program: &Path,
        cwd: &AbsPath,
        workspace: &Workspace,
    ) -> io::Result<Launch> {
        let bash = find_program("bash", &self.env).unwrap_or_else(|| "/bin/bash".into());
        let script = format!(
            r#"exec 213>&2 2>&1; {}exec "$0" "$@""#,
            self.sourcing(None, workspace)?
        );
        let mut launch = Launch::new(Kind::Command, bash, cwd, &workspace.env);
        launch.env.set("GIT_EDITOR", "true");
        Ok(launch.args(["-c", &script]).args([program]))
    }

    fn sourcing(&self, snapshot: Option<&AbsPath>, workspace: &Workspace) -> io::Result<String> {
        let env_files = [
            self.env
                .get("CLAUDE_ENV_FILE")
                .map(|file| workspace.places.project.join(file)),
            Some(workspace.env_file()),
        ];
        let files = snapshot
            .into_iter()
            .chain(env_files.iter().flatten().filter(|file| file.is_file()));
        files
            .map(|file| Ok(format!("builtin source {}; ", quote(&file.to_string())?)))
            .collect()
    }

    async fn find(&self, workspace: &Workspace) -> io::Result<Found> {
        let chosen = ["CLAUDE_CODE_SHELL", "SHELL"]
            .into_iter()
            .filter_map(|name| self.env.get(name));
        let program = (chosen
            .filter(|path| path.ends_with("bash") || path.ends_with("zsh"))
            .chain(["bash", "/bin/bash", "zsh"]))
        .find_map(|name| find_program(name, &self.env))
        .ok_or_else(|| {
            io::Error::other(
                "neither bash nor zsh was found. Install one, or set CLAUDE_CODE_SHELL",
            )
        })?;
        let is_zsh = program.to_string_lossy().ends_with("zsh");
        let rc_files = [if is_zsh { ".zshrc" } else { ".bashrc" }, ".profile"]
            .map(|name| workspace.places.home.join(name));
        let mut found = Found {
            program,
            is_zsh,
            snapshot: None,
        };
        if let Some(rc_file) = rc_files.iter().find(|file| file.is_file()) {
            let taken = take_snapshot(&found, rc_file, workspace).await;
            found.snapshot = taken
                .inspect_err(|error| tracing::warn!("{rc_file} is not used: {error}"))
                .ok();
        }
        Ok(found)
    }
}

async fn take_snapshot(
    shell: &Found,
    rc_file: &AbsPath,
    workspace: &Workspace,
) -> io::Result<AbsPath> {
    let (_, snapshot) = workspace.new_file("shell", "sh");
    create_private_dir(&workspace.scratch_dir)?;
    let script = if shell.is_zsh {
        include_str!("snapshot.zsh")
    } else {
        include_str!("snapshot.bash")
    };
    let launch = Launch::new(
        Kind::Helper,
        &shell.program,
        &workspace.places.project,
        &workspace.env,
    )
    .args(["-c", script, "helve"])
    .args([rc_file.as_os_str(), snapshot.as_os_str()]);
    match workspace
        .supervisor
        .spawn(launch)?
        .capture(SNAPSHOT_TIME_LIMIT, 0)
        .await?
        .exit
    {
        Some(_) if snapshot.is_file() => Ok(snapshot),
        Some(_) => Err(io::Error::other("it ended the shell")),
        None => Err(io::ErrorKind::TimedOut.into()),
    }
}

fn quote(text: &str) -> io::Result<String> {
    shlex::try_quote(text)
        .map(Into::into)
        .map_err(io::Error::other)
}
