//! Prompts that come later: cron jobs, wake-ups and `/loop`.

mod cron;
mod job;
mod looping;
mod store;
mod wakeup;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use helve_protocol::{CommandInfo, Event, HookInput, TurnEnd};
use helve_tool_api::{
    Agent, Attendance, CancellationToken, Context, Extension, Output, SlashCommands, ToolError,
    async_trait, clip,
};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use tokio::sync::Notify;

use self::job::Job;
use crate::{Kit, lock};

const MAX_JOBS: usize = 50;
/// A sleeping machine stops timers but not the calendar, so the clock is read again this often.
const LONGEST_NAP: Duration = Duration::from_secs(30);
const FALLBACK_DELAY: SignedDuration = SignedDuration::from_mins(20);

#[derive(Default)]
struct Scheduler {
    changed: Notify,
    stopped: CancellationToken,
    /// The prompt of a self-paced round that has not yet said when the next should be.
    undecided: Mutex<Option<String>>,
}

pub(crate) fn add_to(kit: &mut Kit) {
    let scheduler = Arc::new(Scheduler::default());
    kit.add(cron::CronCreate(scheduler.clone()));
    kit.add(cron::CronList);
    kit.add(cron::CronDelete);
    kit.add(wakeup::ScheduleWakeup(scheduler.clone()));
    let schedules = Arc::new(Schedules(scheduler));
    kit.commands.push(schedules.clone());
    kit.extensions.push(schedules);
}

fn is_offered(agent: &Agent) -> bool {
    agent.has_model() && agent.is_main() && !agent.workspace().env.is_on("CLAUDE_CODE_DISABLE_CRON")
}

fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%a %F %H:%M %Z")
        .to_string()
}

impl Scheduler {
    fn add(&self, job: &Job, agent: &Agent) -> Result<(), ToolError> {
        if job.prompt.trim().is_empty() {
            return Err("`prompt` is empty.".into());
        } else if store::all(agent).len() >= MAX_JOBS {
            return Err(format!("{MAX_JOBS} jobs are scheduled already. Delete one first.").into());
        }
        store::save(job, agent).map_err(|error| format!("The job was not saved: {error}"))?;
        self.changed.notify_one();
        Ok(())
    }

    /// Returns how many there were.
    fn cancel_wakeups(&self, agent: &Agent) -> usize {
        lock(&self.undecided).take();
        store::all(agent)
            .iter()
            .filter(|job| job.cron.is_none() && store::remove(job, agent).is_ok())
            .count()
    }

    async fn keep_time(&self, main: &Agent) {
        let mut busy = main.busy();
        while busy.wait_for(|is_busy| !is_busy).await.is_ok() {
            let mut jobs = store::all(main);
            // A script's session must not get a turn that it never asked for.
            jobs.retain(|job| !job.durable || main.workspace().attendance == Attendance::Person);
            let Some(first) = jobs.first() else {
                self.changed.notified().await;
                continue;
            };
            let wait = Duration::try_from(first.due.duration_since(Timestamp::now()))
                .unwrap_or_else(|_| self.fire(first, main));
            let _ = tokio::time::timeout(wait.min(LONGEST_NAP), self.changed.notified()).await;
        }
    }

    /// Returns how long to wait before looking again.
    fn fire(&self, job: &Job, main: &Agent) -> Duration {
        match store::claim(job, job.after_firing(&ZonedDateTime::now()), main) {
            Ok(true) => {}
            Ok(false) => return Duration::from_secs(1),
            Err(error) => {
                main.emit(Event::warning(format!(
                    "The scheduled job {} did not fire: {error}",
                    job.id
                )));
                return LONGEST_NAP;
            }
        }
        let prompt = looping::resolve(&job.prompt, main);
        main.emit(Event::info(format!(
            "Scheduled: {}",
            clip(prompt.lines().next().unwrap_or_default(), 200)
        )));
        // A notice, because the model may have written it, and must not gain the user's voice by waiting.
        let mut text = format!(
            "The scheduled job {} is due. If it names a /skill, use the Skill tool.\n\n{prompt}",
            job.id
        );
        if job.cron.is_none() {
            text += &format!("\n\n{}", looping::pacing(&job.prompt));
            *lock(&self.undecided) = job.recurring.then(|| job.prompt.clone());
        }
        main.inbox().post(text, true);
        Duration::from_secs(1)
    }
}

struct Schedules(Arc<Scheduler>);

#[async_trait]
impl Extension for Schedules {
    async fn start(&self, main: &Agent) {
        let scheduler = self.0.clone();
        let main = main.clone();
        if is_offered(&main) {
            tokio::spawn(async move {
                scheduler
                    .stopped
                    .run_until_cancelled(scheduler.keep_time(&main))
                    .await
            });
        }
    }

    fn before_stop(&self, input: &mut HookInput, agent: &Agent) {
        if let HookInput::Stop(stopping) | HookInput::SubagentStop { stopping, .. } = input {
            stopping.session_crons = agent.stored().with_prefix(store::PREFIX);
        }
    }

    /// An interrupt ends a self-paced loop. A round that forgot to schedule the next gets one more.
    fn turn_ended(&self, end: &TurnEnd, main: &Agent) {
        let undecided = lock(&self.0.undecided).take();
        if *end == TurnEnd::Interrupted {
            self.0.cancel_wakeups(main);
        } else if let Some(prompt) = undecided {
            let now = Timestamp::now();
            let _ = self
                .0
                .add(&Job::once(prompt, now, now + FALLBACK_DELAY), main);
        }
    }

    async fn stop(&self) {
        self.0.stopped.cancel();
    }
}

#[async_trait]
impl SlashCommands for Schedules {
    fn list(&self) -> Vec<CommandInfo> {
        let (name, description) = (
            "loop".to_owned(),
            "Repeat a prompt, on an interval or at the model's pace".to_owned(),
        );
        vec![CommandInfo {
            name,
            description,
            argument_hint: "[interval] [prompt]".to_owned(),
        }]
    }

    async fn expand(
        &self,
        name: &str,
        arguments: &str,
        context: &Context,
    ) -> Option<Result<Output, ToolError>> {
        let agent = &context.agent;
        (name == "loop" && is_offered(agent)).then(|| looping::start(arguments, &self.0, agent))
    }
}
