//! A session's servers, as an extension of it.

use std::sync::{Arc, Mutex};

use futures_util::future::{BoxFuture, join_all};
use helve_config::edit_local_settings;
use helve_protocol::{
    Answer, CommandInfo, Event, ExpansionKind, Listing, ListingKind, Question, Refusal,
    ServerChange, ServerStatus, ToolUse, mcp_name,
};
use helve_tool_api::{
    Agent, AgentSpec, AnyTool, Attendance, Briefing, Context, Extension, Output, ServerControl,
    SlashCommands, ToolError, async_trait, lock,
};
use serde_json::{Value, json};

use crate::connection::typed;
use crate::resources::{ListResources, ReadResource};
use crate::server::{Server, Status};
use crate::wait::WaitForServers;
use crate::{content, definition, oauth};

const LOGIN: &str = "mcp-login";

/// Sends a message to a named server inside the host program, and gives its reply.
pub type HostServers =
    Arc<dyn Fn(String, Value) -> BoxFuture<'static, Result<Value, String>> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Options {
    /// The JSON of each `--mcp-config`.
    pub given: Vec<Value>,
    pub is_strict: bool,
    /// A server that cannot be reached is no cause for a notice, since its status will be shown.
    pub hides_failures: bool,
    pub host_servers: Option<HostServers>,
    /// Starts only the servers whose names pass.
    pub only: Option<NameFilter>,
}

type NameFilter = Arc<dyn Fn(&str) -> bool + Send + Sync>;

pub struct Mcp {
    options: Options,
    servers: Mutex<Vec<Arc<Server>>>,
    /// Those that agents' definitions spell out, which the main conversation does not see.
    agents_servers: Mutex<Vec<Arc<Server>>>,
}

impl Mcp {
    pub fn new(options: Options) -> Arc<Self> {
        Arc::new(Self {
            options,
            servers: Mutex::default(),
            agents_servers: Mutex::default(),
        })
    }

    pub fn built_in_tools(self: &Arc<Self>) -> [AnyTool; 3] {
        [
            AnyTool::new(ListResources(self.clone())),
            AnyTool::new(ReadResource(self.clone())),
            AnyTool::new(WaitForServers(self.clone())),
        ]
    }

    /// Runs the OAuth flow in the user's browser, and connects.
    pub async fn sign_in(&self, name: &str) -> Result<String, String> {
        let server = self.server(name)?;
        oauth::sign_in(&server).await?;
        server.disconnect().await;
        server.connection().await?;
        Ok(format!("Signed in to {name}."))
    }

    pub async fn sign_out(&self, name: &str) -> Result<String, String> {
        oauth::sign_out(self.server(name)?.as_ref()).await?;
        Ok(format!("Signed out of {name}."))
    }

    pub(crate) fn has_servers(&self) -> bool {
        !lock(&self.servers).is_empty()
    }

    pub(crate) fn servers(&self) -> Vec<Arc<Server>> {
        lock(&self.servers).clone()
    }

    pub(crate) fn server(&self, name: &str) -> Result<Arc<Server>, String> {
        let servers = self.servers();
        let names = || {
            servers
                .iter()
                .map(|server| server.name())
                .collect::<Vec<_>>()
                .join(", ")
        };
        let found = servers
            .iter()
            .find(|server| mcp_name(server.name(), "") == mcp_name(name, ""))
            .cloned();
        found.ok_or_else(|| {
            format!(
                "There is no MCP server named {name}. There are: {}.",
                names()
            )
        })
    }

    fn prompts(&self) -> Vec<(String, Arc<Server>, Value)> {
        let of_server = |server: Arc<Server>| {
            let prompts = lock(&server.offers).prompts.clone();
            prompts.into_iter().filter_map(move |it| {
                Some((
                    mcp_name(server.name(), it["name"].as_str()?),
                    server.clone(),
                    it,
                ))
            })
        };
        self.servers().into_iter().flat_map(of_server).collect()
    }
}

