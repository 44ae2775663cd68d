use helve_tool_api::{Context, Host, InSmallWindow, Output, Plan, Tool, ToolError, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{List, Status, Task, show, uses_task_tools};

pub(crate) struct TodoWrite;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    todos: Vec<Todo>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Todo {
    content: String,
    #[schemars(extend("enum" = ["pending", "in_progress", "completed"]))]
    status: Status,
    /// Shown while it is under way, such as "Running the tests".
    active_form: Option<String>,
}

#[async_trait]
impl Tool for TodoWrite {
    type Input = Input;

    fn name(&self) -> &str {
        "TodoWrite"
    }

    fn description(&self) -> &str {
        include_str!("todo_write.md")
    }

    fn in_small_window(&self) -> InSmallWindow {
        InSmallWindow::Deferred
    }

    fn suits(&self, host: &dyn Host) -> bool {
        !uses_task_tools(host)
    }

    async fn plan(&self, _: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let (host, count) = (context.host.as_ref(), input.todos.len());
        // A subagent's list is its own affair, and must not replace the one that the user is watching.
        if host.agent().is_none() {
            for old in List::load(host)
                .live()
                .filter(|old| old.id as usize > count)
            {
                Task {
                    id: old.id,
                    status: Status::Deleted,
                    ..Task::default()
                }
                .save(host);
            }
            for (
                id,
                Todo {
                    content,
                    status,
                    active_form,
                },
            ) in (1..).zip(input.todos)
            {
                Task {
                    id,
                    subject: content,
                    status,
                    active_form,
                    ..Task::default()
                }
                .save(host);
            }
            show(host);
        }
        Ok(Output::text(format!("The list now has {count} item(s).")))
    }
}
