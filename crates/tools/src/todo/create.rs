use helve_protocol::HookInput;
use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{List, Task, show, uses_task_tools};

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
        let list = List::load(context);
        if list.live().count() >= MAX_TASKS {
            return Err(
                format!("The list holds {MAX_TASKS} tasks already. Delete some first.").into(),
            );
        }
        let id = list.0.last().map_or(1, |last| last.id + 1);
        let task = Task {
            id,
            subject: input.subject,
            description: input.description,
            active_form: input.active_form,
            metadata: input.metadata,
            ..Task::default()
        };
        // The ID is taken before the hooks are waited for, or another agent could take it too.
        Task::deleted(id).save(context);
        task.run_hooks(HookInput::TaskCreated, context).await?;
        task.save(context);
        show(context);
        Ok(Output::text(format!(
            "Created task #{id}: {}",
            task.subject
        )))
    }
}
