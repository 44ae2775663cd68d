//! The reaper outlives helve just long enough to clean up after it. It is told of each child over
//! a pipe, and acts when the pipe closes, which happens however helve ends.
//!
//! A message is a registration's number and an `i32`, in native byte order. A positive one is a
//! child's id, and zero ends the registration. A negative one is minus the length of what follows:
//! a [`PathKind`]'s number and a path.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, PipeWriter, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::sync::Arc;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use crate::cleanup::PathKind;
use crate::{Helper, tree};

pub(crate) const ROLE: &str = "helve-reaper";
const FINISHED: i32 = 0;

/// helve's end of the pipe.
#[derive(Debug)]
pub(crate) struct Reaper(PipeWriter);

/// A child or a path that the reaper sees to, unless this is dropped first.
#[derive(Debug)]
pub(crate) struct Registration {
    pub(crate) number: u32,
    pub(crate) reaper: Option<Arc<Reaper>>,
}

enum Message {
    Started(Pid),
    Created(PathKind, PathBuf),
    Finished,
}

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
    /// anything. So this must not allocate, or log.
    pub(crate) fn started(&self, number: u32, pid: Pid) {
        // If the reaper is gone, commands should still run.
        let _ = self.send(header(number, pid.as_raw()).as_flattened());
    }

    pub(crate) fn created(&self, number: u32, kind: PathKind, path: &Path) {
        let body = [&[kind as u8], path.as_os_str().as_bytes()].concat();
        let header = header(number, -(body.len() as i32));
        if let Err(error) = self.send(&[header.as_flattened(), &body].concat()) {
            tracing::warn!("the reaper was not told of {}: {error}", path.display());
        }
    }

    /// A small write to a pipe is atomic, so messages from several processes do not mix.
    fn send(&self, message: &[u8]) -> io::Result<()> {
        (&self.0).write_all(message)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(reaper) = &self.reaper
            && let Err(error) = reaper.send(header(self.number, FINISHED).as_flattened())
        {
            tracing::debug!("the reaper has gone: {error}");
        }
    }
}

fn header(number: u32, value: i32) -> [[u8; 4]; 2] {
    [number.to_ne_bytes(), value.to_ne_bytes()]
}

/// The reaper's `main`. It has no log, and nobody is left to hear of a failure.
pub(crate) fn run() -> ExitCode {
    let mut running = HashMap::new();
    let mut paths = HashMap::new();
    // The groups of finished commands that left something running with `&`.
    let mut left_behind = Vec::new();
    while let Ok((number, message)) = read_message(&mut io::stdin()) {
        match message {
            Message::Started(pid) => {
                running.insert(number, pid);
            }
            Message::Created(kind, path) => {
                paths.insert(number, (kind, path));
            }
            Message::Finished => {
                paths.remove(&number);
                if let Some(group) = running.remove(&number) {
                    left_behind.push(group);
                }
            }
        }
        // An empty group's id may be given out again.
        left_behind.retain(|&group| killpg(group, None).is_ok());
    }

    for group in left_behind {
        // The group's leader has exited, so a live process with its id belongs to someone else.
        if kill(group, None).is_err() {
            // As when a terminal closes, so that `nohup` keeps its meaning.
            let _ = killpg(group, Signal::SIGHUP);
        }
    }
    let leaders: Vec<_> = running.into_values().collect();
    tree::terminate(&leaders);
    for (kind, path) in paths.into_values() {
        kind.remove(&path);
    }
    ExitCode::SUCCESS
}

fn read_message(pipe: &mut impl Read) -> io::Result<(u32, Message)> {
    let mut header = [[0; 4]; 2];
    pipe.read_exact(header.as_flattened_mut())?;
    let [number, value] = header;
    let message = match i32::from_ne_bytes(value) {
        FINISHED => Message::Finished,
        pid @ 1.. => Message::Started(Pid::from_raw(pid)),
        negative_length => {
            let mut body = vec![0; negative_length.unsigned_abs() as usize];
            pipe.read_exact(&mut body)?;
            let (&kind, path) = body.split_first().ok_or(io::ErrorKind::InvalidData)?;
            let kind = PathKind::from_number(kind).ok_or(io::ErrorKind::InvalidData)?;
            Message::Created(kind, OsStr::from_bytes(path).into())
        }
    };
    Ok((u32::from_ne_bytes(number), message))
}
