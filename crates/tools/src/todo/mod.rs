//! The task list, which a session and its subagents share. Each task has a key in the transcript.

mod create;
mod read;
mod todo_write;
mod update;

pub(crate) use create::TaskCreate;
use helve_protocol::{ChecklistItem, Event, HookInput, ListedTask, Progress};
use helve_tool_api::{Agent, Extension, ToolError, async_trait};
pub(crate) use read::{TaskGet, TaskList};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
pub(crate) use todo_write::TodoWrite;
pub(crate) use update::TaskUpdate;

const PREFIX: &str = "task/";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    id: u32,
    subject: String,
    description: String,
    active_form: Option<String>,
    status: Status,
    owner: Option<String>,
    blocked_by: Vec<u32>,
    metadata: Map<String, Value>,
}

/// A deleted task keeps its place, so that its ID is never used again.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    #[default]
    Pending,
    InProgress,
    Completed,
    Deleted,
}

/// Models write an ID as `"1"`, `1` or `"#1"`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
struct Id(u32);

impl TryFrom<Value> for Id {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        value
            .to_string()
            .trim_matches(['"', '#', ' '])
            .parse()
            .map(Self)
            .map_err(|_| "expected a task's number")
    }
}

struct List(Vec<Task>);

impl List {
    fn load(agent: &Agent) -> Self {
        let mut tasks = Vec::new();
        for value in agent.stored().with_prefix(PREFIX) {
            match serde_json::from_value(value) {
                Ok(task) => tasks.push(task),
                Err(error) => tracing::warn!("a stored task is skipped: {error}"),
            }
        }
        Self(tasks)
    }

    fn live(&self) -> impl Iterator<Item = &Task> {
        self.0.iter().filter(|task| task.status != Status::Deleted)
    }

    fn get(&self, Id(id): Id) -> Result<&Task, ToolError> {
        self.live()
            .find(|task| task.id == id)
            .ok_or_else(|| format!("There is no task #{id}.").into())
    }

    fn open_blockers(&self, task: &Task) -> Vec<u32> {
        let is_open = |&id: &u32| {
            self.get(Id(id))
                .is_ok_and(|blocker| blocker.status != Status::Completed)
        };
        task.blocked_by.iter().copied().filter(is_open).collect()
    }

    fn line(&self, task: &Task) -> String {
        let status = json!(task.status);
        let mut line = format!(
            "#{} [{}] {}",
            task.id,
            status.as_str().unwrap_or_default(),
            task.subject
        );
        if let Some(owner) = &task.owner {
            line += &format!(" (owner: {owner})");
        }
        if let Some(blockers) = numbers(&self.open_blockers(task)) {
            line += &format!(" (blocked by {blockers})");
        }
        line
    }
}

impl Task {
    /// Holds the place of `id`, and is not shown.
    fn deleted(id: u32) -> Self {
        Self {
            id,
            status: Status::Deleted,
            ..Self::default()
        }
    }

    /// The ID is padded, so that the keys sort as the numbers do.
    fn save(&self, agent: &Agent) {
        agent
            .stored()
            .put(format!("{PREFIX}{:06}", self.id), json!(self));
    }

    /// Fails if a hook refuses.
    async fn run_hooks(
        &self,
        input: fn(ListedTask) -> HookInput,
        agent: &Agent,
    ) -> Result<(), ToolError> {
        let input = input(ListedTask {
            task_id: self.id.to_string(),
            task_subject: self.subject.clone(),
            task_description: self.description.clone(),
            teammate: crate::agents::as_teammate(agent),
        });
        let event = input.event();
        match agent.fire(input).await.objection() {
            Some(reason) => Err(format!("A {event} hook refused this: {reason}").into()),
            None => Ok(()),
        }
    }
}

/// As in `#1, #2`. `None` if there are none.
fn numbers(ids: &[u32]) -> Option<String> {
    if ids.is_empty() {
        return None;
    }
    let numbers: Vec<_> = ids.iter().map(|id| format!("#{id}")).collect();
    Some(numbers.join(", "))
}

fn uses_task_tools(agent: &Agent) -> bool {
    agent.workspace().env.switch("CLAUDE_CODE_ENABLE_TASKS") != Some(false)
}

fn show(agent: &Agent) {
    let item = |task: &Task| ChecklistItem {
        subject: task.subject.clone(),
        active_form: task.active_form.clone(),
        status: match task.status {
            Status::Pending => Progress::Pending,
            Status::InProgress => Progress::InProgress,
            Status::Completed | Status::Deleted => Progress::Completed,
        },
    };
    agent.emit(Event::Checklist(
        List::load(agent).live().map(item).collect(),
    ));
}

/// Brings the list back after a resume or a compaction.
pub(crate) struct Checklist;

#[async_trait]
impl Extension for Checklist {
    async fn start(&self, main: &Agent) {
        if !main.stored().with_prefix(PREFIX).is_empty() {
            show(main);
        }
    }

    fn after_compaction(&self, agent: &Agent) -> Vec<String> {
        let list = List::load(agent);
        let lines: Vec<_> = list.live().map(|task| list.line(task)).collect();
        if lines.is_empty() || !agent.is_main() {
            return Vec::new();
        }
        vec![format!("The task list:\n{}", lines.join("\n"))]
    }
}
