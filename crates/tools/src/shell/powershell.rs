use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use helve_config::{Config, settings};
use helve_files::create_private_dir;
use helve_policy::powershell;
use helve_process::{Kind, Launch, find_program};
use helve_protocol::{AbsPath, Dialect, Env};
use helve_tool_api::{
    Agent, Context, Output, Plan, Tool, ToolError, Traits, Workspace, async_trait,
};

use super::limits::Limits;
use super::posix::Shell;
use super::run::{self, Command, Input};

const FLAGS: [&str; 3] = ["-NoLogo", "-NoProfile", "-NonInteractive"];
const PARSE_TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_DIGEST_BYTES: usize = 4 * 1024 * 1024;

pub(crate) struct PowerShell {
    shell: Arc<Shell>,
    limits: Limits,
    is_on: bool,
    /// It is on, or is the user's shell for `!`.
    is_wanted: bool,
}

impl PowerShell {
    pub(crate) fn new(shell: Arc<Shell>, config: &Config) -> Self {
        let switch = config.env.switch("CLAUDE_CODE_USE_POWERSHELL_TOOL");
        let is_wanted =
            switch.unwrap_or(config.settings().tools.default_shell == settings::Shell::PowerShell);
        Self {
            shell,
            limits: Limits::new(config),
            is_on: switch == Some(true),
            is_wanted,
        }
    }

    /// bash starts it, since the environment files are shell scripts and the streams must be merged.
    fn launch(&self, command: &str, cwd: &AbsPath, workspace: &Workspace) -> io::Result<Launch> {
        let (_, file) = workspace.new_file("command", "ps1");
        create_private_dir(&workspace.scratch_dir)?;
        std::fs::write(&file, command)?;
        let mut launch = self
            .shell
            .launcher(&program(&workspace.env)?, cwd, workspace)?
            .args(FLAGS);
        if !workspace
            .env
            .is_on("CLAUDE_CODE_POWERSHELL_RESPECT_EXECUTION_POLICY")
        {
            launch = launch.args(["-ExecutionPolicy", "Bypass"]);
        }
        launch.env.set("HELVE_COMMAND", file.as_os_str());
        Ok(quieten(launch).args(["-Command", include_str!("powershell.ps1")]))
    }
}

#[async_trait]
impl Tool for PowerShell {
    type Input = Input;

    fn name(&self) -> &str {
        "PowerShell"
    }

    fn description(&self) -> &str {
        include_str!("powershell.md")
    }

    fn traits(&self) -> Traits {
        if self.is_on {
            Traits::default()
        } else {
            Traits::DEFERRED
        }
    }

    fn suits(&self, _host: &Agent) -> bool {
        self.is_wanted
    }

    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        let parsed = parse(&input.command, context.workspace()).await;
        let digest = parsed.map_err(|error| format!("The command did not run: {error}."))?;
        self.shell
            .plan(
                &input.command,
                Dialect::PowerShell(digest),
                input.disable_sandbox,
                context,
            )
            .await
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let launch = self.launch(
            &input.command,
            &run::starting_dir(context)?,
            context.workspace(),
        );
        let first_word = input
            .command
            .split_whitespace()
            .next()
            .unwrap_or_default()
            .to_lowercase();
        let command = Command {
            launch: launch.map_err(|error| format!("The command did not run: {error}."))?,
            worth_keeping: !["sleep", "start-sleep"].contains(&first_word.as_str()),
            is_answer: powershell::exit_is_an_answer,
            input,
        };
        run::run(command, &self.shell, self.limits, context).await
    }
}

/// PowerShell's own reading of the command. With none, the policy asks.
async fn parse(command: &str, workspace: &Workspace) -> io::Result<Option<String>> {
    let launch = Launch::new(
        Kind::Helper,
        program(&workspace.env)?,
        &AbsPath::root(),
        &workspace.env,
    );
    let launch = quieten(launch)
        .args(FLAGS)
        .args(["-Command", powershell::PARSER_SCRIPT])
        .input(command);
    let parsed = workspace
        .supervisor
        .spawn(launch)?
        .capture(PARSE_TIME_LIMIT, MAX_DIGEST_BYTES)
        .await?;
    Ok(parsed
        .exit
        .is_some_and(|exit| exit.0 == 0)
        .then_some(parsed.stdout))
}

fn program(env: &Env) -> io::Result<PathBuf> {
    find_program("pwsh", env)
        .ok_or_else(|| io::Error::other("pwsh is not on the PATH. Install PowerShell 7"))
}

/// No colours or terminal codes, and no calls home.
fn quieten(mut launch: Launch) -> Launch {
    let variables = [
        ("NO_COLOR", "1"),
        ("TERM", "dumb"),
        ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
        ("POWERSHELL_UPDATECHECK", "Off"),
    ];
    variables
        .into_iter()
        .for_each(|(name, value)| launch.env.set(name, value));
    launch
}
