//! An agent as tools, hooks and extensions see it.

use std::sync::Arc;
use std::time::Duration;

use helve_config::Config;
use helve_policy::{Behavior, Policy, RuleList, RuleSource};
use helve_protocol::{
    AbsPath, AgentInfo, Answer, Authority, Destination, Event, HookEvent, PermissionChange,
};
use helve_protocol::{
    HookDecision, ModelInfo, PermissionUpdate, Question, Seen, TaskInfo, ToolUse, text_of,
};
use helve_tool_api::{
    AgentSpec, AnyTool, CancellationToken, HookSource, Host, Output, Subagent, TaskWork,
};
use helve_tool_api::{Workspace, async_trait};
use helve_transcript::Entry;
use serde_json::{Value, json};

use super::Agent;
use crate::tasks::Tell;
use crate::{compaction, gate, lock, permissions};

const UNANSWERED_FOR: Duration = Duration::from_secs(6);

#[async_trait]
impl Host for Agent {
    fn workspace(&self) -> &Workspace {
        &self.shared.workspace
    }

    fn agent(&self) -> Option<&Arc<AgentInfo>> {
        self.role.lineage.as_ref().map(|(info, _)| info)
    }

    fn config(&self) -> Arc<Config> {
        self.shared.config()
    }

    fn policy(&self) -> Policy {
        let mut policy = lock(&self.shared.settings)
            .permissions
            .policy_at(&self.root());
        if self.parent().is_some() && policy.mode() != self.mode() {
            policy.set_mode(self.mode());
        }
        for agent in std::iter::successors(Some(self), |agent| agent.parent().map(Arc::as_ref)) {
            lock(&agent.state)
                .turn
                .rules
                .iter()
                .for_each(|list| policy.add_rules(list.clone()));
        }
        policy
    }

    fn update_permissions(&self, update: PermissionUpdate) -> Result<(), String> {
        let config = self.config();
        lock(&self.shared.settings)
            .permissions
            .grant(&update.change, &config)?;
        if let PermissionChange::SetMode { mode } = update.change {
            self.main().record(Entry::Mode { mode });
            self.shared.send(Event::ModeChanged(mode));
        }
        let saved = permissions::save(&update, &config);
        if update.destination != Destination::Session {
            self.shared.reload();
        }
        self.shared.show_warnings();
        saved
    }

    fn grant_for_turn(&self, label: &str, allow: Vec<String>, deny: Vec<String>) {
        let source = RuleSource {
            label: label.to_owned(),
            anchor: self.root(),
        };
        let config = self.config();
        let only_managed = permissions::only_managed_rules(&config);
        let lists = [
            (
                Behavior::Allow,
                if only_managed { Vec::new() } else { allow },
            ),
            (Behavior::Deny, deny),
        ];
        let lists = lists.map(|(behavior, rules)| RuleList {
            behavior,
            rules,
            source: source.clone(),
        });
        lock(&self.state)
            .turn
            .rules
            .extend(lists.into_iter().filter(|list| !list.rules.is_empty()));
    }

    fn revoke_for_turn(&self, label: &str) {
        lock(&self.state)
            .turn
            .rules
            .retain(|list| list.source.label != label);
    }

    fn has_model(&self) -> bool {
        lock(&self.state).model.is_some()
    }

    fn model(&self) -> Option<ModelInfo> {
        self.chosen()
            .map(|chosen| crate::shared::describe(&chosen.model, &chosen.options))
    }

    fn context_window(&self) -> u64 {
        compaction::window(self)
    }

    fn switch_model_for_turn(
        &self,
        model: Option<&str>,
        effort: Option<&str>,
    ) -> Result<(), String> {
        let chosen = self.choose(model, effort)?;
        lock(&self.state).turn.model = Some(chosen);
        Ok(())
    }

    fn root(&self) -> AbsPath {
        lock(&self.state).root.clone()
    }

    fn set_root(&self, root: AbsPath) {
        let mut state = lock(&self.state);
        (state.cwd, state.root) = (root.clone(), root);
    }

    fn cwd(&self) -> AbsPath {
        lock(&self.state).cwd.clone()
    }

    fn set_cwd(&self, cwd: AbsPath) {
        lock(&self.state).cwd = cwd;
    }

    fn tools(&self) -> Vec<AnyTool> {
        self.usable_tools(|_| true)
    }

    fn extensions(&self) -> &[Arc<dyn helve_tool_api::Extension>] {
        &self.shared.extensions
    }

    fn offers(&self, tool: &str) -> bool {
        self.tool(tool).is_some()
    }

    async fn call_tool(
        &self,
        call: ToolUse,
        authority: Authority,
        cancel: &CancellationToken,
    ) -> Output {
        gate::pass(self, call, gate::CallOptions::new(authority), cancel)
            .await
            .output
    }

    async fn attachments(
        &self,
        text: &str,
        authority: Authority,
        cancel: &CancellationToken,
    ) -> Vec<Output> {
        self.attach_mentions(text, authority, cancel).await
    }

    fn seen(&self, path: &AbsPath) -> Option<Seen> {
        lock(&self.journal).conversation.seen(path).cloned()
    }

    fn edits_unread_files(&self) -> bool {
        // With no model, a lone call has had no chance to read, while another agent has.
        let is_lone_call = self.workspace().attendance == helve_tool_api::Attendance::Nobody;
        self.chosen().map_or(is_lone_call, |chosen| {
            chosen.model.facts().edits_unread_files
        })
    }

