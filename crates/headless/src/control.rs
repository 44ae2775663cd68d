//! The host program's side of `--input-format stream-json`: its messages and its control requests.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use helve_protocol::{
    Answer, Block, Command, Delivery, Destination, Event, PermissionChange, PermissionUpdate,
};
use helve_protocol::{
    CheckpointReport, CheckpointRequest, Prompt, Question, RestorePoint, ServerChange,
};
use helve_tool_api::{HookSource, clip};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::{Receiver, UnboundedSender};
use tokio::task::AbortHandle;

use crate::printer::print_line;
use crate::{Initialization, Link, input, wire};

type Commands = UnboundedSender<Command>;

pub(crate) struct Controller {
    /// `None` once input has ended.
    lines: Option<Receiver<Result<String, String>>>,
    /// The first message, which is read before the session starts.
    first: Option<Value>,
    link: Link,
    /// The requests that an event is to answer, oldest first.
    awaiting: VecDeque<(Value, Awaited)>,
    questions: HashMap<u64, AbortHandle>,
    has_started: bool,
}

#[derive(PartialEq)]
enum Awaited {
    Start,
    Capabilities,
    Mode,
    Model,
    Servers,
    Server(String),
    Context,
    Rewind,
}

impl Controller {
    pub(crate) fn new() -> Self {
        let (first, awaiting, questions, has_started) = Default::default();
        Self {
            lines: Some(input::lines()),
            link: Link::new(),
            first,
            awaiting,
            questions,
            has_started,
        }
    }

    /// Waits for the first message, since an `initialize` shapes the session. `None` if there is none.
    pub(crate) async fn greet(&mut self) -> Result<Option<Initialization>, String> {
        let Some(message) = self.next_message().await? else {
            return Ok(None);
        };
        let request = &message["request"];
        let mut initialization = Initialization {
            link: Some(self.link.clone()),
            ..Initialization::default()
        };
        if request["subtype"] == "initialize" {
            initialization.agents = request
                .get("agents")
                .filter(|agents| agents.is_object())
                .cloned();
            initialization.hooks = request["hooks"].as_object().map(|hooks| HookSource {
                label: "the host program".to_owned(),
                hooks: as_hook_settings(hooks),
                plugin: None,
                callback: Some(Arc::new(self.link.clone())),
            });
        }
        self.first = Some(message);
        Ok(Some(initialization))
    }

    /// Acts on the next message. Safe to cancel. An error ends the run.
    pub(crate) async fn step(&mut self, commands: &Commands) -> Result<(), String> {
        let Some(message) = self.next_message().await? else {
            self.link.close();
            let _ = commands.send(Command::Finish);
            return Ok(());
        };
        match message["type"].as_str() {
            Some("user") => drop(commands.send(user_message(&message)?)),
            Some("control_response") => self.link.deliver(&message["response"]),
            Some("control_request") => match self.translate(&message["request"]) {
                Ok((command, awaited)) => {
                    command
                        .into_iter()
                        .for_each(|command| drop(commands.send(command)));
                    match awaited {
                        Some(awaited) => self
                            .awaiting
                            .push_back((message["request_id"].clone(), awaited)),
                        None => respond(&message["request_id"], Ok(json!({}))),
                    }
                }
                Err(problem) => respond(&message["request_id"], Err(problem)),
            },
            _ => {}
        }
        Ok(())
    }

