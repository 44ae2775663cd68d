use helve_protocol::Access;
use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait, clip};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Ignored, Maker, Worktree};

pub(crate) struct ExitWorktree;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    action: Action,
    /// Removes it even though work is lost. Only if the user has agreed to that.
    #[serde(default)]
    discard_changes: bool,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Keep,
    Remove,
}

#[async_trait]
impl Tool for ExitWorktree {
    type Input = Input;

    fn name(&self) -> &str {
        "ExitWorktree"
    }

    fn description(&self) -> &str {
        include_str!("exit.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        agent.is_main()
    }

    /// Throwing work away is the one use that needs approval.
    async fn plan(&self, input: &Input, context: &Context) -> Result<Plan, ToolError> {
        let discards = input.action == Action::Remove && input.discard_changes;
        Ok(Plan::new(
            current(context)?.path.to_string(),
            discards.then_some(Access::Opaque),
        ))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let (agent, worktree) = (&context.agent, current(context)?);
        let removes = input.action == Action::Remove && !matches!(worktree.maker, Maker::Other);
        if removes && !input.discard_changes {
            let work = worktree
                .unsaved_work(Ignored::ThoseWrittenByTools, agent)
                .await;
            let work = work.map_or_else(
                |why| format!("whatever it holds ({why})"),
                |work| work.join(", "),
            );
            if !work.is_empty() {
                let advice = "Use `keep`, or ask the user before you set `discard_changes`.";
                return Err(format!(
                    "Nothing was removed, because that would lose {}. {advice}",
                    clip(&work, 2000)
                )
                .into());
            }
        }
        Worktree::leave(agent);
        let fate = match if removes {
            Some(worktree.remove(agent).await)
        } else {
            None
        } {
            None => "is kept".to_owned(),
            Some(Ok(())) => "is removed".to_owned(),
            Some(Err(why)) => format!("could not be removed: {why}"),
        };
        Ok(Output::text(format!(
            "The session is back in {}, and {worktree} {fate}.",
            agent.root()
        )))
    }
}

fn current(context: &Context) -> Result<Worktree, ToolError> {
    Worktree::current(&context.agent)
        .ok_or_else(|| "The session is not in a worktree that it entered.".into())
}
