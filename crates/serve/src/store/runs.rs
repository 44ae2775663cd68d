//! The queue and the history of runs. Each step is on the disk before it is taken.

use std::cmp::Reverse;
use std::io::{Read, Seek, SeekFrom};

use axum::http::StatusCode;
use helve_protocol::AbsPath;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{RECORD, Routine, Store, load, save};
use crate::api::{Id, Refusal, Result};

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

impl Store {
    /// Newest first.
    pub(crate) fn runs(&self) -> Vec<Run> {
        let mut runs: Vec<Run> = self.records("runs");
        runs.sort_by_key(|run| Reverse(run.created));
        runs
    }

    pub(crate) fn request_run(&self, id: &Id, trigger: &str, text: Option<String>) -> Result<Run> {
        let (_lock, routine) = (self.lock()?, self.routine(id)?);
        if self.queued(id) >= MAX_QUEUED_EACH {
            return Err(Refusal(
                StatusCode::TOO_MANY_REQUESTS,
                format!("{MAX_QUEUED_EACH} runs are waiting already."),
            ));
        }
        self.save_run(Run::new(Id::random(), &routine, trigger, text))
    }

    /// Queues a run of each routine that is due, and returns when the next will be.
    pub(crate) fn queue_due(&self, now: Timestamp) -> Result<Option<Timestamp>> {
        let (_lock, mut times) = (self.lock()?, Vec::new());
        for mut routine in self.routines() {
            if let Some(due) = routine.next_run.filter(|&due| due <= now) {
                // Named for its time, so that a crash between these two writes cannot queue it twice.
                let id = Id::try_from(format!("{}-{}", routine.id, due.as_second()))
                    .map_err(Refusal::invalid)?;
                if !self.run_file(&id, RECORD).exists() && self.queued(&routine.id) == 0 {
                    self.save_run(Run::new(id, &routine, "schedule", None))?;
                }
                routine.next_run = routine.next_after(now).unwrap_or_default();
                routine = self.save_routine(routine)?;
            }
            times.extend(routine.next_run);
        }
        Ok(times.into_iter().min())
    }

    /// Marks as running the oldest queued run whose routine is idle.
    pub(crate) fn start_next(&self) -> Result<Option<Run>> {
        let (_lock, runs) = (self.lock()?, self.runs());
        let busy: Vec<_> = runs
            .iter()
            .filter(|run| run.status == Status::Running)
            .map(|run| &run.routine)
            .collect();
        let next = runs
            .iter()
            .rfind(|run| run.status == Status::Queued && !busy.contains(&&run.routine));
        let next = next.filter(|_| busy.len() < MAX_RUNNING);
        next.map(|run| {
            self.save_run(Run {
                status: Status::Running,
                ..run.clone()
            })
        })
        .transpose()
    }

    pub(crate) fn finish(&self, run: Run) -> Result<()> {
        let (_lock, routine) = (self.lock()?, self.save_run(run)?.routine);
        let has_ended = |run: &Run| !matches!(run.status, Status::Queued | Status::Running);
        for old in self
            .runs()
            .into_iter()
            .filter(|run| run.routine == routine && has_ended(run))
            .skip(MAX_KEPT_EACH)
        {
            let _ = std::fs::remove_dir_all(self.clone_dir(&old.id));
            fs_err::remove_dir_all(self.run_file(&old.id, ""))?;
        }
        Ok(())
    }

    /// For a server that has just started or is about to stop, and so runs nothing.
    pub(crate) fn mark_interrupted(&self) -> Result<()> {
        self.runs()
            .into_iter()
            .filter(|run| run.status == Status::Running)
            .try_for_each(|run| {
                let summary = format!(
                    "The server stopped. Any work is in {}.",
                    self.clone_dir(&run.id)
                );
                self.finish(Run {
                    status: Status::Interrupted,
                    summary,
                    ..run
                })
            })
    }

    /// Empty until the run has started.
    pub(crate) fn log(&self, id: &Id) -> Result<Vec<u8>> {
        self.run(id)?;
        Ok(std::fs::read(self.run_file(id, "log")).unwrap_or_default())
    }

    pub(super) fn log_from(&self, id: &Id, cursor: u64) -> Result<Value> {
        let (run, mut page) = (self.run(id)?, Vec::new());
        if let Ok(mut log) = std::fs::File::open(self.run_file(id, "log")) {
            log.seek(SeekFrom::Start(cursor))?;
            log.take(LOG_PAGE_BYTES).read_to_end(&mut page)?;
        }
        let is_full = page.len() as u64 == LOG_PAGE_BYTES;
        // A page ends with a line, so that no character is cut in two.
        if let Some(end) = page
            .iter()
            .rposition(|&byte| byte == b'\n')
            .filter(|_| is_full)
        {
            page.truncate(end + 1);
        }
        let next = is_full.then(|| (cursor + page.len() as u64).to_string());
        Ok(
            json!({ "status": run.status, "log": String::from_utf8_lossy(&page), "next_cursor": next }),
        )
    }

    pub(crate) fn run_file(&self, id: &Id, name: &str) -> AbsPath {
        self.root.join(format!("runs/{id}/{name}"))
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
        save(&self.run_file(&run.id, RECORD), &run).map(|()| run)
    }
}
