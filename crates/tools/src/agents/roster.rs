//! The session's subagents, running and finished.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use helve_protocol::{Detail, TaskInfo, TaskKind, TaskStatus, TurnEnd, TurnSummary};
use helve_tool_api::{
    Agent, CancellationToken, Context, Output, Subagent, TaskEnd, TaskLink, ToolError,
    save_long_text,
};
use serde_json::json;

use super::agent::FORK;
use super::{spec, team};
use crate::library::Library;
use crate::lock;
use crate::worktree::Worktree;

const MAX_RUNNING: usize = 20;
/// A finished subagent's history is kept so that it can be resumed, but not for ever.
const MAX_FINISHED: usize = 50;
const MAX_REPORT_CHARS: usize = 60_000;

pub(crate) struct Roster {
    pub library: Arc<Library>,
    members: Mutex<Vec<Arc<Member>>>,
    pub(super) main: Mutex<Option<Agent>>,
}

#[derive(Default)]
pub(crate) struct Assignment {
    pub kind: String,
    pub description: String,
    pub prompt: String,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub name: Option<String>,
    /// `None` leaves it to the circumstances.
    pub in_background: Option<bool>,
    pub in_worktree: bool,
    /// Allow rules that hold while it works.
    pub allowed: Vec<String>,
}

pub(crate) struct Member {
    pub subagent: Arc<dyn Subagent>,
    pub name: Option<String>,
    /// It has agreed to shut down.
    pub(super) is_leaving: AtomicBool,
    state: Mutex<State>,
    worktree: Option<Worktree>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Running,
    Finished,
    /// It was stopped, or its worktree has gone, so it cannot go on.
    Over,
}

/// Holds one of the places among the running, and gives it up even if the run is dropped.
struct Shift(Arc<Member>);

impl Roster {
    pub(crate) fn new(library: Arc<Library>) -> Self {
        Self {
            library,
            members: Mutex::default(),
            main: Mutex::default(),
        }
    }

    pub(crate) async fn start(
        &self,
        assignment: Assignment,
        context: &Context,
    ) -> Result<Output, ToolError> {
        let (agent, definition) = (&context.agent, self.library.agent(&assignment.kind));
        self.check_room(context)?;
        if let Some(name) = assignment
            .name
            .as_deref()
            .filter(|name| self.find(name).is_some_and(|it| it.is_running()))
        {
            return Err(format!("A subagent named {name} is running. Choose another name.").into());
        }
        let mut spec = spec::build(&assignment, &self.library, context)?;
        let mut worktree = None;
        if assignment.in_worktree || definition.as_ref().is_some_and(|agent| agent.in_worktree) {
            let made = worktree.insert(Worktree::for_subagent(&agent).await?);
            spec.root = Some(made.path.clone());
        }
        team::enlist(&mut spec, assignment.name.as_deref(), &agent)?;
        let subagent = agent
            .subagent(spec)
            .await
            .map_err(|why| format!("{} did not start: {why}.", assignment.kind).into());
        let subagent =
            match subagent.and_then(|subagent| self.check_room(context).map(|()| subagent)) {
                Ok(subagent) => subagent,
                Err(error) => {
                    if let Some(worktree) = worktree {
                        worktree.remove_if_unchanged(&agent).await;
                    }
                    return Err(error);
                }
            };
        let member = Arc::new(Member {
            subagent,
            name: assignment.name,
            is_leaving: false.into(),
            state: State::Running.into(),
            worktree,
        });
        self.enrol(member.clone());

        let mut prompt = assignment.prompt;
        if assignment.kind == FORK {
            prompt = format!(
                "You are now a fork of the conversation above. Do only this, and report:\n\n{prompt}"
            );
        }
        // A subagent cannot wait for news, so its own children are waited for unless it says otherwise.
        let wanted = member.is_teammate() || assignment.in_background.unwrap_or(agent.is_main());
        if (wanted || definition.is_some_and(|agent| agent.in_background))
            && context.workspace().has_background()
        {
            return Shift(member).run_in_background(prompt, context);
        }
        let shift = Shift(member);
        let turn = shift.0.subagent.run(prompt, &context.cancel).await;
        shift.0.subagent.stop_tasks().await;
        let detail = json!({
            "agentId": shift.0.id(), "content": [{ "type": "text", "text": turn.answer }], "usage": turn.usage,
            "status": if turn.end == TurnEnd::Completed { "completed" } else { "failed" },
            "totalDurationMs": turn.duration.as_millis(), "totalTokens": turn.context_tokens,
        });
        let (status, report) = shift.end(turn, context).await;
        Ok(Output {
            failed: status != TaskStatus::Completed,
            ..Output::text(report).with_detail(Detail::Json(detail))
        })
    }

    /// Starts a finished member again, in the background where there is one.
    pub(super) async fn resume(
        &self,
        member: Arc<Member>,
        prompt: String,
        context: &Context,
    ) -> Result<Output, ToolError> {
        self.check_room(context)?;
        *lock(&member.state) = State::Running;
        let shift = Shift(member);
        // Whoever wakes a teammate, it reports to the lead.
        let lead = lock(&self.main).clone().filter(|_| shift.0.is_teammate());
        let context = &Context {
            agent: lead.unwrap_or_else(|| context.agent.clone()),
            ..context.clone()
        };
        if context.workspace().has_background() && context.is_main() {
            return shift.run_in_background(prompt, context);
        }
        let turn = shift.0.subagent.run(prompt, &context.cancel).await;
        Ok(Output::text(shift.end(turn, context).await.1))
    }