#[async_trait]
impl Extension for Mcp {
    /// A person is never kept waiting. A script is, so that its first request is the same every time.
    async fn start(&self, main: &Agent) {
        let mut definitions = definition::load(&main.config(), &self.options);
        definitions.retain(|definition| {
            self.options
                .only
                .as_ref()
                .is_none_or(|only| only(&definition.name))
        });
        let new =
            |definition| Server::new(definition, main.clone(), self.options.host_servers.clone());
        *lock(&self.servers) = definitions.into_iter().map(new).collect();
        let hides_failures = self.options.hides_failures;
        let is_attended = main.workspace().attendance == Attendance::Person;
        let starts = self.servers().into_iter().map(|server| {
            tokio::spawn(async move {
                if is_attended && server.definition.is_unapproved && !approve(&server).await {
                    return server.disable().await;
                }
                if !hides_failures {
                    server.start().await;
                } else if let Err(why) = server.connection().await {
                    tracing::debug!("{why}");
                }
            })
        });
        let starts: Vec<_> = starts.collect();
        if !is_attended {
            join_all(starts).await;
        }
    }

    fn tools(&self) -> Vec<AnyTool> {
        lock(&self.servers)
            .iter()
            .flat_map(|server| lock(&server.offers).tools.clone())
            .collect()
    }

    fn briefings(&self, agent: &Agent) -> Vec<Briefing> {
        let (servers, mut briefings) = (self.servers(), Vec::new());
        for server in &servers {
            let offers = lock(&server.offers);
            let (instructions, first_tool) =
                (offers.instructions.clone(), offers.tools.first().cloned());
            drop(offers);
            let concerns =
                || agent.is_main() || first_tool.is_some_and(|tool| agent.offers(tool.name()));
            briefings.extend(instructions.filter(|_| concerns()).map(|text| {
                Briefing::new(
                    format!("mcp:{}", server.name()),
                    format!(
                        "The MCP server {} says of its tools:\n{text}",
                        server.name()
                    ),
                )
            }));
        }
        let pending: Vec<_> = servers
            .iter()
            .filter(|it| it.status() == Status::Pending)
            .map(|it| it.name())
            .collect();
        briefings.extend((!servers.is_empty() && agent.is_main()).then(
            || match pending.is_empty() {
                true => Briefing::update("mcp", "No MCP server is still connecting."),
                false => Briefing::new(
                    "mcp",
                    format!(
                        "These MCP servers are still connecting: {}",
                        pending.join(", ")
                    ),
                ),
            },
        ));
        briefings
    }

    fn listings(&self) -> Vec<Listing> {
        self.servers()
            .iter()
            .map(|server| listing(server))
            .collect()
    }

    fn call_to_attach(&self, mention: &str) -> Option<ToolUse> {
        self.servers().iter().find_map(|server| {
            let uri = mention.strip_prefix(server.name())?.strip_prefix(':')?;
            Some(ToolUse::new(
                ReadResource::NAME,
                json!({ "server": server.name(), "uri": uri }),
            ))
        })
    }

    async fn equip(&self, spec: &mut AgentSpec, parent: &Agent) {
        for definition in definition::inline(
            &spec.servers,
            &format!("the agent {}", spec.kind),
            &parent.config(),
        ) {
            let server = {
                let mut servers = lock(&self.agents_servers);
                let is_same = |it: &&Arc<Server>| {
                    it.name() == definition.name && it.definition.entry == definition.entry
                };
                servers.iter().find(is_same).cloned().unwrap_or_else(|| {
                    servers
                        .push_mut(Server::new(definition, parent.clone(), None))
                        .clone()
                })
            };
            server.clone().start().await;
            spec.own_tools
                .extend(lock(&server.offers).tools.iter().cloned());
        }
    }

    async fn stop(&self) {
        let servers = [&self.servers, &self.agents_servers]
            .map(|servers| std::mem::take(&mut *lock(servers)))
            .concat();
        join_all(servers.iter().map(|server| server.close())).await;
    }
}

