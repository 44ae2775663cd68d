//! The host program's side of `--input-format stream-json`: its messages and its control requests.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use helve_protocol::{
    Answer, CheckpointReport, CheckpointRequest, Command, Destination, Event, PermissionChange,
    PermissionUpdate, Question, Refusal, Response, RestorePoint, ServerChange, SessionHandle, Uuid,
};
use helve_tool_api::{CancellationToken, HookSource, clip};

use serde_json::Value;
use tokio::task::AbortHandle;

use crate::input::{self, Lines};
use crate::sink::Sinks;
use crate::wire::control::{
    ControlLine, ControlRequest, ControlResponse, FromHost, Initialize, ResponseBody,
};
use crate::wire::{Line, Message, System, reports};
use crate::{HeadlessError, Initialization, Link};

/// Past this, no more input is read until some are answered.
const MAX_UNANSWERED: usize = 512;

pub(crate) struct Controller {
    sinks: Sinks,
    link: Link,
    input: Input,
    /// The first message, which is read before the session starts.
    first: Option<FromHost>,
    /// Each prints its own response, so none can take another's.
    unanswered: FuturesUnordered<LocalBoxFuture<'static, Result<(), HeadlessError>>>,
    questions: HashMap<u64, AbortHandle>,
    /// Fires once the session has started, or has ended without.
    started: CancellationToken,
    session_id: Rc<Cell<Uuid>>,
}

enum Input {
    Open(Lines),
    /// The session finishes once every request has its response.
    Ended,
    Finished,
}

#[derive(Debug, thiserror::Error)]
enum ControlError {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("helve has no control request `{0}`")]
    Unknown(String),
    #[error("the request is wrong: {0}")]
    Malformed(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("{}", .0.join("\n"))]
    PartlyRewound(Vec<String>),
}

type Pending = LocalBoxFuture<'static, Result<ResponseBody, ControlError>>;

impl Controller {
    pub(crate) fn new(sinks: Sinks) -> Self {
        Self {
            link: Link::new(sinks.clone()),
            sinks,
            input: Input::Open(input::lines()),
            first: None,
            unanswered: FuturesUnordered::new(),
            questions: HashMap::new(),
            started: CancellationToken::new(),
            session_id: Rc::default(),
        }
    }

    /// Waits for the first message, since an `initialize` shapes the session. `None` if there is none.
    pub(crate) async fn greet(&mut self) -> Result<Option<Initialization>, HeadlessError> {
        let Some(message) = self.input.next().await? else {
            return Ok(None);
        };
        let mut initialization = Initialization {
            link: Some(self.link.clone()),
            ..Initialization::default()
        };
        if let FromHost::ControlRequest { request, .. } = &message
            && request["subtype"] == "initialize"
        {
            // To go on without the host's hooks would be to go on without its guards.
            let Initialize { agents, hooks } =
                serde_path_to_error::deserialize(request).map_err(HeadlessError::BadInitialize)?;
            initialization.agents = agents.map(Value::Object);
            initialization.hooks = hooks.map(|hooks| HookSource {
                label: "the host program".to_owned(),
                hooks: hooks.into_settings(),
                plugin: None,
                callback: Some(Arc::new(self.link.clone())),
            });
        }
        self.first = Some(message);
        Ok(Some(initialization))
    }

    /// Takes one message, or gives one response. Safe to cancel. An error ends the run.
    pub(crate) async fn step(&mut self, session: &SessionHandle) -> Result<(), HeadlessError> {
        if let Some(first) = self.first.take() {
            return self.take(first, session);
        }
        if matches!(self.input, Input::Ended) && self.unanswered.is_empty() {
            self.input = Input::Finished;
            session.send(Command::Finish);
        }
        let has_room = self.unanswered.len() < MAX_UNANSWERED;
        let next_message = async {
            self.sinks.room_for_responses().await;
            self.input.next().await
        };
        tokio::select! {
            biased;
            Some(outcome) = self.unanswered.next() => outcome,
            message = next_message, if has_room => match message? {
                Some(message) => self.take(message, session),
                None => {
                    self.link.close();
                    Ok(())
                }
            },
        }
    }

    pub(crate) fn observe(&mut self, event: &Event, session: &SessionHandle) {
        match event {
            Event::Started(info) => {
                self.session_id.set(info.id);
                self.started.cancel();
            }
            Event::Asked(question) => {
                let asking = ask(self.link.clone(), question.clone(), session.clone());
                self.questions
                    .insert(question.id, tokio::spawn(asking).abort_handle());
            }
            Event::Withdrawn { question } => {
                if let Some(asking) = self.questions.remove(question) {
                    asking.abort();
                }
            }
            _ => {}
        }
    }

    /// For when the session has ended, and so refuses at once whatever is left.
    pub(crate) async fn answer_the_rest(&mut self) {
        self.started.cancel();
        while let Some(outcome) = self.unanswered.next().await {
            if let Err(error) = outcome {
                self.sinks.warn(&error.to_string());
            }
        }
    }

