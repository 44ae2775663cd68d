//! The reaper outlives helve just long enough to clean up after it. It is told of each child over
//! a pipe, and acts when the pipe closes, which happens however helve ends.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ExitCode, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::litter::Sort;
use crate::{Helper, tree};

pub(crate) const ROLE: &str = "helve-reaper";

/// helve's end of the pipe.
#[derive(Debug)]
pub(crate) struct Reaper(PipeWriter);

impl Reaper {
    pub(crate) fn start(helper: &Helper) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        // Its own group keeps it clear of signals aimed at helve's.
        helper
            .command(ROLE)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self(writer))
    }

    /// Called by the child itself between fork and exec, so that it is known before it can run
    /// anything. Allocates nothing.
    pub(crate) fn started(&self, ticket: u32, pid: Pid) {
        self.send(ticket, pid.as_raw());
    }

    /// The record has a negative length where a child's has its id, and then the sort and the path.
    pub(crate) fn littered(&self, ticket: u32, sort: Sort, path: &Path) {
        let body = [&[sort as u8], path.as_os_str().as_bytes()].concat();
        let head = [ticket.to_ne_bytes(), (-(body.len() as i32)).to_ne_bytes()];
        let _ = (&self.0).write_all(&[head.as_flattened(), &body].concat());
    }

    pub(crate) fn finished(&self, ticket: u32) {
        self.send(ticket, FINISHED);
    }

    fn send(&self, ticket: u32, pid: i32) {
        // One write this small is atomic. If the reaper is gone, commands should still run.
        let _ = (&self.0).write([ticket.to_ne_bytes(), pid.to_ne_bytes()].as_flattened());
    }
}

const FINISHED: i32 = 0;

pub(crate) fn run() -> ExitCode {
    let mut running = HashMap::new();
    let mut left_behind = Vec::new();
    let mut litter = HashMap::new();
    let mut record = [[0; 4]; 2];
    while io::stdin().read_exact(record.as_flattened_mut()).is_ok() {
        let [ticket, pid] = record;
        match i32::from_ne_bytes(pid) {
            FINISHED => {
                left_behind.extend(running.remove(&ticket));
                litter.remove(&ticket);
            }
            length @ ..0 => {
                let mut body = vec![0; length.unsigned_abs() as usize];
                litter.extend(
                    io::stdin()
                        .read_exact(&mut body)
                        .ok()
                        .map(|()| (ticket, body)),
                );
            }
            pid => drop(running.insert(ticket, Pid::from_raw(pid))),
        }
        left_behind.retain(|&group| killpg(group, None).is_ok());
    }
    for group in left_behind {
        // The group's leader has exited, so a live process with its id belongs to someone else.
        if kill(group, None).is_err() {
            let _ = killpg(group, Signal::SIGHUP);
        }
    }
    tree::terminate(&running.into_values().collect::<Vec<_>>());
    for (&sort, path) in litter.values().filter_map(|body| body.split_first()) {
        Sort::ALL
            .get(usize::from(sort))
            .into_iter()
            .for_each(|sort| sort.clear(OsStr::from_bytes(path).as_ref()));
    }
    ExitCode::SUCCESS
}
