//! The one table of background work.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;
use helve_protocol::{Event, TaskInfo, TaskKind, TaskStatus};
use helve_tool_api::{CancellationToken, Host, TaskEnd, TaskLink, TaskWork};

use crate::agent::Agent;
use crate::lock;

const MAX_TASKS: usize = 256;
/// How long a task that was told to stop may take, before it is dropped.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Tasks(Mutex<Vec<Arc<Task>>>);

pub(crate) struct Task {
    pub info: TaskInfo,
    /// The subagent that started it.
    pub owner: Option<String>,
    stop: CancellationToken,
    ended: CancellationToken,
    /// The model stopped it, or will never hear of it, so its end is no news.
    is_hushed: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tell {
    Model,
    Nobody,
}

impl Tasks {
    pub(crate) fn start(
        &self,
        info: TaskInfo,
        work: TaskWork,
        owner: Arc<Agent>,
    ) -> Result<(), String> {
        if lock(&self.0).len() >= MAX_TASKS {
            return Err(format!(
                "{MAX_TASKS} background tasks are running already. Stop some first."
            ));
        }
        let (stop, ended, is_hushed) = Default::default();
        let task = Arc::new(Task {
            info,
            owner: owner.agent().map(|agent| agent.id.clone()),
            stop,
            ended,
            is_hushed,
        });
        lock(&self.0).push(task.clone());
        owner.emit(Event::TaskStarted(task.info.clone()));
        tokio::spawn(task.run(work, owner));
        Ok(())
    }

    pub(crate) fn list(&self) -> Vec<TaskInfo> {
        lock(&self.0)
            .iter()
            .map(|task| task.info.clone())
            .filter(|task| task.kind != TaskKind::Hook)
            .collect()
    }

    /// Returns the tasks that were stopped, once they have ended.
    pub(crate) async fn stop(&self, which: impl Fn(&Task) -> bool, tell: Tell) -> Vec<TaskInfo> {
        let chosen: Vec<_> = lock(&self.0)
            .iter()
            .filter(|task| which(task))
            .cloned()
            .collect();
        for task in &chosen {
            task.is_hushed
                .fetch_or(tell == Tell::Nobody, Ordering::Relaxed);
            task.stop.cancel();
        }
        join_all(chosen.iter().map(|task| task.ended.cancelled())).await;
        chosen.iter().map(|task| task.info.clone()).collect()
    }
}

impl Task {
    async fn run(self: Arc<Self>, work: TaskWork, owner: Arc<Agent>) {
        let reporter = owner.clone();
        let link = TaskLink {
            stop: self.stop.clone(),
            report: Box::new(move |text| reporter.post(text, true)),
        };
        let overdue = async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let TaskEnd {
            status,
            summary,
            wakes,
        } = tokio::select! {
            end = work(link) => end,
            () = overdue => TaskEnd::new(TaskStatus::Stopped, format!("Task {} was stopped.", self.info.id)),
        };
        lock(&owner.shared.tasks.0).retain(|task| !Arc::ptr_eq(task, &self));
        if !summary.is_empty() && !self.is_hushed.load(Ordering::Relaxed) {
            owner.post(summary.clone(), wakes && !self.stop.is_cancelled());
        }
        owner.emit(Event::TaskEnded {
            task: self.info.clone(),
            status,
            summary,
        });
        self.ended.cancel();
        owner.main().inbox.changed.notify_one();
    }
}
