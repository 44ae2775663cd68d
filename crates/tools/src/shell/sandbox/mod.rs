//! Whether a command runs in the sandbox, and what the sandbox did to it.

mod domains;
mod files;
mod network;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub(crate) use domains::Domains;
use helve_config::Config;
use helve_config::settings::Sandbox as Settings;
use helve_files::create_private_dir;
use helve_policy::shell::matches_all;
use helve_process::{Child, FileRules, Jail, Kind, Launch, PathGuards, find_program};
use helve_protocol::{AbsPath, Event};
use helve_tool_api::{Agent, Briefing, Context, Extension, ToolError, blocking};
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use self::files::{MAX_SEARCHED, Patterns};
use self::network::{Approved, Gatekeeper};

const TRIAL_TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Sandbox {
    /// bubblewrap, once it has been seen to work here, or why it does not.
    bwrap: OnceCell<Result<PathBuf, String>>,
    approved: Approved,
    has_warned_of_search: AtomicBool,
}

/// The terms on which one command is confined.
pub(super) struct Terms {
    settings: Settings,
    bwrap: PathBuf,
    /// Confinement spares a command its prompt, which an untrusted project must not bring about.
    pub(super) is_users_wish: bool,
}

/// Lasts as long as its command.
pub(super) struct Confinement {
    path_guards: PathGuards,
    gatekeeper: Arc<Gatekeeper>,
    _proxy: JoinSet<()>,
    hidden: Vec<PathBuf>,
    may_leave: bool,
}

/// Tells the model of the sandbox, so that it does not find the walls by walking into them.
pub(crate) struct SandboxBriefing;

impl Extension for SandboxBriefing {
    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        const TOPIC: &str = "sandbox";
        const CONFINED: &str = "Commands run in a sandbox. They can write only in the working directories \
            and $TMPDIR, so use that and not /tmp. They reach the network only through a proxy that allows \
            some hosts, and nothing that they start outlives them. A result says when the sandbox blocked \
            something.";
        vec![match agent.config().settings().sandbox.enabled {
            true => Briefing::new(TOPIC, CONFINED),
            false => Briefing::update(TOPIC, "Commands no longer run in a sandbox."),
        }]
    }
}

impl Sandbox {
    /// `None` if the command runs unconfined.
    pub(super) async fn terms(
        &self,
        command: &str,
        wants_out: bool,
        agent: &Agent,
    ) -> Result<Option<Terms>, ToolError> {
        let config = agent.config();
        let settings = config.settings().sandbox.clone();
        let excluded = &settings.excluded_commands;
        if !settings.enabled
            || wants_out && settings.allow_unsandboxed_commands
            || !excluded.is_empty() && matches_all(command, excluded)
        {
            return Ok(None);
        }
        let trial = self.bwrap.get_or_init(|| async {
            let tried = try_out(&config, &settings, agent).await;
            if let (Err(cause), false) = (&tried, settings.fail_if_unavailable) {
                agent.emit(Event::warning(format!(
                    "The sandbox cannot start: {cause}. Commands run unconfined, under the usual rules. To \
                     refuse them instead, set sandbox.failIfUnavailable."
                )));
            }
            tried
        });
        match trial.await {
            Ok(bwrap) => {
                let is_users_wish = config.layers().iter().any(|layer| {
                    layer.settings().sandbox.enabled
                        && (!layer.scope.is_in_project() || config.trust().project)
                });
                Ok(Some(Terms { settings, bwrap: bwrap.clone(), is_users_wish }))
            }
            Err(cause) if settings.fail_if_unavailable => Err(format!(
                "The command did not run, because sandbox.failIfUnavailable is set and the sandbox cannot start: {cause}."
            )
            .into()),
            Err(_) => Ok(None),
        }
    }

