use std::collections::{BTreeMap, BTreeSet};

use helve_protocol::HookInput;
use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Id, List, Status, Task, numbers, show, uses_task_tools};

pub(crate) struct TaskUpdate;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    #[schemars(with = "String")]
    task_id: Id,
    subject: Option<String>,
    description: Option<String>,
    active_form: Option<String>,
    status: Option<Status>,
    /// The tasks that must wait for this one.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    add_blocks: Vec<Id>,
    /// The tasks that this one must wait for.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    add_blocked_by: Vec<Id>,
    owner: Option<String>,
    /// Merged into what it has. Null removes a key.
    #[serde(default)]
    metadata: Map<String, Value>,
}

#[async_trait]
impl Tool for TaskUpdate {
    type Input = Input;

    fn name(&self) -> &str {
        "TaskUpdate"
    }

    fn description(&self) -> &str {
        include_str!("update.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        uses_task_tools(agent)
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(format!("#{}", input.task_id.0), []))
    }

    async fn run(&self, input: Input, context: &Context) -> Result<Output, ToolError> {
        let (agent, id) = (&context.agent, input.task_id);
        let before = List::load(agent).get(id)?.clone();
        if input.status == Some(Status::Completed) && before.status != Status::Completed {
            before.announce(HookInput::TaskCompleted, agent).await?;
        }
        // Nothing is waited for from here on, so no other agent's change can come between.
        let list = List::load(agent);
        let mut changed = BTreeMap::from([(id.0, revised(&list, &input, agent)?)]);
        let links = input.add_blocks.iter().map(|&other| (other, id));
        for (waiter, blocker) in links.chain(input.add_blocked_by.iter().map(|&other| (id, other)))
        {
            let (waiting, _) = (list.get(waiter)?, list.get(blocker)?);
            if waits_for(blocker.0, waiter.0, &list, &changed) {
                return Err(format!(
                    "Nothing changed: #{} and #{} would wait for each other.",
                    waiter.0, blocker.0
                )
                .into());
            }
            let blockers = &mut changed
                .entry(waiter.0)
                .or_insert_with(|| waiting.clone())
                .blocked_by;
            blockers.extend((!blockers.contains(&blocker.0)).then_some(blocker.0));
        }
        changed.values().for_each(|task| task.save(agent));
        show(agent);
        let list = List::load(agent);
        Ok(Output::text(
            list.get(id)
                .map_or(format!("Deleted task #{}.", id.0), |task| list.line(task)),
        ))
    }
}

fn revised(list: &List, input: &Input, agent: &Agent) -> Result<Task, ToolError> {
    let mut task = list.get(input.task_id)?.clone();
    let teammate = agent.info().and_then(|agent| agent.teammate.clone());
    let claimant = input
        .owner
        .clone()
        .or(teammate.filter(|_| input.status.is_some()));
    // The main conversation may reassign work. Another agent may only claim what is free.
    if let (Some(claimant), Some(_)) = (&claimant, agent.info()) {
        if let Some(owner) = task.owner.as_ref().filter(|owner| *owner != claimant) {
            return Err(format!("Task #{} is {owner}'s already. Choose another.", task.id).into());
        } else if let Some(blockers) = numbers(&list.open_blockers(&task)) {
            return Err(format!("Task #{} waits for {blockers}. Choose another.", task.id).into());
        }
    }
    task.subject = input.subject.clone().unwrap_or(task.subject);
    task.description = input.description.clone().unwrap_or(task.description);
    task.active_form = input.active_form.clone().or(task.active_form);
    task.status = input.status.unwrap_or(task.status);
    task.owner = claimant.or(task.owner);
    task.metadata.extend(input.metadata.clone());
    task.metadata.retain(|_, value| !value.is_null());
    Ok(task)
}

/// Whether `from` is `target`, or waits for it through any chain.
fn waits_for(from: u32, target: u32, list: &List, changed: &BTreeMap<u32, Task>) -> bool {
    let (mut seen, mut frontier) = (BTreeSet::new(), vec![from]);
    while let Some(id) = frontier.pop() {
        if seen.insert(id) {
            frontier.extend(
                changed
                    .get(&id)
                    .or(list.get(Id(id)).ok())
                    .into_iter()
                    .flat_map(|task| &task.blocked_by),
            );
        }
    }
    seen.contains(&target)
}
