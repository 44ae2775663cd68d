//! One conversation: the main one, or a subagent's.

mod briefing;
mod hooks;
mod host;
mod mentions;
mod subagent;
mod toolbox;

use std::sync::{Arc, Mutex, Weak};

use helve_config::Instructions;
use helve_hooks::Hooks;
use helve_policy::RuleList;
use helve_protocol::{AbsPath, AgentInfo, Block, Event, PermissionMode, Reply, ToolSpec, Uuid};
use helve_provider::{Client, Model, ProviderError, Request, RequestOptions};
use helve_tool_api::{AnyTool, CancellationToken, Context, Host, ToolFilter};
use helve_transcript::Entry;

use crate::gate::Denials;
use crate::inbox::Inbox;
use crate::journal::{Journal, reminder};
use crate::lock;
use crate::shared::Shared;

pub(crate) struct Agent {
    pub shared: Arc<Shared>,
    pub role: Role,
    pub journal: Mutex<Journal>,
    pub inbox: Inbox,
    pub state: Mutex<State>,
    /// Held for the length of a turn.
    pub client: tokio::sync::Mutex<Client>,
    /// Ends a long wait for the model that was chosen before.
    pub model_chosen: tokio::sync::Notify,
    this: Weak<Agent>,
}

/// What is settled when an agent is made.
#[derive(Default)]
pub(crate) struct Role {
    /// `None` for the main conversation.
    pub lineage: Option<(Arc<AgentInfo>, Arc<Agent>)>,
    pub system: crate::SystemPrompt,
    pub filter: ToolFilter,
    /// What its parent may use, if that is a subagent too.
    pub inherited: ToolFilter,
    pub own_tools: Vec<AnyTool>,
    pub mode: Option<PermissionMode>,
    pub max_turns: Option<u32>,
    pub omits_instructions: bool,
    pub serves_hook: bool,
}

pub(crate) struct State {
    pub root: AbsPath,
    pub cwd: AbsPath,
    pub model: Option<Chosen>,
    pub turn: TurnState,
    pub hooks: Hooks,
    pub instructions: Option<Instructions>,
    /// The instruction files in force, each with its text.
    pub instruction_files: Vec<(AbsPath, String)>,
    /// The tools that the model has been told of. The list only grows, so that caches keep hitting.
    pub specs: Arc<Vec<ToolSpec>>,
    /// The size of the system prompt and of `specs`.
    pub fixed_tokens: u64,
    /// What `specs` were written for.
    pub specs_window: helve_protocol::WindowSize,
    /// A window that the server has stated, and that is smaller than the model's facts say.
    pub stated_window: Option<u64>,
    pub denials: Denials,
    /// A subagent that has reported back, so that news for it goes to its parent.
    pub is_resting: bool,
}

#[derive(Clone)]
pub(crate) struct Chosen {
    pub model: Model,
    pub options: RequestOptions,
}

/// What lasts until the turn ends.
#[derive(Default)]
pub(crate) struct TurnState {
    pub prompt_id: Option<Uuid>,
    pub rules: Vec<RuleList>,
    pub model: Option<Chosen>,
}

impl Agent {
    pub(crate) fn new(
        shared: Arc<Shared>,
        role: Role,
        journal: Journal,
        model: Option<Chosen>,
        root: AbsPath,
    ) -> Arc<Self> {
        let state = State {
            cwd: root.clone(),
            root,
            model,
            turn: TurnState::default(),
            hooks: Hooks::default(),
            instructions: None,
            instruction_files: Vec::new(),
            specs: Arc::default(),
            fixed_tokens: 0,
            specs_window: Default::default(),
            stated_window: None,
            denials: Denials::default(),
            is_resting: false,
        };
        let (journal, state, inbox, client) = (
            journal.into(),
            state.into(),
            Inbox::default(),
            Default::default(),
        );
        Arc::new_cyclic(|this| Self {
            shared,
            role,
            journal,
            inbox,
            state,
            client,
            model_chosen: tokio::sync::Notify::new(),
            this: this.clone(),
        })
    }

