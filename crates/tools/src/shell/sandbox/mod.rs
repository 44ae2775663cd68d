//! Whether a command runs in the sandbox, and starting it there.

mod confinement;
mod domains;
mod files;
mod network;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(super) use confinement::Confinement;
pub(crate) use domains::Domains;
use helve_config::Config;
use helve_config::settings::Sandbox as Settings;
use helve_files::create_private_dir;
use helve_policy::shell::matches_all;
use helve_process::{Exit, FileRules, Jail, Kind, Launch, find_program};
use helve_protocol::{AbsPath, Event};
use helve_tool_api::{Agent, Briefing, Extension, ToolError, blocking};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use self::files::{MAX_SEARCHED, Patterns};
use self::network::{ApprovedHosts, NetworkFilter};
use super::Process;

const TRIAL_TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Sandbox {
    /// bubblewrap, once it has been seen to work here, or why it does not.
    bwrap: OnceCell<Result<PathBuf, Unavailable>>,
    approved: ApprovedHosts,
    has_warned_of_search: AtomicBool,
}

/// How one command is to be confined.
pub(super) struct Setup {
    settings: Settings,
    bwrap: PathBuf,
    /// Whether trusted settings turned the sandbox on. Confinement spares a command its prompt,
    /// which an untrusted project must not bring about.
    pub(super) is_trusted: bool,
}

/// Why the sandbox cannot start on this machine.
#[derive(Debug, thiserror::Error)]
enum Unavailable {
    #[error("it needs Linux")]
    NotLinux,
    #[error("bubblewrap is not installed")]
    NotInstalled,
    #[error("bubblewrap does not work here ({stderr})")]
    TrialFailed { stderr: String },
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Tells the model of the sandbox, so that it does not find the walls by walking into them.
pub(crate) struct SandboxBriefing;

impl Extension for SandboxBriefing {
    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        const TOPIC: &str = "sandbox";
        const CONFINED: &str = "Commands run in a sandbox. They can write only in the working \
            directories and $TMPDIR, so use that and not /tmp. They reach the network only through \
            a proxy that allows some hosts, and nothing that they start outlives them. A result \
            says when the sandbox blocked something.";
        let briefing = if agent.config().settings().sandbox.enabled {
            Briefing::new(TOPIC, CONFINED)
        } else {
            Briefing::update(TOPIC, "Commands no longer run in a sandbox.")
        };
        vec![briefing]
    }
}

impl Sandbox {
    /// `None` if the command runs unconfined.
    pub(super) async fn setup_for(
        &self,
        command: &str,
        disable_sandbox: bool,
        agent: &Agent,
    ) -> Result<Option<Setup>, ToolError> {
        let config = agent.config();
        let settings = &config.settings().sandbox;
        if !settings.enabled || is_exempt(command, disable_sandbox, settings) {
            return Ok(None);
        }
        let trial = self.bwrap.get_or_init(|| async {
            let bwrap = find_working_bwrap(&config, settings, agent).await;
            if let Err(cause) = &bwrap
                && !settings.fail_if_unavailable
            {
                agent.emit(Event::warning(format!(
                    "The sandbox cannot start: {cause}. Commands run unconfined, under the usual \
                     rules. To refuse them instead, set sandbox.failIfUnavailable."
                )));
            }
            bwrap
        });
        match trial.await {
            Ok(bwrap) => Ok(Some(Setup {
                settings: settings.clone(),
                bwrap: bwrap.clone(),
                is_trusted: is_enabled_by_trusted_layer(&config),
            })),
            Err(cause) if settings.fail_if_unavailable => Err(ToolError(format!(
                "The command did not run, because sandbox.failIfUnavailable is set and the sandbox \
                 cannot start: {cause}."
            ))),
            Err(_) => Ok(None),
        }
    }

