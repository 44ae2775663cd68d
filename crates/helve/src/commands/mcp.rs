//! `helve mcp`.

use anyhow::{Context, Result, anyhow, bail};
use helve::launch::{Answerer, Launched, Launcher, Purpose};
use helve_mcp::{Mcp, McpError, Scope};
use helve_protocol::{Client, Command, Event, ListingKind, SessionInfo};
use helve_tool_api::Attendance;
use serde_json::{Map, Value, json};

use super::{say, warn};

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
            let (launched, info) = connect(launcher, None).await?;
            let listings = info
                .listings
                .into_iter()
                .filter(|it| it.kind == ListingKind::McpServer);
            let lines: Vec<_> = listings
                .map(|it| format!("{}\t{}\t{}", it.name, it.status, it.description))
                .collect();
            end(launched.client).await?;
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
            let mut launcher = launcher.only_for(Purpose::Calls).with_servers(|_| false);
            launcher.options.attendance = Attendance::Program;
            launcher.options.answerer = Answerer::Client;
            let Launched { client, tools, .. } = launcher.launch()?;
            helve_mcp::serve(client, &tools, warn).await?;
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

/// Connects to the one server, or to all, and returns once they have settled.
async fn connect(
    launcher: &Launcher,
    only: Option<String>,
) -> Result<(Launched, Box<SessionInfo>)> {
    let is_wanted = move |name: &str| only.as_deref().is_none_or(|only| only == name);
    let mut launcher = launcher.only_for(Purpose::Servers).with_servers(is_wanted);
    // Their failures are about to be listed or put right.
    launcher.servers.hides_failures = true;
    let mut launched = launcher.launch()?;
    loop {
        match launched.client.events.next().await? {
            Event::Started(info) => return Ok((launched, info)),
            Event::Notice(notice) => warn(&notice.text),
            Event::Ended => bail!("the session did not start"),
            _ => {}
        }
    }
}

async fn end(mut client: Client) -> Result<()> {
    client.handle.send(Command::Finish);
    loop {
        match client.events.next().await? {
            Event::Notice(notice) => warn(&notice.text),
            Event::Ended => return Ok(()),
            _ => {}
        }
    }
}

async fn with_server(
    launcher: &Launcher,
    name: &str,
    act: impl AsyncFnOnce(&Mcp) -> Result<String, McpError>,
) -> Result<String> {
    let (
        Launched {
            mut client,
            servers,
            ..
        },
        _,
    ) = connect(launcher, Some(name.to_owned())).await?;
    let mut act = std::pin::pin!(act(&servers));
    let outcome = loop {
        tokio::select! {
            outcome = &mut act => break outcome,
            event = client.events.next() => match event? {
                Event::Notice(notice) => say(&notice.text)?,
                Event::Ended => bail!("the session has ended"),
                _ => {}
            },
        }
    };
    end(client).await?;
    outcome.map_err(|why| anyhow!(why))
}