    #[expect(
        clippy::expect_used,
        reason = "an agent is only ever made inside an Arc, which `self` borrows from"
    )]
    pub(crate) fn arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("a live agent")
    }

    pub(crate) fn parent(&self) -> Option<&Arc<Agent>> {
        self.role.lineage.as_ref().map(|(_, parent)| parent)
    }

    pub(crate) fn main(&self) -> &Agent {
        self.parent().map_or(self, |parent| parent.main())
    }

    pub(crate) fn context(&self, call_id: &str, cancel: &CancellationToken) -> Context {
        let detach = lock(&self.shared.detach).clone();
        Context {
            host: self.arc(),
            call_id: call_id.to_owned(),
            cancel: cancel.clone(),
            detach,
        }
    }

    pub(crate) fn record(&self, entry: Entry) {
        let warning = lock(&self.journal).record(entry, &self.shared.secrets);
        warning
            .into_iter()
            .for_each(|warning| self.emit(Event::warning(warning)));
    }

    pub(crate) fn note(&self, text: &str) {
        self.note_blocks(vec![reminder(text)]);
    }

    pub(crate) fn note_blocks(&self, content: Vec<Block>) {
        self.record(Entry::Note {
            content,
            topic: None,
            seen: None,
        });
    }

    pub(crate) fn mode(&self) -> PermissionMode {
        use PermissionMode::*;
        let Some(parent) = self.parent() else {
            return lock(&self.shared.settings).permissions.policy.mode();
        };
        match (parent.mode(), self.role.mode) {
            (Default | DontAsk, Some(own @ (Plan | DontAsk)))
            | (Default, Some(own @ AcceptEdits)) => own,
            (inherited, _) => inherited,
        }
    }

    /// The model for the next request.
    pub(crate) fn chosen(&self) -> Option<Chosen> {
        let is_planning = self.mode() == PermissionMode::Plan;
        let state = lock(&self.state);
        let Chosen { model, options } = state.turn.model.as_ref().or(state.model.as_ref())?;
        let model = if is_planning {
            model.for_planning()
        } else {
            model
        };
        Some(Chosen {
            model: model.clone(),
            options: options.clone(),
        })
    }

    /// The present choice, with whichever of its parts are named replaced.
    pub(crate) fn choose(
        &self,
        model: Option<&str>,
        effort: Option<&str>,
    ) -> Result<Chosen, String> {
        let mut chosen = self.chosen().ok_or("this session has no model")?;
        if let Some(name) = model.filter(|&name| name != "inherit") {
            chosen.model = self
                .shared
                .models
                .resolve(Some(name))
                .map_err(|error| error.to_string())?;
        }
        if let Some(effort) = effort {
            chosen.options.effort = Some(effort.parse().map_err(|error| format!("{error}"))?);
        }
        Ok(chosen)
    }

    pub(crate) fn system(&self) -> Vec<String> {
        self.role.system.parts(self.window_size())
    }

    pub(crate) fn context_tokens(&self) -> u64 {
        let fixed = lock(&self.state).fixed_tokens;
        lock(&self.journal).conversation.context_tokens(fixed)
    }

    /// A request outside the conversation. It is paid for like any other.
    pub(crate) async fn ask_aside(
        &self,
        model: &Model,
        system: &str,
        prompt: &str,
    ) -> Result<Reply, ProviderError> {
        self.ask_aside_with(model, system, prompt, None).await
    }

    async fn ask_aside_with(
        &self,
        model: &Model,
        system: &str,
        prompt: &str,
        server_tool: Option<serde_json::Value>,
    ) -> Result<Reply, ProviderError> {
        let thinking = helve_provider::Thinking::Disabled;
        let options = RequestOptions {
            one_off: true,
            thinking,
            server_tool,
            ..RequestOptions::default()
        };
        let messages = [Arc::new(helve_protocol::Message::user(vec![Block::text(
            prompt,
        )]))];
        let request = Request {
            system: &[system.to_owned()],
            tools: &[],
            messages: &messages,
            options: &options,
        };
        let models = std::slice::from_ref(model);
        let reply = Client::default()
            .complete(models, request, &mut |_| {})
            .await?;
        self.shared.spend(&reply, models, &options);
        Ok(reply)
    }
}
