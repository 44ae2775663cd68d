use std::sync::Arc;

use helve_protocol::Detail;
use helve_tool_api::{
    Agent, Context, NoInput, Output, Plan, Tool, ToolError, Traits, async_trait, clip,
};
use jiff::ZonedDateTime;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::job::Job;
use super::{Scheduler, is_offered, local_time, store};

pub(super) struct CronCreate(pub Arc<Scheduler>);
pub(super) struct CronList;
pub(super) struct CronDelete;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Creation {
    /// Minute, hour, day of the month, month and day of the week, in local time.
    cron: String,
    prompt: String,
    /// False fires once.
    recurring: Option<bool>,
    /// Only if the user asks: it also fires in this project's later sessions.
    #[serde(default)]
    durable: bool,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Deletion {
    id: String,
}

#[async_trait]
impl Tool for CronCreate {
    type Input = Creation;

    fn name(&self) -> &str {
        "CronCreate"
    }

    fn description(&self) -> &str {
        include_str!("create.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        is_offered(agent)
    }

    /// A durable job speaks in conversations that the user has not started yet, so it needs a yes.
    async fn plan(&self, input: &Creation, _: &Context) -> Result<Plan, ToolError> {
        let subject = format!("{}: {}", input.cron, clip(&input.prompt, 200));
        Ok(Plan::new(
            subject,
            input.durable.then_some(helve_protocol::Access::Opaque),
        ))
    }

    async fn run(&self, input: Creation, context: &Context) -> Result<Output, ToolError> {
        let job = Job::on_cron(
            &input.cron,
            input.prompt,
            input.recurring.unwrap_or(true),
            &ZonedDateTime::now(),
        );
        let job = Job {
            durable: input.durable,
            ..job.map_err(|why| format!("Nothing was scheduled: {why}."))?
        };
        self.0.add(&job, &context.agent)?;
        Ok(Output::text(format!("Scheduled job {}", line(&job)))
            .with_detail(Detail::Json(detail(&job))))
    }
}

#[async_trait]
impl Tool for CronList {
    type Input = NoInput;

    fn name(&self) -> &str {
        "CronList"
    }

    fn description(&self) -> &str {
        include_str!("list.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        is_offered(agent)
    }

    fn only_reads(&self, _: &NoInput) -> bool {
        true
    }

    async fn plan(&self, _: &NoInput, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, _: NoInput, context: &Context) -> Result<Output, ToolError> {
        let jobs = store::all(&context.agent);
        let lines: Vec<_> = jobs
            .iter()
            .map(|job| format!("{}\n  {}", line(job), clip(&job.prompt, 500)))
            .collect();
        let text = if jobs.is_empty() {
            "Nothing is scheduled.".to_owned()
        } else {
            lines.join("\n")
        };
        Ok(Output::text(text).with_detail(Detail::Json(
            json!({ "jobs": jobs.iter().map(detail).collect::<Value>() }),
        )))
    }
}

#[async_trait]
impl Tool for CronDelete {
    type Input = Deletion;

    fn name(&self) -> &str {
        "CronDelete"
    }

    fn description(&self) -> &str {
        include_str!("delete.md")
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    fn suits(&self, agent: &Agent) -> bool {
        is_offered(agent)
    }

    async fn plan(&self, input: &Deletion, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(&input.id, []))
    }

    async fn run(&self, Deletion { id }: Deletion, context: &Context) -> Result<Output, ToolError> {
        let agent = &context.agent;
        let job = store::all(agent).into_iter().find(|job| job.id == id);
        let job = job.ok_or_else(|| {
            format!(
                "There is no job {}. CronList shows those there are.",
                clip(&id, 100)
            )
        })?;
        store::remove(&job, agent).map_err(|error| format!("The job was not deleted: {error}"))?;
        Ok(Output::text(format!("Deleted job {id}."))
            .with_detail(Detail::Json(json!({ "id": id }))))
    }
}

fn line(job: &Job) -> String {
    let repeats = if job.recurring && job.cron.is_some() {
        job.schedule_in_words()
    } else {
        "Once.".to_owned()
    };
    format!("{}: {repeats} Next: {}.", job.id, local_time(job.due))
}

fn detail(job: &Job) -> Value {
    let Job {
        id,
        cron,
        prompt,
        recurring,
        durable,
        ..
    } = job;
    let words = job.schedule_in_words();
    json!({ "id": id, "cron": cron, "humanSchedule": words, "prompt": prompt, "recurring": recurring, "durable": durable })
}
