use helve_protocol::HookInput;
use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{List, Status, Task, show, uses_task_tools};

const MAX_TASKS: usize = 1000;

pub(crate) struct TaskCreate;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    /// A short title, such as "Run the tests".
    subject: String,
    description: String,
    /// Shown while it is under way, such as "Running the tests".
    active_form: Option<String>,
    #[serde(default)]
    metadata: Map<String, Value>,
}

#[async_trait]
impl Tool for TaskCreate {
    type Input = Input;

    fn name(&self) -> &str {
        "TaskCreate"
    }

    fn description(&self) -> &str {
        include_str!("create.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        uses_task_tools(agent)
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(&input.subject, []))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let (
            agent,
            Input {
                subject,
                description,
                active_form,
                metadata,
            },
        ) = (&context.agent, input);
        let list = List::load(agent);
        if list.live().count() >= MAX_TASKS {
            return Err(
                format!("The list holds {MAX_TASKS} tasks already. Delete some first.").into(),
            );
        }
        let id = list.0.last().map_or(1, |last| last.id + 1);
        let task = Task {
            id,
            subject,
            description,
            active_form,
            metadata,
            ..Task::default()
        };
        // The ID is taken before the hooks are waited for, or another agent could take it too.
        Task {
            id,
            status: Status::Deleted,
            ..Task::default()
        }
        .save(agent);
        task.announce(HookInput::TaskCreated, agent).await?;
        task.save(agent);
        show(agent);
        Ok(Output::text(format!(
            "Created task #{id}: {}",
            task.subject
        )))
    }
}
