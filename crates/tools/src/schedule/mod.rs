//! Prompts that come later: cron jobs, wake-ups and `/loop`.

mod cron;
mod job;
mod looping;
mod store;
mod wakeup;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use helve_protocol::{CommandInfo, Event, TurnEnd};
use helve_tool_api::{
    Attendance, CancellationToken, Context, Extension, Host, Output, ToolError, async_trait, clip,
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
    kit.extensions.push(Arc::new(Schedules(scheduler)));
}

fn is_offered(host: &dyn Host) -> bool {
    host.has_model()
        && host.agent().is_none()
        && !host.workspace().env.is_on("CLAUDE_CODE_DISABLE_CRON")
}

fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%a %F %H:%M %Z")
        .to_string()
}

impl Scheduler {
    fn add(&self, job: &Job, host: &dyn Host) -> Result<(), ToolError> {
        if job.prompt.trim().is_empty() {
            return Err("`prompt` is empty.".into());
        } else if store::all(host).len() >= MAX_JOBS {
            return Err(format!("{MAX_JOBS} jobs are scheduled already. Delete one first.").into());
        }
        store::save(job, host).map_err(|error| format!("The job was not saved: {error}"))?;
        self.changed.notify_one();
        Ok(())
    }

    /// Returns how many there were.
    fn cancel_wakeups(&self, host: &dyn Host) -> usize {
        lock(&self.undecided).take();
        store::all(host)
            .iter()
            .filter(|job| job.cron.is_none() && store::remove(job, host).is_ok())
            .count()
    }

    async fn keep_time(&self, main: &dyn Host) {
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
    fn fire(&self, job: &Job, main: &dyn Host) -> Duration {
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
        main.post(text, true);
        Duration::from_secs(1)
    }
}

struct Schedules(Arc<Scheduler>);

#[async_trait]
impl Extension for Schedules {
    async fn start(&self, main: Arc<dyn Host>) {
        let scheduler = self.0.clone();
        if is_offered(main.as_ref()) {
            tokio::spawn(async move {
                scheduler
                    .stopped
                    .run_until_cancelled(scheduler.keep_time(main.as_ref()))
                    .await
            });
        }
    }

    fn commands(&self) -> Vec<CommandInfo> {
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
        let host = context.host.as_ref();
        (name == "loop" && is_offered(host)).then(|| looping::start(arguments, &self.0, host))
    }

    /// An interrupt ends a self-paced loop. A round that forgot to schedule the next gets one more.
    fn turn_ended(&self, end: &TurnEnd, main: &dyn Host) {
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