    fn tokens_left(&self) -> u64 {
        compaction::threshold(self).saturating_sub(self.context_tokens())
    }

    fn store(&self, key: String, value: Value) {
        self.main().record(Entry::State { key, value });
    }

    fn stored(&self, prefix: &str) -> Vec<Value> {
        let journal = lock(&self.main().journal);
        let from_prefix = journal.conversation.state.range(prefix.to_owned()..);
        from_prefix
            .take_while(|(key, _)| key.starts_with(prefix))
            .map(|(_, value)| value.clone())
            .collect()
    }

    fn emit(&self, event: Event) {
        use Event::*;
        let concerns_all = matches!(
            event,
            Notice(_) | TaskStarted(_) | TaskEnded { .. } | TerminalSequence(_) | Checklist(_)
        );
        match self.agent().filter(|_| !concerns_all) {
            Some(agent) => self.shared.send(Subagent {
                agent: agent.clone(),
                event: Box::new(event),
            }),
            None => self.shared.send(event),
        }
    }

    fn post(&self, text: String, wakes: bool) {
        let is_resting = lock(&self.state).is_resting;
        match self.parent().filter(|_| is_resting) {
            Some(parent) => parent.post(text, wakes),
            None => self.inbox.push_note(text, wakes),
        }
    }

    fn busy(&self) -> tokio::sync::watch::Receiver<bool> {
        self.shared.busy.subscribe()
    }

    fn title(&self) -> Option<String> {
        lock(&self.main().journal).conversation.title.clone()
    }

    fn can_ask(&self) -> bool {
        self.shared.can_ask && !self.role.serves_hook
    }

    async fn ask(&self, question: Question) -> Option<Answer> {
        if !self.can_ask() {
            return None;
        } else if let Some(tool) = &self.shared.answering_tool {
            let ToolUse {
                name, input, id, ..
            } = question.call;
            let call = ToolUse::new(
                tool,
                json!({ "tool_name": name, "input": input, "tool_use_id": id }),
            );
            let said = text_of(
                &self
                    .main()
                    .call_tool(call, Authority::User, &CancellationToken::new())
                    .await
                    .content,
            );
            let unclear = |_| Answer::deny(format!("{tool} gave no decision: {said}"));
            return Some(serde_json::from_str(&said).unwrap_or_else(unclear));
        }
        let message = format!("helve needs your answer about {}", question.call.name);
        let remind = async {
            tokio::time::sleep(UNANSWERED_FOR).await;
            self.notify("permission_prompt", &message).await;
            std::future::pending().await
        };
        let question = Question {
            agent: self.agent().cloned(),
            ..question
        };
        tokio::select! {
            answer = self.shared.questions.ask(question, &self.shared.events) => answer,
            never = remind => never,
        }
    }

    async fn ask_model(
        &self,
        model: Option<&str>,
        system: &str,
        prompt: &str,
    ) -> Result<String, String> {
        let chosen = self.choose(model, None)?.model;
        let model = if model.is_some() {
            chosen
        } else {
            self.shared.models.small(&chosen)
        };
        let reply = self
            .ask_aside(&model, system, prompt)
            .await
            .map_err(|error| error.to_string())?;
        Ok(text_of(&reply.content))
    }

    async fn search_by_model(
        &self,
        tool: Value,
        system: &str,
        prompt: &str,
    ) -> Result<Vec<Value>, String> {
        let model = self.shared.models.small(&self.choose(None, None)?.model);
        let reply = self
            .ask_aside_with(&model, system, prompt, Some(tool))
            .await;
        reply
            .map(|reply| reply.searches)
            .map_err(|error| error.to_string())
    }

    async fn fire(&self, event: HookEvent, subject: Option<&str>, fields: Value) -> HookDecision {
        self.fire_lazily(event, subject, || fields).await
    }

    fn add_hooks(&self, source: HookSource) {
        let config = self.config();
        match self.parent() {
            Some(_) => {
                let mut added = lock(&self.shared.settings).hooks.emptied();
                added.add(source, &config);
                lock(&self.state).hooks.keep_added(&added);
            }
            None => lock(&self.shared.settings).hooks.add(source, &config),
        }
        self.shared.show_warnings();
    }

    async fn subagent(&self, mut spec: AgentSpec) -> Result<Arc<dyn Subagent>, String> {
        for extension in &self.shared.extensions {
            extension.equip(&mut spec, self.arc()).await;
        }
        Ok(self.make_subagent(spec)?)
    }

    fn start_task(&self, task: TaskInfo, work: TaskWork) -> Result<(), String> {
        self.shared.tasks.start(task, work, self.arc())
    }

    async fn stop_task(&self, id: &str) -> Option<TaskInfo> {
        self.shared
            .tasks
            .stop(|task| task.info.id == id, Tell::Nobody)
            .await
            .pop()
    }

    fn tasks(&self) -> Vec<TaskInfo> {
        self.shared.tasks.list()
    }
}

impl Agent {
    pub(crate) async fn notify(&self, kind: &str, message: &str) {
        let fields = || json!({ "notification_type": kind, "message": message });
        self.fire_lazily(HookEvent::Notification, Some(kind), fields)
            .await;
    }
}
