use helve_protocol::Prompt;
use helve_tool_api::{
    Agent, Attendance, Context, Extension, NoInput, Output, Plan, Tool, ToolError, Traits,
    async_trait,
};

const KEY: &str = "conversation-ended";
const ENDED: &str =
    "This conversation has been ended. Start another with /clear, or pick one with /resume.";

pub(crate) struct EndConversation;

/// Refuses prompts once the conversation has been ended, in this run or an earlier one.
pub(crate) struct RefuseOnceEnded;

#[async_trait]
impl Tool for EndConversation {
    type Input = NoInput;

    fn name(&self) -> &str {
        "EndConversation"
    }

    fn description(&self) -> &str {
        include_str!("end_conversation.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            inalienable: true,
            ..Traits::DEFERRED
        }
    }

    fn suits(&self, agent: &Agent) -> bool {
        let workspace = agent.workspace();
        workspace.attendance == Attendance::Person && !workspace.bare && agent.is_main()
    }

    async fn plan(&self, _: &NoInput, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, _: NoInput, context: &Context) -> Result<Output, ToolError> {
        context.stored().put(KEY.to_owned(), true.into());
        // A task that ended later would wake the model.
        for task in context.tasks().list() {
            context.tasks().stop(&task.id).await;
        }
        Ok(Output {
            ends_turn: true,
            ..Output::text(ENDED)
        })
    }
}

#[async_trait]
impl Extension for RefuseOnceEnded {
    fn admit(&self, _: &Prompt, main: &Agent) -> Result<(), ToolError> {
        if main.stored().with_prefix(KEY).is_empty() {
            Ok(())
        } else {
            Err(ENDED.into())
        }
    }
}
