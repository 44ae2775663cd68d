//! Snapshots of a project's files, taken before each prompt, so that whatever a turn did to them can
//! be taken back. They live in helve's state folder, and git is never run.

mod compare;
mod restore;
mod snapshot;
mod store;
mod vault;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use helve_protocol::{CheckpointRequest, Command, Event, Prompt};
use helve_tool_api::{Extension, Host, async_trait};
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
    failure: Arc<std::sync::Mutex<Option<String>>>,
    has_warned: AtomicBool,
    has_restored: AtomicBool,
}

impl Checkpoints {
    pub fn new(takes_snapshots: bool) -> Self {
        Self {
            takes_snapshots,
            ..Self::default()
        }
    }

    fn queue(&self, host: &dyn Host, job: impl FnOnce(&mut Vault) + Send + 'static) {
        let jobs = self.jobs.get_or_init(|| {
            let (sender, mut receiver) = mpsc::unbounded_channel::<Job>();
            let mut vault = Vault::new(&host.workspace().places, host.root());
            std::thread::spawn(move || {
                while let Some(job) = receiver.blocking_recv() {
                    job(&mut vault);
                }
            });
            sender
        });
        let root = host.root();
        let _ = jobs.send(Box::new(move |vault| {
            vault.move_to(root);
            job(vault);
        }));
    }

    async fn ask<T: Send + 'static>(
        &self,
        host: &dyn Host,
        job: impl FnOnce(&mut Vault) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (sender, answer) = oneshot::channel();
        self.queue(host, |vault| drop(sender.send(job(vault))));
        answer.await.map_err(io::Error::other)?
    }

    async fn catch_up(&self) {
        let (sender, done) = oneshot::channel::<()>();
        if self
            .jobs
            .get()
            .is_some_and(|jobs| jobs.send(Box::new(|_| drop(sender))).is_ok())
        {
            let _ = done.await;
        }
    }
}

#[async_trait]
impl Extension for Checkpoints {
    fn admit(&self, prompt: &Prompt, main: &dyn Host) -> Result<(), String> {
        if !self.takes_snapshots {
            return Ok(());
        }
        let (id, failure) = (prompt.id, self.failure.clone());
        self.queue(main, move |vault| {
            if let (Err(error), Ok(mut failure)) = (vault.begin_turn(id), failure.lock()) {
                *failure = Some(error.to_string());
            }
        });
        Ok(())
    }

    async fn before_change(&self) {
        self.has_changes.store(true, Ordering::Relaxed);
        self.catch_up().await;
    }

    async fn handle(&self, command: &Command, main: Arc<dyn Host>) {
        let Command::Checkpoint(request) = command else {
            return;
        };
        let host = main.as_ref();
        let report = match request.clone() {
            CheckpointRequest::Settle => {
                let has_changes = self.has_changes.swap(false, Ordering::Relaxed);
                let _ = self
                    .ask(host, move |vault| vault.end_turn(has_changes))
                    .await;
                let failure = self
                    .failure
                    .lock()
                    .ok()
                    .and_then(|mut failure| failure.take());
                if let Some(failure) = failure
                    .filter(|_| has_changes && !self.has_warned.swap(true, Ordering::Relaxed))
                {
                    host.emit(Event::warning(format!(
                        "/rewind cannot restore this turn's files: {failure}."
                    )));
                }
                return;
            }
            CheckpointRequest::List { prompts } => {
                self.ask(host, move |vault| Ok(vault.list(&prompts))).await
            }
            CheckpointRequest::Preview { point, undone } => {
                self.ask(host, move |vault| vault.preview(point, &undone))
                    .await
            }
            CheckpointRequest::Restore(point) => {
                self.has_restored.store(true, Ordering::Relaxed);
                let report = self.ask(host, move |vault| vault.restore(point)).await;
                if report.is_ok() {
                    host.post("The user has rewound files to an earlier state. Read a file again before you rely on it.".to_owned(), false);
                }
                report
            }
        };
        host.emit(report.map_or_else(
            |error| Event::Refused(format!("Nothing was rewound: {error}.")),
            Event::Checkpoint,
        ));
    }

    /// A snapshot may be cut off half way, and a restore must not be.
    async fn stop(&self) {
        if self.has_restored.load(Ordering::Relaxed) {
            self.catch_up().await;
        }
    }
}
