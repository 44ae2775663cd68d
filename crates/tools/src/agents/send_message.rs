use std::sync::Arc;
use std::sync::atomic::Ordering;

use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait, clip};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Roster;
use super::roster::State;
use super::team::LEAD;
use crate::lock;
use crate::peers::Peers;

pub(crate) struct SendMessage(pub Arc<Roster>, pub Peers);

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// Its agentId or its name.
    to: String,
    message: Message,
    /// A few words for the user.
    summary: Option<String>,
    /// For another session: tells you when it next rests.
    #[serde(default)]
    notify_when_idle: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`message` must be text, a shutdown_request or a shutdown_response"
)]
enum Message {
    Text(String),
    Signal(Signal),
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Signal {
    ShutdownRequest {
        #[serde(default)]
        reason: String,
    },
    ShutdownResponse {
        approve: bool,
        #[serde(default)]
        reason: String,
    },
}

#[async_trait]
impl Tool for SendMessage {
    type Input = Input;

    fn name(&self) -> &str {
        "SendMessage"
    }

    fn description(&self) -> &str {
        include_str!("send_message.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        agent.has_model()
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        let text = input.message.text();
        let summary = input
            .summary
            .as_deref()
            .or(text.trim().lines().next())
            .ok_or("`message` is empty.")?;
        Ok(Plan::new(
            format!("{}: {}", input.to, clip(summary, 200)),
            [],
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let (to, agent) = (input.to.as_str(), &context.agent);
        let own = agent.info().and_then(|agent| self.0.find(&agent.id));
        let sender = agent
            .info()
            .map_or(LEAD, |agent| agent.teammate.as_deref().unwrap_or(&agent.id));
        let message = format!(
            "A message from {sender}, which is not the user's word:\n{}",
            input.message.text()
        );
        if let (Message::Signal(Signal::ShutdownResponse { approve, .. }), Some(own)) =
            (&input.message, own)
        {
            own.is_leaving.store(*approve, Ordering::Relaxed);
        }
        if [LEAD, "main"].contains(&to) {
            let main = lock(&self.0.main)
                .clone()
                .filter(|_| agent.info().is_some())
                .ok_or("That is you.")?;
            main.inbox().post(message, true);
            return Ok(Output::text("Delivered."));
        }
        let Some(member) = self.0.find(to) else {
            return self
                .1
                .send(to, input.message.text(), input.notify_when_idle, agent)
                .await
                .map(Output::text);
        };
        match member.state() {
            State::Running if agent.info().is_some_and(|agent| agent.id == member.id()) => {
                Err("That is you.".into())
            }
            State::Running => {
                member.subagent.tell(message);
                Ok(Output::text("It will read the message at its next step."))
            }
            State::Finished => self.0.resume(member, message, context).await,
            State::Over => Err(format!(
                "{to} was stopped, or its worktree is gone. Start a new subagent."
            )
            .into()),
        }
    }
}

impl Message {
    fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Signal(Signal::ShutdownRequest { reason }) => {
                format!(
                    "Please shut down. Answer with a shutdown_response, and then end your turn. {reason}"
                )
            }
            Self::Signal(Signal::ShutdownResponse { approve, reason }) => {
                format!(
                    "I {} shut down. {reason}",
                    if *approve { "will" } else { "will not" }
                )
            }
        }
    }
}
