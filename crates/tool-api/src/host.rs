use std::sync::Arc;

use async_trait::async_trait;
use helve_config::Config;
use helve_policy::Policy;
use helve_protocol::{
    AbsPath, AgentInfo, Answer, Authority, Event, HookEvent, PermissionUpdate, Question,
};
use helve_protocol::{HookDecision, ModelInfo, Seen, TaskInfo, ToolUse};
use serde_json::Value;

use crate::{
    AgentSpec, AnyTool, CancellationToken, Extension, HookSource, Output, Subagent, TaskWork,
    Workspace,
};

/// What a tool, a hook or an extension may ask of the conversation that it serves.
#[async_trait]
pub trait Host: Send + Sync {
    fn workspace(&self) -> &Workspace;

    /// `None` for the main conversation.
    fn agent(&self) -> Option<&Arc<AgentInfo>>;

    /// The settings as they now stand.
    fn config(&self) -> Arc<Config>;

    fn policy(&self) -> Policy;

    fn update_permissions(&self, update: PermissionUpdate) -> Result<(), String>;

    /// Allows and denies by these rules until the turn ends. `label` says whose they are.
    fn grant_for_turn(&self, label: &str, allow: Vec<String>, deny: Vec<String>);

    fn revoke_for_turn(&self, label: &str);

    /// False in a session that only runs calls.
    fn has_model(&self) -> bool;

    fn model(&self) -> Option<ModelInfo>;

    /// The model's window in tokens, or less where its server or the user has said so.
    fn context_window(&self) -> u64;

    fn window_size(&self) -> helve_protocol::WindowSize {
        helve_protocol::WindowSize::of(self.context_window())
    }

    /// Uses another model, or another effort, until the turn ends.
    fn switch_model_for_turn(
        &self,
        model: Option<&str>,
        effort: Option<&str>,
    ) -> Result<(), String>;

    /// The project, or the worktree that stands in for it.
    fn root(&self) -> AbsPath;

    /// Moves to a worktree, or back.
    fn set_root(&self, root: AbsPath);

    /// Where the next command starts, and what relative paths are relative to.
    fn cwd(&self) -> AbsPath;

    fn set_cwd(&self, cwd: AbsPath);

    /// The tools that may be called.
    fn tools(&self) -> Vec<AnyTool>;

    fn extensions(&self) -> &[Arc<dyn Extension>];

    fn offers(&self, tool: &str) -> bool;

    /// Runs a call through the gate.
    async fn call_tool(
        &self,
        call: ToolUse,
        authority: Authority,
        cancel: &CancellationToken,
    ) -> Output;

    /// The files that `text` mentions with `@`.
    async fn attachments(
        &self,
        text: &str,
        authority: Authority,
        cancel: &CancellationToken,
    ) -> Vec<Output>;

    /// `path` has its links resolved.
    fn seen(&self, path: &AbsPath) -> Option<Seen>;

    /// Whether the model is trusted to change files that it has not read.
    fn edits_unread_files(&self) -> bool;

    /// The room in the context before it must be compacted.
    fn tokens_left(&self) -> u64;

    /// Keeps a value in the session's transcript, so that it survives a resume. Null removes it.
    fn store(&self, key: String, value: Value);

    /// The stored values whose keys start with `prefix`, in the order of their keys.
    fn stored(&self, prefix: &str) -> Vec<Value>;

    fn emit(&self, event: Event);

    /// Gives the model `text` with its next request. If `wakes`, an idle session starts a turn for it.
    fn post(&self, text: String, wakes: bool);

    /// Whether the main conversation is in a turn.
    fn busy(&self) -> tokio::sync::watch::Receiver<bool>;

    /// The session's name, if it was given one.
    fn title(&self) -> Option<String>;

    /// Whether there is anyone to answer [`Host::ask`].
    fn can_ask(&self) -> bool;

    /// `None` if there is nobody to ask. Dropping the future withdraws the question.
    async fn ask(&self, question: Question) -> Option<Answer>;

    /// Puts one question to a model, outside the conversation. `None` picks a small model.
    async fn ask_model(
        &self,
        model: Option<&str>,
        system: &str,
        prompt: &str,
    ) -> Result<String, String>;

    /// The same, offering a small model its API's own search `tool`. Returns what each search gave.
    async fn search_by_model(
        &self,
        tool: Value,
        system: &str,
        prompt: &str,
    ) -> Result<Vec<Value>, String>;

    /// Runs the hooks for `event` whose matcher fits `subject`.
    async fn fire(&self, event: HookEvent, subject: Option<&str>, fields: Value) -> HookDecision;

    /// Adds hooks for the rest of this conversation.
    fn add_hooks(&self, source: HookSource);

    /// Makes a conversation of its own behind the same gate. It does nothing until it is run.
    async fn subagent(&self, spec: AgentSpec) -> Result<Arc<dyn Subagent>, String>;

    /// Runs `work` in the background. The model is told when it ends.
    fn start_task(&self, task: TaskInfo, work: TaskWork) -> Result<(), String>;

    /// Returns once the task has ended, or `None` if no such task is running.
    async fn stop_task(&self, id: &str) -> Option<TaskInfo>;

    fn tasks(&self) -> Vec<TaskInfo>;
}