    fn take(&mut self, message: FromHost, session: &SessionHandle) -> Result<(), HeadlessError> {
        let sinks = self.sinks.clone();
        match message {
            FromHost::User(message) => {
                let prompt = message
                    .into_prompt()
                    .map_err(HeadlessError::BadUserMessage)?;
                let prompt_uuid = prompt.id;
                let session_id = self.session_id.clone();
                let queued = session.request(prompt.into());
                self.unanswered.push(Box::pin(async move {
                    match queued.await {
                        Ok(_) => {}
                        Err(refusal @ (Refusal::Duplicate | Refusal::Busy)) => {
                            let reason = refusal.to_string();
                            sinks.warn(&reason);
                            let refused = Message::System(System::PromptRefused {
                                prompt_uuid,
                                reason,
                            });
                            sinks.print_json(&Line::new(refused, session_id.get()));
                        }
                        Err(refusal) => return Err(HeadlessError::NotQueued(refusal)),
                    }
                    Ok(())
                }));
            }
            FromHost::ControlResponse { response } => self.link.deliver(response),
            FromHost::ControlRequest {
                request_id,
                request,
            } => {
                let pending = self.start(&request, session);
                self.unanswered.push(Box::pin(async move {
                    let response = match async { pending?.await }.await {
                        Ok(response) => ControlResponse::Success {
                            request_id,
                            response,
                        },
                        Err(error) => ControlResponse::Error {
                            request_id,
                            error: error.to_string(),
                        },
                    };
                    sinks.print_json(&ControlLine::Response { response });
                    Ok(())
                }));
            }
            FromHost::Other => {}
        }
        Ok(())
    }

    /// Sends the request's command now, so that it keeps its place among the host's messages.
    fn start(&self, request: &Value, session: &SessionHandle) -> Result<Pending, ControlError> {
        let plain = |command| {
            session
                .request(command)
                .map(|response| body(response?))
                .boxed_local()
        };
        let change_server = |name, change| plain(Command::ChangeServer { name, change });
        Ok(match serde_path_to_error::deserialize(request)? {
            ControlRequest::Initialize => {
                let started = self.started.clone();
                let session = session.clone();
                Box::pin(async move {
                    started.cancelled().await;
                    Ok(ResponseBody::Capabilities(reports::capabilities(
                        session.inspect().await?,
                    )))
                })
            }
            ControlRequest::Interrupt => plain(Command::Interrupt),
            ControlRequest::StopTask { task_id } => {
                let stopped = session.request(Command::StopTask(task_id));
                Box::pin(async move {
                    match stopped.await {
                        // The host cannot help a race with the task's own end.
                        Ok(_) | Err(Refusal::NoSuchTask(_)) => Ok(ResponseBody::Empty {}),
                        Err(refusal) => Err(refusal.into()),
                    }
                })
            }
            ControlRequest::SetPermissionMode { mode } => {
                let changed = session.request(Command::UpdatePermissions(PermissionUpdate {
                    change: PermissionChange::SetMode { mode },
                    destination: Destination::Session,
                }));
                Box::pin(async move {
                    changed.await?;
                    Ok(ResponseBody::Mode { mode })
                })
            }
            ControlRequest::SetModel { model } => plain(Command::SetModel(model)),
            ControlRequest::RewindFiles {
                user_message_id,
                dry_run,
            } => {
                let point = RestorePoint::BeforePrompt(user_message_id);
                plain(Command::Checkpoint(if dry_run == Some(true) {
                    CheckpointRequest::Preview {
                        point,
                        undone: vec![user_message_id],
                    }
                } else {
                    CheckpointRequest::Restore(point)
                }))
            }
            ControlRequest::McpStatus => {
                let report = session.inspect();
                Box::pin(async {
                    Ok(ResponseBody::Servers {
                        mcp_servers: reports::servers(&report.await?.listings),
                    })
                })
            }
            ControlRequest::GetContextUsage => {
                let report = session.inspect();
                Box::pin(async { Ok(ResponseBody::Context(reports::context_usage(report.await?))) })
            }
            ControlRequest::McpReconnect { server_name } => {
                change_server(server_name, ServerChange::Reconnect)
            }
            ControlRequest::McpToggle {
                server_name,
                enabled: Some(false),
            } => change_server(server_name, ServerChange::Disable),
            ControlRequest::McpToggle { server_name, .. } => {
                change_server(server_name, ServerChange::Enable)
            }
            ControlRequest::Unknown => {
                let subtype = request["subtype"].as_str().unwrap_or_default();
                return Err(ControlError::Unknown(clip(subtype, 100).to_owned()));
            }
        })
    }
}

impl Input {
    /// `None`, once, when input ends. After that it waits for ever.
    async fn next(&mut self) -> Result<Option<FromHost>, HeadlessError> {
        let Self::Open(lines) = self else {
            return std::future::pending().await;
        };
        let Some(line) = lines.recv().await.transpose()? else {
            *self = Self::Ended;
            return Ok(None);
        };
        match FromHost::parse(&line) {
            Ok(message) => Ok(Some(message)),
            Err(cause) => Err(HeadlessError::NotJson {
                cause,
                start: clip(&line, 80).to_owned(),
            }),
        }
    }
}

fn body(response: Response) -> Result<ResponseBody, ControlError> {
    let files_changed = match response {
        Response::Checkpoint(CheckpointReport::Restored { failures, .. })
            if !failures.is_empty() =>
        {
            return Err(ControlError::PartlyRewound(failures));
        }
        Response::Checkpoint(CheckpointReport::Restored { .. }) => None,
        Response::Checkpoint(CheckpointReport::Preview(preview)) => Some(
            preview
                .changes
                .iter()
                .map(|it| it.file_path.to_string())
                .collect(),
        ),
        _ => return Ok(ResponseBody::Empty {}),
    };
    Ok(ResponseBody::Rewind {
        can_rewind: true,
        files_changed,
    })
}

async fn ask(link: Link, question: Box<Question>, session: SessionHandle) {
    let answer = link.ask(&question).await;
    let answer = answer.unwrap_or_else(|error| Answer::deny(format!("no answer came: {error}")));
    session.send(Command::Answer {
        question: question.id,
        answer,
    });
}
