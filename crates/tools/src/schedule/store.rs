//! Where jobs are kept: in the transcript, or if durable, in the state folder for the whole project.

use std::fs::{self, File};
use std::io;

use helve_files::LockKind;
use helve_protocol::AbsPath;
use helve_tool_api::Agent;
use serde_json::{Value, json};

use super::job::Job;

pub(super) const PREFIX: &str = "cron/";

pub(super) fn all(agent: &Agent) -> Vec<Job> {
    let own = agent
        .stored()
        .with_prefix(PREFIX)
        .into_iter()
        .filter_map(|job| serde_json::from_value(job).ok());
    let files = fs::read_dir(folder(agent))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let files = files.filter(|file| {
        file.extension()
            .is_some_and(|extension| extension == "json")
    });
    let mut jobs: Vec<Job> = own
        .chain(files.filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()))
        .collect();
    jobs.sort_by_key(|job| job.due);
    jobs
}

pub(super) fn save(job: &Job, agent: &Agent) -> io::Result<()> {
    if !job.durable {
        agent
            .stored()
            .put(format!("{PREFIX}{}", job.id), json!(job));
        return Ok(());
    }
    helve_files::write_private(&file(job, agent), json!(job).to_string().as_bytes())
}

pub(super) fn remove(job: &Job, agent: &Agent) -> io::Result<()> {
    if job.durable {
        return fs::remove_file(file(job, agent));
    }
    agent
        .stored()
        .put(format!("{PREFIX}{}", job.id), Value::Null);
    Ok(())
}

/// Replaces `job` with `next`. Of several sessions that try, one succeeds, and it is to fire the job.
pub(super) fn claim(job: &Job, next: Option<Job>, agent: &Agent) -> io::Result<bool> {
    let guard = job.durable.then(|| File::open(folder(agent))).transpose()?;
    if guard
        .as_ref()
        .is_some_and(|folder| !helve_files::try_lock(folder, LockKind::Exclusive))
        || !all(agent).contains(job)
    {
        return Ok(false);
    }
    next.map_or_else(|| remove(job, agent), |next| save(&next, agent))
        .map(|()| true)
}

fn folder(agent: &Agent) -> AbsPath {
    let places = &agent.workspace().places;
    places
        .state_dir
        .join("schedules")
        .join(helve_config::folder_name(&places.project))
}

fn file(job: &Job, agent: &Agent) -> AbsPath {
    folder(agent).join(format!("{}.json", job.id))
}
