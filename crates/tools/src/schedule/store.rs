//! Where jobs are kept: in the transcript, or if durable, in the state folder for the whole project.

use std::fs::{self, File};
use std::io;

use helve_files::LockKind;
use helve_protocol::AbsPath;
use helve_tool_api::Host;
use serde_json::{Value, json};

use super::job::Job;

const PREFIX: &str = "cron/";

pub(super) fn all(host: &dyn Host) -> Vec<Job> {
    let own = host
        .stored(PREFIX)
        .into_iter()
        .filter_map(|job| serde_json::from_value(job).ok());
    let files = fs::read_dir(folder(host))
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

pub(super) fn save(job: &Job, host: &dyn Host) -> io::Result<()> {
    if !job.durable {
        host.store(format!("{PREFIX}{}", job.id), json!(job));
        return Ok(());
    }
    helve_files::write_private(&file(job, host), json!(job).to_string().as_bytes())
}

pub(super) fn remove(job: &Job, host: &dyn Host) -> io::Result<()> {
    if job.durable {
        return fs::remove_file(file(job, host));
    }
    host.store(format!("{PREFIX}{}", job.id), Value::Null);
    Ok(())
}

/// Replaces `job` with `next`. Of several sessions that try, one succeeds, and it is to fire the job.
pub(super) fn claim(job: &Job, next: Option<Job>, host: &dyn Host) -> io::Result<bool> {
    let guard = job.durable.then(|| File::open(folder(host))).transpose()?;
    if guard
        .as_ref()
        .is_some_and(|folder| !helve_files::try_lock(folder, LockKind::Exclusive))
        || !all(host).contains(job)
    {
        return Ok(false);
    }
    next.map_or_else(|| remove(job, host), |next| save(&next, host))
        .map(|()| true)
}

fn folder(host: &dyn Host) -> AbsPath {
    let places = &host.workspace().places;
    places
        .state_dir
        .join("schedules")
        .join(helve_config::folder_name(&places.project))
}

fn file(job: &Job, host: &dyn Host) -> AbsPath {
    folder(host).join(format!("{}.json", job.id))
}
