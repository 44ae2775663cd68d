//! The queue and the history of runs. Each step is on the disk before it is taken.

use std::cmp::Reverse;
use std::io::{ErrorKind, Read, Seek, SeekFrom};

use axum::http::StatusCode;
use helve_protocol::AbsPath;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RECORD, Routine, Store, load, save};
use crate::api::Id;
use crate::error::{ApiError, Result};

const MAX_RUNNING: usize = 4;
const MAX_QUEUED_EACH: usize = 10;
const MAX_KEPT_EACH: usize = 50;
const LOG_PAGE_BYTES: u64 = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Run {
    pub id: Id,
    pub routine: Id,
    pub name: String,
    pub trigger: String,
    /// What its webhook sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    pub status: Status,
    pub created: Timestamp,
    pub branch: Option<String>,
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Queued,
    Running,
    Succeeded,
    Failed,
    Interrupted,
}

impl Run {
    fn new(id: Id, routine: &Routine, trigger: &str, text: Option<String>) -> Self {
        Self {
            id,
            routine: routine.id.clone(),
            name: routine.name.clone(),
            trigger: trigger.to_owned(),
            text,
            status: Status::Queued,
            created: Timestamp::now(),
            branch: None,
            summary: String::new(),
        }
    }
}

impl Status {
    fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl Store {
    /// Newest first.
    pub(crate) fn runs(&self) -> Vec<Run> {
        let mut runs: Vec<Run> = self.records("runs");
        runs.sort_by_key(|run| Reverse(run.created));
        runs
    }

    /// The runs of one routine or of all, less what their webhooks sent.
    pub(super) fn run_summaries(&self, routine: Option<&Id>) -> Vec<Run> {
        self.runs()
            .into_iter()
            .filter(|run| routine.is_none_or(|id| run.routine == *id))
            .map(|run| Run { text: None, ..run })
            .collect()
    }

    pub(crate) fn request_run(&self, id: &Id, trigger: &str, text: Option<String>) -> Result<Run> {
        let _lock = self.lock()?;
        let routine = self.routine(id)?;
        if self.queued(id) >= MAX_QUEUED_EACH {
            return Err(ApiError::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("{MAX_QUEUED_EACH} runs are waiting already."),
            ));
        }
        self.save_run(Run::new(Id::random(), &routine, trigger, text))
    }

    /// Queues a run of each routine that is due, and returns when the next will be.
    pub(crate) fn queue_due(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let _lock = self.lock()?;
        let mut times = Vec::new();
        for mut routine in self.routines() {
            if let Some(due) = routine.next_run
                && due <= now
            {
                self.queue_scheduled(&routine, due)?;
                routine.next_run = routine.next_after(now).unwrap_or_else(|error| {
                    tracing::warn!("the routine {} will not run again: {error}", routine.id);
                    None
                });
                routine = self.save_routine(routine)?;
            }
            times.extend(routine.next_run);
        }
        Ok(times.into_iter().min())
    }

    /// The run is named for its time, so that a crash before the routine is saved cannot queue it
    /// twice.
    fn queue_scheduled(&self, routine: &Routine, due: Timestamp) -> Result<()> {
        let name = format!("{}-{}", routine.id, due.as_second());
        let id = Id::try_from(name).map_err(ApiError::invalid)?;
        if !self.run_file(&id, RECORD).exists() && self.queued(&routine.id) == 0 {
            self.save_run(Run::new(id, routine, "schedule", None))?;
        }
        Ok(())
    }

    /// Marks as running the oldest queued run whose routine is idle.
    pub(crate) fn start_next(&self) -> Result<Option<Run>> {
        let _lock = self.lock()?;
        let runs = self.runs();
        let busy: Vec<_> = runs
            .iter()
            .filter(|run| run.status == Status::Running)
            .map(|run| run.routine.clone())
            .collect();
        if busy.len() >= MAX_RUNNING {
            return Ok(None);
        }
        let can_start = |run: &Run| run.status == Status::Queued && !busy.contains(&run.routine);
        let Some(mut run) = runs.into_iter().rfind(can_start) else {
            return Ok(None);
        };
        run.status = Status::Running;
        Ok(Some(self.save_run(run)?))
    }

    /// Saves how a run ended, and removes its routine's oldest.
    pub(crate) fn finish(&self, run: Run) -> Result<()> {
        let _lock = self.lock()?;
        let routine = self.save_run(run)?.routine;
        let mut ended = self.runs();
        ended.retain(|run| run.routine == routine && run.status.has_ended());
        for old in ended.iter().skip(MAX_KEPT_EACH) {
            self.remove_clone(&old.id);
            fs_err::remove_dir_all(self.run_dir(&old.id))?;
        }
        Ok(())
    }

    pub(crate) fn remove_clone(&self, id: &Id) {
        if let Err(error) = fs_err::remove_dir_all(self.clone_dir(id))
            && error.kind() != ErrorKind::NotFound
        {
            tracing::warn!("{error}");
        }
    }

    /// For a server that has just started or is about to stop, and so runs nothing.
    pub(crate) fn mark_interrupted(&self) -> Result<()> {
        for mut run in self.runs() {
            if run.status == Status::Running {
                let clone = self.clone_dir(&run.id);
                run.status = Status::Interrupted;
                run.summary = format!("The server stopped. Any work is in {clone}.");
                self.finish(run)?;
            }
        }
        Ok(())
    }

    /// Empty until the run has started.
    pub(crate) fn log(&self, id: &Id) -> Result<Vec<u8>> {
        self.run(id)?;
        Ok(std::fs::read(self.run_file(id, "log")).unwrap_or_default())
    }

    pub(super) fn log_from(&self, id: &Id, cursor: u64) -> Result<Value> {
        let run = self.run(id)?;
        let mut page = Vec::new();
        if let Ok(mut log) = std::fs::File::open(self.run_file(id, "log")) {
            log.seek(SeekFrom::Start(cursor))?;
            log.take(LOG_PAGE_BYTES).read_to_end(&mut page)?;
        }
        let is_full = page.len() as u64 == LOG_PAGE_BYTES;
        // A page ends with a line, so that no character is cut in two.
        if is_full && let Some(end) = page.iter().rposition(|&byte| byte == b'\n') {
            page.truncate(end + 1);
        }
        let next = is_full.then(|| (cursor + page.len() as u64).to_string());
        let log = String::from_utf8_lossy(&page);
        Ok(json!({ "status": run.status, "log": log, "next_cursor": next }))
    }

    pub(crate) fn run_dir(&self, id: &Id) -> AbsPath {
        self.root.join(format!("runs/{id}"))
    }

    pub(crate) fn run_file(&self, id: &Id, name: &str) -> AbsPath {
        self.run_dir(id).join(name)
    }

    pub(crate) fn clone_dir(&self, id: &Id) -> AbsPath {
        self.clones.join(id.to_string())
    }

    fn run(&self, id: &Id) -> Result<Run> {
        load(&self.run_file(id, RECORD), &format!("run {id}"))
    }

    fn queued(&self, routine: &Id) -> usize {
        self.runs()
            .iter()
            .filter(|run| run.routine == *routine && run.status == Status::Queued)
            .count()
    }

    fn save_run(&self, run: Run) -> Result<Run> {
        save(&self.run_file(&run.id, RECORD), &run)?;
        Ok(run)
    }
}