#[async_trait]
impl SlashCommands for Mcp {
    fn list(&self) -> Vec<CommandInfo> {
        let command = |(name, _, prompt): (String, _, Value)| CommandInfo {
            name,
            description: prompt["description"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            argument_hint: argument_names(&prompt).join(" "),
        };
        let login = self
            .servers()
            .iter()
            .any(|server| !server.definition.entry.url.is_empty())
            .then(|| CommandInfo {
                name: LOGIN.to_owned(),
                description: "Sign in to an MCP server".to_owned(),
                argument_hint: "server".to_owned(),
            });
        self.prompts()
            .into_iter()
            .map(command)
            .chain(login)
            .collect()
    }

    async fn expand(
        &self,
        name: &str,
        arguments: &str,
        context: &Context,
    ) -> Option<Result<Output, ToolError>> {
        if name == LOGIN {
            let done = self.sign_in(arguments.trim()).await.map_err(ToolError);
            return Some(done.map(|text| Output {
                ends_turn: true,
                ..Output::text(text)
            }));
        }
        let (_, server, prompt) = self
            .prompts()
            .into_iter()
            .find(|(known, ..)| known == name)?;
        Some(get_prompt(&server, &prompt, arguments, context).await)
    }

    fn kind_of(&self, name: &str) -> Option<ExpansionKind> {
        name.starts_with("mcp__")
            .then_some(ExpansionKind::McpPrompt)
    }
}

pub(crate) fn listing(server: &Server) -> Listing {
    let (name, status) = (server.name().to_owned(), server.status());
    let description = match &status {
        Status::Connected => format!("{} tool(s)", lock(&server.offers).tools.len()),
        Status::Failed(why) => why.clone(),
        Status::NeedsSignIn => format!("Sign in with /{LOGIN} {name}"),
        Status::Pending | Status::Disabled => String::new(),
    };
    Listing {
        kind: ListingKind::McpServer,
        name,
        status: status.summary().to_string(),
        description,
    }
}

/// A yes is remembered for the project.
async fn approve(server: &Server) -> bool {
    let (name, agent) = (server.name(), &server.agent);
    let reason =
        format!("This project's .mcp.json wants to start the server {name}. A yes is remembered.");
    let question = Question::new(
        ToolUse::new("MCP server", json!({ "name": name })),
        server.definition.entry.target(),
        reason,
    );
    let is_approved = matches!(agent.ask(question).await, Some(Answer::Allow { .. }));
    if is_approved {
        let places = agent.workspace().places.clone();
        let name = name.to_owned();
        let remember = move || {
            let saved = edit_local_settings(&places, |settings| {
                let names = settings.entry("enabledMcpjsonServers").or_insert(json!([]));
                if let Value::Array(names) = names {
                    names.push(name.into());
                }
            });
            saved.map_err(|error| ToolError(error.to_string()))
        };
        if let Err(ToolError(why)) = helve_tool_api::blocking(remember).await {
            agent.emit(Event::warning(why));
        }
    }
    is_approved
}

fn argument_names(prompt: &Value) -> Vec<&str> {
    prompt["arguments"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|argument| argument["name"].as_str())
        .collect()
}

/// Arguments are words, and the last one takes the rest of the line.
async fn get_prompt(
    server: &Arc<Server>,
    prompt: &Value,
    typed_text: &str,
    context: &Context,
) -> Result<Output, ToolError> {
    let names = argument_names(prompt);
    let values = typed_text
        .splitn(names.len(), ' ')
        .filter(|value| !value.is_empty());
    let arguments: Value = names.iter().map(ToString::to_string).zip(values).collect();
    let connection = server.connection().await?;
    let got = connection
        .service
        .get_prompt(typed(
            json!({ "name": prompt["name"], "arguments": arguments }),
        )?)
        .await;
    let got = json!(
        server
            .check(got.map_err(|error| connection.explain(&error)))
            .await?
    );
    let items = got["messages"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|message| message["content"].clone())
        .collect();
    Ok(Output {
        content: content::for_model(items, None, None, context).await?,
        ..Output::default()
    })
}

#[async_trait]
impl ServerControl for Mcp {
    async fn change(&self, name: &str, change: ServerChange) -> Result<ServerStatus, Refusal> {
        let server = self.server(name).map_err(Refusal::Server)?;
        server.change(change).await.map_err(Refusal::Server)?;
        Ok(server.status().summary())
    }
}
