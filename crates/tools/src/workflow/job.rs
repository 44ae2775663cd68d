//! One call of `agent()` in a script: a subagent, and what came of it.

use helve_protocol::TurnEnd;
use helve_tool_api::{AgentSpec, AnyTool, CancellationToken, Context, ToolError, clip};
use serde::Deserialize;
use serde_json::Value;

use super::journal::Key;
use crate::StructuredOutput;
use crate::agents::{self, Assignment};
use crate::library::Library;
use crate::worktree::Worktree;

const MAX_LABEL_CHARS: usize = 60;

pub(super) struct Job {
    /// How the script knows the call.
    pub id: u32,
    pub key: Key,
    pub prompt: String,
    pub options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Options {
    schema: Option<Value>,
    label: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    agent_type: Option<String>,
    isolation: Option<String>,
}

pub(super) struct EndedJob {
    pub job: Job,
    pub outcome: Outcome,
    /// Its worktree, if that holds changes.
    pub kept_worktree: Option<String>,
}

pub(super) enum Outcome {
    Answered(Value),
    /// The script gets null, and goes on.
    Failed(String),
    /// The script asked for something that cannot be, and gets an exception.
    Refused(String),
}

impl Job {
    pub(super) fn label(&self) -> &str {
        let label = match &self.options.label {
            Some(label) => label.as_str(),
            None => self.prompt.trim().lines().next().unwrap_or_default(),
        };
        clip(label, MAX_LABEL_CHARS)
    }

    pub(super) async fn run(
        self,
        library: &Library,
        context: &Context,
        stop: &CancellationToken,
    ) -> EndedJob {
        let mut kept_worktree = None;
        let outcome = match self.prepare(library, context).await {
            Ok((spec, worktree)) => {
                let outcome = self.run_subagent(spec, context, stop).await;
                if let Some(worktree) = worktree
                    && !worktree.remove_if_unchanged(context).await
                {
                    kept_worktree = Some(worktree.to_string());
                }
                outcome
            }
            Err(ToolError(why)) => Outcome::Refused(why),
        };
        EndedJob {
            job: self,
            outcome,
            kept_worktree,
        }
    }

    async fn prepare(
        &self,
        library: &Library,
        context: &Context,
    ) -> Result<(AgentSpec, Option<Worktree>), ToolError> {
        let options = &self.options;
        let kind = options.agent_type.as_deref().unwrap_or("general-purpose");
        let definition = library
            .agent(kind)
            .filter(|found| agents::may_start(&found.name, library, context))
            .ok_or_else(|| format!("There is no subagent type {kind} here."))?;
        let assignment = Assignment {
            kind: definition.name.clone(),
            description: self.label().to_owned(),
            model: options.model.clone(),
            effort: options.effort.clone(),
            ..Assignment::default()
        };
        let mut spec = agents::build_spec(&assignment, library, context)?;
        if let Some(schema) = options.schema.clone() {
            let tool = StructuredOutput::new(schema)
                .map_err(|why| format!("`schema` is not a JSON Schema: {why}"))?;
            spec.own_tools = vec![AnyTool::new(tool)];
        }
        if !definition.in_worktree && options.isolation.as_deref() != Some("worktree") {
            return Ok((spec, None));
        }
        let worktree = Worktree::for_subagent(context).await?;
        spec.root = Some(worktree.path.clone());
        Ok((spec, Some(worktree)))
    }

    async fn run_subagent(
        &self,
        spec: AgentSpec,
        context: &Context,
        stop: &CancellationToken,
    ) -> Outcome {
        let subagent = match context.subagent(spec).await {
            Ok(subagent) => subagent,
            Err(error) => return Outcome::Refused(error.to_string()),
        };
        let turn = subagent.run(self.prompt.clone(), stop).await;
        subagent.stop_tasks().await;
        match turn.end {
            TurnEnd::Completed => {
                Outcome::Answered(turn.structured_output.unwrap_or(turn.answer.into()))
            }
            TurnEnd::NoStructuredOutput => Outcome::Refused(format!(
                "The agent \"{}\" gave no answer of the right form.",
                self.label()
            )),
            other => Outcome::Failed(other.to_string()),
        }
    }
}
