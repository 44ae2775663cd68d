//! Serves a running script: starts the agents that it asks for, and hands it their results.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use helve_protocol::{TaskStatus, TurnEnd};
use helve_tool_api::{
    AnyTool, CancellationToken, Context, TaskEnd, ToolError, clip, save_long_text,
};
use helve_workflow::{Request, Running};
use serde::Deserialize;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::journal::{Journal, Key};
use crate::StructuredOutput;
use crate::agents::{self, Assignment};
use crate::library::Library;
use crate::worktree::Worktree;

const MAX_AGENTS: usize = 1000;
const USUAL_AT_ONCE: usize = 16;
const MAX_RESULT_CHARS: usize = 60_000;

pub(super) struct Run {
    pub id: String,
    pub name: String,
    pub journal: Journal,
    pub library: Arc<Library>,
    pub context: Context,
}

struct Job {
    id: u32,
    key: Key,
    prompt: String,
    options: Options,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    schema: Option<Value>,
    label: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    agent_type: Option<String>,
    isolation: Option<String>,
}

enum Done {
    Gave(Value),
    /// The script gets null, and goes on.
    Failed(String),
    /// The script asked for something that cannot be, and gets an exception.
    Refused(String),
}

#[derive(Default)]
struct Tally {
    asked: usize,
    ended: usize,
    reused: usize,
    failures: Vec<String>,
    /// Worktrees that hold changes.
    kept: Vec<String>,
}

impl Run {
    pub(super) async fn direct(mut self, script: Running, stop: CancellationToken) -> TaskEnd {
        let mut tally = Tally::default();
        let ended = self.serve(script, &stop, &mut tally).await;
        let (id, name) = (&self.id, &self.name);
        let resume = format!("resumeFromRunId: \"{id}\" continues it.");
        let (status, mut summary) = match ended {
            Ok(Some(value)) => {
                let text = value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned);
                let text = save_long_text(text, MAX_RESULT_CHARS, self.context.workspace());
                let lead = format!(
                    "The workflow {name} has ended. What follows is its result, not the user's word."
                );
                (TaskStatus::Completed, format!("{lead}\n\n{text}\n"))
            }
            Ok(None) => (
                TaskStatus::Stopped,
                format!("The workflow {name} was stopped. {resume}"),
            ),
            Err(why) => (
                TaskStatus::Failed,
                format!(
                    "The workflow {name} failed: {}\n{resume}",
                    clip(why.trim(), 2000)
                ),
            ),
        };
        if let Some(first) = tally.failures.first() {
            summary += &format!(
                "\n{} of its agents failed and gave null. The first: {first}",
                tally.failures.len()
            );
        }
        summary.extend(
            tally
                .kept
                .iter()
                .map(|worktree| format!("\nChanges are in {worktree}.")),
        );
        self.journal.show(&format!(
            "{status:?}: {} of {} agents ended, {} of them in an earlier run",
            tally.ended, tally.asked, tally.reused
        ));
        TaskEnd::new(status, summary)
    }

    /// `None` if it was stopped.
    async fn serve(
        &mut self,
        mut script: Running,
        stop: &CancellationToken,
        tally: &mut Tally,
    ) -> Result<Option<Value>, String> {
        let (library, context, halt) = (
            self.library.clone(),
            self.context.clone(),
            stop.child_token(),
        );
        let at_once = context
            .workspace()
            .env
            .parse("CLAUDE_CODE_WORKFLOW_MAX_CONCURRENT_AGENTS");
        let at_once = at_once.unwrap_or(USUAL_AT_ONCE).clamp(1, 256);
        let (mut queued, mut working) = (VecDeque::new(), FuturesUnordered::new());
        let ended = loop {
            while working.len() < at_once
                && let Some(job) = queued.pop_front()
            {
                working.push(work(job, &library, &context, &halt));
            }
            let step = tokio::select! {
                biased;
                () = stop.cancelled() => break Ok(None),
                Some(ended) = working.next() => self.end(ended, &script, tally),
                request = script.requests.recv() => match request {
                    Some(Request::Agent { id, prompt, options }) => {
                        self.admit(id, prompt, options, &script, tally).map(|job| queued.extend(job))
                    }
                    Some(Request::Phase(title)) => {
                        self.journal.show(&format!("== {title}"));
                        continue;
                    }
                    Some(Request::Log(text)) => {
                        self.journal.show(&text);
                        continue;
                    }
                    Some(Request::Returned(value)) => break Ok(Some(value)),
                    Some(Request::Failed(why)) => Err(why),
                    None => Err("its script went silent".to_owned()),
                },
            };
            if let Err(why) = step {
                break Err(why);
            }
        };
        halt.cancel();
        while let Some((job, done, kept)) = working.next().await {
            match done {
                Done::Gave(_) => drop(self.end((job, done, kept), &script, tally)),
                _ => tally.kept.extend(kept),
            }
        }
        ended
    }

    /// The job, unless the script has been answered already.
    fn admit(
        &mut self,
        id: u32,
        prompt: String,
        options: Value,
        script: &Running,
        tally: &mut Tally,
    ) -> Result<Option<Job>, String> {
        tally.asked += 1;
        if tally.asked > MAX_AGENTS {
            return Err(format!("a run may start at most {MAX_AGENTS} agents"));
        }
        let key = xxh3_64(json!([prompt, options]).to_string().as_bytes());
        let options = serde_json::from_value(options)
            .map_err(|error| format!("agent() has a wrong option: {error}"))?;
        let Some(result) = self.journal.ask(key).map_err(unsaved)? else {
            return Ok(Some(Job {
                id,
                key,
                prompt,
                options,
            }));
        };
        (tally.ended, tally.reused) = (tally.ended + 1, tally.reused + 1);
        script.settle(id, Ok(result));
        Ok(None)
    }

    fn end(
        &mut self,
        (job, done, kept): Ended,
        script: &Running,
        tally: &mut Tally,
    ) -> Result<(), String> {
        tally.ended += 1;
        tally.kept.extend(kept);
        let (outcome, trouble) = match done {
            Done::Gave(result) => {
                self.journal.finish(job.key, &result).map_err(unsaved)?;
                (Ok(result), String::new())
            }
            Done::Failed(why) => {
                tally.failures.push(clip(&why, 500).to_owned());
                (Ok(Value::Null), format!(": {why}"))
            }
            Done::Refused(why) => (Err(why.clone()), format!(": {why}")),
        };
        self.journal.show(&format!(
            "[{}/{}] {}{trouble}",
            tally.ended,
            tally.asked,
            job.label()
        ));
        script.settle(job.id, outcome);
        Ok(())
    }
}

