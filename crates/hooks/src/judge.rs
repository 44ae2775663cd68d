//! The `prompt` and `agent` handlers, in which a model decides.

use helve_protocol::{HookEvent, TurnEnd};
use helve_tool_api::{AgentSpec, CancellationToken, Host};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::reply::last_json_object;
use crate::run::HookOutput;

const SYSTEM: &str = include_str!("judge.md");
const MAX_AGENT_TURNS: u32 = 50;

#[derive(Deserialize)]
pub(crate) struct Judgement {
    ok: bool,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    impossible: bool,
}

pub(crate) async fn by_prompt(
    prompt: &str,
    model: Option<&str>,
    input: &Value,
    host: &dyn Host,
) -> Result<Judgement, String> {
    parse(
        &host
            .ask_model(model, SYSTEM, &question(prompt, input))
            .await?,
    )
}

pub(crate) async fn by_agent(
    prompt: &str,
    model: &Option<String>,
    input: &Value,
    host: &dyn Host,
) -> Result<Judgement, String> {
    let agent = host.subagent(AgentSpec {
        kind: "hook".to_owned(),
        description: "Checking for a hook".to_owned(),
        system: Some(SYSTEM.to_owned()),
        model: model.clone(),
        serves_hook: true,
        max_turns: Some(MAX_AGENT_TURNS),
        ..AgentSpec::default()
    });
    let agent = agent.await?;
    let turn = agent
        .run(question(prompt, input), &CancellationToken::new())
        .await;
    agent.stop_tasks().await;
    if turn.end == TurnEnd::Completed {
        parse(&turn.answer)
    } else {
        Err(turn.end.to_string())
    }
}

fn question(prompt: &str, input: &Value) -> String {
    if prompt.contains("$ARGUMENTS") {
        prompt.replace("$ARGUMENTS", &input.to_string())
    } else {
        format!("{prompt}\n\n{input}")
    }
}

fn parse(answer: &str) -> Result<Judgement, String> {
    let json = last_json_object(answer).ok_or("the model's answer holds no JSON")?;
    Judgement::deserialize(json)
        .map_err(|error| format!("the model's answer is not a verdict: {error}"))
}

impl Judgement {
    pub(crate) fn said(
        self,
        event: HookEvent,
        continue_on_block: bool,
    ) -> Result<HookOutput, String> {
        use HookEvent::*;
        let reply = match event {
            _ if self.ok => json!({}),
            PermissionRequest | PermissionDenied => json!({}),
            Stop | SubagentStop if self.impossible => json!({ "systemMessage": self.reason }),
            PreToolUse | PostToolUse if !continue_on_block => {
                json!({ "decision": "block", "reason": self.reason, "continue": false, "stopReason": self.reason })
            }
            _ => json!({ "decision": "block", "reason": self.reason }),
        };
        Ok(HookOutput::printed(reply.to_string()))
    }
}
