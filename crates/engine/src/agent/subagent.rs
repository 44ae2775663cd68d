//! A subagent is the same loop behind the same gate, with a conversation of its own.

use std::sync::Arc;

use helve_protocol::{AgentInfo, Block, HookEvent, Prompt, TurnSummary, Uuid};
use helve_tool_api::{AgentSpec, CancellationToken, Host, Subagent, ToolFilter, async_trait};
use helve_transcript::{Conversation, Writer};
use serde_json::json;

use super::{Agent, Role};
use crate::journal::Journal;
use crate::tasks::Tell;
use crate::{lock, turn};

pub(super) struct Child {
    agent: Arc<Agent>,
    info: Arc<AgentInfo>,
}

impl Agent {
    pub(super) fn make_subagent(&self, spec: AgentSpec) -> Result<Arc<Child>, String> {
        let chosen = self.choose(spec.model.as_deref(), spec.effort.as_deref())?;
        let info = Arc::new(AgentInfo {
            id: format!("agent-{:08x}", Uuid::new_v4().as_fields().0),
            kind: spec.kind,
            description: spec.description,
            call_id: spec.call_id,
            teammate: spec.teammate,
            depth: self.agent().map_or(0, |parent| parent.depth) + 1,
        });
        let is_fork = spec.system.is_none();
        let conversation = if is_fork {
            lock(&self.journal).conversation.clone()
        } else {
            Conversation::default()
        };
        let path = self
            .workspace()
            .scratch_dir
            .join(format!("subagents/{}.jsonl", info.id));
        let writer = self.shared.transcript.is_some().then(|| Writer::at(path));
        let filter = if is_fork {
            self.role.filter.clone()
        } else {
            spec.tools
        };
        // A subagent that may not use a tool must not get at it through a child of its own.
        let inherited = self.agent().map(|_| {
            self.tools()
                .iter()
                .map(|tool| tool.name().to_owned())
                .collect()
        });
        let role = Role {
            lineage: Some((info.clone(), self.arc())),
            system: spec
                .system
                .map_or_else(|| self.role.system.clone(), crate::SystemPrompt::given),
            filter,
            inherited: ToolFilter {
                only: inherited,
                without: Vec::new(),
            },
            own_tools: spec.own_tools,
            mode: spec.mode,
            max_turns: spec.max_turns,
            omits_instructions: spec.omits_instructions,
            serves_hook: spec.serves_hook || self.role.serves_hook,
        };
        let (journal, root) = (
            Journal::new(conversation, writer),
            spec.root.unwrap_or_else(|| self.root()),
        );
        let agent = Agent::new(self.shared.clone(), role, journal, Some(chosen), root);
        if is_fork {
            let (parent, mut child) = (lock(&self.state), lock(&agent.state));
            (child.specs, child.fixed_tokens) = (parent.specs.clone(), parent.fixed_tokens);
            child.specs_window = parent.specs_window;
        }
        if let Some(asked_for) = agent
            .role
            .filter
            .only
            .as_ref()
            .filter(|names| !names.is_empty())
            && agent.tools().len() == agent.role.own_tools.len()
        {
            return Err(format!(
                "none of its tools exists here: {}",
                asked_for.join(", ")
            ));
        }
        agent.grant_for_turn("its skill", spec.allowed, Vec::new());
        spec.hooks
            .into_iter()
            .for_each(|hooks| agent.add_hooks(hooks));
        Ok(Arc::new(Child { agent, info }))
    }
}

#[async_trait]
impl Subagent for Child {
    fn info(&self) -> &Arc<AgentInfo> {
        &self.info
    }

    async fn run(&self, prompt: String, cancel: &CancellationToken) -> TurnSummary {
        let agent = &self.agent;
        lock(&agent.state).is_resting = false;
        let starting =
            agent.fire_lazily(
                HookEvent::SubagentStart,
                Some(&self.info.kind),
                || json!({}),
            );
        let ruling = cancel
            .run_until_cancelled(starting)
            .await
            .unwrap_or_default();
        ruling
            .context
            .into_iter()
            .for_each(|text| agent.inbox.push_note(text, false));

        let prompt = Prompt {
            typed: String::new(),
            ..Prompt::new(vec![Block::text(prompt)])
        };
        let mut summary = turn::run(agent, Some(prompt), cancel).await;
        // A message that came during the last reply has not been read.
        while summary.end == helve_protocol::TurnEnd::Completed && agent.inbox.take_wake() {
            summary = turn::run(agent, None, cancel).await;
        }
        lock(&agent.state).is_resting = true;
        // The encoded history is as large as the conversation, and is seldom needed again.
        *agent.client.lock().await = Default::default();
        summary
    }

    fn tell(&self, text: String) {
        self.agent.inbox.push_note(text, true);
    }

    async fn stop_tasks(&self) {
        self.agent
            .shared
            .tasks
            .stop(
                |task| task.owner.as_ref() == Some(&self.info.id),
                Tell::Nobody,
            )
            .await;
    }
}