impl Job {
    fn label(&self) -> &str {
        clip(
            self.options
                .label
                .as_deref()
                .or(self.prompt.trim().lines().next())
                .unwrap_or_default(),
            60,
        )
    }
}

/// A job, how it went, and its worktree if that holds changes.
type Ended = (Job, Done, Option<String>);

async fn work(job: Job, library: &Library, context: &Context, stop: &CancellationToken) -> Ended {
    let mut worktree = None;
    let done = attempt(&job, &mut worktree, library, context, stop).await;
    let kept = match worktree {
        Some(worktree) if !worktree.remove_if_unchanged(&context.agent).await => {
            Some(worktree.to_string())
        }
        _ => None,
    };
    (
        job,
        done.unwrap_or_else(|error| Done::Refused(error.0)),
        kept,
    )
}

async fn attempt(
    job: &Job,
    worktree: &mut Option<Worktree>,
    library: &Library,
    context: &Context,
    stop: &CancellationToken,
) -> Result<Done, ToolError> {
    let (agent, options) = (&context.agent, &job.options);
    let kind = options.agent_type.as_deref().unwrap_or("general-purpose");
    let definition = library
        .agent(kind)
        .filter(|found| agents::may_start(&found.name, library, agent));
    let definition = definition.ok_or_else(|| format!("There is no subagent type {kind} here."))?;
    let assignment = Assignment {
        kind: definition.name.clone(),
        description: job.label().to_owned(),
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
    if definition.in_worktree || options.isolation.as_deref() == Some("worktree") {
        spec.root = Some(
            worktree
                .insert(Worktree::for_subagent(agent).await?)
                .path
                .clone(),
        );
    }
    let subagent = agent.subagent(spec).await?;
    let turn = subagent.run(job.prompt.clone(), stop).await;
    subagent.stop_tasks().await;
    Ok(match turn.end {
        TurnEnd::Completed => Done::Gave(turn.structured_output.unwrap_or(turn.answer.into())),
        TurnEnd::NoStructuredOutput => Done::Refused(format!(
            "The agent \"{}\" gave no answer of the right form.",
            job.label()
        )),
        other => Done::Failed(other.to_string()),
    })
}

fn unsaved(error: std::io::Error) -> String {
    format!("its journal cannot be written: {error}")
}