    /// Returns whether the event answered a request.
    pub(crate) fn observe(&mut self, event: &Event, commands: &Commands) -> bool {
        use Awaited::*;
        match event {
            Event::Started(_) => {
                self.has_started = true;
                for (_, awaited) in self
                    .awaiting
                    .iter_mut()
                    .filter(|(_, awaited)| *awaited == Start)
                {
                    *awaited = Capabilities;
                    let _ = commands.send(Command::Inspect);
                }
                false
            }
            Event::Asked(question) => {
                let asking =
                    tokio::spawn(ask(self.link.clone(), question.clone(), commands.clone()));
                self.questions.retain(|_, asking| !asking.is_finished());
                self.questions.insert(question.id, asking.abort_handle());
                false
            }
            Event::Withdrawn { question } => self
                .questions
                .remove(question)
                .inspect(|it| it.abort())
                .is_some(),
            Event::ModeChanged(mode) => self.answer(&[Mode], |_| Ok(json!({ "mode": mode }))),
            Event::ModelChanged(_) => self.answer(&[Model], |_| Ok(json!({}))),
            Event::ServerChanged { name, outcome } => self.answer(&[Server(name.clone())], |_| {
                outcome.clone().map(|_| json!({}))
            }),
            Event::Refused(reason) => self.answer(&[Mode, Model, Rewind], |_| Err(reason.clone())),
            Event::Checkpoint(CheckpointReport::Restored { failures, .. }) => {
                self.answer(&[Rewind], |_| {
                    if failures.is_empty() {
                        Ok(json!({ "canRewind": true }))
                    } else {
                        Err(failures.join("\n"))
                    }
                })
            }
            Event::Checkpoint(CheckpointReport::Preview(preview)) => self.answer(&[Rewind], |_| {
                let files: Value = preview
                    .changes
                    .iter()
                    .map(|change| change.file_path.to_string())
                    .collect();
                Ok(json!({ "canRewind": true, "filesChanged": files }))
            }),
            Event::TurnEnded(_) => {
                let _ = commands.send(Command::Checkpoint(CheckpointRequest::Settle));
                false
            }
            Event::Report(report) => self.answer(&[Capabilities, Servers, Context], |awaited| {
                Ok(match awaited {
                    Servers => json!({ "mcpServers": wire::servers(&report.listings) }),
                    Context => wire::context_usage(report),
                    _ => wire::capabilities(report),
                })
            }),
            _ => false,
        }
    }

    fn answer(
        &mut self,
        kinds: &[Awaited],
        response: impl FnOnce(Awaited) -> Result<Value, String>,
    ) -> bool {
        let index = self
            .awaiting
            .iter()
            .position(|(_, awaited)| kinds.contains(awaited));
        let request = index.and_then(|index| self.awaiting.remove(index));
        request
            .map(|(id, awaited)| respond(&id, response(awaited)))
            .is_some()
    }

    async fn next_message(&mut self) -> Result<Option<Value>, String> {
        if let Some(first) = self.first.take() {
            return Ok(Some(first));
        }
        let Some(lines) = &mut self.lines else {
            return std::future::pending().await;
        };
        let Some(line) = lines.recv().await.transpose()? else {
            self.lines = None;
            return Ok(None);
        };
        let message = serde_json::from_str::<Map<_, _>>(&line).map(|message| Some(message.into()));
        message.map_err(|error| {
            format!(
                "a line of input is not a JSON object ({error}): {:?}",
                clip(&line, 80)
            )
        })
    }

