use helve_tool_api::{Agent, Context, NoInput, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Id, List, numbers, uses_task_tools};

pub(crate) struct TaskGet;
pub(crate) struct TaskList;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    #[schemars(with = "String")]
    task_id: Id,
}

#[async_trait]
impl Tool for TaskGet {
    type Input = Input;

    fn name(&self) -> &str {
        "TaskGet"
    }

    fn description(&self) -> &str {
        include_str!("get.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            read_only: true,
            ..Traits::DEFERRED
        }
    }

    fn suits(&self, agent: &Agent) -> bool {
        uses_task_tools(agent)
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(format!("#{}", input.task_id.0), []))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let list = List::load(&context.agent);
        let task = list.get(input.task_id)?;
        let blocks: Vec<_> = list
            .live()
            .filter(|other| other.blocked_by.contains(&task.id))
            .map(|it| it.id)
            .collect();
        let mut text = format!("{}\n{}", list.line(task), task.description);
        text.extend(numbers(&blocks).map(|ids| format!("\nBlocks {ids}")));
        text.extend(
            (!task.metadata.is_empty()).then(|| format!("\nMetadata: {}", json!(task.metadata))),
        );
        Ok(Output::text(text))
    }
}

#[async_trait]
impl Tool for TaskList {
    type Input = NoInput;

    fn name(&self) -> &str {
        "TaskList"
    }

    fn description(&self) -> &str {
        include_str!("list.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            read_only: true,
            ..Traits::DEFERRED
        }
    }

    fn suits(&self, agent: &Agent) -> bool {
        uses_task_tools(agent)
    }

    async fn plan(&self, _: &NoInput, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, _: NoInput, context: &Context) -> Result<Output, ToolError> {
        let list = List::load(&context.agent);
        let lines: Vec<_> = list.live().map(|task| list.line(task)).collect();
        Ok(Output::text(if lines.is_empty() {
            "There are no tasks.".to_owned()
        } else {
            lines.join("\n")
        }))
    }
}
