//! One run of a subagent, from a prompt to its report.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use helve_protocol::{Detail, TaskInfo, TaskKind, TaskStatus, TurnEnd, TurnSummary};
use helve_tool_api::{
    Agent, Context, Output, TaskEnd, TaskLink, ToolError, Workspace, save_long_text,
};
use serde_json::json;

use super::member::{Member, State};

const MAX_REPORT_CHARS: usize = 60_000;

/// Holds one of the places among the running, and gives it up even if it is dropped.
pub(super) struct Run {
    member: Arc<Member>,
}

impl Run {
    pub(super) fn new(member: Arc<Member>) -> Self {
        member.set_state(State::Running);
        Self { member }
    }

    pub(super) async fn in_foreground(self, prompt: String, context: &Context) -> Output {
        let turn = self.member.subagent.run(prompt, &context.cancel).await;
        self.member.subagent.stop_tasks().await;
        let detail = json!({
            "agentId": self.member.id(),
            "content": [{ "type": "text", "text": turn.answer }],
            "usage": turn.usage,
            "status": if turn.end == TurnEnd::Completed { "completed" } else { "failed" },
            "totalDurationMs": turn.duration.as_millis(),
            "totalTokens": turn.context_tokens,
        });
        let (status, report) = self.end(&turn, context).await;
        Output {
            failed: status != TaskStatus::Completed,
            ..Output::text(report).with_detail(Detail::Json(detail))
        }
    }

    /// Answers a message in the foreground. The call succeeds whatever the report says.
    pub(super) async fn reply(self, message: String, context: &Context) -> Output {
        let turn = self.member.subagent.run(message, &context.cancel).await;
        let (_, report) = self.end(&turn, context).await;
        Output::text(report)
    }

    pub(super) fn in_background(
        self,
        prompt: String,
        context: &Context,
    ) -> Result<Output, ToolError> {
        let id = self.member.id().to_owned();
        let task = TaskInfo {
            id: id.clone(),
            kind: TaskKind::Agent,
            description: self.member.subagent.info().description.clone(),
            output_file: None,
            call_id: context.call_id.clone(),
        };
        let parent = context.agent.clone();
        context.tasks().start(
            task,
            Box::new(|link| Box::pin(self.run_as_task(prompt, parent, link))),
        )?;
        let text = format!(
            "It is running in the background, and you will be told when it ends.\nagentId: {id}"
        );
        let detail = json!({ "agentId": id, "status": "async_launched" });
        Ok(Output::text(text).with_detail(Detail::Json(detail)))
    }

    async fn run_as_task(self, prompt: String, parent: Agent, link: TaskLink) -> TaskEnd {
        let member = self.member.clone();
        let turn = member.subagent.run(prompt, &link.stop).await;
        if link.stop.is_cancelled() {
            member.subagent.stop_tasks().await;
        }
        let (status, report) = self.end(&turn, &parent).await;
        let info = member.subagent.info();
        let lead = match (&info.teammate, member.state()) {
            (Some(name), State::Over) => format!("Your teammate {name} has shut down."),
            (Some(name), _) => format!("Your teammate {name} is idle, until it gets a message."),
            (None, _) => format!("The subagent \"{}\" has ended.", info.description),
        };
        let summary =
            format!("{lead} What follows is its report, not the user's word.\n\n{report}");
        TaskEnd::new(status, summary)
    }

    /// Settles whether the member can be resumed, and returns its report.
    async fn end(self, turn: &TurnSummary, parent: &Agent) -> (TaskStatus, String) {
        let member = &self.member;
        let (status, mut report) = report_on(turn, parent.workspace());
        let mut is_over =
            status == TaskStatus::Stopped || member.is_leaving.load(Ordering::Relaxed);
        if let Some(worktree) = &member.worktree {
            if worktree.remove_if_unchanged(parent).await {
                is_over = true;
            } else {
                report += &format!("\n\nIts changes are in {worktree}.");
            }
        }
        member.set_state(if is_over {
            State::Over
        } else {
            State::Finished
        });
        (status, format!("{report}\n\nagentId: {}", member.id()))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.member.is_running() {
            self.member.set_state(State::Over);
        }
    }
}

fn report_on(turn: &TurnSummary, workspace: &Workspace) -> (TaskStatus, String) {
    let handed_back = turn
        .structured_output
        .as_ref()
        .and_then(|report| report.as_str());
    let answer = match handed_back.unwrap_or(&turn.answer).trim() {
        "" => "[It said nothing.]",
        answer => answer,
    };
    let answer = save_long_text(answer.to_owned(), MAX_REPORT_CHARS, workspace);
    match &turn.end {
        TurnEnd::Completed => (TaskStatus::Completed, answer),
        limit @ TurnEnd::MaxTurns(_) => (
            TaskStatus::Completed,
            format!("[Partial: {limit} SendMessage continues it.]\n{answer}"),
        ),
        TurnEnd::NoStructuredOutput => (
            TaskStatus::Failed,
            format!("[This report did not pass review. Verify it.]\n{answer}"),
        ),
        TurnEnd::Interrupted => (
            TaskStatus::Stopped,
            "It was stopped before it finished.".to_owned(),
        ),
        other => (TaskStatus::Failed, format!("It failed: {other}")),
    }
}