    pub(super) async fn spawn(
        &self,
        mut launch: Launch,
        terms: Terms,
        context: &Context,
    ) -> Result<(Child, Confinement), ToolError> {
        let (
            agent,
            Terms {
                settings, bwrap, ..
            },
        ) = (context.agent.clone(), terms);
        let failure =
            |error| format!("The command did not run, because its sandbox failed: {error}.");
        let temporary = agent.workspace().scratch_dir.join("tmp");
        create_private_dir(&temporary).map_err(failure)?;
        let patterns = Patterns::new(&agent, &settings, &temporary);
        let (files, is_complete) = blocking(move || Ok(patterns.expand())).await?;
        if !is_complete && !self.has_warned_of_search.swap(true, Ordering::Relaxed) {
            agent.emit(Event::warning(format!(
                "Deny rules with wildcards span over {MAX_SEARCHED} files, and the sandbox does not guard \
                 matches beyond those. Anchor the rules, as in Read(/config/.env)."
            )));
        }

        launch.env.retain(|name| {
            settings
                .credentials
                .env_vars
                .iter()
                .all(|secret| secret.name != name)
        });
        ["TMPDIR", "TMPPREFIX"]
            .into_iter()
            .zip([temporary.clone(), temporary.join("zsh")])
            .for_each(|(name, path)| {
                launch.env.set(name, path.as_os_str());
            });
        // The jail has a loopback of its own, and reaches the machine's only where that is allowed.
        let domains = Domains::of(&agent);
        let own: Vec<_> = ["localhost", "127.0.0.1", "::1"]
            .into_iter()
            .filter(|it| !domains.names(it))
            .collect();
        ["NO_PROXY", "no_proxy"]
            .into_iter()
            .for_each(|name| launch.env.set(name, own.join(",")));

        let (hidden, may_leave) = (files.hidden.clone(), settings.allow_unsandboxed_commands);
        let spawned = jail(bwrap, files, &settings)
            .spawn(launch, &agent.workspace().supervisor)
            .await;
        let (child, path_guards, door) = spawned.map_err(failure)?;
        let (approved, refused) = (self.approved.clone(), Mutex::default());
        let gatekeeper = Arc::new(Gatekeeper {
            agent,
            settings: settings.network,
            approved,
            refused,
        });
        let mut proxy = JoinSet::new();
        proxy.spawn(gatekeeper.clone().attend(door));
        Ok((
            child,
            Confinement {
                path_guards,
                gatekeeper,
                _proxy: proxy,
                hidden,
                may_leave,
            },
        ))
    }
}

impl Confinement {
    /// The kernel does not tell helve of a refused file, so that is judged from what was `printed`.
    pub(super) fn blocks(&self, status: i32, printed: &str) -> String {
        let printed = printed.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| printed.contains(phrase));
        let mut blocks: Vec<_> = self
            .gatekeeper
            .refused()
            .iter()
            .map(|(host, why)| format!("a connection to {host}: {why}"))
            .collect();
        blocks.extend(
            self.path_guards
                .restore()
                .iter()
                .map(|it| format!("a change to {}, now undone", it.display())),
        );
        if says(&["read-only file system"]) || status != 0 && says(&["device or resource busy"]) {
            blocks.push(
                "a write to a protected path, or outside the working directories and $TMPDIR"
                    .to_owned(),
            );
        }
        let is_named = |path: &&PathBuf| {
            path.file_name()
                .is_some_and(|it| says(&[&it.to_string_lossy().to_lowercase()]))
        };
        if let Some(path) = self
            .hidden
            .iter()
            .find(is_named)
            .filter(|_| says(&["denied", "no such file"]))
        {
            blocks.push(format!("access to {}", path.display()));
        }
        const SIGNS: &[&str] = &[
            "operation not permitted",
            "permission denied",
            "network is unreachable",
            "connection refused",
            "couldn't connect",
            "could not resolve",
            "name resolution",
            "eai_again",
        ];
        let lead = match blocks.is_empty() {
            false => format!("The sandbox blocked {}.", blocks.join("; and ")),
            true if status != 0 && says(SIGNS) => {
                "The sandbox blocked this if it needs a denied file, a Unix \
                socket, or a connection that does not go through $HTTPS_PROXY or $ALL_PROXY."
                    .to_owned()
            }
            true => return String::new(),
        };
        let advice = match self.may_leave {
            true => {
                "If that is needed, ask for approval by running it with dangerouslyDisableSandbox."
            }
            false => "Only the user can change that, in the sandbox settings.",
        };
        format!("\n[{lead} {advice}]")
    }
}

fn jail(bwrap: PathBuf, files: FileRules, settings: &Settings) -> Jail {
    let (allows_unix_sockets, shares_proc) = (
        settings.network.allow_all_unix_sockets,
        settings.enable_weaker_nested_sandbox,
    );
    Jail {
        bwrap,
        files,
        allows_unix_sockets,
        shares_proc,
    }
}

/// Finds bubblewrap on the launch `PATH`, which no project can change, and runs an empty command in it.
async fn try_out(config: &Config, settings: &Settings, agent: &Agent) -> Result<PathBuf, String> {
    if !cfg!(target_os = "linux") {
        return Err("it needs Linux".to_owned());
    }
    let env = &config.request.launch_env;
    let chosen = config
        .managed_layers()
        .rev()
        .find_map(|layer| layer.settings().sandbox.bwrap_path.as_deref());
    let bwrap =
        find_program(chosen.unwrap_or("bwrap"), env).ok_or("bubblewrap is not installed")?;
    let launch = Launch::sh(Kind::Helper, ":", &AbsPath::root(), env);
    let trial = async {
        let jail = jail(bwrap.clone(), FileRules::default(), settings);
        let (child, _path_guards, _door) =
            jail.spawn(launch, &agent.workspace().supervisor).await?;
        child.capture(TRIAL_TIME_LIMIT, 1000).await
    };
    match trial.await.map_err(|error| error.to_string())? {
        ran if ran.exit.is_some_and(|exit| exit.0 == 0) => Ok(bwrap),
        ran => Err(format!(
            "bubblewrap does not work here ({})",
            ran.stderr.trim()
        )),
    }
}
