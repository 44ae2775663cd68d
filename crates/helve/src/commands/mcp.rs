//! `helve mcp`.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use helve_mcp::{Mcp, Scope};
use helve_protocol::{Command, Event, ListingKind, Session, SessionInfo};
use helve_tool_api::Attendance;
use serde_json::{Map, Value, json};

use super::{say, warn};
use crate::launcher::Launcher;

#[derive(clap::Subcommand)]
pub(crate) enum Action {
    /// Add a server: NAME -- COMMAND ARGS..., or NAME URL
    Add(Add),
    /// Add a server from its JSON
    AddJson {
        name: String,
        json: String,
        #[arg(short, long, default_value = "local")]
        scope: Place,
    },
    /// Connect to each server, and say how it fares
    List,
    /// Remove a server that helve or the project holds
    Remove {
        name: String,
        #[arg(short, long)]
        scope: Option<Place>,
    },
    /// Sign in to a server in the browser
    Login { name: String },
    /// Forget a server's tokens
    Logout { name: String },
    /// Lend helve's tools to another agent, over standard input and output
    Serve,
}

#[derive(clap::Args)]
pub(crate) struct Add {
    name: String,
    #[arg(required = true, value_name = "COMMAND|URL")]
    target: Vec<String>,
    #[arg(short, long, default_value = "local")]
    scope: Place,
    /// By default http or ws for an address, and stdio for a command
    #[arg(short, long, value_parser = ["stdio", "http", "sse", "ws"])]
    transport: Option<String>,
    /// NAME=VALUE
    #[arg(short, long)]
    env: Vec<String>,
    /// "Name: value"
    #[arg(short = 'H', long)]
    header: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Place {
    /// For you, in this project
    Local,
    /// For everyone, in the project's .mcp.json
    Project,
    /// For you, in every project
    User,
}

impl From<Place> for Scope {
    fn from(place: Place) -> Self {
        match place {
            Place::Local => Self::Local,
            Place::Project => Self::Project,
            Place::User => Self::User,
        }
    }
}

pub(super) async fn run(action: Action, launcher: &Launcher) -> Result<u8> {
    let add = |name: &str, entry, place: Place| {
        let file = helve_mcp::add_server(name, entry, place.into(), launcher.config()?.as_ref())
            .map_err(|why| anyhow!(why))?;
        anyhow::Ok(format!("Added {name} to {}.", launcher.places.show(&file)))
    };
    let report = match action {
        Action::Add(args) => add(&args.name, args.entry()?, args.scope)?,
        Action::AddJson { name, json, scope } => add(
            &name,
            serde_json::from_str(&json).context("that is not JSON")?,
            scope,
        )?,
        Action::Remove { name, scope } => {
            let scopes = scope.map_or(vec![Scope::Local, Scope::Project, Scope::User], |place| {
                vec![place.into()]
            });
            let files = helve_mcp::remove_server(&name, &scopes, &launcher.places)
                .map_err(|why| anyhow!(why))?;
            let files: Vec<_> = files
                .iter()
                .map(|file| launcher.places.show(file))
                .collect();
            if files.is_empty() {
                bail!(
                    "neither helve nor this project holds a server named {name}; helve never changes ~/.claude.json"
                );
            }
            format!("Removed {name} from {}.", files.join(" and "))
        }
        Action::List => {
            let (mut session, _) = start(launcher, None)?;
            let listings = started(&mut session)
                .await?
                .listings
                .into_iter()
                .filter(|it| it.kind == ListingKind::McpServer);
            let lines: Vec<_> = listings
                .map(|it| format!("{}\t{}\t{}", it.name, it.status, it.description))
                .collect();
            end(session).await;
            if lines.is_empty() {
                "There are no servers. Add one with `helve mcp add`.".to_owned()
            } else {
                lines.join("\n")
            }
        }
        Action::Login { name } => {
            with_server(launcher, &name, async |mcp| mcp.sign_in(&name).await).await?
        }
        Action::Logout { name } => {
            with_server(launcher, &name, async |mcp| mcp.sign_out(&name).await).await?
        }
        Action::Serve => {
            // Among the project's servers there may be this very one.
            let mut setup = launcher
                .with_servers(|_| false)
                .setup(Attendance::Program)?;
            setup.can_ask = true;
            let tools = setup.tools.clone();
            helve_mcp::serve(helve_engine::start(setup)?, &tools, warn)
                .await
                .map_err(|why| anyhow!(why))?;
            return Ok(0);
        }
    };
    say(&report)?;
    Ok(0)
}

impl Add {
    fn entry(&self) -> Result<Value> {
        let pairs = |given: &[String], separator: char| {
            let pair = |text: &String| {
                let (name, value) = text
                    .split_once(separator)
                    .with_context(|| format!("`{text}` has no `{separator}`"))?;
                Ok((name.trim().to_owned(), value.trim_start().into()))
            };
            given.iter().map(pair).collect::<Result<Map<_, _>>>()
        };
        let (first, args) = self
            .target
            .split_first()
            .context("give a command or an address")?;
        let implied = match first.split_once("://") {
            Some(("ws" | "wss", _)) => "ws",
            Some(_) => "http",
            None => "stdio",
        };
        Ok(match self.transport.as_deref().unwrap_or(implied) {
            "stdio" => {
                json!({ "type": "stdio", "command": first, "args": args, "env": pairs(&self.env, '=')? })
            }
            kind => json!({ "type": kind, "url": first, "headers": pairs(&self.header, ':')? }),
        })
    }
}

fn start(launcher: &Launcher, only: Option<String>) -> Result<(Session, Arc<Mcp>)> {
    let launcher =
        launcher.with_servers(move |name| only.as_deref().is_none_or(|only| only == name));
    let (mcp, mut setup) = (
        launcher.mcp()?,
        helve_engine::Setup::new(launcher.config()?, launcher.supervisor.clone()),
    );
    setup.extensions.push(mcp.clone());
    Ok((helve_engine::start(setup)?, mcp))
}

/// Servers' own failures are left out, since they are about to be listed or put right.
async fn started(session: &mut Session) -> Result<Box<SessionInfo>> {
    loop {
        match session
            .events
            .recv()
            .await
            .context("the session did not start")?
        {
            Event::Started(info) => return Ok(info),
            Event::Notice(notice) if !notice.text.starts_with("The MCP server") => {
                warn(&notice.text)
            }
            _ => {}
        }
    }
}

async fn end(mut session: Session) {
    let _ = session.commands.send(Command::Finish);
    while let Some(event) = session
        .events
        .recv()
        .await
        .filter(|event| !matches!(event, Event::Ended))
    {
        if let Event::Notice(notice) = event {
            warn(&notice.text);
        }
    }
}

async fn with_server(
    launcher: &Launcher,
    name: &str,
    act: impl AsyncFnOnce(&Mcp) -> Result<String, String>,
) -> Result<String> {
    let (mut session, mcp) = start(launcher, Some(name.to_owned()))?;
    started(&mut session).await?;
    let mut act = std::pin::pin!(act(&mcp));
    let outcome = loop {
        tokio::select! {
            outcome = &mut act => break outcome,
            Some(Event::Notice(notice)) = session.events.recv() => say(&notice.text)?,
        }
    };
    end(session).await;
    outcome.map_err(|why| anyhow!(why))
}