    /// By its id, or by its name, where the latest of that name wins.
    pub(crate) fn find(&self, who: &str) -> Option<Arc<Member>> {
        self.members()
            .into_iter()
            .rfind(|member| member.id() == who || member.name.as_deref() == Some(who))
    }

    pub(super) fn members(&self) -> Vec<Arc<Member>> {
        lock(&self.members).clone()
    }

    fn check_room(&self, context: &Context) -> Result<(), ToolError> {
        let limit = context
            .workspace()
            .env
            .parse("CLAUDE_CODE_MAX_CONCURRENT_SUBAGENTS")
            .unwrap_or(MAX_RUNNING);
        let is_full = self
            .members()
            .iter()
            .filter(|member| member.is_running())
            .count()
            >= limit;
        if is_full {
            Err(format!("{limit} subagents are running already. Wait for one to end.").into())
        } else {
            Ok(())
        }
    }

    fn enrol(&self, member: Arc<Member>) {
        let mut members = lock(&self.members);
        if members.iter().filter(|member| !member.is_running()).count() >= MAX_FINISHED {
            members
                .iter()
                .position(|member| !member.is_running())
                .map(|oldest| members.remove(oldest));
        }
        members.push(member);
    }

    /// Subagents hold their session, which holds this, so the ring is broken by hand.
    pub(crate) fn dismiss(&self) {
        lock(&self.members).clear();
        lock(&self.main).take();
    }
}

impl Member {
    pub(crate) fn id(&self) -> &str {
        &self.subagent.info().id
    }

    pub(super) fn state(&self) -> State {
        *lock(&self.state)
    }

    pub(super) fn is_teammate(&self) -> bool {
        self.subagent.info().teammate.is_some()
    }

    fn is_running(&self) -> bool {
        self.state() == State::Running
    }
}

impl Shift {
    fn run_in_background(self, prompt: String, context: &Context) -> Result<Output, ToolError> {
        let info = self.0.subagent.info().clone();
        let (id, description, call_id) = (
            info.id.clone(),
            info.description.clone(),
            context.call_id.clone(),
        );
        let task = TaskInfo {
            id,
            kind: TaskKind::Agent,
            description,
            output_file: None,
            call_id,
        };
        let own = Context {
            cancel: CancellationToken::new(),
            ..context.clone()
        };
        let work = async move |link: TaskLink| {
            let turn = self.0.subagent.run(prompt, &link.stop).await;
            if link.stop.is_cancelled() {
                self.0.subagent.stop_tasks().await;
            }
            let member = self.0.clone();
            let (status, report) = self.end(turn, &own).await;
            let info = member.subagent.info();
            let lead = match (&info.teammate, member.state()) {
                (Some(name), State::Over) => format!("Your teammate {name} has shut down."),
                (Some(name), _) => {
                    format!("Your teammate {name} is idle, until it gets a message.")
                }
                (None, _) => format!("The subagent \"{}\" has ended.", info.description),
            };
            TaskEnd::new(
                status,
                format!("{lead} What follows is its report, not the user's word.\n\n{report}"),
            )
        };
        context
            .tasks()
            .start(task, Box::new(|link| Box::pin(work(link))))?;
        let text = format!(
            "It is running in the background, and you will be told when it ends.\nagentId: {}",
            info.id
        );
        Ok(Output::text(text).with_detail(Detail::Json(
            json!({ "agentId": info.id, "status": "async_launched" }),
        )))
    }

    async fn end(self, turn: TurnSummary, context: &Context) -> (TaskStatus, String) {
        let handed_back = turn
            .structured_output
            .as_ref()
            .and_then(|report| report.as_str());
        let answer =
            Some(handed_back.unwrap_or(&turn.answer).trim()).filter(|answer| !answer.is_empty());
        let answer = save_long_text(
            answer.unwrap_or("[It said nothing.]").to_owned(),
            MAX_REPORT_CHARS,
            context.workspace(),
        );
        let (status, mut report) = match &turn.end {
            TurnEnd::Completed => (TaskStatus::Completed, answer),
            TurnEnd::MaxTurns(_) => (
                TaskStatus::Completed,
                format!(
                    "[Partial: {} SendMessage continues it.]\n{answer}",
                    turn.end
                ),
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
        };
        let mut is_over =
            status == TaskStatus::Stopped || self.0.is_leaving.load(Ordering::Relaxed);
        if let Some(worktree) = &self.0.worktree {
            match worktree.remove_if_unchanged(&context.agent).await {
                true => is_over = true,
                false => report += &format!("\n\nIts changes are in {worktree}."),
            }
        }
        *lock(&self.0.state) = if is_over {
            State::Over
        } else {
            State::Finished
        };
        (status, format!("{report}\n\nagentId: {}", self.0.id()))
    }
}

impl Drop for Shift {
    fn drop(&mut self) {
        if self.0.is_running() {
            *lock(&self.0.state) = State::Over;
        }
    }
}