    fn translate(&self, request: &Value) -> Result<(Option<Command>, Option<Awaited>), String> {
        let text = |key: &str| {
            request[key]
                .as_str()
                .ok_or_else(|| format!("`{key}` must be a string"))
        };
        let change_server = |change| {
            let name = text("serverName")?.to_owned();
            Ok((
                Some(Command::ChangeServer {
                    name: name.clone(),
                    change,
                }),
                Some(Awaited::Server(name)),
            ))
        };
        let (command, awaited) = match text("subtype")? {
            "initialize" if !self.has_started => return Ok((None, Some(Awaited::Start))),
            "initialize" => (Command::Inspect, Some(Awaited::Capabilities)),
            "interrupt" => (Command::Interrupt, None),
            "stop_task" => (Command::StopTask(text("task_id")?.to_owned()), None),
            "set_permission_mode" => {
                let mode = text("mode")?.parse().map_err(|error| format!("{error}"))?;
                let update = PermissionUpdate {
                    change: PermissionChange::SetMode { mode },
                    destination: Destination::Session,
                };
                (Command::UpdatePermissions(update), Some(Awaited::Mode))
            }
            "set_model" => (
                Command::SetModel(text("model").ok().map(str::to_owned)),
                Some(Awaited::Model),
            ),
            "rewind_files" => {
                let prompt = text("user_message_id")?
                    .parse()
                    .map_err(|_| "`user_message_id` must be a UUID")?;
                let point = RestorePoint::BeforePrompt(prompt);
                let request = match request["dry_run"] == true {
                    true => CheckpointRequest::Preview {
                        point,
                        undone: vec![prompt],
                    },
                    false => CheckpointRequest::Restore(point),
                };
                (Command::Checkpoint(request), Some(Awaited::Rewind))
            }
            "mcp_status" => (Command::Inspect, Some(Awaited::Servers)),
            "mcp_reconnect" => return change_server(ServerChange::Reconnect),
            "mcp_toggle" if request["enabled"] == false => {
                return change_server(ServerChange::Disable);
            }
            "mcp_toggle" => return change_server(ServerChange::Enable),
            "get_context_usage" => (Command::Inspect, Some(Awaited::Context)),
            other => {
                return Err(format!(
                    "helve has no control request `{}`",
                    clip(other, 100)
                ));
            }
        };
        Ok((Some(command), awaited))
    }
}

fn respond(id: &Value, outcome: Result<Value, String>) {
    let response = match outcome {
        Ok(response) => json!({ "subtype": "success", "request_id": id, "response": response }),
        Err(error) => json!({ "subtype": "error", "request_id": id, "error": error }),
    };
    // If standard output has gone, the next event to be printed ends the run.
    let _ = print_line(&json!({ "type": "control_response", "response": response }));
}

fn user_message(message: &Value) -> Result<Command, String> {
    let content = match &message["message"]["content"] {
        Value::String(text) => vec![Block::text(text)],
        blocks => Vec::deserialize(blocks)
            .map_err(|error| format!("a user message's content is wrong: {error}"))?,
    };
    let mut prompt = Prompt::new(content);
    prompt.id = message["uuid"]
        .as_str()
        .and_then(|id| id.parse().ok())
        .unwrap_or(prompt.id);
    if message["shouldQuery"] == false {
        prompt.delivery = Delivery::Silent;
    }
    if message["client_composed"] == true {
        prompt.typed.clear();
    }
    Ok(prompt.into())
}

async fn ask(link: Link, question: Box<Question>, commands: Commands) {
    let Question {
        id,
        agent,
        call,
        reason,
        suggestions,
        ..
    } = *question;
    let request = json!({
        "subtype": "can_use_tool", "tool_name": call.name, "input": call.input, "tool_use_id": call.id,
        "permission_suggestions": suggestions, "blocked_path": null, "decision_reason": reason,
        "agent_id": agent.as_ref().map(|agent| &agent.id),
    });
    let answer = link
        .request(request)
        .await
        .and_then(|it| Answer::deserialize(it).map_err(|error| error.to_string()));
    let answer = answer.unwrap_or_else(|error| Answer::deny(format!("no answer came: {error}")));
    let _ = commands.send(Command::Answer {
        question: id,
        answer,
    });
}

fn as_hook_settings(hooks: &Map<String, Value>) -> Value {
    let group = |group: &Value| {
        let handler = |id| json!({ "type": "callback", "id": id, "timeout": group["timeout"], "onFailure": group["onFailure"] });
        let handlers: Value = group["hookCallbackIds"]
            .as_array()
            .into_iter()
            .flatten()
            .map(handler)
            .collect();
        json!({ "matcher": group["matcher"], "hooks": handlers })
    };
    let groups = |groups: &Value| {
        groups
            .as_array()
            .into_iter()
            .flatten()
            .map(group)
            .collect::<Value>()
    };
    hooks
        .iter()
        .map(|(event, list)| (event.clone(), groups(list)))
        .collect()
}
