//! Snapshots of a project's files, taken before each prompt, so that whatever a turn did to them
//! can be taken back. They live in helve's state folder, and git is never run.

mod compare;
mod restore;
mod snapshot;
mod store;
mod vault;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use helve_protocol::{CheckpointReport, CheckpointRequest, Event, Prompt, Refusal, TurnEnd, lock};
use helve_tool_api::{
    Agent, CallObserver, CheckpointKeeper, Extension, ObservedCall, ToolError, async_trait,
};
use tokio::sync::{mpsc, oneshot};
use vault::Vault;

type Job = Box<dyn FnOnce(&mut Vault) + Send>;

/// One thread does all of the work, in the order in which it was asked for.
#[derive(Default)]
pub struct Checkpoints {
    /// If not, it only answers that there are none.
    takes_snapshots: bool,
    jobs: OnceLock<mpsc::UnboundedSender<Job>>,
    /// Whether a call may have changed something since the last snapshot.
    has_changes: AtomicBool,
    /// Why the last snapshot failed, until the user has been told.
    failure: Arc<Mutex<Option<String>>>,
    has_warned: Arc<AtomicBool>,
    has_restored: AtomicBool,
}

impl Checkpoints {
    pub fn new(takes_snapshots: bool) -> Self {
        Self {
            takes_snapshots,
            ..Self::default()
        }
    }

    fn queue(&self, agent: &Agent, job: impl FnOnce(&mut Vault) + Send + 'static) {
        let jobs = self.jobs.get_or_init(|| {
            let (sender, mut receiver) = mpsc::unbounded_channel::<Job>();
            let mut vault = Vault::new(&agent.workspace().places, agent.root());
            std::thread::spawn(move || {
                while let Some(job) = receiver.blocking_recv() {
                    job(&mut vault);
                }
            });
            sender
        });
        let root = agent.root();
        let job: Job = Box::new(move |vault| {
            vault.move_to(root);
            job(vault);
        });
        if jobs.send(job).is_err() {
            tracing::error!("the thread that takes snapshots has gone");
        }
    }

    async fn ask<T: Send + 'static>(
        &self,
        agent: &Agent,
        job: impl FnOnce(&mut Vault) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (sender, answer) = oneshot::channel();
        self.queue(agent, |vault| drop(sender.send(job(vault))));
        answer.await.map_err(io::Error::other)?
    }

    /// Returns once every job so far is done.
    async fn catch_up(&self) {
        let Some(jobs) = self.jobs.get() else {
            return;
        };
        // The sender is dropped when this job's turn comes, or if the thread has gone.
        let (sender, dropped) = oneshot::channel::<()>();
        let _ = jobs.send(Box::new(|_| drop(sender)));
        let _ = dropped.await;
    }
}

#[async_trait]
impl Extension for Checkpoints {
    fn admit(&self, prompt: &Prompt, main: &Agent) -> Result<(), ToolError> {
        if !self.takes_snapshots {
            return Ok(());
        }
        let id = prompt.id;
        let failure = self.failure.clone();
        self.queue(main, move |vault| {
            if let Err(error) = vault.begin_turn(id) {
                tracing::warn!("no snapshot was taken: {error}");
                *lock(&failure) = Some(error.to_string());
            }
        });
        Ok(())
    }

    /// Whatever changes next is not the turn's doing.
    fn turn_ended(&self, _: &TurnEnd, main: &Agent) {
        if !self.takes_snapshots {
            return;
        }
        let has_changes = self.has_changes.swap(false, Ordering::Relaxed);
        let failure = self.failure.clone();
        let has_warned = self.has_warned.clone();
        let user = main.clone();
        self.queue(main, move |vault| {
            if let Err(error) = vault.end_turn(has_changes) {
                tracing::warn!("the turn's end was not recorded: {error}");
            }
            if let Some(failure) = lock(&failure).take()
                && has_changes
                && !has_warned.swap(true, Ordering::Relaxed)
            {
                let warning = format!("/rewind cannot restore this turn's files: {failure}.");
                user.emit(Event::warning(warning));
            }
        });
    }

    /// A snapshot may be cut off half way, and a restore must not be.
    async fn stop(&self) {
        if self.has_restored.load(Ordering::Relaxed) {
            self.catch_up().await;
        }
    }
}

#[async_trait]
impl CallObserver for Checkpoints {
    /// The snapshot must be whole before anything changes.
    async fn before_change(&self, _: &ObservedCall<'_>) {
        self.has_changes.store(true, Ordering::Relaxed);
        self.catch_up().await;
    }
}

#[async_trait]
impl CheckpointKeeper for Checkpoints {
    async fn answer(
        &self,
        request: CheckpointRequest,
        main: &Agent,
    ) -> Result<CheckpointReport, Refusal> {
        let report = match request {
            CheckpointRequest::List { prompts } => {
                self.ask(main, move |vault| Ok(vault.list(&prompts))).await
            }
            CheckpointRequest::Preview { point, undone } => {
                self.ask(main, move |vault| vault.preview(point, &undone))
                    .await
            }
            CheckpointRequest::Restore(point) => {
                self.has_restored.store(true, Ordering::Relaxed);
                let report = self.ask(main, move |vault| vault.restore(point)).await;
                if report.is_ok() {
                    let news = "The user has rewound files to an earlier state. Read a file again \
                                before you rely on it.";
                    main.inbox().post(news.to_owned(), false);
                }
                report
            }
        };
        report.map_err(|error| Refusal::Checkpoint(error.to_string()))
    }
}