    pub(super) async fn spawn(
        &self,
        mut launch: Launch,
        setup: Setup,
        agent: &Agent,
    ) -> Result<Process, ToolError> {
        let Setup {
            settings, bwrap, ..
        } = setup;
        let workspace = agent.workspace();
        let failure =
            |error| format!("The command did not run, because its sandbox failed: {error}.");
        let temp_dir = workspace.scratch_dir.join("tmp");
        create_private_dir(&temp_dir).map_err(failure)?;
        let files = self.file_rules(&settings, &temp_dir, agent).await?;
        let hidden = files.hidden.clone();
        prepare_env(&mut launch, &settings, &temp_dir, agent);

        let (child, path_guards, socket) = jail(bwrap, files, &settings)
            .spawn(launch, &workspace.supervisor)
            .await
            .map_err(failure)?;
        let network = Arc::new(NetworkFilter::new(
            agent.clone(),
            settings.network,
            self.approved.clone(),
        ));
        let mut proxy = JoinSet::new();
        proxy.spawn(network.clone().serve(socket));
        let confinement = Confinement {
            path_guards,
            network,
            _proxy: proxy,
            hidden,
            may_be_disabled: settings.allow_unsandboxed_commands,
        };
        Ok(Process::confined(child, confinement))
    }

    async fn file_rules(
        &self,
        settings: &Settings,
        temp_dir: &AbsPath,
        agent: &Agent,
    ) -> Result<FileRules, ToolError> {
        let patterns = Patterns::new(agent, settings, temp_dir);
        let (rules, is_complete) = blocking(move || Ok(patterns.expand())).await?;
        if !is_complete && !self.has_warned_of_search.swap(true, Ordering::Relaxed) {
            agent.emit(Event::warning(format!(
                "Deny rules with wildcards span over {MAX_SEARCHED} files, and the sandbox does \
                 not guard matches beyond those. Anchor the rules, as in Read(/config/.env)."
            )));
        }
        Ok(rules)
    }
}

fn is_exempt(command: &str, disable_sandbox: bool, settings: &Settings) -> bool {
    if disable_sandbox && settings.allow_unsandboxed_commands {
        return true;
    }
    let excluded = &settings.excluded_commands;
    !excluded.is_empty() && matches_all(command, excluded)
}

fn is_enabled_by_trusted_layer(config: &Config) -> bool {
    config.layers().iter().any(|layer| {
        let is_trusted = !layer.scope.is_in_project() || config.trust().project;
        is_trusted && layer.settings().sandbox.enabled
    })
}

fn prepare_env(launch: &mut Launch, settings: &Settings, temp_dir: &AbsPath, agent: &Agent) {
    let secrets = &settings.credentials.env_vars;
    launch
        .env
        .retain(|name| secrets.iter().all(|secret| secret.name != name));
    launch.env.set("TMPDIR", temp_dir.as_os_str());
    // zsh puts its here-documents under this prefix, whatever `TMPDIR` says.
    launch
        .env
        .set("TMPPREFIX", temp_dir.join("zsh").as_os_str());

    // The jail has a loopback of its own, and reaches the machine's only where that is allowed.
    let domains = Domains::of(agent);
    let mut unproxied = vec!["localhost", "127.0.0.1", "::1"];
    unproxied.retain(|host| !domains.names(host));
    launch.env.set("NO_PROXY", unproxied.join(","));
    launch.env.set("no_proxy", unproxied.join(","));
}

fn jail(bwrap: PathBuf, files: FileRules, settings: &Settings) -> Jail {
    Jail {
        bwrap,
        files,
        allows_unix_sockets: settings.network.allow_all_unix_sockets,
        shares_proc: settings.enable_weaker_nested_sandbox,
    }
}

/// Looks on the launch `PATH`, which no project can change, and tries an empty command in it.
async fn find_working_bwrap(
    config: &Config,
    settings: &Settings,
    agent: &Agent,
) -> Result<PathBuf, Unavailable> {
    if !cfg!(target_os = "linux") {
        return Err(Unavailable::NotLinux);
    }
    let env = &config.request.launch_env;
    let chosen = config
        .managed_layers()
        .rev()
        .find_map(|layer| layer.settings().sandbox.bwrap_path.as_deref());
    let bwrap = find_program(chosen.unwrap_or("bwrap"), env).ok_or(Unavailable::NotInstalled)?;
    let launch = Launch::sh(Kind::Helper, ":", &AbsPath::root(), env);
    let jail = jail(bwrap.clone(), FileRules::default(), settings);
    let (child, _path_guards, _socket) = jail.spawn(launch, &agent.workspace().supervisor).await?;
    let trial = child.capture(TRIAL_TIME_LIMIT, 1000).await?;
    match trial.exit {
        Some(Exit(0)) => Ok(bwrap),
        _ => Err(Unavailable::TrialFailed {
            stderr: trial.stderr.trim().to_owned(),
        }),
    }
}
